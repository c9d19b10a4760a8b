"""The command as a process: pipes, terminals, signals and a full disk."""

import contextlib
import os
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

import bloomx

from support.command import run, start

MANY_LINES = b"".join(b"line %d\n" % number for number in range(100_000))


def test_a_closed_pipe_ends_it_quietly_and_saves_no_state():
    Path("keys").write_bytes(MANY_LINES)
    with start("dedup", "keys", "--state", "seen") as process:
        assert process.stdout.readline() == b"line 0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert not Path("seen").exists()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_rows_flow_at_once_and_a_crash_repeats_them(number, code):
    run("dedup", "--state", "seen", stdin=b"old\n")
    with start("dedup", "--state", "seen", bufsize=0, preexec_fn=answer_ctrl_c) as process:
        for line in (b"new\n", b"newer\n"):
            process.stdin.write(b"old\n" + line)
            assert process.stdout.readline() == line
        process.send_signal(number)
        assert (process.stderr.read().strip(), process.wait()) == (b"", code)
    assert run("dedup", "--state", "seen", stdin=b"old\nnew\n").lines == ["new"]


def answer_ctrl_c():
    """A test run in the background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["dedup --state seen", "size --capacity 5"])
def test_a_full_disk_is_one_line_and_saves_no_state(arguments):
    with open("/dev/full", "wb") as full, start(*arguments.split(), stdout=full) as process:
        _, err = process.communicate(b"a\n")
    assert (process.returncode, err) == (2, b"bloomx: No space left on device\n")
    assert not Path("seen").exists()


def test_an_endless_line_is_refused_early():
    with start("dedup", bufsize=0) as process:
        with pytest.raises(BrokenPipeError):
            for _ in range(24):
                process.stdin.write(b"x" * 2**20)
        assert b"line 1: longer than the limit" in process.stderr.read()
    assert process.returncode == 2


def test_the_filter_and_the_input_may_both_be_named_pipes():
    pipes = []
    for data in (bloomx.BloomFilter.from_keys(["a"], 1e-6).to_bytes(), b"a\nb\n"):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        pipes.append(reading)
    assert run("check", *(f"/dev/fd/{pipe}" for pipe in pipes)) == (0, b"a\n", "")
    for pipe in pipes:
        os.close(pipe)


def test_output_is_not_appended_to_an_input():
    Path("keys").write_text("a\n")
    with open("keys", "ab") as keys, start("dedup", "keys", stdout=keys) as process:
        assert b"also the output" in process.communicate()[1]
    assert Path("keys").read_text() == "a\n"


def test_progress_shows_on_a_terminal_and_a_real_pipe_is_counted():
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with start("build", "-o", "f", stderr=theirs) as process:
        os.close(theirs)
        process.communicate(MANY_LINES)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert b"counting" in shown and b"adding" in shown
    assert bloomx.load("f").capacity == pytest.approx(100_000, rel=0.02)


def test_a_subcommand_loads_only_what_it_needs():
    script = (
        "import sys, bloomx._cli\n"
        "bloomx._cli.main(['dedup', '-q', '--column', 'a'])\n"
        "print({'pyarrow', 'tqdm', 'bloomx._cli.build', 'bloomx.similarity'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-P", "-c", script], input=b"a\n1\n")
    assert printed == b"a\n1\nset()\n"


def test_help_lists_every_subcommand():
    listed = {line.split()[0] for line in run("--help").lines if line.strip()}
    assert {"build", "check", "dedup", "merge", "info", "size", "measure"} <= listed
    assert {"near-dups", "spell"} <= listed
