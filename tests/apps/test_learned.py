import math
import pickle
import random

import numpy as np
import pytest

import bloomx
from bloomx.apps import LearnedFilter


def trigrams(words):
    """Hashed letter triples of each word, in rows of fixed length."""
    codes = np.array([f"^{word.lower()}$" for word in words], "U18").view(np.uint32)
    codes = codes.reshape(len(words), 18).astype(np.int64)
    return (codes[:, :-2] * 961 + codes[:, 1:-1] * 31 + codes[:, 2:]) % 16381


def test_a_model_that_tells_german_from_english_saves_memory(word_list):
    rng = random.Random(9)
    german = rng.sample(word_list("ngerman"), 30_000)
    english = sorted(set(word_list("american-english")) - set(german))
    rng.shuffle(english)
    training, sample, unseen = english[:20_000], english[20_000:40_000], english[40_000:80_000]
    seen = [np.bincount(trigrams(words).ravel(), minlength=16381) for words in (german, training)]
    weights = np.log((seen[0] + 1) / (seen[1] + 1) * 2 / 3).astype(np.float32)

    def scorer(words):
        return weights[trigrams(words)].sum(axis=1)

    f = LearnedFilter.from_keys(german, 0.01, scorer=scorer, absent_keys=sample)
    assert f.contains_many(german).all()
    assert all(word in f for word in german[:300])
    assert 0.005 < f.contains_many(unseen).mean() < 0.01
    assert f.backup.nbytes < bloomx.BloomFilter.from_keys(german, 0.01).nbytes / 4


@pytest.mark.parametrize(
    "scorer",
    [
        lambda keys: np.sin(keys),
        lambda keys: np.array(keys),
        lambda keys: np.zeros((len(keys), 1)),
        lambda keys: np.full(len(keys), np.nan),
        lambda keys: np.where(np.array(keys) % 2, np.inf, -np.inf),
    ],
    ids=["noise", "backwards", "constant", "nan", "infinite"],
)
def test_a_useless_model_costs_neither_keys_nor_the_ceiling(scorer):
    keys = range(10_000)
    f = LearnedFilter.from_keys(keys, scorer=scorer, absent_keys=range(10_000, 30_000))
    assert f.contains_many(keys).all()
    assert f.contains_many(range(30_000, 80_000)).mean() < 0.01 + 4 * math.sqrt(0.01 / 50_000)
    assert f.backup.nbytes <= bloomx.BloomFilter(10_000).nbytes


def test_the_ceiling_holds_for_small_samples():
    def scorer(keys):
        return np.array(keys) % 1000

    rates = []
    for seed in range(30):
        absent = np.random.default_rng(seed).integers(10**6, 10**7, 200)
        keys = [key for key in range(10_000) if key % 1000 > 900]
        f = LearnedFilter.from_keys(keys, 0.1, scorer=scorer, absent_keys=absent, seed=seed)
        rates.append(f.contains_many(np.arange(10**6, 10**6 + 5000)).mean())
    assert np.mean(rates) < 0.1


def test_the_rate_follows_the_formula():
    f = LearnedFilter.from_keys(
        range(20_000), 0.05, scorer=lambda keys: np.array(keys) % 10, threshold=8.5
    )
    rate = f.contains_many(np.arange(20_000, 120_000)).mean()
    assert rate == pytest.approx(0.1 + 0.9 * 0.05, abs=0.004)


def test_scores_that_drift_at_the_threshold_lose_no_key():
    drift = [1e-6]
    f = LearnedFilter.from_keys(
        range(100), scorer=lambda keys: np.full(len(keys), 0.5 + drift[0]), threshold=0.5
    )
    drift[0] = -1e-6
    assert f.contains_many(range(100)).all()


def test_a_scorer_that_depends_on_the_batch_is_refused():
    with pytest.raises(ValueError, match="deterministic"):
        LearnedFilter.from_keys(range(100), scorer=lambda keys: range(len(keys)), threshold=5)


def test_the_scorer_gets_plain_lists_from_every_form(form):
    def scorer(keys):
        assert type(keys) is list
        assert {type(key) for key in keys} == {int}
        return [key >= 15 for key in keys]

    f = LearnedFilter.from_keys(form([*range(5), *range(15, 20)]), 1e-9, scorer=scorer, threshold=1)
    assert f.contains_many(form(list(range(20)))).tolist() == [1] * 5 + [0] * 10 + [1] * 5
    assert np.float32(16) in f


def test_it_comes_back_from_its_parts_and_from_a_pickle():
    f = LearnedFilter.from_keys([1, 50], 1e-9, scorer=np.array, threshold=10)
    rebuilt = LearnedFilter(np.array, f.threshold, bloomx.from_bytes(f.backup.to_bytes()))
    for copy in (rebuilt, pickle.loads(pickle.dumps(f))):
        assert copy.contains_many([1, 2, 50]).tolist() == [True, False, True]


def test_no_keys():
    f = LearnedFilter.from_keys([], scorer=np.array, absent_keys=range(5000))
    assert not f.contains_many(range(5000)).any()


def test_misuse_is_named():
    with pytest.raises(TypeError, match="either"):
        LearnedFilter.from_keys([1], scorer=np.array)
    with pytest.raises(ValueError, match="empty"):
        LearnedFilter.from_keys([1], scorer=np.array, absent_keys=[])
    with pytest.raises(ValueError, match="threshold"):
        LearnedFilter.from_keys([1], scorer=np.array, threshold=math.nan)
    with pytest.raises(ValueError, match="one number for each key"):
        LearnedFilter.from_keys([1], scorer=lambda keys: [[0.1, 0.9]], threshold=0.5)
    with pytest.raises(TypeError):
        LearnedFilter.from_keys([object()], scorer=lambda keys: [1], threshold=0.5)


def test_the_key_type_warning_goes_by_all_members():
    def is_text(keys):
        return [isinstance(key, str) for key in keys]

    assert LearnedFilter.from_keys([1, "a"], scorer=is_text, threshold=0.5).contains_many(["a"])[0]
    with pytest.warns(bloomx.KeyTypeWarning):
        LearnedFilter.from_keys(["17"], scorer=is_text, threshold=0.5).contains_many([17])
