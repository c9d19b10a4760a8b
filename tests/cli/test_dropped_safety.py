"""``dedup --dropped`` destroys nothing, and keeps the rows of whatever a failed run has done."""

import gzip
import json
import signal
import subprocess
from pathlib import Path

import pytest

from support.children import python_command
from support.command import run, start

A, B, C = (b'{"text": "%s"}\n' % word for word in (b"ant", b"bee", b"cat"))
DEDUP = "dedup", "-q", "--field=text"


@pytest.fixture(autouse=True)
def _inputs(_in_temporary_folder):
    Path("in").mkdir()
    Path("in/1.jsonl").write_bytes(A + A + B)
    Path("in/2.jsonl").write_bytes(B + C)


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def texts_in(name):
    paths = sorted(Path(name).iterdir()) if name.endswith("/") else [Path(name)]
    data = b"".join(path.read_bytes() for path in paths)
    lines = (gzip.decompress(data) if name.endswith(".gz") else data).splitlines()
    return [json.loads(line)["text"] for line in lines]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in -o out --dropped ./out", "apart from --output"),
        ("in -o full --dropped link", "apart from --output"),
        ("in -o out/ --dropped out/gone", "apart from --output"),
        ("in -o out/kept --dropped out/", "apart from --output"),
        ("in -o out --state s --dropped s", "apart from --state"),
        ("in -o out --state old/s --dropped old/", "apart from --state"),
        ("in/1.jsonl -o out --dropped in/1.jsonl", "is an input"),
        ("in/1.jsonl -o out --dropped in/1.jsonl --overwrite", "is an input"),
        ("full -o out --dropped link", "is an input"),
        ("in -o out --dropped in", "is an input"),
        ("in/1.jsonl -o out --dropped in/", "is an input"),
        ("in -o out --dropped in/gone.jsonl", "among the inputs"),
        ("in -o out --state s --dropped full", "--overwrite"),
        ("in -o out --state s --dropped old", "--overwrite"),
        ("in -o in --dropped old", "--overwrite"),
        ("in -o in --dropped gone.jsonl", "give --dropped a folder"),
        ("in/1.jsonl -o in/1.jsonl --dropped full", "--overwrite"),
        ("in/1.jsonl -o in --dropped gone.zip", "cannot write"),
        ("in/1.jsonl -o in --dropped gone.csv", "cannot be written as CSV"),
        ("in/1.jsonl -o in --dropped absent/gone", "absent"),
        ("-o out --dropped gone/", "has no name"),
    ],
)
def test_a_refusal_changes_no_file(arguments, cause):
    Path("old").mkdir()
    for name in "full", "old/1.jsonl":
        Path(name).write_bytes(C)
    Path("link").symlink_to("full")
    before = files()
    assert cause in run(*DEDUP, *arguments.split(), stdin=A).error
    assert files() == before


@pytest.mark.parametrize("flags", ["--state=s", "--output=in"])
def test_rows_that_are_nowhere_else_are_replaced_only_on_request(flags):
    Path("gone").mkdir()
    command = *DEDUP, "in", flags, "--dropped=gone"
    assert run(*command).code == 0
    assert "--overwrite" in run(*command).error and texts_in("gone/") == ["ant", "bee"]
    assert run(*command, "--overwrite").code == 0
    assert len(texts_in("gone/")) == (5 if "state" in flags else 0)


@pytest.mark.unsanitized
def test_both_kinds_of_rows_cannot_go_to_stdout():
    with start(*DEDUP, "in", "--dropped=-") as process:
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (2, b"") and b"apart from --output" in err


def test_a_name_that_only_starts_like_the_output_is_apart():
    assert run(*DEDUP, "in", "-o", "out/", "--dropped", "out-gone").code == 0


def test_a_failure_before_anything_stands_writes_no_file():
    Path("in/2.jsonl").write_bytes(B + b"oops\n")
    Path("gone").write_bytes(C)
    before = files()
    assert "line 2" in run(*DEDUP, "in", "-o", "out", "--dropped=gone").error
    assert files() == before


@pytest.mark.parametrize("mode", ["--capacity=100", "--near=0.8"])
@pytest.mark.parametrize("broken", [B + b"oops\n", b"\0" * 100], ids=["row", "file"])
def test_a_folder_that_was_cleaned_in_part_has_lost_no_row(mode, broken):
    Path("in/3.jsonl").write_bytes(broken)
    assert "3.jsonl" in run(*DEDUP, mode, "in", "-o", "in", "--dropped=gone/").error
    assert Path("in/3.jsonl").read_bytes() == broken
    Path("in/3.jsonl").unlink()
    assert texts_in("in/")[:2] == ["ant", "bee"]
    assert {*texts_in("gone/")} <= {"ant", "bee"}
    left = texts_in("in/") + texts_in("gone/")
    assert left.count("ant") == 2 and left.count("bee") >= 2 and left.count("cat") == 1


@pytest.mark.parametrize("output", ["in", "in/1.jsonl"])
def test_no_row_is_lost_if_the_dropped_ones_cannot_be_written(output):
    """A field of two types, which Parquet cannot hold."""
    rows = b'{"text": "ant", "n": 1}\n', b'{"text": "ant", "n": "x"}\n'
    Path("in/1.jsonl").write_bytes(A + b"".join(rows))
    before = files()
    assert "Parquet" in run(*DEDUP, "in/1.jsonl", "-o", output, "--dropped=gone.parquet").error
    assert files() == before


def test_rows_that_were_streamed_before_a_failure_have_their_dropped_ones():
    Path("in/2.jsonl").write_bytes(b"oops\n")
    done = run(*DEDUP, "in", "--state=s", "--dropped=gone")
    assert done.error and done.out == A + B
    assert Path("gone").read_bytes() == A and not Path("s").exists()


@pytest.mark.unsanitized
def test_sigterm_on_a_pipe_saves_the_dropped_rows_with_the_state():
    code = """
    from bloomx._cli import main
    from bloomx._cli.dedup import checkpoints
    checkpoints.GRACE_SECONDS = 100
    sys.exit(main(sys.argv[1:]))"""
    command = python_command(code, *DEDUP, "--near=0.8", "--state=s", "--dropped=gone.jsonl.gz")
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdin.write(A + A + B)
            assert process.stdout.readline() + process.stdout.readline() == A + B
            process.terminate()
            assert process.wait(60) == -signal.SIGTERM
        finally:
            process.kill()
    assert texts_in("gone.jsonl.gz") == ["ant"]
    assert run(*DEDUP, "--state=s", "--dropped=later", stdin=B + C).out == C
    assert json.loads(Path("later").read_bytes())["bloomx_kept_row"] == 2
