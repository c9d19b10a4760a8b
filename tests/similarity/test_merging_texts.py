"""``SeenTexts.merge``."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx
from bloomx.similarity import SeenParagraphs, SeenTexts

from support import similarity as reference

TEXTS = reference.edited_texts(30, 8)


def holding(texts, capacity=10):
    seen = SeenTexts(capacity, 0.7)
    seen.add_many(texts)
    return seen


@pytest.mark.parametrize("cut", [0, 100, len(TEXTS)])
def test_it_is_like_adding_the_kept_texts_in_their_rows(cut):
    ours, theirs, later = holding(TEXTS[:cut]), SeenTexts(999, 0.7), TEXTS[cut:]
    was_kept, expected = theirs.add_many(later), ours.copy()
    sifted = expected.sift([text * int(kept) for text, kept in zip(later, was_kept, strict=True)])
    before, merged = theirs.copy(), ours.merge(theirs)
    np.testing.assert_array_equal(merged, sifted)
    assert ours == expected and ours.num_rows == len(TEXTS) and theirs == before
    assert (merged.kept_row >= 0).any() == (cut == 100)


def test_texts_without_a_word_are_kept_in_a_merge_as_in_one_pass():
    texts = ["cat", "", None, "...", "cat"]
    keep = (shard := holding([])).add_many(texts) & holding([]).merge(shard).keep
    assert keep.tolist() == [True, True, True, True, False]


def test_merged_with_itself_it_only_counts_its_rows_again():
    seen = holding(["cat", "cat", "dog"])
    keep, kept_row, _ = seen.merge(seen)
    assert keep.tolist() == [False, True, False] and kept_row.tolist() == [0, -1, 2]
    assert (seen.num_rows, seen.nbytes) == (6, 2 * 192)


def test_a_read_only_map_merges_only_into_another(tmp_path):
    holding(["cat"]).save(tmp_path / "f")
    seen = holding(["dog"])
    with bloomx.load(tmp_path / "f", "r") as mapped:
        assert seen.merge(mapped).keep.tolist() == [True]
        with pytest.raises(bloomx.FilterAccessError, match="read-only"):
            mapped.merge(seen)
    with pytest.raises(bloomx.FilterAccessError, match="closed"):
        seen.merge(mapped)
    assert seen == holding(["dog", "cat"])


@pytest.mark.parametrize(
    "other",
    [{"threshold": 0.9}, {"shingle": ("word", 4)}, {"shingle": ("char", 5)}, {"lowercase": True},
     {"error_rate": 1e-9}, {"seed": 1}, {"spelling": "normalize"}],
)  # fmt: skip
def test_other_settings_are_refused(other):
    seen, theirs = SeenTexts(10), SeenTexts(10, **other)
    theirs.add_many(["cat"])
    with pytest.raises(bloomx.IncompatibleFiltersError, match="the states differ"):
        seen.merge(theirs)
    assert seen == SeenTexts(10)


@pytest.mark.parametrize("other", [SeenParagraphs(10), bloomx.BloomFilter(10), ["cat"]])
def test_other_kinds_are_refused(other):
    with pytest.raises(TypeError, match="expected a SeenTexts"):
        SeenTexts(10).merge(other)


def test_threads_may_merge_two_states_into_each_other(eager_switching):
    a, b = holding(["cat"]), holding(["dog"])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(SeenTexts.merge, [a, b] * 6, [b, a] * 6))
    assert a.contains_many(["cat", "dog"]).all() and a.nbytes == b.nbytes == 2 * 192
