import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import dask.array as da
import dask.bag as db
import pytest
from dask.callbacks import Callback

import bloomx
from bloomx.dask import ShardedFilter

GOLDEN = Path(__file__).parent / "golden"
GOLDEN_KEYS = [f"key-{number}" for number in range(60)]
MANIFEST = "bloomx-manifest"


def numbered(start, folder):
    return ShardedFilter.build(da.arange(start, start + 100), folder, 100, 1e-9, num_shards=3)


def holds(folder, start):
    return ShardedFilter.load(folder).contains_many(da.arange(start, start + 100)).all().compute()


def shard_paths(folder):
    return sorted(folder.glob("*shard-*"))


def rewrite_manifest(folder, **changes):
    fields = json.loads((folder / MANIFEST).read_bytes().splitlines()[0])
    line = json.dumps(fields | changes).encode()
    (folder / MANIFEST).write_bytes(line + b"\n%08x\n" % zlib.crc32(line))


@pytest.fixture
def folder(tmp_path):
    numbered(0, tmp_path / "saved")
    return tmp_path / "saved"


def test_the_golden_folder_loads_and_rebuilds_byte_for_byte(tmp_path):
    keys = db.from_sequence(GOLDEN_KEYS, npartitions=2)
    for version in GOLDEN.with_name("golden-version-1"), GOLDEN:
        ShardedFilter.load(version).save(tmp_path / "copy")
        for golden in map(ShardedFilter.load, [version, tmp_path / "copy"]):
            assert (golden.capacity, golden.error_rate, golden.seed) == (60, 0.001, 7)
            assert all(golden.contains_many(keys).compute())
            assert (golden.recorded_key_type is None) == (version != GOLDEN)

    ShardedFilter.build(keys, tmp_path, 60, 0.001, num_shards=3, seed=7)
    for ours, theirs in zip(shard_paths(tmp_path), shard_paths(GOLDEN), strict=True):
        assert ours.read_bytes() == theirs.read_bytes()
    rewrite_manifest(tmp_path, generation=shard_paths(GOLDEN)[0].name.split("-")[1])
    assert (tmp_path / MANIFEST).read_bytes() == (GOLDEN / MANIFEST).read_bytes()


def test_the_documented_rule_finds_each_key_in_the_golden_shards():
    seed_0 = 0x63CBE1E459320DD7  # SplitMix64's first output from 7
    shards = [bloomx.load(path) for path in shard_paths(GOLDEN)]
    for key in GOLDEN_KEYS:
        padding = -len(key) % 8
        hashed = bloomx.murmur2_64a(key.encode() + bytes(padding), seed_0 ^ padding)
        mixed = hashed * 0xD1342543DE82EF95 % 2**64
        assert [hashed in shard for shard in shards].index(True) == (mixed >> 32) * 3 >> 32


def test_a_save_replaces_the_old_shards_and_leaves_other_files(folder):
    (folder / "shard-notes.txt").write_text("mine")
    old = ShardedFilter.load(folder)
    numbered(100, folder)
    assert holds(folder, 100) and not holds(folder, 0)
    assert len(list(folder.glob("*.bloomx"))) == 3 and (folder / "shard-notes.txt").exists()
    with pytest.raises(bloomx.FormatError, match="loaded again"):
        assert 5 in old


def test_a_loaded_filter_saves_elsewhere_and_over_itself(folder, tmp_path, monkeypatch):
    f = ShardedFilter.load("saved")
    f.save("copy")
    f.save("saved")
    monkeypatch.chdir(folder)
    assert 5 in f and holds(folder, 0) and holds(tmp_path / "copy", 0)


@pytest.mark.parametrize("failing_rename", range(4))
def test_a_full_disk_leaves_the_old_filter_and_no_litter(folder, monkeypatch, failing_rename):
    before, renames, replace = sorted(folder.iterdir()), iter(range(9)), os.replace

    def replace_until_full(*args, **kwargs):
        if next(renames) == failing_rename:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(*args, **kwargs)

    monkeypatch.setattr(os, "replace", replace_until_full)
    with pytest.raises(OSError, match="No space"):
        numbered(100, folder)
    assert holds(folder, 0) and sorted(folder.iterdir()) == before


KILLED_SAVES = """
import os, shutil, signal, sys
import dask, dask.bag
from bloomx.dask import ShardedFilter

dask.config.set(scheduler="sync")

def die_at(step):
    steps = iter(range(99))
    def hook(event, args):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

def build(folder):
    ShardedFilter.build(dask.bag.range(200, 1), folder, 200, 1e-9, num_shards=3)

build("first")  # makes the imports that each child would repeat
for step in range(6):
    folder = shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{step}")
    if not (child := os.fork()):
        die_at(step)
        build(folder)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_kill_at_any_step_leaves_the_old_filter_or_the_new(folder):
    run = subprocess.run(
        [sys.executable, "-c", KILLED_SAVES, folder], capture_output=True, text=True
    )
    assert run.stdout.split() == [str(-signal.SIGKILL)] * 6, run.stderr
    folders = [Path(f"{folder}-{step}") for step in range(6)]
    assert all(holds(killed, 0) for killed in folders)
    # Three shards and the manifest are renamed, and then the old files are deleted.
    assert [holds(killed, 100) for killed in folders] == [False] * 4 + [True] * 2
    for killed in folders:
        numbered(300, killed)
        assert len(list(killed.iterdir())) == len(list(folder.iterdir()))


def test_a_second_saver_is_refused(folder):
    def save_meanwhile(key):
        with pytest.raises(bloomx.FileLockedError):
            numbered(500, folder)
        return key

    keys = db.from_sequence([-1]).map(save_meanwhile)
    ShardedFilter.build(keys, folder, 1, num_shards=1)
    assert -1 in ShardedFilter.load(folder)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-8],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: bytes(len(data)),
    ],
    ids=["cut", "flipped", "zeroed"],
)
def test_damage_to_a_temporary_file_fails_the_build(folder, damage):
    def damage_spools(key, *_):
        if "gather" in key[0]:
            for path in folder.glob("spool-*"):
                path.write_bytes(damage(path.read_bytes()))

    before = sorted(folder.iterdir())
    with Callback(pretask=damage_spools), pytest.raises(bloomx.FormatError, match="temporary"):
        numbered(100, folder)
    assert holds(folder, 0) and sorted(folder.iterdir()) == before


def test_a_bad_key_leaves_the_old_filter(folder):
    with pytest.raises(TypeError, match="dict"):
        ShardedFilter.build(db.from_sequence([1, {}]), folder, 2, num_shards=2)
    assert holds(folder, 0)


def test_any_damage_to_the_manifest_is_refused(folder):
    data = (folder / MANIFEST).read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            (folder / MANIFEST).write_bytes(damaged)
            with pytest.raises(bloomx.FormatError, match="damaged"):
                ShardedFilter.load(folder)


@pytest.mark.parametrize(
    "changes",
    [
        {"version": 3},
        {"version": 1},
        {"key_type": "ff"},
        {"key_type": 5},
        {"version": True},
        {"generation": "../elsewhere"},
        {"generation": 5},
        {"capacity": 0},
        {"error_rate": "low"},
        {"families": -1},
        {"checksums": []},
        {"checksums": None},
        {"checksums": [2**32]},
        {"surprise": 1},
    ],
    ids=str,
)
def test_an_invalid_manifest_is_refused(folder, changes):
    rewrite_manifest(folder, **changes)
    with pytest.raises(bloomx.FormatError, match="invalid, or from a newer"):
        ShardedFilter.load(folder)


def test_damaged_swapped_and_missing_shards_are_refused(folder, tmp_path):
    first, second, _ = shard_paths(folder)
    data = first.read_bytes()
    first.write_bytes(data[:200] + bytes([data[200] ^ 1]) + data[201:])
    with pytest.raises(bloomx.FormatError, match=first.name):
        ShardedFilter.load(folder)
    with pytest.raises(bloomx.FormatError, match=first.name):
        ShardedFilter.load(folder, verify=False).save(tmp_path / "copy")
    shutil.copy(second, first)
    with pytest.raises(bloomx.FormatError, match="not the shard"):
        ShardedFilter.load(folder, verify=False)
    first.unlink()
    with pytest.raises(bloomx.FormatError, match="missing"):
        ShardedFilter.load(folder, verify=False)


@pytest.mark.parametrize(
    "shards",
    [[bloomx.CuckooFilter(10)], [bloomx.BloomFilter(10), bloomx.BloomFilter(10, seed=1)]],
    ids=["kind", "seeds"],
)
def test_files_that_are_no_set_of_shards_are_refused(folder, shards):
    for shard, path in zip(shards, shard_paths(folder), strict=False):
        shard.save(path)
    checksums = [int.from_bytes(shard.to_bytes()[16:20], "little") for shard in shards]
    rewrite_manifest(folder, checksums=checksums)
    with pytest.raises(bloomx.FormatError, match="shards of one filter"):
        ShardedFilter.load(folder)


def test_paths_that_hold_no_sharded_filter_are_refused(folder, tmp_path):
    with pytest.raises(FileNotFoundError):
        ShardedFilter.load(tmp_path / "nowhere")
    with pytest.raises(bloomx.FormatError, match="no save has finished"):
        ShardedFilter.load(tmp_path)
    with pytest.raises(bloomx.FormatError, match="is a file"):
        ShardedFilter.load(shard_paths(folder)[0])
