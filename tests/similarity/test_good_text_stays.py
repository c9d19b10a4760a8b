"""Corpora on which the default settings must drop the copies, and nothing else."""

import inspect
import textwrap
import tracemalloc

import numpy as np
import pytest

from bloomx.similarity import SeenParagraphs, SeenTexts, near_duplicates

from support import similarity as reference
from support.paragraphs import words

cleaners = pytest.mark.parametrize(
    "keep",
    [
        lambda texts: SeenTexts(len(texts)).add_many(texts),
        lambda texts: near_duplicates(texts).keep,
    ],
    ids=["SeenTexts", "near_duplicates"],
)


def chinese(count, length=800):
    points = np.random.default_rng(0).integers(0x4E00, 0x5A00, (count, length), np.uint32)
    return points.view(f"U{length}").ravel().tolist()


def templated(count, shared, own):
    template, ends = words(0, shared), [f"x{n}" for n in range(own)]
    return [f"{template} {row}" + f" {row}".join(ends) for row in range(count)]


@cleaners
def test_chinese_articles_under_one_menu_all_stay(keep):
    assert keep([f"{words(0, 60)} {article}" for article in chinese(1000)]).all()


def test_chinese_paragraphs_under_one_menu_all_stay():
    texts = [f"{words(0, 60)} {article}" for article in chinese(300)]
    assert SeenParagraphs(10_000).clean(texts) == texts


@cleaners
def test_a_chinese_copy_among_english_texts_goes(keep):
    (article,) = chinese(1, 300)
    texts = [*reference.edited_texts(8, 1), article, f"{article[:150]}猫{article[151:]}"]
    assert keep(texts).tolist() == [True] * 9 + [False]


def test_pages_that_share_boilerplate_stay():
    texts = templated(20_000, 154, 50)
    assert reference.jaccard(*map(reference.shingles, texts[:2])) == 0.6
    seen = SeenTexts(len(texts))
    keep = seen.add_many(texts)
    assert np.count_nonzero(~keep) <= 20 and seen.contains_many(texts[-500:]).all()


def test_matches_do_not_chain():
    every = words(0, 5200).split()
    texts = [" ".join(every[start : start + 200]) for start in range(5000)]

    def similarity(distance):
        return (196 - distance) / (196 + distance)

    keep, kept_row, estimate = SeenTexts(len(texts)).sift(texts)
    true = similarity(np.flatnonzero(~keep) - kept_row[~keep])
    assert 200 < keep.sum() < 260 and keep[kept_row[~keep]].all()
    assert true.min() > 0.7 and estimate[~keep].min() >= 0.8
    assert np.abs(estimate[~keep] - true).mean() < 0.03

    found = near_duplicates(texts)
    leaders = np.flatnonzero(found.keep)[found.labels]
    assert 228 <= found.keep.sum() < 235 and similarity(np.arange(5000) - leaders).min() >= 0.8


def test_the_short_lines_of_source_code_stay():
    lines = inspect.getsource(textwrap).split("\n")
    code = "\n".join(line for line in lines if len(reference.runs(line, ("word", 1))) < 13)
    assert len(code) > 10_000 and SeenParagraphs(1000).clean([code, code]) == [code, code]


@pytest.mark.unsanitized
def test_variants_of_one_text_need_no_memory_for_their_pairs():
    texts = templated(3000, 60, 1)
    tracemalloc.start()
    try:
        assert near_duplicates(texts).keep.sum() == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # the pairs and their scores would take 108e6
