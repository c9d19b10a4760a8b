"""Reading ahead and writing behind: the same rows and errors as without threads."""

import gzip
import itertools
import os
import random
import threading
from pathlib import Path

import pytest

from bloomx._tables import background, sources
from bloomx._tables.background import WriteBehind, read_ahead
from bloomx._tables.text_writer import WholeWrites

from support.command import run


@pytest.fixture(autouse=True)
def _two_threads_and_small_blocks(monkeypatch):
    monkeypatch.setattr(background, "thread_count", lambda _: 2)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 500)
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


@pytest.fixture
def file():
    with open("file", "wb") as file:
        yield file


def records(count):
    rng = random.Random(count)
    return [b'{"k": %d}\n' % rng.randrange(count) for _ in range(count)]


@pytest.mark.parametrize("count", [*range(8), 100])
def test_items_and_then_their_error_come_in_order(count, file):
    def failing():
        yield from range(count)
        raise KeyError

    assert list(read_ahead(iter(range(count)), file)) == list(range(count))
    found = []
    with pytest.raises(KeyError):
        found.extend(read_ahead(failing(), file))
    assert found == list(range(count))


def test_reading_stays_close_and_stops_with_its_user(file):
    numbers = itertools.count()
    items = read_ahead(((n, threading.get_ident()) for n in numbers), file)
    assert next(itertools.islice(items, 20, None))[1] != threading.get_ident()
    items.close()
    assert next(numbers) <= 24


def test_a_pipe_gets_no_thread():
    with open((ends := os.pipe())[0]) as pipe, open(ends[1], "w"):
        readers = set(read_ahead((threading.get_ident() for _ in range(20)), pipe))
    assert readers == {threading.get_ident()}


@pytest.mark.parametrize("failing", range(10))
def test_no_failed_write_is_missed_and_none_follows_it(failing, file):
    with pytest.raises(ZeroDivisionError), WriteBehind(WholeWrites(file), file) as writer:
        for number in range(10):
            writer.write_result(lambda number=number: b"%d" % number * bool(1 / (number - failing)))
    assert Path("file").read_bytes() == b"0123456789"[:failing]


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_dedup_keeps_first_rows_in_order(suffix):
    rows, opened = records(5000), gzip.open if suffix else open
    for name, some in ("a.jsonl", rows[:3000]), ("b.jsonl", rows[3000:]):
        with opened(name, "wb") as file:
            file.writelines(some)
    flags = "--field", "k", "-o", f"out.jsonl{suffix}", "--dropped", "rest.jsonl"
    assert run("dedup", "-q", "a.jsonl", "b.jsonl", *flags) == (0, b"", "")
    with opened(f"out.jsonl{suffix}", "rb") as file:
        assert (kept := list(file)) == list(dict.fromkeys(rows))
    assert sorted(kept + Path("rest.jsonl").read_bytes().splitlines(True)) == sorted(rows)


def test_a_late_bad_row_is_named_and_leaves_no_output():
    Path("in.jsonl").write_bytes(b"".join([*records(2000), b"{\n", *records(2000)]))
    assert "in.jsonl, line 2001:" in run("dedup", "in.jsonl", "--field", "k", "-o", "out").error
    assert os.listdir() == ["in.jsonl"]


def test_a_failure_of_the_last_write_spares_the_input_and_the_state(monkeypatch):
    def write(self, data, write=WholeWrites.write):
        if b"last" in data:
            assert threading.current_thread() is not threading.main_thread()
            raise OSError(28, "No space left on device")
        return write(self, data)

    monkeypatch.setattr(WholeWrites, "write", write)
    Path("in").write_bytes(text := b"".join([*records(2000), b"last\n"]))
    assert "No space" in run("dedup", "in", "-o", "in", "--overwrite", "--state", "s").error
    assert Path("in").read_bytes() == text and not Path("s").exists()
