"""save: atomic, durable, and harmless when it fails."""

import errno
import multiprocessing
import os
import pickle

import numpy as np
import pytest

import bloomx

from support.children import run_python

OLD = bloomx.BloomFilter.from_keys(["old"])


@pytest.fixture
def path(tmp_path):
    OLD.save(tmp_path / "f")
    return tmp_path / "f"


def test_the_file_is_synced_before_the_rename_and_the_folder_after(path, monkeypatch):
    events = []
    for name in ("fsync", "replace"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, n=name, r=real: (events.append(n), r(*a))[1])
    OLD.save(path)
    assert events == ["fsync", "replace", "fsync"]


def test_a_write_that_runs_out_of_room_leaves_the_old_file(path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            bloomx.BloomFilter(10**6).save(sys.argv[1])
        except OSError as error:
            print(error.errno)
    """
    assert run_python(code, path) == str(errno.EFBIG)
    assert bloomx.load(path) == OLD
    assert os.listdir(path.parent) == ["f"]


def test_permissions_and_links_survive(path):
    path.chmod(0o640)
    link = path.with_name("link")
    link.symlink_to(path)
    bloomx.BloomFilter.from_keys(["new"]).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert "new" in bloomx.load(path)


def test_a_map_keeps_its_contents_when_the_file_is_replaced(path):
    mapped = bloomx.load(path, "r")
    mapped.save(path)
    bloomx.BloomFilter(99).save(path)
    assert mapped == OLD


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(bloomx.FormatError, match="regular file"):
        bloomx.load(tmp_path / "pipe")
    with pytest.raises(OSError, match="regular file"):
        OLD.save(tmp_path / "pipe")
    for call in (OLD.save, bloomx.load):
        with pytest.raises(IsADirectoryError):
            call(tmp_path)
        with pytest.raises(FileNotFoundError, match="nowhere/f'"):
            call(tmp_path / "nowhere/f")
        with pytest.raises(TypeError):
            call(0)
    with pytest.raises(ValueError, match="mmap_mode"):
        bloomx.load(tmp_path / "f", "w")


def test_a_pickle_is_never_loaded_as_a_file():
    with pytest.raises(bloomx.FormatError, match="not a bloomx file"):
        bloomx.from_bytes(pickle.dumps(OLD))


def test_a_filter_travels_to_a_spawned_process_and_back():
    f = bloomx.BloomFilter.from_keys(range(50), seed=31)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(f.contains_many, (range(50),)).all()
        assert pool.apply(f.copy) == f


@pytest.mark.parametrize("first_stage", [1000, 300_000, 1_200_000])
def test_sections_that_straddle_the_pieces_of_a_write_come_back_whole(path, first_stage):
    keys = np.arange(4_000_000)
    f = bloomx.ScalableBloomFilter(first_stage)
    f.update(keys)
    f.save(path)
    assert path.stat().st_size > 4 << 20
    loaded = bloomx.load(path, mmap_mode="r")
    assert loaded == f and loaded.contains_many(keys).all()
