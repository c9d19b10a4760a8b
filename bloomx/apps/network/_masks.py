"""The small bit masks that routers stamp on packets, as Python ints."""

import bloomx
from bloomx._arguments import check_int

MAX_BITS = 1 << 16
MAX_MASK_BITS = 64


def check_mask_size(num_bits: object, num_hashes: object, name: str) -> tuple[int, int]:
    num_bits = check_int("num_bits", num_bits, 1, MAX_BITS)
    return num_bits, check_int(name, num_hashes, 1, min(num_bits, MAX_MASK_BITS))


def check_bits(name: str, bits: object, num_bits: int) -> int:
    if not isinstance(bits, int):
        raise TypeError(f"{name} must be an int, not {type(bits).__name__}")
    if bits >> num_bits:
        raise ValueError(f"{name} must be from 0 to 2**{num_bits} - 1")
    return bits


def draw_mask(address: object, draw: int, num_bits: int, num_hashes: int, seed: int) -> int:
    """Exactly ``num_hashes`` distinct bits, which depend on the address, the draw and the seed."""
    parts = address if isinstance(address, tuple) else (address,)
    mask = bloomx.BloomFilter.from_size(num_bits, 1, seed=seed)
    found = attempt = 0
    while found < num_hashes:
        found += mask.add((*parts, draw, attempt))
        attempt += 1
    return int.from_bytes(mask.bits.tobytes(), "little")
