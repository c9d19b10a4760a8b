import pickle

import networkx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bloomx.similarity import MinHash, _duplicates, near_duplicates

from support import similarity as reference
from support.libraries import pl

WORDS = ("word", 1)


def texts_of(sets):
    return [" ".join(map(str, members)) for members in sets]


def test_short_texts_match_only_their_equals():
    found = near_duplicates(["cat", "dog", "cat", "", "", " \n", None, None, "cat dog", "dog cat"])
    assert reference.as_dict(found) == {(0, 2): 1.0}
    assert found.keep.tolist() == [True, True, False] + [True] * 7


@pytest.mark.parametrize("texts", [[], [""], ["one"], pa.array([], pa.string())])
def test_nothing_to_pair(texts):
    found = near_duplicates(texts)
    assert found.pairs.shape == (0, 2) and found.scores.shape == (0,) and found.clusters() == []
    assert found.labels.tolist() == [0] * len(texts) and found.keep.all()


def test_words_are_joined_unambiguously():
    assert near_duplicates(["ab c", "a bc", "abc"]).keep.all()


@pytest.mark.parametrize(
    ("threshold", "shingle"),
    [(0.8, ("word", 5)), (0.5, ("word", 3)), (0.7, ("char", 10)), (0.05, ("word", 9))],
)
def test_pairs_scores_and_components_equal_brute_force(threshold, shingle):
    texts = list(dict.fromkeys(reference.edited_texts(12, 10)))
    truth = reference.exact_pairs([reference.shingles(text, shingle) for text in texts], threshold)
    found = near_duplicates(
        texts, threshold, shingle=shingle, recall=0.999999, clustering="components"
    )
    assert len(truth) > 15
    assert reference.as_dict(found) == truth and found.pairs.tolist() == sorted(map(list, truth))
    components = sorted(map(sorted, networkx.connected_components(networkx.Graph(list(truth)))))
    assert [rows.tolist() for rows in found.clusters()] == components
    labels, firsts = np.unique(found.labels, return_index=True)
    assert labels.tolist() == list(range(found.keep.sum()))
    assert firsts.tolist() == np.flatnonzero(found.keep).tolist()


def test_long_repetitive_texts_are_scored_exactly():
    rng = np.random.default_rng(0)
    words = rng.integers(0, 40, 60_000).tolist()
    texts = texts_of([words, words[:50_000], words[:40_000] + words[:30_000:-1], words[::-1]])
    truth = reference.exact_pairs([reference.shingles(text, ("word", 3)) for text in texts], 0.6)
    assert reference.as_dict(near_duplicates(texts, 0.6, shingle=("word", 3))) == truth
    assert 0 < len(truth) < 6


@pytest.mark.parametrize(
    ("shared", "own", "threshold", "recall"),
    [
        (94, 3, 0.9, 0.99),
        (18, 1, 0.9, 0.99),
        (8, 1, 0.8, 0.99),
        (8, 1, 0.8, 0.8),
        (2, 4, 0.2, 0.99),
    ],
)
def test_recall_holds_down_to_the_threshold_itself(shared, own, threshold, recall):
    texts = texts_of(reference.planted_sets(2000, shared, own).tolist())
    found = near_duplicates(texts, threshold, shingle=WORDS, recall=recall)
    assert len(found.pairs) >= 2000 * recall
    assert (found.pairs % 2 == [0, 1]).all() and (np.diff(found.pairs) == 1).all()


def test_a_pair_just_under_the_threshold_is_never_reported():
    texts = texts_of(reference.planted_sets(50, 799, 100).tolist())
    assert near_duplicates(texts, 0.8, shingle=WORDS).keep.all()


def test_threshold_one_means_the_same_shingles():
    texts = texts_of([range(2000), range(2001), [*range(2000), 5], range(1999, -1, -1)])
    assert near_duplicates(texts, 1.0, shingle=WORDS).pairs.tolist() == [[0, 2], [0, 3]]


def test_copies_are_paired_only_with_the_first():
    near, text = texts_of([range(21), range(20)])
    found = near_duplicates([near, *[text, text + "\n"] * 50_000])
    assert found.pairs.tolist() == [[0, 1]] + [[1, row] for row in range(2, 100_001)]
    assert found.scores[0] == 16 / 17 and (found.scores[1:] == 1).all()
    assert not found.labels.any() and found.keep.sum() == 1


def test_case_counts_unless_lowered():
    texts = ["Élan ΟΔΟΣ", "élan οδος"]
    assert near_duplicates(texts).keep.all()
    assert near_duplicates(texts, lowercase=True).keep.tolist() == [True, False]


def test_components_chain_but_representatives_do_not():
    texts = texts_of([range(start, start + 20) for start in (0, 2, 4, 6, 2, 4)])
    assert near_duplicates(texts, shingle=WORDS, clustering="components").labels.tolist() == [0] * 6
    for options in {}, {"clustering": "representative"}:
        assert near_duplicates(texts, shingle=WORDS, **options).labels.tolist() == [
            0,
            0,
            1,
            1,
            0,
            1,
        ]


def test_pairs_are_listed_once_and_only_when_they_are_read(monkeypatch):
    texts, listed, list_all = reference.edited_texts(5, 6), [], _duplicates.all_matches
    expected = reference.as_dict(near_duplicates(texts))
    monkeypatch.setattr(_duplicates, "all_matches", lambda *on: listed.append(1) or list_all(*on))
    found = near_duplicates(texts)
    texts.clear()
    assert found.clusters() and repr(found) and not found.keep.all() and not listed
    assert reference.as_dict(found) == expected and found.pairs is found.pairs and listed == [1]


@pytest.mark.parametrize("pairs", [True, False])
def test_a_pickle_has_the_pairs_that_were_not_yet_read(pairs):
    texts = reference.edited_texts(5, 6)
    found = pickle.loads(pickle.dumps(near_duplicates(texts, pairs=pairs)))
    expected = near_duplicates(texts)
    assert reference.as_dict(found) == (reference.as_dict(expected) if pairs else {})
    assert (found.labels == expected.labels).all() and (found.keep == expected.keep).all()


def test_long_copies_without_a_word_are_kept():
    assert near_duplicates(["-+ " * 1000] * 2).keep.all()


def test_members_match_their_representative_and_representatives_match_no_other():
    texts = reference.edited_texts(10, 15)
    sets = [reference.shingles(text) for text in texts]
    found = near_duplicates(texts, 0.6, recall=0.999999, clustering="representative")
    kept = np.flatnonzero(found.keep)
    scores = [
        reference.jaccard(sets[row], sets[kept[label]]) for row, label in enumerate(found.labels)
    ]
    assert min(scores) >= 0.6
    assert not reference.exact_pairs([sets[row] for row in kept], 0.6)
    assert len(kept) > near_duplicates(texts, 0.6, clustering="components").keep.sum()


@pytest.mark.parametrize("form", [tuple, iter, np.array, pd.Series, pl.Series, pa.array])
def test_the_form_of_input_and_the_threads_do_not_matter(form):
    texts = reference.edited_texts(60, 20, words=40)
    wanted, found = (
        near_duplicates(texts, 0.4, threads=1),
        near_duplicates(form(texts), 0.4, threads=3),
    )
    assert len(wanted.pairs) > 2048
    assert reference.as_dict(found) == reference.as_dict(wanted)
    assert (found.labels == wanted.labels).all()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"threshold": 0}, ValueError, "above 0"),
        ({"threshold": 80}, ValueError, "threshold"),
        ({"threshold": float("nan")}, ValueError, "threshold"),
        ({"threshold": "0.8"}, TypeError, "threshold"),
        ({"threshold": 1e-9}, ValueError, "too low"),
        ({"recall": 1}, ValueError, "recall"),
        ({"clustering": "star"}, ValueError, "representative"),
        ({"texts": "one text"}, TypeError, "put it in a list"),
        ({"texts": ["a", 2]}, TypeError, "text 1 is not a str"),
        ({"texts": pa.table({"id": ["a"], "body": ["b"]})}, TypeError, "one text column"),
    ],
)
def test_bad_arguments_are_explained(options, error, words):
    with pytest.raises(error, match=words):
        near_duplicates(**{"texts": ["a"], **options})


@pytest.mark.parametrize("form", [list, pa.array])
def test_long_copies_are_told_from_long_near_copies(form):
    text, blank = texts_of([range(1000, 2000)])[0], " " * 3000
    near = text.replace("1001", "abcd")  # the same length, and the same at most places
    found = near_duplicates(form([text + " ", text, near, text, near, blank, blank]))
    assert found.pairs.tolist() == [[0, 1], [0, 2], [0, 3], [2, 4]]
    assert (found.scores == 1).tolist() == [True, False, True, True]


@pytest.mark.parametrize("call", [near_duplicates, MinHash().sign_texts])
@pytest.mark.parametrize("form", [list, tuple, set, np.array])
def test_tokens_in_place_of_a_text_point_to_sign_sets(call, form):
    with pytest.raises(TypeError, match=r"text 1 is not a str.*sign_sets") as caught:
        call(["a b", form(["a", "b"])])
    assert caught.value.index == 1


def test_the_error_of_an_iterator_is_left_as_it_is():
    with pytest.raises(TypeError, match="has no len"):
        near_duplicates(map(len, [1]))
