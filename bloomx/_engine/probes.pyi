from typing_extensions import Buffer

MAX_HASHES: int

class Probes:
    def __new__(
        cls,
        seed: int,
        count: int = 1,
        range: int = 0,
        scheme: int = 0,
        key_type: int = 0,
        *,
        sliced: bool = False,
    ) -> Probes: ...

def murmur2_32(data: Buffer | str, seed: int = 0) -> int: ...
def murmur2_64a(data: Buffer | str, seed: int = 0) -> int: ...
def splitmix64(seed: int, index: int) -> int: ...
