"""Keys that one part of bloomx has picked by their hashes are ordinary keys to every other."""

import functools

import numpy as np
import pytest

import bloomx
from bloomx._distinct import _SEED as CENSUS_SEED
from bloomx._engine.evaluator import hash_keys
from bloomx._engine.probes import splitmix64
from bloomx._keys.spelling import AS_GIVEN
from bloomx.dask._routing import Routing
from bloomx.ring import ChordNetwork, HashRing
from bloomx.similarity import Hyperplanes, MinHash

from support.kinds import kinds

KEYS = np.arange(64_000)
RATE = 0.01


def of_a_ring(seed, keys=KEYS):
    return keys[HashRing(range(8), virtual_nodes=4, seed=seed).owners(keys) == 0]


def of_chord(seed):
    id_of = ChordNetwork(id_bits=2, seed=seed).id_of
    return np.array([key for key in range(16_000) if id_of(key) == 0])


def of_a_shard(seed):
    return KEYS[Routing(seed, 8, AS_GIVEN).shards_of(hash_keys(KEYS, seed)) == 0]


def in_a_shard(seed):
    return hash_keys(of_a_shard(seed), seed)


def of_minhash_buckets(seed):
    signed = MinHash(32, seed=seed).sign_sets([[key] for key in KEYS.tolist()])
    return KEYS[signed.matrix[:, 0] % 8 == 0]


def of_a_hyperplane_bucket(seed):
    signed = Hyperplanes(64, seed=seed).sign_sets([[key] for key in KEYS.tolist()])
    return KEYS[signed.matrix[:, 0] % 8 == 0]


ROUTES = [of_a_ring, of_chord, of_a_shard, in_a_shard, of_minhash_buckets, of_a_hyperplane_bucket]


@functools.cache
def halves(route, seed):
    """Keys to add, and keys to ask, which have come the same way."""
    keys = route(seed)
    assert len(keys) > 3000
    return keys[::2], keys[1::2]


def is_under_the_rate(hits, queries):
    return hits < queries * RATE + 4 * (queries * RATE) ** 0.5


@kinds()
def test_routed_keys_get_the_rate_and_size_of_any_keys(kind):
    for route in ROUTES:
        for seed in 0, 42:
            added, absent = halves(route, seed)
            f = kind.holding(added, len(added), RATE, seed)
            plain = kind.holding(range(len(added)), len(added), RATE, seed)
            case = route.__name__, seed
            assert is_under_the_rate(f.contains_many(absent).sum(), len(absent)), case
            assert f.nbytes < 1.1 * plain.nbytes, case


@pytest.mark.parametrize("route", ROUTES)
def test_routed_keys_get_the_rate_in_an_index(route):
    (added, absent), index = halves(route, 0), bloomx.FilterIndex(RATE)
    index.add("full", added[:1024])
    assert is_under_the_rate(len(index.matches(absent)[0]), len(absent))


def test_a_nodes_keys_spread_over_all_shards():
    keys = of_a_ring(0)
    shares = np.bincount((hash_keys(keys, 0) >> 61).astype(int), minlength=8) / len(keys)
    assert shares == pytest.approx([1 / 8] * 8, abs=0.02)


def test_a_nodes_keys_are_counted_rightly_under_the_seed_of_the_count():
    keys = np.repeat(of_a_ring(CENSUS_SEED, np.arange(1_000_000)), 2)
    assert len(keys) // 2 > 70_000  # fewer are counted exactly
    assert bloomx.estimate_distinct(keys) == pytest.approx(len(keys) // 2, rel=0.02)


def test_no_likely_seed_gives_a_ring_the_hash_of_a_filters_probe_or_stage():
    seeds = [*range(100), *(2**bits - less for bits in (31, 32, 63, 64) for less in (1, 2))]
    seeds += [1234, 12345, 0xDEADBEEF, CENSUS_SEED, 0x9E3779B97F4A7C15]
    of_stages = [splitmix64(seed, stage) for seed in seeds for stage in range(8)]
    of_filters = {
        bloomx.murmur2_64a(bytes(8), splitmix64(seed, probe))
        for seed in seeds + of_stages
        for probe in range(32)
    }
    assert int(hash_keys([0], 1234)[0]) in of_filters
    assert of_filters.isdisjoint(ChordNetwork(seed=seed).id_of(0) for seed in seeds)
