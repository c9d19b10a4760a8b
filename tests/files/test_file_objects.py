"""Saving to open files, and loading from them."""

import gzip
import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx
from bloomx.apps import SpellChecker
from bloomx.similarity import LSHIndex, MinHash

SMALL = bloomx.BloomFilter.from_keys(["a", "b"])
LARGE = bloomx.ScalableBloomFilter(3_000_000)  # several pieces, and several sections
LARGE.update(np.arange(1000))


class Trickle(io.RawIOBase):
    """Moves a few bytes in each call, as a socket may."""

    def __init__(self, data=b""):
        self.inner = io.BytesIO(data)

    def write(self, data):
        return self.inner.write(data[:7])

    def readinto(self, buffer):
        return self.inner.readinto(memoryview(buffer)[:7])


def test_filters_follow_each_other_in_one_file_which_stays_open():
    file = io.BytesIO()
    file.write(b"before")
    for f in (SMALL, LARGE, SMALL):
        f.save(file)
    file.write(b"after")
    file.seek(6)
    assert [bloomx.load(file) for _ in range(3)] == [SMALL, LARGE, SMALL]
    assert file.read() == b"after"
    with pytest.raises(bloomx.FormatError, match="read to its end"):
        bloomx.load(file)


def test_a_pipe():
    ends = os.pipe()
    with (
        open(ends[0], "rb", 0) as out,
        open(ends[1], "wb", 0) as into,
        ThreadPoolExecutor() as pool,
    ):
        loaded = pool.submit(bloomx.load, out)
        LARGE.save(into)
        into.close()
        assert loaded.result() == LARGE


def test_compressed_files_and_archives(tmp_path):
    with gzip.open(tmp_path / "f.gz", "wb", 1) as file:
        LARGE.save(file)
    with gzip.open(tmp_path / "f.gz") as file:
        assert bloomx.ScalableBloomFilter.load(file) == LARGE
    with zipfile.ZipFile(tmp_path / "f.zip", "w") as archive, archive.open("f", "w") as file:
        SMALL.save(file)
    with zipfile.ZipFile(tmp_path / "f.zip") as archive, archive.open("f") as file:
        assert bloomx.load(file) == SMALL


def test_short_reads_and_writes_lose_nothing():
    SMALL.save(file := Trickle())
    assert file.inner.getvalue() == SMALL.to_bytes()
    assert bloomx.load(Trickle(SMALL.to_bytes())) == SMALL


def test_a_writer_that_reports_nothing_and_keeps_what_it_is_given():
    class Collector(list):
        write = list.append

    f, expected = LARGE.copy(), LARGE.to_bytes()
    f.save(pieces := Collector())
    f.clear()
    assert b"".join(pieces) == expected


def test_a_file_that_would_block_is_an_error():
    ends = os.pipe()
    with open(ends[0], "rb", 0) as out, open(ends[1], "wb", 0) as into:
        for end in ends:
            os.set_blocking(end, False)
        with pytest.raises(BlockingIOError):
            LARGE.save(into)
        with pytest.raises(TypeError, match="blocking"):
            bloomx.load(out)


@pytest.mark.parametrize("how", ["shared", "mapped"])
def test_a_file_that_another_writer_changes_meanwhile_gives_a_sound_copy(how, tmp_path):
    path = tmp_path / "live"
    bloomx.BloomFilter(3_000_000).save(path)
    writer = bloomx.open_shared(path)
    reader = bloomx.open_shared(path) if how == "shared" else bloomx.load(path, "r")
    writer.add("early")

    class Meddling(io.BytesIO):
        def write(self, data):
            writer.update(np.arange(100) + self.tell())
            return super().write(data)

    with writer, reader:
        reader.save(copy := Meddling())
    assert "early" in bloomx.from_bytes(copy.getvalue())


def test_an_index_and_a_dictionary():
    index, file = LSHIndex(MinHash(), 0.8), io.BytesIO()
    index.save(file)
    SpellChecker(["word"]).save(file)
    file.seek(0)
    assert LSHIndex.load(file) == index
    assert "Word" in SpellChecker.load(file)


def test_a_file_that_was_not_closed_warns(tmp_path):
    SMALL.save(tmp_path / "f")
    with bloomx.load(tmp_path / "f", "r+") as writer:
        writer.add("c")
        data = (tmp_path / "f").read_bytes()
    with pytest.warns(bloomx.UnclosedFileWarning):
        assert "c" in bloomx.load(io.BytesIO(data))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: SMALL.save(io.StringIO()), TypeError, "'wb'"),
        (lambda: bloomx.load(io.StringIO("x")), TypeError, "'rb'"),
        (lambda: SMALL.save(17), TypeError, "a path, a URL or a binary file, not int"),
        (lambda: bloomx.load(None), TypeError, "not NoneType"),
        (lambda: bloomx.load(io.BytesIO(), "r"), ValueError, "leave out mmap_mode"),
        (lambda: SMALL.save(io.BytesIO(), storage_options={"a": 1}), ValueError, "for URLs"),
        (lambda: bloomx.load("bucket/f", storage_options={"a": 1}), ValueError, "s3://"),
        (lambda: bloomx.load("memory://f", storage_options=[1]), TypeError, "dict"),
        (lambda: bloomx.load(io.BytesIO(b"x" * 500)), bloomx.FormatError, "not a bloomx file"),
        (lambda: bloomx.CuckooFilter.load(io.BytesIO(SMALL.to_bytes())), ValueError, "kind"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()
