"""SeenParagraphs against a reference with real sets, and against the command."""

import json
import pickle

import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import SeenParagraphs, shingles

from support.command import run
from support.fingerprint_models import stored
from support.paragraphs import by_the_manual, corpus, words


@pytest.mark.parametrize("form", [list, iter, pa.array, lambda texts: [pa.array(texts)]])
@pytest.mark.parametrize("threads", [1, 2])
def test_it_cleans_as_the_manual_says(form, threads):
    texts, seen = corpus(5), SeenParagraphs(100)
    cleaned = [*seen.clean(form(texts[:70]), threads=threads), *seen.clean(form(texts[70:]))]
    left = [new for old, new in zip(texts, cleaned, strict=True) if new or not old]
    assert left == list(by_the_manual(texts)) != texts


def test_line_ends_and_missing_texts():
    old = words(0, 20)
    texts = [old, f"new\r\n{old}", f"{old}\r\nnew\r\n", f"\n{old}\n ", None, ""]
    assert SeenParagraphs(100).clean(texts) == [old, "new", "new\r\n", "", None, ""]


def test_it_keeps_its_settings_in_files_and_pickles(tmp_path):
    settings = {"shingle": ("word", 3), "lowercase": True, "error_rate": 1e-6, "seed": 3}
    seen = SeenParagraphs(10, 0.5, spelling="normalize", **settings)
    seen.add_many([f"{words(0, 40)} é"])
    seen.save(tmp_path / "f")
    half = f"{words(10, 30).upper()} E\u0301 {words(100, 20)}"
    for other in bloomx.load(tmp_path / "f"), pickle.loads(pickle.dumps(seen)), seen.copy():
        assert other == seen and other.min_overlap == 0.5
        assert {name: getattr(other, name) for name in settings} == settings
        assert other.add_many([half]).tolist() == [False]
    stricter = SeenParagraphs.from_filter(seen, 0.9)
    assert stricter.add_many([half]).tolist() == [True] and stricter.error_rate == 1e-6
    assert seen == bloomx.load(tmp_path / "f")


def test_it_is_the_state_of_the_command(tmp_path):
    state, flags = tmp_path / "s", ["dedup", "-q", "--format", "jsonl"]
    (seen := SeenParagraphs(100, 0.5)).add_many([words(0, 60)])
    seen.save(state)
    line = json.dumps({"text": f"{words(20, 60)}\n{words(200, 20)}"}).encode()
    assert json.loads(run(*flags, "--state", state, stdin=line).out) == {"text": words(200, 20)}
    assert bloomx.load(state).add_many([words(200, 20)]).tolist() == [False]
    assert json.loads(run("info", state, "--json").out)["min_overlap"] == 0.5


def test_short_paragraphs_stay_however_often_they_come():
    lines = [words(0, 12), "else:", words(20, 13)]
    assert SeenParagraphs(100).add_many(lines * 2).tolist() == [True] * 5 + [False]


def test_punctuation_does_not_hide_a_repeat_and_chinese_has_words():
    chinese = "".join(map(chr, range(0x4E00, 0x4E64)))
    lines = [words(0, 30), words(0, 30).replace(" ", ", "), chinese, f"{chinese}了"]
    assert SeenParagraphs(1000).add_many(lines).tolist() == [True, False] * 2


def test_a_merge_has_the_paragraphs_of_both():
    lines = [words(100 * n, 14 + 9 * n) for n in range(8)]
    ours, theirs, whole = (SeenParagraphs(1000) for _ in range(3))
    ours.add_many(lines[:5])
    theirs.add_many(lines[3:])
    whole.add_many(lines)
    before = theirs.copy()
    ours.merge(theirs)
    ours.merge(ours)
    assert theirs == before and stored(ours)[1][64:] == stored(whole)[1][64:]  # after the tally
    merged = bloomx.from_bytes(ours.to_bytes())
    assert merged.add_many([*lines, words(5000, 30)]).tolist() == [False] * 8 + [True]


@pytest.mark.parametrize(
    "other",
    [{"capacity": 999}, {"min_overlap": 0.5}, {"shingle": ("word", 12)}, {"lowercase": True},
     {"error_rate": 1e-6}, {"seed": 1}, {"spelling": "normalize"}],
)  # fmt: skip
def test_other_settings_do_not_merge(other):
    with pytest.raises(bloomx.IncompatibleFiltersError, match="the states differ"):
        SeenParagraphs(1000).merge(SeenParagraphs(**{"capacity": 1000} | other))


@pytest.mark.parametrize("count", [700, 3000])
def test_a_merge_beyond_the_capacity_is_refused_and_changes_nothing(count):
    ours, theirs = SeenParagraphs(1000), SeenParagraphs(1000)
    ours.add_many([words(0, 700)])
    theirs.add_many([words(1000, count)])
    before = ours.copy()
    with pytest.raises(bloomx.IncompatibleFiltersError, match="capacity of 1,000"):
        ours.merge(theirs)
    assert ours == before


@pytest.mark.parametrize("lowercase", [None, False])
def test_it_goes_on_with_the_rule_of_a_filter(lowercase):
    text = f"É {words(0, 30)}"
    f = bloomx.ScalableBloomFilter.from_keys(shingles([text], ("word", 3), lowercase=lowercase))
    before, made = f.copy(), SeenParagraphs.from_filter(f, 1)
    for seen in made.copy(), bloomx.from_bytes(made.to_bytes()), made:
        assert (seen.shingle, seen.lowercase) == (("word", 3), lowercase is None)
        stays = seen.add_many([text.replace(" ", "/"), text.replace("É", "e")])
        assert stays.tolist() == [False, lowercase is False]
    assert f == before


def test_bad_arguments():
    other = bloomx.ScalableBloomFilter.from_keys(shingles([words(0, 9)], ("word", 2)))
    for call, error, cause in [
        (lambda: SeenParagraphs(0), ValueError, "capacity"),
        (lambda: SeenParagraphs(9, 1.5), ValueError, "min_overlap"),
        (lambda: SeenParagraphs(9, error_rate=1e-13), ValueError, "at least 1e-12"),
        (lambda: SeenParagraphs(9).clean("one text"), TypeError, "in a list"),
        (lambda: SeenParagraphs(9).clean(["a", 1]), TypeError, "text 1"),
        (lambda: SeenParagraphs(9).merge(other), TypeError, "expected a SeenParagraphs"),
        (lambda: SeenParagraphs(9).add_many([1]), TypeError, "text 0"),
        (lambda: SeenParagraphs.from_filter(bloomx.BloomFilter(9)), TypeError, "Scalable"),
        (lambda: SeenParagraphs.from_filter(other, shingle=("word", 3)), ValueError, "word:2"),
    ]:
        with pytest.raises(error, match=cause):
            call()
