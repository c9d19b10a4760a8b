import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import SeenTexts, _sketch_odds, _sketches, _texts

from support import similarity as reference
from support.fingerprint_models import stored, within_rate
from support.sketches import Model
from support.variants import forged

TEXTS = [*reference.edited_texts(60, 5), "", None, " \n", "short", "short"]


def crowded(count):
    """Of so few words that the bands fill up."""
    chance = random.Random(0)
    return [" ".join(map(str, chance.sample(range(100), 30))) for _ in range(count)]


def assert_as_modelled(seen, texts, asked):
    model = Model(seen)
    rows, similarities = map(np.array, zip(*map(model.judge, texts), strict=True))
    keep, kept_row, similarity = seen.sift(texts)
    assert kept_row.tolist() == rows.tolist() and keep.tolist() == (rows < 0).tolist()
    assert similarity == pytest.approx(similarities, abs=1e-12, nan_ok=True)
    fields, payload = stored(seen)
    assert payload == model.section and fields[7:] == (len(texts), len(model.digits))
    expected = [model.judge(text, adds=False)[0] >= 0 for text in asked]
    for one in seen, bloomx.from_bytes(seen.to_bytes()):
        assert one.contains_many(asked).tolist() == expected
    assert 0 < sum(expected) < len(asked) and not keep.all()
    return model


@pytest.mark.parametrize(
    "options",
    [{}, {"threshold": 0.6, "seed": 2**64 - 1}, {"threshold": 1, "lowercase": True},
     {"threshold": 0.7, "shingle": ("char", 9)}],
)  # fmt: skip
def test_sketches_and_answers_are_as_documented(options, tier):
    texts = [*reference.edited_texts(6, 6, words=30), *TEXTS[-5:], "SHORT!", "小猫", "..."]
    assert_as_modelled(SeenTexts(7, **options), texts[8:], texts[:12] + texts[-8:])


def test_full_bands_fall_back_on_the_digits_as_documented(tier):
    texts = crowded(250)
    seen = SeenTexts(20, 0.38, shingle=("word", 1))
    model = assert_as_modelled(seen, texts[:200] + texts[130:200], texts[160:])
    assert model.found_by_digits


def test_an_exact_copy_is_found_however_full_its_bands_are():
    seen, texts = SeenTexts(10, 0.38, shingle=("word", 1)), crowded(1000)
    kept = np.flatnonzero(seen.add_many(texts))
    keep, kept_row, similarity = seen.sift([texts[row] for row in kept])
    assert not keep.any() and (kept_row == kept).all() and (similarity == 1).all()


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize(
    ("texts", "options"), [(TEXTS, {}), (crowded(300), {"threshold": 0.38, "shingle": ("word", 1)})]
)
def test_batches_threads_and_saving_do_not_show(texts, options, step, monkeypatch):
    whole, seen, answers = SeenTexts(50, **options), SeenTexts(50, **options), []
    expected = whole.sift(texts, threads=1)
    monkeypatch.setattr(_texts, "_BLOCK_BYTES", 2000)
    for start in range(0, len(texts), step):
        answers.append(seen.sift(pa.array(texts[start : start + step]), threads=3))
        seen = bloomx.from_bytes(seen.to_bytes())
    np.testing.assert_array_equal(np.hstack(answers), expected)
    assert seen == whole and seen.num_rows == len(texts)


@pytest.mark.parametrize("capacity", [1, 65, 100_000])
def test_the_capacity_does_not_show(capacity):
    ours, theirs = (SeenTexts(n, 0.38, shingle=("word", 1)) for n in (capacity, 1000))
    np.testing.assert_array_equal(ours.sift(crowded(1000)), theirs.sift(crowded(1000)))
    assert stored(ours) == stored(theirs)


@pytest.mark.parametrize(
    ("threshold", "shared", "own"),
    [(0.8, 90, 5), (0.8, 80, 10), (0.8, 76, 12), (0.8, 50, 25), (0.5, 50, 25)],
)
def test_pairs_are_caught_as_often_as_it_says(threshold, shared, own):
    texts = [" ".join(map(str, row)) for row in reference.planted_sets(3000, shared, own).tolist()]
    seen = SeenTexts(len(texts), threshold, shingle=("word", 1))
    is_new = seen.add_many(texts)
    assert is_new[::2].all()
    assert within_rate(np.count_nonzero(~is_new), 3000, seen.recall_at(shared / 100))


@pytest.mark.parametrize("threshold", [0.17, 0.3, 0.5, 0.8, 0.95, 1])
def test_about_half_go_at_any_threshold_and_few_below_it(threshold):
    seen = SeenTexts(10, threshold)
    assert seen.recall_at(threshold) >= 0.4 and seen.recall_at((1 + threshold) / 2) >= 0.99
    assert seen.recall_at(threshold - 0.15) < 1e-3 and seen.recall_at(1) == pytest.approx(1)


def test_the_chances_at_the_default_threshold():
    chance = SeenTexts(10).recall_at
    assert chance(0.6) < 1e-6 and chance(0.7) < 0.02 and chance(0.9) > 0.99


def test_short_texts_are_not_dropped_for_32_equal_bits():
    """Among so many, about ten pairs have the same signature."""
    count = 300_000
    seen = SeenTexts(count)
    assert seen.add_many(pa.array(np.arange(count)).cast(pa.string())).all()
    assert sys.getsizeof(seen) < 400 * count and f"{count:,} kept texts" in repr(seen)


def test_only_kept_texts_take_memory_and_under_400_bytes_each():
    seen = SeenTexts(1)
    for count in range(1000, 10_000, 517):
        seen.add_many(map(str, range(count)))
        assert seen.nbytes == 192 * count < sys.getsizeof(seen) < 400 * count


def test_far_beyond_its_capacity_it_drops_no_unrelated_text():
    assert SeenTexts(10, error_rate=0.01).add_many(map(str, range(20_000))).all()


def test_it_keeps_its_settings_in_every_form(tmp_path):
    seen = SeenTexts(9, 0.7, shingle=("char", 4), lowercase=True, error_rate=1e-8, seed=5)
    seen.add_many(["Hello there"])
    seen.save(tmp_path / "f")
    mapped = bloomx.load(tmp_path / "f", "r")
    for other in SeenTexts.load(tmp_path / "f"), pickle.loads(pickle.dumps(mapped)), mapped.copy():
        assert other == seen and (other.capacity, other.threshold, other.seed) == (9, 0.7, 5)
        assert (other.shingle, other.lowercase, other.error_rate) == (("char", 4), True, 1e-8)
        assert other.add_many(["HELLO THERE", "new"]).tolist() == [False, True] and other != seen
    assert mapped.contains_many(["HELLO THERE", "new", ""]).tolist() == [True, False, False]
    assert mapped == seen and mapped.num_rows == 1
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


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize(
    ("module", "name", "calls"),
    [*((_sketches, "allocate", calls) for calls in range(4)), (_sketch_odds, "similarity_of", 0)],
)
def test_a_call_that_fails_midway_adds_nothing(module, name, calls, merges, error, monkeypatch):
    seen, other, texts = SeenTexts(1), SeenTexts(1), list(map(str, range(300)))
    seen.add_many(texts[:40])
    other.add_many(texts)
    before, real, left = seen.copy(), getattr(module, name), list(range(calls))

    def failing(argument):
        if not left:
            raise error
        left.pop()
        return real(argument)

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(module, name, failing)
        seen.merge(other) if merges else seen.sift(texts)
    assert seen == before and seen.contains_many(texts).tolist() == [True] * 40 + [False] * 260
    np.testing.assert_array_equal(seen.sift(texts), before.sift(texts))
    assert seen == before


@pytest.mark.parametrize(
    ("field", "value"),
    [(2, 0), (2, 19), (3, 4), (4, 0), (4, 257), (5, 2), (6, 0), (6, 257), (7, 2), (7, 2**62 + 1),
     (8, 1), (8, 3)],
)  # fmt: skip
def test_a_field_out_of_its_range_is_refused(field, value):
    (seen := SeenTexts(10)).add_many(["a", "a", "b"])
    fields = list(stored(seen)[0])
    assert bloomx.from_bytes(forged(seen, fields)).contains_many(["b"]).all()
    fields[field] = value
    with pytest.raises(bloomx.FormatError):
        bloomx.from_bytes(forged(seen, fields))


@pytest.mark.parametrize(
    "options",
    [{"capacity": 0}, {"capacity": 2**32}, {"threshold": 0}, {"threshold": 0.16}, {"threshold": 80},
     {"error_rate": 1}, {"shingle": ("line", 1)}, {"seed": -1}],
)  # fmt: skip
def test_bad_arguments(options):
    with pytest.raises(ValueError, match="|".join([*options, "too low"])):
        SeenTexts(**{"capacity": 10} | options)


def test_of_threads_that_bring_the_same_texts_one_gets_each():
    seen, texts = SeenTexts(10), list(map(str, range(3000)))
    with ThreadPoolExecutor(4) as pool:
        assert (sum(pool.map(seen.add_many, [texts] * 4)) == 1).all()
    assert seen.num_rows == 12_000


def test_threads_that_ask_see_each_batch_whole_or_not_at_all(eager_switching):
    seen, batches = SeenTexts(1), [[f"{n} {m}" for m in range(100)] for n in range(30)]
    with ThreadPoolExecutor(4) as pool:
        calls = [
            (pool.submit(seen.add_many, b), pool.submit(seen.contains_many, b)) for b in batches
        ]
    assert all(added.result().all() and asked.result().sum() in (0, 100) for added, asked in calls)
    loaded = bloomx.from_bytes(seen.to_bytes())  # the first to ask makes its index
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.all, pool.map(loaded.contains_many, batches)))
