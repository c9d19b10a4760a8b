"""A ShardedFilter in a store."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback

import bloomx
from bloomx._files import transfers
from bloomx.dask import ShardedFilter, _folder

KEYS, OTHERS = da.arange(2000, chunks=1000), da.arange(2000, 4000, chunks=1000)
MANIFEST = "bloomx-manifest"


@pytest.fixture(autouse=True)
def _synchronous():
    with dask.config.set(scheduler="sync"):
        yield


def build(keys, url, **options):
    return ShardedFilter.build(keys, url, 2000, 1e-6, num_shards=2, **options)


def holds(f):
    """Whether it has all of KEYS, and all of OTHERS."""
    return tuple(bool(f.contains_many(keys).all().compute()) for keys in (KEYS, OTHERS))


def test_it_has_the_shards_and_answers_of_a_local_one(store, tmp_path):
    with dask.config.set(scheduler="threads"):
        built = build(KEYS, store.url, partitions_per_task=1)
        assert holds(built) == (True, False)
    build(KEYS, "local")
    assert [store.read(name) for name in store.names()[1:]] == [
        path.read_bytes() for path in sorted(tmp_path.glob("local/shard-*"))
    ]
    loaded = ShardedFilter.load(store / "")
    assert (7 in loaded, -7 in loaded) == (True, False)
    names = store.names()
    loaded.save(store.url)
    assert store.names() == names


def test_copies_go_both_ways_and_replace_the_old_shards(store):
    store.write("notes.txt", b"mine")
    stale = build(OTHERS, store.url)
    build(KEYS, "local").save(store.url)
    assert len(store.names()) == 4
    ShardedFilter.load(store.url).save("back")
    assert holds(ShardedFilter.load("back")) == (True, False)
    with pytest.raises(bloomx.FormatError, match="loaded again"):
        holds(stale)


def test_other_processes_get_the_storage_options(s3, endpoint, dead_endpoint, monkeypatch):
    s3.names()  # this connection is made before the default goes wrong
    monkeypatch.setenv("AWS_ENDPOINT_URL", dead_endpoint)
    options = {"storage_options": {"endpoint_url": endpoint}}
    with dask.config.set(scheduler="processes", num_workers=1):
        build(KEYS, s3.url, **options)
    assert holds(ShardedFilter.load(s3.url, **options)) == (True, False)


@pytest.mark.parametrize("failing", ["spool-", "-00001.bloomx", MANIFEST])
def test_a_failed_build_leaves_the_old_filter(memory, monkeypatch, failing):
    build(KEYS, memory.url)
    names, write = memory.names(), transfers.Upload.write

    def write_or_fail(file, data):
        if failing in file.name:
            raise OSError("the line is down")
        return write(file, data)

    monkeypatch.setattr(transfers.Upload, "write", write_or_fail)
    with pytest.raises(OSError, match="the line is down"):
        build(OTHERS, memory.url)
    assert holds(ShardedFilter.load(memory.url)) == (True, False)
    # The new shards stay once the manifest may have arrived.
    assert len(set(memory.names()) - set(names)) == (2 if failing == MANIFEST else 0)


@pytest.mark.parametrize("step", ["gather", "shard"])
def test_of_two_builds_at_once_the_last_to_finish_wins_whole(memory, step):
    rivals = []

    def start_rival(key, *_):
        if f"bloomx-{step}-" in key[0] and not rivals:
            rivals.append(None)
            rivals.append(holds(build(OTHERS, memory.url)))

    with Callback(posttask=start_rival):
        build(KEYS, memory.url)
    assert rivals[1] == (False, True)
    assert holds(ShardedFilter.load(memory.url)) == (True, False)
    assert len(memory.names()) == 3


def test_a_small_lookup_downloads_only_its_shards(memory, monkeypatch):
    f = ShardedFilter.build(KEYS, memory.url, 2000, num_shards=8, kind=bloomx.CountingBloomFilter)
    opened, load = [], _folder.load_as
    monkeypatch.setattr(_folder, "load_as", lambda *args: opened.append(args) or load(*args))
    counts = f.count_many(da.from_array(np.array([5, 5]))).compute()
    assert (counts.tolist(), counts.dtype, len(opened)) == ([1, 1], np.uint64, 1)


def test_damage_is_found_even_without_verify(store):
    build(KEYS, store.url)
    name = store.names()[1]
    store.write(name, store.read(name)[:-200] + bytes(200))
    with pytest.raises(bloomx.FormatError, match="checksum"):
        holds(ShardedFilter.load(store.url, verify=False))
    store.fs.rm_file(store / name)
    with pytest.raises(bloomx.FormatError, match="is missing"):
        ShardedFilter.load(store.url, verify=False)
    store.fs.rm_file(store / MANIFEST)
    with pytest.raises(bloomx.FormatError, match="no save has finished"):
        ShardedFilter.load(store.url)
    with pytest.raises(bloomx.FormatError, match="is a file"):
        ShardedFilter.load(store / store.names()[0])
    with pytest.raises(FileNotFoundError):
        ShardedFilter.load(store / "absent")
