"""A file of each kind, and a pickle. They are never regenerated: every release opens them."""

import pickle
from pathlib import Path

import pytest

import bloomx

from support.kinds import KINDS, kinds

GOLDEN = Path(__file__).parents[1] / "data/golden"
KEYS = [*range(-20, 20), "", "é", "user42@example.com", b"\0\xff", 0.5, 2**70, None, ("a", 1)]


def rebuilt(kind):
    grows = kind.name in ("ScalableBloomFilter", "HashSetFilter")
    return kind.holding(KEYS, 10 if grows else 50, 0.02, seed=42)


@kinds()
def test_the_golden_file_holds_its_keys_and_is_rebuilt_bit_for_bit(kind):
    path = GOLDEN / f"{kind}.bloomx"
    assert path.exists(), "for a new kind, run: PYTHONPATH=tests python tests/files/test_golden.py"
    f = bloomx.load(path)
    assert type(f) is kind.cls
    assert f.contains_many(KEYS).all()
    assert f.to_bytes() == rebuilt(kind).to_bytes() == path.read_bytes()


def exact_ribbon():
    return bloomx.RibbonFilter.from_keys(KEYS, 0.3, seed=42, exclude=range(100, 3000))


def filter_index():
    index = bloomx.FilterIndex(0.02, seed=42)
    for number, key in enumerate(KEYS):
        index.add(f"é{number}", [key] if number else KEYS)
    index.remove("é1")
    return index


@pytest.mark.parametrize("make", [exact_ribbon, filter_index])
def test_other_golden_files_are_rebuilt_bit_for_bit(make):
    path = GOLDEN / f"{make.__name__}.bloomx"
    assert bloomx.load(path).to_bytes() == make().to_bytes() == path.read_bytes()


def test_the_golden_parquet_index():
    index = bloomx.load(GOLDEN / "parquet_index.bloomx")
    assert index.files([(2, "b")], unchanged=True) == ["memory://golden/day=2/p.parquet"]


def test_the_golden_pickle():
    assert pickle.loads((GOLDEN / "filter.pickle").read_bytes()) == rebuilt(KINDS[0])


if __name__ == "__main__":
    for new in KINDS:
        if not (GOLDEN / f"{new}.bloomx").exists():
            rebuilt(new).save(GOLDEN / f"{new}.bloomx")
