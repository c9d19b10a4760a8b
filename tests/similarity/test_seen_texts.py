import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import SeenTexts, _texts

from support import similarity as reference
from support.fingerprint_models import stored, within_rate
from support.reference import murmur2_64a

TEXTS = [*reference.edited_texts(60, 5), "", None, " \n", "short", "short"]


def band_keys(text, num_bands, band_size, seed):
    """As docs/formats/similarity.md has them."""
    hashes = list(reference.shingle_hashes(text or "", ("word", 5), seed))
    signature = reference.minhash(hashes, num_bands * band_size, seed)
    for band in range(num_bands if hashes else 0):
        values, word = (
            signature[band * band_size :][:band_size],
            reference.splitmix(seed, band * band_size + 1),
        )
        member = min(hashes, key=lambda x: ((word | 1) * (x >> 32) + (word >> 32)) % 2**32)
        data = struct.pack(f"<{band_size}I", *values)
        zeros = -len(data) % 8
        yield murmur2_64a(data + bytes(zeros), reference.splitmix(member, band) ^ zeros) | 1


def test_a_set_of_the_documented_bands_agrees(tier):
    seen, texts = SeenTexts(7, seed=3), TEXTS[-120:]
    answers, earlier, expected = seen.add_many(texts).tolist(), set(), []
    (_, num_bands, band_size, *_), payload = stored(seen)
    model = bloomx.ScalableBloomFilter(7 * num_bands, 1e-6 / num_bands, seed=3, tightening=0.5)
    for text in texts:
        keys = list(band_keys(text, num_bands, band_size, 3))
        expected.append(earlier.isdisjoint(keys))
        earlier.update(keys)
        model.update(keys)
    assert answers == expected and answers[-5:] == [True] * 4 + [False] and sum(answers) < 115
    assert payload == stored(model)[1] and model.num_stages > 2


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_batches_threads_and_saving_do_not_show(step, monkeypatch):
    whole = SeenTexts(50)
    expected, seen, answers = whole.add_many(TEXTS, threads=1).tolist(), SeenTexts(50), []
    monkeypatch.setattr(_texts, "_BLOCK_BYTES", 2000)
    for start in range(0, len(TEXTS), step):
        answers += seen.add_many(pa.array(TEXTS[start : start + step]), threads=3).tolist()
        seen = bloomx.from_bytes(seen.to_bytes())
    assert answers == expected and seen == whole


@pytest.mark.parametrize(
    ("threshold", "shared", "own"), [(0.8, 90, 5), (0.8, 80, 10), (0.8, 50, 25), (0.5, 50, 25)]
)
def test_pairs_are_caught_as_often_as_it_says(threshold, shared, own):
    texts = [" ".join(map(str, row)) for row in reference.planted_sets(3000, shared, own).tolist()]
    seen = SeenTexts(len(texts), threshold, shingle=("word", 1))
    is_new = seen.add_many(texts)
    assert is_new[::2].all()
    assert within_rate(np.count_nonzero(~is_new), 3000, seen.recall_at(shared / 100))


@pytest.mark.parametrize("threshold", [0.01, 0.3, 0.5, 0.8, 0.95, 1])
def test_the_promise_holds_at_any_threshold(threshold):
    seen = SeenTexts(10, threshold)
    assert seen.recall_at(threshold) >= 0.5 and seen.recall_at((1 + threshold) / 2) >= 0.995


def test_short_texts_are_not_dropped_for_32_equal_bits():
    """Among so many, about ten pairs have the same signature."""
    count = 300_000
    seen = SeenTexts(count)
    assert seen.add_many(pa.array(np.arange(count)).cast(pa.string())).all()
    assert seen.nbytes < 100 * count and f"about {count:,} texts" in repr(seen)


def test_far_beyond_its_capacity_it_keeps_its_rate():
    is_new = SeenTexts(10, error_rate=0.01).add_many(map(str, range(20_000)))
    assert 0 < np.count_nonzero(~is_new) < 230


def test_it_keeps_its_settings_in_every_form(tmp_path):
    seen = SeenTexts(9, 0.7, shingle=("char", 4), lowercase=True, error_rate=1e-8, seed=5)
    seen.add_many(["Hello there"])
    seen.save(tmp_path / "f")
    mapped = bloomx.load(tmp_path / "f", "r")
    for other in SeenTexts.load(tmp_path / "f"), pickle.loads(pickle.dumps(mapped)), mapped.copy():
        assert other == seen and (other.capacity, other.threshold, other.seed) == (9, 0.7, 5)
        assert (other.shingle, other.lowercase, other.error_rate) == (("char", 4), True, 1e-8)
        assert other.add_many(["HELLO THERE", "new"]).tolist() == [False, True] and other != seen
    texts = iter(["a"])
    with pytest.raises(bloomx.FilterAccessError, match="SeenTexts is a read-only"):
        mapped.add_many(texts)
    seen.close()
    with pytest.raises(bloomx.FilterAccessError, match="closed"):
        seen.add_many(texts)
    assert next(texts) == "a" and "closed" in repr(seen)


def test_a_refused_batch_adds_nothing():
    seen = SeenTexts(10)
    with pytest.raises(TypeError, match="text 20,000 is not a str"):
        seen.add_many([*map(str, range(20_000)), 5])
    assert seen == SeenTexts(10)


@pytest.mark.parametrize(
    "options",
    [{"capacity": 0}, {"capacity": 2**47}, {"threshold": 0}, {"threshold": 1e-4}, {"threshold": 80},
     {"error_rate": 1}, {"shingle": ("line", 1)}, {"seed": -1}],
)  # fmt: skip
def test_bad_arguments(options):
    with pytest.raises(ValueError, match="|".join([*options, "too low"])):
        SeenTexts(**{"capacity": 10} | options)


def test_of_threads_that_bring_the_same_texts_one_gets_each():
    seen, texts = SeenTexts(10), list(map(str, range(3000)))
    with ThreadPoolExecutor(4) as pool:
        assert (sum(pool.map(seen.add_many, [texts] * 4)) == 1).all()
