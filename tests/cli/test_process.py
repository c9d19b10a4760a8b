"""The command as a process: pipes, terminals, signals and a full disk."""

import contextlib
import functools
import os
import resource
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
    assert (process.returncode, err) == (2, b"bloomx: stdout: No space left on device\n")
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
        "print({'pyarrow', 'msgspec', 'tqdm', 'bloomx._cli.commands.build', 'bloomx.similarity'}"
        " & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-P", "-c", script], input=b"a\n1\n")
    assert printed == b"a\n1\nset()\n"


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_the_installed_command_starts_no_blas_threads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    code = """if True:
        import importlib.metadata, os
        (script,) = importlib.metadata.entry_points(group="console_scripts", name="bloomx")
        print(script.load()(), len(os.listdir("/proc/self/task")))
    """
    printed = subprocess.check_output([sys.executable, "-c", code, "--version"], text=True)
    assert printed == f"bloomx {bloomx.__version__}\n0 1\n"


def test_help_lists_every_subcommand():
    listed = {line.split()[0] for line in run("--help").lines if line.strip()}
    assert {"build", "check", "dedup", "merge", "info", "size", "measure"} <= listed
    assert {"near-dups", "spell"} <= listed


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(number):
    Path("out.txt").write_text("old\n")
    default = functools.partial(signal.signal, number, signal.SIG_DFL)
    with start("dedup", "-o", "out.txt", bufsize=0, preexec_fn=default) as process:
        process.stdin.write(MANY_LINES * 3)  # more than a pipe holds, so it has begun
        assert len(os.listdir()) == 2
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (-number, b"")
    assert os.listdir() == ["out.txt"] and Path("out.txt").read_text() == "old\n"


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/dev/stderr", "link"])
def test_an_open_descriptor_keeps_what_it_has(name):
    Path("link").symlink_to("/dev/stdout")
    Path("log").write_text("old\n")
    for command, code in (("dedup -q", 0), ("build", 2)):
        with open("log", "ab") as log:
            process = start(*command.split(), "-o", name, stdout=log, stderr=log)
            process.communicate(b"a\na\n")
        assert process.returncode == code
    assert Path("log").read_text().startswith(f"old\na\nbloomx: {name}: An open descriptor")


def test_a_filter_may_be_redirected_into_a_new_file():
    with open("f", "wb") as file, start("build", "-o", "/dev/stdout", stdout=file) as process:
        process.communicate(b"a\n")
    assert "a" in bloomx.load("f")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_device_is_named():
    assert "/dev/full: No space" in run("dedup", "-o", "/dev/full", stdin=b"a\n").error


@pytest.mark.parametrize("arguments", ["build keys -o out", "dedup keys -o out"])
def test_a_file_that_runs_out_of_room_is_named(arguments):
    Path("keys").write_bytes(MANY_LINES)
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (50_000, 50_000))
    with start(*arguments.split(), preexec_fn=limit) as process:
        assert process.communicate()[1] == b"bloomx: out: File too large\n"


@pytest.mark.parametrize(
    "command", ["check -c f words NAME", "spell -d words NAME", "near-dups NAME", "measure NAME"]
)
def test_names_cannot_steer_a_terminal(command):
    name = "x\x1b]0;T\a\nz\x9b\u202e"
    Path(name).write_text("wrod\nwrod\n")
    Path("words").write_text("word\n")
    run("build", "words", "-o", "f")
    printed = run(*(name if word == "NAME" else word for word in command.split())).out.decode()
    assert r"x\x1b]0;T\x07\nz\x9b\u202e" in printed
    assert printed.replace("\n", "").replace("\t", "").isprintable()
