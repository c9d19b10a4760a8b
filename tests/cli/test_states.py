"""dedup --state marks as seen only what was delivered, and destroys nothing."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

import bloomx
from bloomx._cli.dedup.state_notes import marks_in, to_notes, with_marks
from bloomx._files import state as state_file
from bloomx._files.structure import set_notes
from bloomx._tables.layout import Layout
from bloomx._tables.text import read_text

from support.children import python_command
from support.command import run, start
from support.paragraphs import words

DEDUP = "dedup", "-q", "--state", "s"
DAY = b"a\nb\nc\n"


@pytest.fixture(autouse=True)
def _day(_in_temporary_folder):
    Path("day").write_bytes(DAY)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_a_rerun_does_not_destroy_its_output():
    Path("out").touch()
    assert run(*DEDUP, "day", "-o", "out").code == 0
    Path("day").write_bytes(DAY + b"late\n")
    before = files()
    for output in "out", "day":
        assert "--overwrite" in run(*DEDUP, "day", "-o", output).error
    assert files() == before and before["out"] == DAY
    assert run(*DEDUP, "day", "-o", "out", "--overwrite").code == 0
    assert Path("out").read_bytes() == b"late\n"


@pytest.mark.parametrize("mode", ["--capacity=100", "--ttl=52w", "--near=0.8", "--paragraphs"])
@pytest.mark.parametrize("place", ["days/1", "days"])
def test_a_retry_does_not_empty_what_was_cleaned_in_place(place, mode):
    Path("days").mkdir()
    Path("days/1").write_text(f"{words(0, 30)}\n{words(50, 30)}\n" * 2)
    job = *DEDUP, mode, place, "-o", place, "--overwrite", "--dropped=gone/"
    assert run(*job).code == 0 and run(*DEDUP, "day").code == 0
    Path("days/0").write_text(words(100, 30))
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "days/1 was already cleaned in place" in run(*job).error
    assert {path: path.read_bytes() for path in before} == before
    Path("days/1").write_text(f"{words(50, 30)}\n{words(200, 31)}\n")
    assert run(*job).code == 0 and Path("days/1").read_text() == f"{words(200, 31)}\n"


def test_the_oldest_marks_of_cleaned_files_make_room():
    marks = [f"{n:012x}" for n in range(2000)]
    for name in "k", "k" * 8000, "k" * 15_980:
        notes = with_marks(to_notes(Layout(columns=(name,)), with_spelling=False), marks)
        left = marks_in(notes, "s")
        assert 15_970 < len(notes) <= 16_000 and left == marks[len(marks) - len(left) :]


def pipe():
    return map(open, os.pipe(), ("rb", "wb"), (0, 0))


def sockets():
    for end, mode in zip(socket.socketpair(), ("rb", "wb"), strict=True):
        with end:
            yield end.makefile(mode, 0)


@pytest.mark.unsanitized
@pytest.mark.parametrize("connect", [pipe, sockets])
@pytest.mark.parametrize("reads", ["nothing", "one byte", "once", "all"])
def test_the_state_is_saved_only_when_the_reader_has_every_byte(connect, reads):
    reader, writer = connect()
    with reader, writer, start(*DEDUP, "day", stdout=writer) as process:
        writer.close()
        if reads == "all":
            assert reader.read() == DAY
        elif reads != "nothing":  # "once" is what head does
            assert reader.read(1 if reads == "one byte" else 4096).startswith(b"a")
        reader.close()
        assert process.wait(60) == (0 if reads == "all" else 141)
    assert run(*DEDUP, "day").out == (b"" if reads == "all" else DAY)


@pytest.mark.unsanitized
def test_a_second_run_waits_and_says_so():
    with start(*DEDUP) as first:
        first.stdin.write(b"a\nx\n")
        first.stdin.flush()
        assert first.stdout.read(4) == b"a\nx\n"
        with start(*DEDUP, "day") as second:
            assert b"waiting for another run" in second.stderr.readline()
            assert first.communicate(b"b\n", 60)[0] == b"b\n"
            assert second.communicate(timeout=60)[0] == b"c\n"
    assert run(*DEDUP, stdin=DAY + b"x\n").out == b""
    assert set(files()) == {"day", "s"}


@pytest.mark.parametrize("state", ["s", "memory://states/s"])
def test_a_state_that_changed_without_a_lock_is_not_replaced(state, monkeypatch):
    def overtaken(*arguments, save=state_file.State.save):
        theirs.save(state)
        save(*arguments)

    theirs = bloomx.HashSetFilter.from_keys(["theirs"], 1e-9)
    bloomx.HashSetFilter(10, 1e-9).save(state)
    monkeypatch.setattr(state_file.State, "save", overtaken)
    assert "changed by another run" in run("dedup", "--state", state, "day").error
    assert bloomx.load(state) == theirs


def test_a_state_remembers_its_key():
    table = b"user,order\n1,2\n2,3\n"
    assert run(*DEDUP, "--column", "user", "--type", "int", stdin=table).out == table
    assert run(*DEDUP, stdin=table + b"03,1\n").out == b"user,order\n03,1\n"
    assert run(*DEDUP, "--column", "USER", stdin=b"User\n3\n").out == b"User\n"
    Path("more.jsonl").write_text('{"user": 3}\n{"user": 4}\n')
    assert run(*DEDUP, "more.jsonl").lines == ['{"user": 4}']
    for flags in ["--column", "order"], ["--word", "1"], ["--field", "user", "--comment", "#"]:
        error = run(*DEDUP, *flags, stdin=table).error
        assert "by --column user, not" in error and "--renamed" in error
    assert run(*DEDUP, "--column", "id", "--renamed", stdin=b"id\n1\n").out == b"id\n"
    assert run(*DEDUP, stdin=b"id\n1\n9\n").out == b"id\n9\n"
    assert ["state", "key", "--column", "id"] in [line.split() for line in run("info", "s").lines]


def test_a_state_of_lines_takes_no_column_and_one_without_a_header_needs_no_flag():
    run(*DEDUP, "day")
    assert "their whole line" in run(*DEDUP, "--column", "a", "day").error
    flags = "--column", "2", "--no-header", "--delimiter", ":"
    assert run("dedup", "--state", "t", *flags, stdin=b"x:a\n").out == b"x:a\n"
    assert run("dedup", "--state", "t", stdin=b"y:a\ny:b\n").out == b"y:b\n"


@pytest.mark.parametrize("notes", ["x", "{}", "[1]", '["--later"]', '["--word=0"]', '["--help"]'])
def test_notes_that_cannot_be_read_are_refused(notes):
    set_notes(state := bloomx.HashSetFilter(10), notes)
    state.save("s")
    assert "damaged, or from a newer" in run(*DEDUP, "day").error


def test_a_loose_state_must_be_accepted():
    run("build", "--kind", "scalable", "-o", "s", "day")
    before = files()
    for flags in [], ["--error-rate", "1e-3"]:
        assert "--error-rate 0.01 to accept" in run(*DEDUP, *flags, stdin=b"x\n").error
    assert files() == before
    assert run(*DEDUP, "--error-rate", "1%", stdin=b"a\nx\n").out == b"x\n"
    assert run(*DEDUP, stdin=b"x\ny\n").out == b"y\n"
    run("build", "--kind", "hash-set", "-o", "s", "day")  # whose real rate is far below 1%
    assert run(*DEDUP, stdin=b"a\nx\n") == (0, b"x\n", "")


def test_the_rate_that_a_refusal_names_is_accepted():
    run("build", "--kind", "scalable", "--error-rate", "0.01234564", "-o", "s", "day")
    assert "--error-rate 0.0123456 to accept" in run(*DEDUP, stdin=b"x\n").error
    assert run(*DEDUP, "--error-rate", "0.0123456", stdin=b"a\nx\n").out == b"x\n"


def test_a_table_from_a_pipe_can_be_named_so():
    table = b'id,a\n1,"x\nsame"\n2,"y\nsame"\n'
    assert run("dedup", "-q", stdin=table).out == table.removesuffix(b'same"\n')
    assert run("dedup", "-q", "--format", "csv", stdin=table + table[5:]) == (0, table, "")


BAD_ROWS = {
    "--field m": (b"", b'{"m":1}\n', b"oops\n", b'{"n":1}\n', b'{"m":2}\n'),
    "--word 2": (b"", b"x 1\n", b"oops\n", b"oops\n", b"x 2\n"),
    "--column m": (b"k,m\n", b"x,1\n", b"oops\n", b'"x"y,1\n', b"x,2\n"),
    "--column k --column m --type int": (b"k,m\n", b"1,1\n", b"1,x\n", b"1,y\n", b"1,\n"),
}


@pytest.mark.parametrize("flags", BAD_ROWS)
def test_bad_rows_stop_it_or_are_counted(flags):
    header, first, bad, worse, last = BAD_ROWS[flags]
    rows, flags = header + first + bad + first + worse + bad + last, flags.split()
    assert f"line {2 + bool(header)}: " in run(*DEDUP, *flags, stdin=rows).error
    assert not Path("s").exists()
    run("build", "-o", "f", *flags, stdin=header + last)
    for policy, passed, verb in ("keep", bad + worse + bad, "kept"), ("drop", b"", "dropped"):
        done = run("dedup", "-q", *flags, "--bad-rows", policy, stdin=rows)
        assert done[:2] == (0, header + first + passed + last)
        assert done.err.endswith(f"{verb} 3 bad rows\n")
        done = run("check", "f", *flags, "--bad-rows", policy, stdin=rows)
        assert done[:2] == (0, header + passed + last)


def test_going_on_after_bad_rows_loses_no_byte_of_any_table():
    chance, bad = random.Random(5), 0
    for _ in range(1500):
        rows = "".join(chance.choices(["a", "a", ",", '"', "\n", "\r\n"], k=30)).encode() + b"\n"
        pieces = [b"x,y\n", rows[: (cut := chance.randrange(30))], rows[cut:]]
        layout = Layout(("y",), quotes=True, bad_rows="keep")
        try:
            blocks = list(read_text("f", iter(pieces), layout))
        except ValueError as error:
            assert "never closed" in str(error)
            continue
        bad += sum(len(block.bad_rows()) for block in blocks)
        kept = b"".join(block.select([True] * len(block)) for block in blocks)
        assert kept.count(b"a") == rows.count(b"a")
    assert bad > 1000


def endless(code="", **streams):
    imports = "from bloomx._cli import main\nfrom bloomx._cli.dedup import checkpoints"
    prelude = f"{imports}\n{code}\nsys.exit(main(sys.argv[1:]))"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    return subprocess.Popen(python_command(prelude, *DEDUP, "--ttl", "52w"), bufsize=0, **pipes)


def pass_on(process, row):
    process.stdin.write(row)
    assert process.stdout.readline() == row


@pytest.mark.unsanitized
def test_an_endless_pipe_saves_at_sigterm():
    with endless("checkpoints.GRACE_SECONDS = 100") as process:
        pass_on(process, b"a\n")
        process.stdin.write(b"half a li")
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert run(*DEDUP, stdin=b"a\nhalf a li\n").out == b"half a li\n"
    assert set(files()) == {"day", "s"}


@pytest.mark.unsanitized
def test_an_endless_pipe_saves_while_it_is_idle():
    code = """
from bloomx._files.state import State
def save(*arguments, save=State.save):
    save(*arguments)
    print("saved", file=sys.stderr, flush=True)
State.save, checkpoints.SAVE_SECONDS = save, 0.05"""
    with endless(code) as process:
        for row in b"a\n", b"b\n":
            pass_on(process, row)
            assert process.stderr.readline() == b"saved\n"
        process.kill()
    assert run(*DEDUP, "day").out == b"c\n"


@pytest.mark.unsanitized
@pytest.mark.parametrize("count", [3, 300_000])
def test_sigterm_does_not_wait_for_ever_nor_mark_what_nobody_read(count):
    def feed():
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(b"".join(b"%d\n" % number for number in range(count)))

    with endless("checkpoints.GRACE_SECONDS = 0.05") as process:
        (feeder := threading.Thread(target=feed)).start()
        assert process.stdout.read(1) == b"0"
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
        feeder.join()
    assert run(*DEDUP, stdin=b"0\n2\n").out == b"0\n2\n"
