import hashlib
import math
import random

import numpy as np
import pytest

import bloomx
from bloomx.apps import DocumentComparer

from support import similarity as reference
from support.variants import without_record


def numbered(start, stop):
    return " ".join(map(str, range(start, stop)))


@pytest.mark.parametrize(("shift", "raw", "jaccard"), [(1000, 0.53, 0.01), (500, 0.72, 0.335)])
def test_chance_overlap_is_corrected(shift, raw, jaccard):
    """The figures for 1,000 items each in about 9,600 bits with 7 hashes."""
    raws, estimates = [], []
    for seed in range(30):
        comparer = DocumentComparer(1000, shingle=("word", 1), seed=seed)
        a, b = (comparer.summarize(numbered(at, at + 1000)) for at in (0, shift))
        raws.append(np.bitwise_count(a.bits & b.bits).sum() / np.bitwise_count(a.bits).sum())
        estimates.append(comparer.compare(a, b).jaccard)
    assert np.mean(raws) == pytest.approx(raw, abs=0.02)
    assert np.mean(estimates) == pytest.approx(jaccard, abs=0.01)


@pytest.mark.parametrize("shingle", [("word", 5), ("char", 10)])
def test_edited_texts_against_exact_sets(shingle, word_list):
    rng, vocabulary = random.Random(8), word_list("american-english")
    words = rng.choices(vocabulary, k=1000)
    texts = [" ".join(words[:300])] + [
        " ".join(rng.choice(vocabulary) if rng.random() < share else word for word in words)
        for share in (0, 0.02, 0.2, 1)
    ]
    comparer = DocumentComparer(shingle=shingle)
    sets = [reference.shingles(text, shingle) for text in texts]
    truth = np.array([[len(a & b) / len(a | b) for b in sets] for a in sets])
    assert comparer.jaccard_matrix(texts) == pytest.approx(truth, abs=0.02)
    assert comparer.jaccard_matrix(texts[:2], texts) == pytest.approx(truth[:2], abs=0.02)
    for text, b in zip(texts, sets, strict=True):
        common = len(sets[0] & b)
        shares = comparer.compare(texts[0], text)[1:]
        assert shares == pytest.approx((common / len(sets[0]), common / len(b)), abs=0.04)


def test_short_and_empty_texts(form):
    matrix = DocumentComparer().jaccard_matrix(form(["cat", "dog", "cat", ""]))
    assert matrix.round(2).tolist() == [[1, 0, 1, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]


def test_an_empty_document_lies_within_any_other():
    assert DocumentComparer().compare("", "cat") == (0, 1, 0)
    assert DocumentComparer().compare("", " ") == (1, 1, 1)


def test_case_counts_unless_told_otherwise():
    assert DocumentComparer().compare("A Cat", "a cat").jaccard < 0.01
    assert DocumentComparer(lowercase=True).compare("A  Cat", "a\ncat").jaccard == 1


def test_saturation_is_loud_and_gives_nan():
    with pytest.warns(bloomx.CapacityWarning):
        resemblance = DocumentComparer(10).compare(numbered(0, 2000), "cat")
    assert all(map(math.isnan, resemblance))


def test_a_summary_is_frozen():
    summary = DocumentComparer(10, shingle=("word", 2), lowercase=True, seed=3).summarize("A b,É")
    expected = bloomx.BloomFilter(10, seed=bloomx.murmur2_64a("document v2 word 2 1", 3))
    expected.update(["a b", "b é"])
    assert summary == expected
    assert hashlib.sha256(without_record(summary)).hexdigest()[:16] == "47cb9a42070bcffe"


def test_a_summary_of_the_first_version_is_compared_by_its_words():
    old = bloomx.BloomFilter(10, seed=bloomx.murmur2_64a("document v1 word 2 1", 3))
    old.update(["a b", "b é"])
    assert hashlib.sha256(without_record(old)).hexdigest()[:16] == "352b8e49879b208b"
    comparer = DocumentComparer(10, shingle=("word", 2), lowercase=True, seed=3)
    assert comparer.compare(old, "A b\tÉ").jaccard == 1 > comparer.compare(old, "A b,É").jaccard


def test_punctuation_separates_words_and_chinese_has_them():
    comparer = DocumentComparer(shingle=("word", 1))
    assert comparer.compare("a, b!", "(b) a").jaccard == 1
    assert comparer.compare("小猫", "小狗").jaccard == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize(
    "other", [{"shingle": ("word", 4)}, {"lowercase": True}, {"seed": 1}, {"capacity": 50}]
)
def test_unlike_summaries_are_refused(other):
    with pytest.raises(bloomx.IncompatibleFiltersError):
        DocumentComparer().compare("a cat", DocumentComparer(**other).summarize("a cat"))


def test_misuse_is_named():
    for shingle in (5, ("line", 5), ("word", 0)):
        with pytest.raises((TypeError, ValueError), match="shingle"):
            DocumentComparer(shingle=shingle)
    with pytest.raises(TypeError, match="str"):
        DocumentComparer().compare(b"cat", "cat")


def test_lowercase_means_what_it_does_in_similarity():
    texts, options = ["ΟΔΟΣ", "οδοσ"], {"shingle": ("word", 1), "lowercase": True}
    assert bloomx.similarity.near_duplicates(texts, **options).keep.tolist() == [True, False]
    assert DocumentComparer(**options).compare(*texts).jaccard == 1
