import json
from pathlib import Path

import mmh3
import numpy as np
import pytest

import bloomx
from bloomx._engine.evaluator import hash_keys

from support import reference

VECTORS = json.loads((Path(__file__).parents[1] / "data/vectors.json").read_text())["vectors"]
VECTOR_NAMES = {name: __import__(name) for name in ("datetime", "decimal", "uuid")}
VECTOR_KEYS = [eval(vector["key"], VECTOR_NAMES) for vector in VECTORS]
RANDOM = np.random.default_rng(0)
EVERY_LENGTH = [RANDOM.bytes(size) for size in [*range(300), *RANDOM.integers(0, 70, 300)]]
WORDS = RANDOM.integers(-(2**63), 2**63, 1021).tolist()


def set_bits(f):
    words = np.flatnonzero(f.bits)
    rows, columns = np.nonzero(np.unpackbits(f.bits[words][:, None], axis=1, bitorder="little"))
    return set((8 * words[rows] + columns).tolist())


@pytest.mark.parametrize(
    ("function", "width", "expected"),
    [
        (bloomx.murmur2_32, 4, 0x27864C1E),
        (bloomx.murmur2_64a, 8, 0x1F0D3804),
        (reference.murmur2_32, 4, 0x27864C1E),
        (reference.murmur2_64a, 8, 0x1F0D3804),
    ],
)
def test_smhasher_verification_values(function, width, expected):
    hashes = [function(bytes(range(i)), 256 - i).to_bytes(width, "little") for i in range(256)]
    assert function(b"".join(hashes), 0) % 2**32 == expected


def test_plain_functions_take_buffers_and_text_and_check_the_seed():
    expected = reference.murmur2_64a("é!".encode(), 3)
    for data in ("é!", bytearray("é!".encode()), memoryview(b"\xc3-\xa9-!")[::2]):
        assert bloomx.murmur2_64a(data, 3) == expected
    with pytest.raises(ValueError, match="seed"):
        bloomx.murmur2_32(b"", 2**32)
    with pytest.raises(TypeError):
        bloomx.murmur2_64a(5)


def test_known_answers(tier):
    assert [f"{h:016x}" for h in hash_keys(VECTOR_KEYS)] == [vector["h0"] for vector in VECTORS]
    for key, vector in zip(VECTOR_KEYS, VECTORS, strict=True):
        assert reference.encode(key).hex() == vector["bytes"]
        singly, batched = (bloomx.BloomFilter.from_size(9586, 7) for _ in range(2))
        singly.add(key)
        batched.update([key] * 8)
        assert set_bits(singly) == set_bits(batched) == set(vector["small"])


def test_positions_beyond_32_bits(tier):
    f = bloomx.BloomFilter.from_size(8_000_000_000, 6, seed=42)
    f.update(VECTOR_KEYS)
    f.update(WORDS[:16])
    expected = [position for vector in VECTORS for position in vector["large"]]
    expected += [at for word in WORDS[:16] for at in reference.positions(word, f.num_bits, 6, 42)]
    assert all(f.bits[at // 8] >> at % 8 & 1 for at in expected)
    assert all(key in f for key in VECTOR_KEYS)


def test_a_filter_beyond_2_to_the_33_bits_uses_all_of_them():
    f, keys = bloomx.BloomFilter.from_size(2**33 + 64, 1), np.arange(10_000)
    f.update(keys)
    assert f.contains_many(keys).all()
    assert all(eighth.view(np.uint64).any() for eighth in np.split(f.bits[:-8], 8))


@pytest.mark.parametrize("keys", [EVERY_LENGTH, WORDS], ids=["bytes", "words"])
@pytest.mark.parametrize("num_hashes", [1, 7, 19])
def test_classic_bits_match_the_reference(tier, keys, num_hashes):
    f = bloomx.BloomFilter.from_size(1_000_003, num_hashes, seed=2**63 + 5)
    f.update(keys)
    assert set_bits(f) == {
        at for key in keys for at in reference.positions(key, f.num_bits, num_hashes, f.seed)
    }
    assert all(key in f for key in keys)


@pytest.mark.parametrize(
    "keys",
    [EVERY_LENGTH, WORDS, [*WORDS, "", *WORDS[::-3], "8 bytes!"]],
    ids=["bytes", "words", "both"],
)
@pytest.mark.parametrize(
    ("kind", "positions"),
    [
        (bloomx.BlockedBloomFilter, reference.blocked_positions),
        (bloomx.SplitBlockBloomFilter, reference.split_block_positions),
    ],
)
def test_blocked_bits_match_the_reference(tier, keys, kind, positions):
    f = kind.from_size(512 * 9001, seed=8)
    f.update(keys)
    assert set_bits(f) == {at for key in keys for at in positions(key, f.num_bits, 8)}
    assert all(key in f for key in keys)


@pytest.mark.parametrize(
    ("scheme", "function"),
    [
        ("murmur2_32", reference.murmur2_32),
        ("murmur3_32", lambda data, seed: mmh3.hash(data, seed, signed=False)),
    ],
)
def test_textbook_schemes_match_other_implementations(scheme, function):
    f = bloomx.BloomFilter.from_size(999_983, 3, seed=2**32 - 2, scheme=scheme)
    f.update(EVERY_LENGTH + WORDS)
    assert set_bits(f) == {
        function(reference.encode(key), (f.seed + i) % 2**32) % f.num_bits
        for key in EVERY_LENGTH + WORDS
        for i in range(3)
    }


@pytest.mark.parametrize("members", [0.0, 0.5, 0.95, 1.0])
def test_early_exit_answers_like_the_bits(tier, members):
    keys = EVERY_LENGTH[:40] + [f"{i}" for i in range(1500)]
    f = bloomx.BloomFilter.from_size(7000, 5)
    f.update([*keys[: int(members * len(keys))], "other"])
    bits = set_bits(f)
    expected = [bits.issuperset(reference.positions(key, 7000, 5)) for key in keys]
    assert f.contains_many(keys).tolist() == expected
