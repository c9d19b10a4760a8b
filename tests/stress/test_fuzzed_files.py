"""Damaged files with their checksums made right, so that validation and the kernels are reached."""

import contextlib
import io
import random
import struct
import warnings
import zlib

import numpy as np
import pytest

import bloomx
from bloomx.similarity import BitSampling, Hyperplanes, LSHIndex, MinHash, Signatures

from support.effort import EFFORT
from support.kinds import kinds

ROUNDS = 400 * EFFORT
EDGES = [0, 1, 2, 3, 4, 8, 31, 32, 33, 63, 64, 65, 255, 512, 1024, 1025, 2**31, 2**32, 2**63, 2**64]
KEYS = np.arange(150)


def mutated(data, chance):
    data = bytearray(data)
    start = (72 + 8 * data[64] + 63) // 64 * 64
    for _ in range(chance.choice([1, 1, 2, 4])):
        how = chance.randrange(7)
        if how < 3:  # a field, or a word of the payload
            at = 8 * (
                chance.randrange(5, 9 + data[64] % 32) if how else chance.randrange(len(data) // 8)
            )
            old = int.from_bytes(data[at : at + 8], "little")
            new = chance.choice(
                [chance.choice(EDGES) - chance.randrange(2), old + 1, old - 1, 2 * old, old // 2]
            )
            data[at : at + 8] = (new % 2**64).to_bytes(8, "little")
        elif how == 3:
            data[chance.choice([10, 12, 14])] = chance.randrange(14)
        elif how == 4:
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        elif how == 5:
            at = chance.choice([start, chance.randrange(len(data))])
            size = len(data[at : at + chance.choice([8, 64, 10**6])])
            data[at : at + size] = chance.choice(
                [bytes(size), b"\xff" * size, chance.randbytes(size)]
            )
        else:
            data = (
                (data + bytes(len(data) - start))
                if chance.randrange(2)
                else data[: max(start, len(data) - 64)]
            )
    start = min((72 + 8 * data[64] + 63) // 64 * 64, len(data))
    struct.pack_into("<IIQ", data, 16, 0, zlib.crc32(data[start:]), len(data) - start)
    struct.pack_into("<I", data, 16, zlib.crc32(data[:start]))
    return bytes(data)


def exercise(f, sound):
    """Use every call. A filter that passed validation must also keep what it is then given."""
    assert f.contains_many(KEYS).tolist()[:3] == [key in f for key in range(3)]
    assert f.estimated_count() >= 0
    assert repr(f)
    assert f.copy() == f
    late = [] if sound else [bloomx.FormatError]  # a merge validates what the load did not
    with contextlib.suppress(bloomx.FilterFullError, *late):
        if hasattr(f, "count_many"):
            f.count_many(KEYS)
        if hasattr(f, "remove_many"):
            f.remove_many(KEYS[:20])
        if hasattr(f, "add"):
            f.add(1000)
            assert 1000 in f or not sound
            f.update(KEYS)
        if hasattr(f, "merge"):
            f.merge(f.copy())


def exercise_index(index, sound):
    """An index that passed validation must find every row that it is then given."""
    family, before = index.family, len(index)
    assert repr(index) and index.copy() == index
    for pairs in (index.pairs().pairs, index.query(index.signatures, min_score=0.5).pairs):
        assert ((pairs >= 0) & (pairs < before)).all()
    for value in range(2):  # the first moves the tables, and the second grows them in place
        row = Signatures(family, np.full((1, family._width), value, family._dtype))
        index.update(row)
        assert [0, before + value] in index.query(row).pairs.tolist() or not sound


def loaded_mutants(originals, chance, verify, path):
    """Those that are not refused, as some must be."""
    loaded = 0
    for number in range(ROUNDS):
        data = mutated(chance.choice(originals), chance)
        try:
            if number % 4 == 0:
                stored = bloomx.load(io.BytesIO(data), verify=verify)
            elif verify:
                stored = bloomx.from_bytes(data)
            else:
                path.write_bytes(data)
                stored = bloomx.load(path, verify=False)
        except bloomx.FormatError:
            continue
        loaded += 1
        yield stored
    assert 0 < loaded < ROUNDS


@kinds()
@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_works_or_is_a_format_error(kind, verify, tmp_path):
    chance = random.Random(f"{kind}{verify}")
    grows = kind.name == "ScalableBloomFilter"
    originals = [kind.holding(KEYS[:n], 10 if grows else 60, 0.05).to_bytes() for n in (0, 50)]
    warnings.simplefilter("ignore", bloomx.BloomxWarning)
    for f in loaded_mutants(originals, chance, verify, tmp_path / "f"):
        exercise(f, sound=verify)


@pytest.mark.parametrize(
    "family",
    [MinHash(16), Hyperplanes(64, dimensions=6), BitSampling(128, dimensions=6)],
    ids=lambda family: type(family).__name__,
)
@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_of_an_index_works_or_is_a_format_error(family, verify, tmp_path):
    rows = np.random.default_rng(0).integers(0, 2, (20, 6))
    sign = getattr(family, "sign_vectors", None) or family.sign_sets
    index, originals = LSHIndex(family), []
    for count in (0, 1, 20):
        index.update(sign(rows[:count]))
        originals.append(index.to_bytes())
    chance = random.Random(f"{family}{verify}")
    for mutant in loaded_mutants(originals, chance, verify, tmp_path / "f"):
        exercise_index(mutant, sound=verify)
