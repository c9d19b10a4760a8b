"""On a real cluster of two worker processes."""

import multiprocessing
import os
import signal
import sys
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask.array as da
import dask.bag as db
import distributed
import numpy as np
import psutil
import pytest

import bloomx
import bloomx.dask
from bloomx.dask import ShardedFilter
from bloomx.similarity import SeenTexts

from support import loopback
from support.dask_keys import in_form, repeating_numbers
from support.paragraphs import words
from support.worker_tasks import TIMEOUT, count_arrivals, read_block, stop_watching, watch_filters

WORKER_CONFIG = {
    "distributed.worker.multiprocessing-method": "forkserver",
    "distributed.worker.profile.enabled": False,
    # These two run by the clock, and move a filter again when the machine is busy.
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # Workers and their replacements are forked from one process, which does the slow imports once.
    with dask.config.set(WORKER_CONFIG):
        distributed.utils.get_mp_context()  # sets a shorter list, the first time only
    multiprocessing.set_forkserver_preload(["distributed", "dask.bag", "dask.dataframe"])
    with (
        dask.config.set(WORKER_CONFIG),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            local_directory=tmp_path_factory.mktemp("workers"),
            **loopback.CLUSTER_SETTINGS,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_two_worker_processes_use_loopback_only(client):
    pids = set(client.run(os.getpid).values())
    assert len(pids - {os.getpid()}) == 2
    for pid in [os.getpid(), *pids]:
        sockets = psutil.Process(pid).net_connections()
        assert {end.ip for s in sockets for end in (s.laddr, s.raddr) if end} == {"127.0.0.1"}
    presets = client.run(lambda: distributed.comm.inproc.global_manager._ip)
    assert set(presets.values()) == {"127.0.0.1"}


def test_texts_are_sifted_as_in_one_pass(client):
    texts = [words(n * 37 % 150, 60) for n in range(100)]
    expected = (local := SeenTexts(100, seed=3)).sift(texts)
    records = db.from_sequence([{"id": n, "text": t} for n, t in enumerate(texts)], npartitions=5)
    for collection in records, records.to_dataframe({"id": int, "text": str}):
        kept, sifted = bloomx.dask.sift(seen := SeenTexts(100, seed=3), collection, on="text")
        np.testing.assert_equal(sifted, expected)
        ids = kept.pluck("id") if collection is records else kept["id"]
        assert list(client.compute(ids).result(TIMEOUT)) == np.flatnonzero(expected.keep).tolist()
        assert seen == local


@pytest.mark.parametrize("form", ["array", "dataframe", "bag"])
def test_builds_and_lookups_match_local_ones(client, form):
    local_keys, keys = in_form(form, repeating_numbers())
    local_asked, asked = in_form(form, np.arange(1000))
    local = bloomx.CountingBloomFilter(1000, 1e-9)
    built = client.compute(bloomx.dask.build(local, keys, partitions_per_task=1))
    local.update(local_keys)
    assert built.result(TIMEOUT).to_bytes() == local.to_bytes()
    expected = local.contains_many(local_asked)
    np.testing.assert_array_equal(bloomx.dask.contains_many(built, asked).compute(), expected)
    sharded = ShardedFilter.build(keys, "f", 1000, 1e-9, num_shards=2)
    np.testing.assert_array_equal(sharded.contains_many(asked).compute(), expected)
    if form == "dataframe":
        assert len(sharded.select(asked)) == expected.sum()


@pytest.mark.parametrize(
    ("given_as", "form"),
    [("filter", "array"), ("filter", "series"), ("delayed", "bag"), ("future", "series")],
)
def test_the_filter_reaches_each_worker_at_most_once(client, given_as, form):
    local_keys, keys = in_form(form, np.arange(1000))
    if given_as == "filter":
        f = bloomx.BloomFilter.from_keys(local_keys)
    else:
        f = bloomx.dask.build(bloomx.BloomFilter(1000), keys, partitions_per_task=100)
        f = client.compute(f) if given_as == "future" else f
    client.run(count_arrivals)
    assert np.all(bloomx.dask.contains_many(f, keys).compute())
    arrivals = client.run(lambda: bloomx.BloomFilter.arrivals).values()
    assert max(arrivals) <= 1
    assert given_as != "filter" or sum(arrivals) >= 1


def test_no_process_ever_holds_more_than_one_shard(client):
    keys = da.arange(80_000, chunks=10_000)
    watch_filters()
    client.run(watch_filters)
    try:
        kind = bloomx.CountingBloomFilter
        ShardedFilter.build(keys, "f", 80_000, num_shards=6, kind=kind).save("copy")
        f = ShardedFilter.load("copy")
        assert f.count_many(keys).all().compute() and 5 in f
    finally:
        peaks = [stop_watching(), *client.run(stop_watching).values()]
    assert max(peaks[1:]) == peaks[0] == f.nbytes // 6


@pytest.mark.skipif(
    getattr(sys.flags, "context_aware_warnings", False),
    reason="this Python does not record the warnings of the client's thread",
)
def test_warnings_reach_the_client(client):
    def categories(lazy):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            lazy.compute()
            for _ in range(TIMEOUT * 10):  # they travel apart from the result
                if found := {w.category for w in caught if w.category.__module__ != "builtins"}:
                    return found
                client.submit(os.getpid, pure=False).result()
        return set()

    overfull = bloomx.dask.build(bloomx.BloomFilter(10), da.arange(1000))
    assert categories(overfull) == {bloomx.CapacityWarning}
    mistyped = bloomx.dask.contains_many(bloomx.BloomFilter.from_keys(["17"]), da.arange(20))
    assert categories(mistyped) == {bloomx.KeyTypeWarning}


def kill_a_worker_during(client, work):
    """The result of ``work(keys)``, and its keys, although a worker is killed on the way."""
    numbers, log = np.arange(16_000) % 5000, Path("reads").resolve()
    keys = da.from_array(numbers, chunks=1000).map_blocks(read_block, str(log), meta=numbers[:0])
    client.wait_for_workers(2, TIMEOUT)
    workers = set(client.run(os.getpid).values())
    victims, killed = distributed.Queue(str(log)), distributed.Event(str(log))
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(work, keys)
        try:
            victim = victims.get(TIMEOUT)
            assert victim in workers and not result.done()
            os.kill(victim, signal.SIGKILL)
        finally:
            killed.set()
    # Finished work was lost too, and not only the task that was running.
    assert sum(reads > 1 for reads in Counter(log.read_text().split()[1::2]).values()) > 1
    client.wait_for_workers(2, TIMEOUT)
    return result.result(), numbers


def test_killing_a_worker_mid_build_changes_nothing(client):
    templates = [
        bloomx.BloomFilter(16_000),
        bloomx.CountingBloomFilter(16_000, counter_bits=8),
        bloomx.QuotientFilter(20_000),
        bloomx.CountMinSketch(0.001, 0.01),
    ]

    def build_all(keys):
        return dask.compute(*(bloomx.dask.build(t, keys, partitions_per_task=1) for t in templates))

    built, numbers = kill_a_worker_during(client, build_all)
    for template, result in zip(templates, built, strict=True):
        template.update(numbers)
        assert result.to_bytes() == template.to_bytes()


def test_killing_a_worker_mid_build_changes_no_shard(client, tmp_path):
    def build(keys, folder="disturbed"):
        kind = bloomx.CountingBloomFilter
        ShardedFilter.build(keys, folder, 16_000, num_shards=3, kind=kind, partitions_per_task=1)
        return [path.read_bytes() for path in sorted((tmp_path / folder).glob("s*"))]

    shards, numbers = kill_a_worker_during(client, build)
    assert len(shards) == 3 and shards == build(da.from_array(numbers), "calm")
