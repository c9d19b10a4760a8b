"""``shingles`` and ``overlap``."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bloomx
from bloomx.similarity import _texts, overlap, shingles

from support import similarity as reference
from support.kinds import kinds

TEXTS = st.lists(st.text("abİΣé中, \n\u3000", max_size=30), max_size=8)
SHINGLES = st.tuples(st.sampled_from(["word", "char"]), st.integers(1, 4))
STORIES = reference.edited_texts(20, 1, words=30)


@given(TEXTS, SHINGLES, st.booleans())
def test_the_keys_are_the_documented_hashes_in_order(texts, shingle, lowercase):
    hashes = [key for text in texts for key in reference.leak_keys(text, shingle, lowercase)]
    keys = shingles(texts, shingle, lowercase=lowercase)
    assert [key % 2**64 for key in keys] == hashes
    assert bloomx.BloomFilter.from_keys(keys) == bloomx.BloomFilter.from_keys(hashes)


@given(TEXTS, TEXTS, SHINGLES, st.booleans())
def test_overlap_agrees_with_a_set(known, texts, shingle, lowercase):
    held = {run for text in known for run in reference.leak_runs(text, shingle, lowercase)}
    f = bloomx.BloomFilter.from_keys(shingles(known, shingle, lowercase=lowercase), 1e-12)
    all_runs = [reference.leak_runs(text, shingle, lowercase) for text in texts]
    expected = [sum(run in held for run in runs) / max(len(runs), 1) for runs in all_runs]
    assert overlap(f, [*texts, None], shingle, lowercase=lowercase).tolist() == [*expected, 0]


@kinds()
def test_every_kind_takes_them_and_remembers_their_settings(kind):
    keys = shingles(STORIES)
    made = kind.holding(keys)
    for f in made, bloomx.from_bytes(made.to_bytes()):
        assert f.contains_many(keys).tolist() == [True] * 20 * 18
        assert (overlap(f, STORIES) == 1).all()
    with pytest.warns(bloomx.KeyTypeWarning, match="word:12 shingles.*only word:13 shingles"):
        f.contains_many(shingles(STORIES, ("word", 12)))


@pytest.mark.parametrize(
    "other",
    [{"shingle": ("char", 13)}, {"shingle": ("word", 29)}, {"shingle": ("word", 14)},
     {"lowercase": False}],
)  # fmt: skip
def test_other_settings_do_not_pass(other):
    f, g = bloomx.BloomFilter(2000), bloomx.BloomFilter(2000)
    assert not overlap(f, STORIES).any()
    g.update(shingles(STORIES), threads=2)
    merged = pickle.loads(pickle.dumps(f | g))
    with pytest.raises(
        bloomx.IncompatibleFiltersError, match="word:13 shingles without case or accents, but"
    ):
        overlap(merged, STORIES, **other)
    merged.update(shingles(STORIES[:1], **other))
    assert overlap(merged, STORIES, **other)[0] == overlap(merged, STORIES)[0] == 1


def test_shingles_and_whole_keys_do_not_pass_for_each_other():
    for keys in STORIES, [1], [(0,) * 62]:
        with pytest.raises(bloomx.IncompatibleFiltersError):
            overlap(bloomx.BloomFilter.from_keys(keys), STORIES)
    with pytest.warns(bloomx.KeyTypeWarning, match="same settings"):
        bloomx.BloomFilter.from_keys(shingles(STORIES)).contains_many(STORIES)


def test_every_setting_is_recorded():
    settings = [
        (u, n, low) for u in ("char", "word") for n in range(1, 257) for low in (False, True)
    ]
    f = bloomx.BloomFilter(10_000)
    for unit, size, lowercase in settings:
        f.update(shingles(["a b"], (unit, size), lowercase=lowercase))
    assert list(bloomx.from_bytes(f.to_bytes()).recorded_key_type.shingles) == settings


def test_blocks_threads_and_forms_do_not_show(monkeypatch):
    texts = [*reference.edited_texts(300, 3), "long " * 2000, "", None]
    expected = list(shingles(texts))
    f = bloomx.BlockedBloomFilter.from_keys(shingles(texts[::2]))
    shares = overlap(f, texts).tolist()
    monkeypatch.setattr(_texts, "_BLOCK_BYTES", 3000)
    for form in iter, pa.array, lambda texts: np.array(texts, object):
        assert list(shingles(form(texts), threads=3)) == expected
        assert overlap(f, form(texts), threads=3).tolist() == shares
    assert bloomx.estimate_distinct(shingles(texts)) == len(set(expected))


def test_bad_arguments_are_explained():
    f = bloomx.BloomFilter(10)
    for call, error, cause in [
        (lambda: shingles("one text"), TypeError, "put it in a list"),
        (lambda: shingles([], 13), TypeError, "pair"),
        (lambda: shingles([], ("word", 0)), ValueError, "size of a shingle"),
        (lambda: f.update(shingles(["a", 5])), TypeError, "text 1 is not a str"),
        (lambda: overlap(f, ["a", ["b"]]), TypeError, "text 1 is not a str"),
        (lambda: overlap(STORIES, f), TypeError, "filter first"),
    ]:
        with pytest.raises(error, match=cause):
            call()
