"""Saving to URLs, and loading from them."""

import functools
import http.server
import pickle
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest

import bloomx
from bloomx._files import remote, streams, transfers

from support.children import run_python

OLD = bloomx.BloomFilter.from_keys(["old"])


@pytest.fixture
def large(monkeypatch):
    """A filter that takes three requests each way."""
    monkeypatch.setattr(transfers, "REQUEST_BYTES", 5 << 20)  # the least that S3 allows
    f = bloomx.BloomFilter(10_000_000)
    f.update(np.arange(1000))
    return f


def test_a_round_trip_has_the_bytes_of_a_file(store, large):
    for f in (OLD, large):
        f.save(store / "a b/ü.bloomx")
        assert store.read("a b/ü.bloomx") == f.to_bytes()
        assert bloomx.load(store / "a b/ü.bloomx") == type(f).load(store / "a b/ü.bloomx") == f
    assert store.names() == ["a b/ü.bloomx"]


def test_a_name_is_no_pattern(store):
    OLD.save(store / "f[1]*")
    assert store.names() == ["f[1]*"]
    assert bloomx.load(store / "f[1]*") == OLD


def test_storage_options_reach_the_store(s3, endpoint, dead_endpoint, monkeypatch):
    s3.names()  # this connection is made before the default goes wrong
    monkeypatch.setenv("AWS_ENDPOINT_URL", dead_endpoint)
    options = {"endpoint_url": endpoint, "key": "dummy", "secret": "hush"}
    OLD.save(s3 / "f", storage_options=options)
    assert bloomx.load(s3 / "f", storage_options=options) == OLD
    assert options == {"endpoint_url": endpoint, "key": "dummy", "secret": "hush"}
    assert s3.names() == ["f"]


def test_open_files_of_fsspec(store):
    with fsspec.open(store / "f.gz", "wb", compression="infer") as file:
        OLD.save(file)
    with fsspec.open(store / "f.gz", compression="infer") as file:
        assert bloomx.load(file) == OLD


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("writes", [1, 5])
def test_a_failed_upload_leaves_the_old_filter_and_nothing_else(
    store, large, monkeypatch, writes, failure
):
    OLD.save(store / "f")
    write, left = streams._write_all, iter(range(writes))

    def write_some(file, data):
        assert bloomx.load(store / "f") == OLD
        if next(left, None) is None:
            raise failure
        write(file, data)

    monkeypatch.setattr(streams, "_write_all", write_some)
    with pytest.raises(failure):
        large.save(store / "f")
    assert (store.names(), bloomx.load(store / "f")) == (["f"], OLD)
    if store.url.startswith("s3"):
        assert store.fs.list_multipart_uploads(store.url.removeprefix("s3://")) == []


@pytest.mark.parametrize("request_name", ["upload_part", "complete_multipart_upload"])
def test_a_request_that_fails_names_the_file(s3, large, monkeypatch, request_name):
    import s3fs

    OLD.save(s3 / "f")
    call = s3fs.S3File._call_s3

    def failing(file, method, *args, **options):
        if method == request_name:
            raise RuntimeError("the line is down")
        return call(file, method, *args, **options)

    monkeypatch.setattr(s3fs.S3File, "_call_s3", failing)
    with pytest.raises(OSError, match="the line is down") as caught:
        large.save(s3 / "f")
    assert caught.value.filename == s3 / "f"
    assert bloomx.load(s3 / "f") == OLD
    assert s3.fs.list_multipart_uploads(s3.url.removeprefix("s3://")) == []


def test_a_remembered_listing_hides_no_change(s3, large):
    OLD.save(s3 / "f")
    usual = fsspec.filesystem("s3")
    usual.ls(s3.url)
    s3.write("f", large.to_bytes())
    s3.write("new", OLD.to_bytes())
    assert (bloomx.load(s3 / "f"), bloomx.load(s3 / "new")) == (large, OLD)
    usual.ls(s3.url)
    OLD.save(s3 / "third")
    assert len(usual.ls(s3.url)) == 3


def test_a_filter_that_is_replaced_during_a_download_is_not_mixed(s3, large, monkeypatch):
    large.save(s3 / "f")
    large.update(np.arange(1000, 2000))
    read = transfers.Download.readinto

    def read_then_replace(file, buffer):
        count = read(file, buffer)
        s3.write("f", large.to_bytes())
        return count

    monkeypatch.setattr(transfers.Download, "readinto", read_then_replace)
    with pytest.raises(OSError, match=s3 / "f"):
        bloomx.load(s3 / "f", verify=False)


def test_threads_save_and_load_side_by_side(memory, large, eager_switching):
    def save_and_load(number):
        large.save(memory / f"{number % 2}")
        return bloomx.load(memory / "0") == large

    large.save(memory / "0")
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(save_and_load, range(8)))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda d: d[:-9] + b"x" * 9,
    ],
)
def test_damage_is_refused(store, damage):
    with pytest.raises(bloomx.FormatError):
        bloomx.load(store.write("f", damage(OLD.to_bytes())))


def test_errors_name_the_url(store):
    with pytest.raises(FileNotFoundError, match=store / "absent"):
        bloomx.load(store / "absent")
    with pytest.raises(IsADirectoryError):
        OLD.save(store / "")
    with pytest.raises(ValueError, match="leave out mmap_mode"):
        bloomx.load(store / "f", "r")
    with pytest.raises(ValueError, match="this machine"):
        bloomx.open_shared(store / "f", OLD)
    with pytest.raises(ValueError, match="not known: s4"):
        bloomx.load("s4://bucket/f")
    assert store.names() == []


def test_a_missing_bucket_is_not_made(s3):
    with pytest.raises(FileNotFoundError, match="bucket"):
        OLD.save(f"{s3.url}x/f")
    assert not s3.fs.exists(f"{s3.url}x")


def test_a_file_url_is_a_path(tmp_path):
    url = f"file://{tmp_path}/f"
    OLD.save(url)
    with bloomx.load(url, "r+") as writer:
        writer.add("new")
        with pytest.raises(bloomx.FileLockedError):
            OLD.save(url)
    assert "new" in bloomx.load("f")


def test_a_filter_in_an_archive_in_a_store(store):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("in/f", OLD.to_bytes())
    store.fs.put_file("a.zip", store / "a.zip")
    assert bloomx.load(f"zip://in/f::{store / 'a.zip'}") == OLD


def test_a_web_server_without_ranges(tmp_path, large, dead_endpoint):
    large.save("f")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert bloomx.load(f"http://127.0.0.1:{server.server_port}/f?token=1") == large
            with pytest.raises(FileNotFoundError):
                bloomx.load(f"http://127.0.0.1:{server.server_port}/absent")
        finally:
            server.shutdown()
    with pytest.raises(OSError, match="onnect") as caught:
        bloomx.load(f"{dead_endpoint}/f")
    assert not isinstance(caught.value, FileNotFoundError)


def test_a_place_travels_with_its_options_and_never_shows_them():
    place = remote.Remote("s3://bucket/a", {"secret": "hush"}) / "b"
    assert repr(pickle.loads(pickle.dumps(place))) == "s3://bucket/a/b"
    assert b"hush" in pickle.dumps(place)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    OLD.save("f")
    with pytest.raises(ImportError, match="'fsspec' extra"):
        OLD.save("memory://f")


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_transfer_takes_the_memory_of_one_copy(s3):
    code = """
        from bloomx._files import transfers

        def peak_of(call):
            def peak():
                return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

            open("/proc/self/clear_refs", "w").write("5")
            before = peak()
            call()
            return (peak() - before) / f.nbytes

        transfers.REQUEST_BYTES = 5 << 20
        bloomx.BloomFilter(1).save(url := sys.argv[1])
        bloomx.load(url)
        f = bloomx.BloomFilter(80_000_000)
        f.update(np.arange(100_000))
        print(peak_of(lambda: f.save(url)), peak_of(lambda: bloomx.load(url)))
    """
    saving, loading = map(float, run_python(code, s3 / "f").split())
    assert saving < 0.6
    assert 0.9 < loading < 1.6


def test_a_cache_is_read_but_never_written_through(store):
    OLD.save(store / "f")
    assert bloomx.load(f"simplecache::{store / 'f'}") == OLD
    for url in f"simplecache::{store / 'f'}", f"zip://f::{store / 'a.zip'}":
        with pytest.raises(ValueError, match="give the plain URL"):
            OLD.save(url)


def test_a_prefix_is_not_taken_for_an_empty_file(s3):
    s3.write("folder/f", b"")
    with pytest.raises(IsADirectoryError):
        bloomx.load(s3 / "folder")
    with pytest.raises(bloomx.FormatError, match="empty"):
        bloomx.load(s3 / "folder/f")
