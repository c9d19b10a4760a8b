"""A store that fails is an error, and never a store with fewer files. No secret is shown."""

import io
import os
import pickle
import traceback
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import s3fs
from fsspec.implementations.memory import MemoryFileSystem

import bloomx
from bloomx._files.transfers import public_url
from bloomx.interop import ParquetIndex

from support.command import run
from support.failing_servers import s3_proxy, web_server

NAMES = [f"t/day={day}/{part}.parquet" for day in (1, 2, 3) for part in "ab"]
FAILURES = pytest.mark.parametrize("failure", [503, 403, "cut"])
LONG_AGO = 1_000_000_000


def parquet(*ids):
    pq.write_table(pa.table({"id": ids}), file := io.BytesIO(), compression=None)
    return file.getvalue()


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for number, name in enumerate(NAMES):
        (path := tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(parquet(number))
        os.utime(path, (LONG_AGO, LONG_AGO))
    with web_server(tmp_path / "site") as server:
        yield server


@pytest.fixture
def proxy(s3, endpoint, monkeypatch):
    for number, name in enumerate(NAMES):
        s3.write(name, parquet(number))
    with s3_proxy(endpoint) as server, monkeypatch.context() as patch:
        patch.setattr(s3fs.S3FileSystem, "retries", 1)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": server.url})
        yield server


def assert_listing_fails(source, fail):
    index = ParquetIndex.build(source, "id")
    assert len(index) == len(run("dedup", "-q", source, "--column", "id").lines[1:]) == len(NAMES)
    fail()
    for call in lambda: index.files([5]), index.refresh, lambda: ParquetIndex.build(source, "id"):
        with pytest.raises(OSError) as caught:
            call()
        assert not isinstance(caught.value, FileNotFoundError)
    assert len(index) == len(NAMES)
    assert run("build", source, "--column", "id", "-o", "f").error
    assert run("near-dups", source).error
    assert not os.path.exists("f")


@FAILURES
@pytest.mark.parametrize("source", ["t/", "t/*/*.parquet", "t/**/*.parquet"])
def test_a_folder_of_a_web_server_fails(web, source, failure):
    assert_listing_fails(f"{web.url}/{source}", lambda: web.failures.update({"day=2/": failure}))


@FAILURES
@pytest.mark.parametrize("source", ["t", "t/*/*.parquet"])
def test_a_later_page_of_s3_fails(s3, proxy, source, failure):
    assert_listing_fails(s3 / source, lambda: proxy.failures.update({"continuation": failure}))


@pytest.mark.parametrize("source", ["t", "t/*/*.parquet", "t/**"])
def test_a_folder_of_any_other_store_fails(memory, monkeypatch, source):
    def ls(store, path, *rest, original=MemoryFileSystem.ls, **options):
        if path.endswith("day=2"):
            raise PermissionError("no")
        return original(store, path, *rest, **options)

    for number, name in enumerate(NAMES):
        memory.write(name, parquet(number))
    with monkeypatch.context() as patch:
        assert_listing_fails(memory / source, lambda: patch.setattr(MemoryFileSystem, "ls", ls))
        # fsspec's usual listing hides it.
        assert len(fsspec.AbstractFileSystem.find(memory.fs, memory / "t")) == 4


@pytest.mark.parametrize("status", [503, 429, 403])
def test_only_404_is_absence(web, s3, proxy, status):
    web.failures["state"] = proxy.failures["state"] = status
    for url in f"{web.url}/state", s3 / "state":
        done = run("dedup", "--state", url, stdin=b"a\n")
        assert done.out == b"" and url in done.error
        with pytest.raises(OSError) as caught:
            bloomx.load(url)
        assert not isinstance(caught.value, FileNotFoundError)
        assert isinstance(caught.value, PermissionError) == (status == 403)
    assert f"HTTP {status}" in run("info", f"{web.url}/state").error
    with pytest.raises(FileNotFoundError):
        bloomx.load(f"{web.url}/absent")
    assert "can only be read" in run("dedup", "--state", f"{web.url}/new", stdin=b"a\n").error


def test_a_download_that_is_cut_off_is_an_error(web, s3, proxy):
    Path("site/keys.txt").write_bytes(lines := b"key\n" * 1000)
    s3.fs.invalidate_cache()
    proxy.failures["keys.txt"] = web.failures["keys.txt"] = "cut"
    fsspec.filesystem("s3", endpoint_url=f"http://{proxy.behind}").pipe(s3 / "keys.txt", lines)
    for url in f"{web.url}/keys.txt", s3 / "keys.txt":
        assert url in run("build", url, "-o", "f").error


def test_last_modified_tells_that_a_file_has_changed(web):
    urls = [f"{web.url}/{name}" for name in NAMES]
    for source in urls, f"{web.url}/t/":
        index = ParquetIndex.build(source, "id")
        assert (index.files([-1]), index.files([0]), index.refresh()) == ([], urls[:1], [])
    Path("site", NAMES[1]).write_bytes(parquet(-1))
    assert index.files([-1]) == urls[1:2]


def secret_urls(web):
    login = web.url.replace("//", "//ann:hush@")
    return {
        "password": f"{login}/t/",
        "signature": f"{web.url}/{NAMES[0]}?sig=hush",
        "signatures": [f"{web.url}/{name}?sig=hush{number}" for number, name in enumerate(NAMES)],
    }


@pytest.mark.parametrize("form", ["password", "signature", "signatures"])
def test_an_index_uses_a_secret_and_neither_saves_nor_shows_it(web, form):
    index = ParquetIndex.build(source := secret_urls(web)[form], "id")
    (found,) = index.files([0])
    assert "hush" in found and public_url(found) == f"{web.url}/{NAMES[0]}"
    assert form == "password" or all("hush" in path for path in web.requests)
    assert pickle.loads(pickle.dumps(index)).files([0]) == [found]
    index.save("index")
    assert (
        b"hush" not in Path("index").read_bytes() + run("info", "index").out + repr(index).encode()
    )
    (loaded := bloomx.load("index")).relocate(source)
    assert (loaded.files([0]), loaded.files([-1])) == ([found], [])
    if form != "signatures":
        assert run("locate", "index", "--dataset", source, stdin=b"0").lines == [public_url(found)]


@pytest.mark.parametrize("failure", [404, 503, "cut"])
def test_no_message_has_a_secret(web, dead_endpoint, failure):
    web.failures["/t/"] = failure
    urls = [f"{base}/{NAMES[0]}?sig=hush" for base in (web.url, dead_endpoint)]
    for url in (*urls, *(url.replace("//", "//ann:hush@") for url in urls)):
        for arguments in (
            *(["info", url], ["dedup", url, "--column", "id"], ["dedup", "-o", url]),
            *(
                ["dedup", "--state", url],
                ["index", url, "--column", "id", "-o", "f"],
                ["size", url],
            ),
        ):
            assert "hush" not in (error := run(*arguments).error) and NAMES[0] in error
        with pytest.raises((OSError, bloomx.FormatError)) as caught:
            bloomx.load(url)
        assert "hush" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sftp://ann:p@ss w@host/a@b", "sftp://ann@host/a@b"),
        ("https://token@host/a?b=c#d", "https://host/a"),
        ("zip://a::https://u:p@host/b.zip?sig=1", "zip://a::https://host/b.zip"),
        *(
            (url, url)
            for url in ("abfs://box@account/a", "s3://b/a?b:c@d", "github://a:b@c/d", "/a:b@c?d")
        ),
    ],
)
def test_what_is_left_of_a_url(url, shown):
    assert public_url(url) == shown


def test_brackets_in_a_folder_are_its_name(store):
    for name in "a[1]/x.parquet", "a1/x.parquet", "b/c[2]/x.parquet":
        store.write(name, parquet(7))
    for pattern, name in (
        ("a[1]/*.parquet", "a[1]"),
        ("*/c[2]/*", "b/c[2]"),
        ("**/c[2]/*", "b/c[2]"),
    ):
        assert ParquetIndex.build(store / pattern, "id").files([7]) == [store / name + "/x.parquet"]
        assert run("dedup", "-q", store / pattern, "--column", "id").lines == ['"id"', "7"]


def test_an_empty_object_named_like_a_folder_does_not_hide_it(s3):
    bucket, markers = s3.url.removeprefix("s3://"), ["t", "t/day=1", "t/day=1/"]
    for name in markers:
        s3.fs.call_s3("put_object", Bucket=bucket, Key=name, Body=b"")
    url = s3.write("t/day=1/a.parquet", parquet(7))
    for source in "t", "t/", "t/*", "t/*/*.parquet", "t/**":
        assert ParquetIndex.build(s3 / source, "id").files([7]) == [url]
        assert run("dedup", "-q", s3 / source, "--column", "id").lines[1].startswith("7")
    for name in markers:  # which s3fs itself may overlook when it empties the bucket
        s3.fs.call_s3("delete_object", Bucket=bucket, Key=name)


def test_a_folder_of_outputs_and_a_glob_that_meets_its_output(store):
    store.write("in/a/x.txt", b"1\n2\n")
    store.write("in/b/x.txt", b"2\n3\n")
    for source, folder in ("in", "whole/"), ("in/*/x.txt", "matched/"):
        assert run("dedup", "-q", store / source, "-o", store / folder) == (0, b"", "")
        assert [store.read(f"{folder}{name}/x.txt") for name in "ab"] == [b"1\n2\n", b"3\n"]
    again = "dedup", store / "in/a/*.txt", "-o", store / "in/a/out.txt"
    assert run(*again).code == 0
    assert "among the inputs" in run(*again).error
