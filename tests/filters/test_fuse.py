import numpy as np
import pytest

import bloomx
from bloomx import BinaryFuseFilter
from bloomx._filters.fuse.kernel import distinct_keys

from support.fingerprint_models import fuse_reader, stored, within_rate
from support.reference import splitmix64

STRANGERS = np.arange(-1_000_000, 0)


@pytest.mark.parametrize("bits", [1, 2, 7, 8, 13, 16, 25, 31, 32])
def test_a_reader_of_the_documented_format_agrees(bits, tier):
    f = BinaryFuseFilter.from_keys(range(203), 2.0**-bits, seed=bits)
    answers = list(map(fuse_reader(f), range(403)))
    assert f.fingerprint_bits == bits
    assert all(answers[:203])
    assert f.contains_many(range(403)).tolist() == answers


@pytest.mark.parametrize(
    ("count", "length", "segments"),
    [(2, 4, 1), (10, 16, 1), (100, 64, 1), (1000, 128, 9), (10**4, 512, 23), (10**5, 2048, 56)],
)
def test_the_geometry_is_that_of_the_authors(count, length, segments):
    assert stored(BinaryFuseFilter.from_keys(np.arange(count)))[0][:2] == (length, segments)


def test_a_million_keys_take_9_04_bits_each_at_8_bits():
    f = BinaryFuseFilter.from_keys(np.arange(10**6), 2**-8)
    assert 8 * f.nbytes / 10**6 == pytest.approx(9.04, abs=0.005)
    assert f.contains_many(np.arange(10**6)).all()
    assert within_rate(f.contains_many(STRANGERS).sum(), 10**6, 2**-8)


def test_construction_in_several_pieces():
    keys = np.arange(1_200_000) << 32
    assert BinaryFuseFilter.from_keys(keys).contains_many(keys).all()


@pytest.mark.parametrize(
    ("rate", "bits"), [(0.9, 1), (0.01, 7), (1e-3, 10), (2e-5, 16), (1e-9, 30)]
)
def test_cells_are_as_narrow_as_the_rate_allows(rate, bits):
    f = BinaryFuseFilter.from_keys(np.arange(20_000), rate)
    assert f.fingerprint_bits == bits
    assert f.estimated_error_rate() == 2**-bits <= f.error_rate == rate
    assert within_rate(f.contains_many(STRANGERS).sum(), 10**6, 2**-bits)


def test_every_small_size_builds_and_keeps_its_rate():
    hits = 0
    for count in range(1, 601):
        f = BinaryFuseFilter.from_keys(np.arange(count), seed=count)
        assert f.contains_many(np.arange(count)).all()
        hits += f.contains_many(STRANGERS[:2000]).sum()
    assert within_rate(hits, 600 * 2000, 2**-7)


@pytest.mark.parametrize("count", [3551, 11_500, 11_521, 12_371, 37_454])
def test_sizes_at_which_retries_alone_fail(count):
    for seed in range(5):
        f = BinaryFuseFilter.from_keys(np.arange(count), seed=seed)
        assert f.contains_many(np.arange(count)).all()
        assert stored(f)[0][3] in [splitmix64(seed, attempt + 1) for attempt in range(8)]


def test_order_repeats_and_container_do_not_show():
    expected = BinaryFuseFilter.from_keys(range(500)).to_bytes()
    repeated = np.random.default_rng(0).permutation([*range(500)] * 3 + [7] * 1000)
    given = repeated.copy()
    for keys in given, given.reshape(50, 50), iter(given.tolist()):
        assert BinaryFuseFilter.from_keys(keys).to_bytes() == expected
    assert (given == repeated).all()


def test_no_keys_means_no_to_everything():
    f = bloomx.from_bytes(BinaryFuseFilter.from_keys([], 0.5).to_bytes())
    assert not f
    assert not f.contains_many(range(1000)).any()
    assert "a" not in f
    assert f.estimated_count() == f.estimated_error_rate() == 0


def test_it_is_immutable():
    f = BinaryFuseFilter.from_keys(["a"])
    assert not any(hasattr(f, name) for name in ("add", "update", "remove", "clear", "merge"))
    with pytest.raises(TypeError, match="from_keys"):
        BinaryFuseFilter(1000, 0.01)


def test_a_rate_beyond_32_bits_is_refused_before_keys_are_read():
    keys = iter(range(5))
    with pytest.raises(ValueError, match="BloomFilter can"):
        BinaryFuseFilter.from_keys(keys, 2e-10)
    assert next(keys) == 0


def test_it_knows_the_families_of_its_keys():
    with pytest.warns(bloomx.KeyTypeWarning):
        BinaryFuseFilter.from_keys([17]).contains_many(["17"])


@pytest.mark.parametrize("count", [0, 1, 1000, 2**18, 1_100_000])
def test_sorting_in_buckets_gives_the_distinct_keys_in_order(count):
    hashes = np.random.default_rng(count).integers(0, count + 1, count).astype(np.uint64)
    keys = distinct_keys(hashes, 7, np.empty_like(hashes))
    assert len(keys) == len(set(hashes.tolist())) and (keys[:-1] < keys[1:]).all()
