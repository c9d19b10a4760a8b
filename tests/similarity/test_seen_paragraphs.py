"""SeenParagraphs against a reference with real sets, and against the command."""

import json
import pickle

import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import SeenParagraphs, shingles

from support.command import run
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


def test_bad_arguments():
    other = bloomx.ScalableBloomFilter.from_keys(shingles([words(0, 9)], ("word", 2)))
    for call, error, cause in [
        (lambda: SeenParagraphs(0), ValueError, "capacity"),
        (lambda: SeenParagraphs(9, 1.5), ValueError, "min_overlap"),
        (lambda: SeenParagraphs(9, error_rate=1e-13), ValueError, "at least 1e-12"),
        (lambda: SeenParagraphs(9).clean("one text"), TypeError, "in a list"),
        (lambda: SeenParagraphs(9).clean(["a", 1]), TypeError, "text 1"),
        (lambda: SeenParagraphs(9).add_many([1]), TypeError, "text 0"),
        (lambda: SeenParagraphs.from_filter(bloomx.BloomFilter(9)), TypeError, "Scalable"),
        (lambda: SeenParagraphs.from_filter(other, shingle=("word", 3)), ValueError, "word:2"),
    ]:
        with pytest.raises(error, match=cause):
            call()
