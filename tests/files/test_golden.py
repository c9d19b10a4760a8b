"""A file of each kind, and a pickle. They are never regenerated: every release opens them."""

import pickle
import shutil
from pathlib import Path

import pytest

import bloomx

from support.command import run
from support.exact_model import OF_EACH_CLASS
from support.fingerprint_models import stored
from support.kinds import KINDS, kinds
from support.similarity import shingle_hashes
from support.sketches import with_old_bands
from support.variants import without_record
from support.words import SPACES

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


def exact_classes():
    return bloomx.ExactSet.from_keys([*KEYS, *OF_EACH_CLASS], seed=42)


def filter_index():
    index = bloomx.FilterIndex(0.02, seed=42)
    for number, key in enumerate(KEYS):
        index.add(f"é{number}", [key] if number else KEYS)
    index.remove("é1")
    return index


TEXTS = [" ".join(f"É{n}" for n in range(start, start + 20)) for start in range(0, 90, 15)]


def seen_sketches():
    seen = bloomx.similarity.SeenTexts(2, shingle=("word", 3), lowercase=True, seed=42)
    seen.add_many([*TEXTS, TEXTS[0].replace(" ", ", "), "", "小猫"])
    return seen


def seen_texts():
    """Only old bands."""
    return with_old_bands(
        seen_sketches(), TEXTS, *stored(bloomx.load(GOLDEN / "seen_texts.bloomx"))[0][1:3]
    )


def seen_bands_and_sketches():
    seen = bloomx.load(GOLDEN / "seen_texts.bloomx")
    seen.add_many([TEXTS[0], "A new, new text", "小猫"])
    return seen


def seen_paragraphs():
    seen = bloomx.similarity.SeenParagraphs(20, 0.5, shingle=("word", 3), lowercase=True, seed=42)
    seen.add_many([*TEXTS, "one two three four five"])
    return seen


def ngram_filter():
    """Of words between spaces."""
    keys = [key for text in TEXTS for key in shingle_hashes(text, ("word", 13), rule=SPACES)]
    return bloomx.BloomFilter.from_keys(keys)


def folded_ngram_filter():
    texts = [*TEXTS, "What's the Straße to 北京?"]
    return bloomx.BloomFilter.from_keys(bloomx.similarity.shingles(texts))


OTHERS = [
    exact_ribbon, filter_index, seen_texts, seen_sketches, seen_bands_and_sketches, seen_paragraphs,
    ngram_filter, folded_ngram_filter, exact_classes,
]  # fmt: skip


@pytest.mark.parametrize("make", OTHERS)
def test_other_golden_files_are_rebuilt_bit_for_bit(make):
    path = GOLDEN / f"{make.__name__}.bloomx"
    assert bloomx.load(path).to_bytes() == path.read_bytes()
    assert bloomx.load(path) == make()


@pytest.mark.parametrize("name", ["seen_texts", "seen_sketches", "seen_bands_and_sketches"])
def test_the_golden_states_of_texts(name):
    seen = bloomx.load(GOLDEN / f"{name}.bloomx")
    assert seen.add_many([*TEXTS, "new"]).tolist() == [False] * 6 + [True]


@pytest.mark.parametrize("name", ["ngram_filter", "folded_ngram_filter"])
def test_the_golden_filters_of_ngrams(name):
    assert (bloomx.similarity.overlap(bloomx.load(GOLDEN / f"{name}.bloomx"), TEXTS) == 1).all()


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
    short = "one two three four five\nnew\n"  # the state has the first, but they are no n-grams
    lines = "\n".join([*TEXTS, short]).encode()
    assert run("dedup", "--paragraphs", "--state", state, stdin=lines).out == short.encode()


def test_the_golden_pickle():
    assert pickle.loads((GOLDEN / "filter.pickle").read_bytes()) == rebuilt(KINDS[0])


if __name__ == "__main__":
    for new in KINDS:
        if not (GOLDEN / f"{new}.bloomx").exists():
            rebuilt(new).save(GOLDEN / f"{new}.bloomx")
    for make in OTHERS:
        if not (GOLDEN / f"{make.__name__}.bloomx").exists():
            make().save(GOLDEN / f"{make.__name__}.bloomx")
