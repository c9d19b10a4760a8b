"""A file of each kind, and a pickle. They are never regenerated: every release opens them."""

import pickle
import shutil
from pathlib import Path

import pytest

import bloomx

from support.command import run
from support.kinds import KINDS, kinds
from support.variants import without_record

GOLDEN = Path(__file__).parents[1] / "data/golden"
KEYS = [*range(-20, 20), "", "é", "user42@example.com", b"\0\xff", 0.5, 2**70, None, ("a", 1)]


def rebuilt(kind):
    grows = kind.name in ("ScalableBloomFilter", "HashSetFilter", "ExpiringHashSetFilter")
    return kind.holding(KEYS, 10 if grows else 50, 0.02, seed=42)


@kinds()
def test_the_golden_file_holds_its_keys_and_is_rebuilt_bit_for_bit(kind):
    path = GOLDEN / f"{kind}.bloomx"
    assert path.exists(), "for a new kind, run: PYTHONPATH=tests python tests/files/test_golden.py"
    f = bloomx.load(path)
    assert type(f) is kind.cls
    assert f.contains_many(KEYS).all()
    assert f.to_bytes() == path.read_bytes()
    assert without_record(f) == without_record(rebuilt(kind))


def exact_ribbon():
    return bloomx.RibbonFilter.from_keys(KEYS, 0.3, seed=42, exclude=range(100, 3000))


def filter_index():
    index = bloomx.FilterIndex(0.02, seed=42)
    for number, key in enumerate(KEYS):
        index.add(f"é{number}", [key] if number else KEYS)
    index.remove("é1")
    return index


TEXTS = [" ".join(f"É{n}" for n in range(start, start + 20)) for start in range(0, 90, 15)]


def seen_texts():
    seen = bloomx.similarity.SeenTexts(2, shingle=("word", 3), lowercase=True, seed=42)
    seen.add_many(TEXTS)
    return seen


def seen_paragraphs():
    seen = bloomx.similarity.SeenParagraphs(20, 0.5, shingle=("word", 3), lowercase=True, seed=42)
    seen.add_many([*TEXTS, "one two three four five"])
    return seen


def ngram_filter():
    return bloomx.BloomFilter.from_keys(bloomx.similarity.shingles(TEXTS))


@pytest.mark.parametrize(
    "make", [exact_ribbon, filter_index, seen_texts, seen_paragraphs, ngram_filter]
)
def test_other_golden_files_are_rebuilt_bit_for_bit(make):
    path = GOLDEN / f"{make.__name__}.bloomx"
    assert bloomx.load(path).to_bytes() == path.read_bytes()
    assert bloomx.load(path) == make()


def test_the_golden_parquet_index():
    index = bloomx.load(GOLDEN / "parquet_index.bloomx")
    assert index.files([(2, "b")], unchanged=True) == ["memory://golden/day=2/p.parquet"]


def test_the_golden_indexes_of_row_groups_and_of_a_table():
    groups, table = GOLDEN / "parquet_groups.bloomx", GOLDEN / "parquet_table.bloomx"
    index = bloomx.load(groups)
    assert index.files([9000], unchanged=True) == ["memory://golden/a.parquet"]
    assert index.files([-1], unchanged=True) == [] and index.to_bytes() == groups.read_bytes()
    index = bloomx.load(table)
    assert (index.columns, len(index), index.to_bytes()) == (("id",), 1, table.read_bytes())


def test_the_golden_state_of_paragraphs(tmp_path):
    state = shutil.copy(GOLDEN / "paragraphs.bloomx", tmp_path)
    lines = "\n".join([*TEXTS, "one two three four five", "new"]).encode()
    assert run("dedup", "--paragraphs", "--state", state, stdin=lines).out == b"new\n"


def test_the_golden_pickle():
    assert pickle.loads((GOLDEN / "filter.pickle").read_bytes()) == rebuilt(KINDS[0])


if __name__ == "__main__":
    for new in KINDS:
        if not (GOLDEN / f"{new}.bloomx").exists():
            rebuilt(new).save(GOLDEN / f"{new}.bloomx")
