"""``build --exclude``, and ``size`` for static kinds and for a given memory."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._cli.options import KINDS

from support.command import run


def lines(numbers):
    return "".join(f"key{number}\n" for number in numbers).encode()


def size(*options):
    return json.loads(run("size", "--json", *options).out)


def test_excluded_files_and_pipes_give_the_filter_that_python_builds():
    keys, others = lines(range(500)), lines(range(500, 30_000))
    Path("keys").write_bytes(keys)
    Path("some").write_bytes(lines(range(500, 9000)))
    Path("others").write_bytes(others)
    expected = bloomx.RibbonFilter.from_keys(keys.split(), 0.2, exclude=others.split(), seed=3)
    for arguments, stdin in [
        ("--kind ribbon --exclude others", keys),
        ("keys --exclude some --exclude -", lines(range(9000, 30_000))),
    ]:
        done = run(
            "build", *arguments.split(), "-o", "f", "--error-rate=20%", "--seed=3", stdin=stdin
        )
        assert done == (0, b"", "") and bloomx.load("f") == expected
    assert run("check", "f", stdin=keys + others).out == keys


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("keys --exclude others --exclude shared -o f", "shared, line 3 is to be excluded"),
        ("keys --exclude - -o f", "key number 3 of --exclude is to be excluded"),
        ("keys --exclude others --kind fuse -o f", "use --kind ribbon"),
        ("keys --exclude others --capacity 5 -o f", "leave out --capacity"),
        ("keys --exclude missing -o f", "missing"),
        ("keys --exclude others -o others", "is an input too"),
        ("--exclude - -o f", "stdin cannot give both"),
        ("ids.parquet --exclude ids.csv --column id -o f", "pass --type int"),
    ],
)
def test_a_failure_names_its_cause_and_writes_nothing(arguments, cause):
    for name, numbers in {"keys": range(9), "others": range(9, 99), "shared": [77, 78, 5]}.items():
        Path(name).write_bytes(lines(numbers))
    pq.write_table(pa.table({"id": [1, 2]}), "ids.parquet")
    Path("ids.csv").write_text("id\n3\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run("build", *arguments.split(), stdin=Path("shared").read_bytes()).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_blank_cells_are_excluded_in_every_way_that_check_reads_them():
    Path("keys.csv").write_text("n,s\n" + "".join(f"{n},x\n" for n in range(100)))
    Path("others.csv").write_text("n,s\n" + "".join(f"{n},\n" for n in range(5000)))
    flags = "--column", "n", "--column", "s", "--type", "text"
    building = "build", "keys.csv", "--exclude", "others.csv", "-o", "f", *flags
    assert run(*building) == (0, b"", "")
    assert run("check", "-c", "f", "others.csv", *flags).out == b"0\n"
    pq.write_table(pa.table({"n": ["7"], "s": [""]}), "more.parquet")
    assert "others.csv, line 9 is to be excluded" in run(*building, "more.parquet").error


def test_likely_mistakes_are_pointed_out(monkeypatch):
    for name, numbers in {"a": [1], "b": [2], "c": [3], "empty": []}.items():
        Path(name).write_bytes(lines(numbers))
    assert "c is added, and only b excluded" in run("build", "a", "--exclude", "b", "c", "-of").err
    assert run("build", "--exclude", "b", "a", "-of") == (0, b"", "")
    assert "none is excluded" in run("build", "a", "--exclude", "empty", "-of").err
    assert "not the limit" in run("size", "--kind=ribbon", "--memory=1G", "--error-rate=1e-9").err
    late = run("build", "--exclude", "b", "--column", "id", "-of", stdin=b"other\n1\n")
    assert "b has no column" in late.error
    monkeypatch.setenv("TMPDIR", "typo")
    assert "typo" in run("build", "a", "--kind", "ribbon", "-of").error


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "exact"])
def test_the_capacity_for_a_memory_is_the_last_that_fits(kind):
    found = size("--kind", kind, "--memory", "1G")
    assert found == size("--kind", kind, "--capacity", found["capacity"])
    assert (
        found["nbytes"] <= 1e9 < size("--kind", kind, "--capacity", found["capacity"] + 1)["nbytes"]
    )


@pytest.mark.parametrize("kind", ["ribbon", "fuse"])
def test_that_many_keys_do_fit(kind):
    capacity = size("--kind", kind, "--memory", "1M")["capacity"]
    assert 990_000 < KINDS[kind].from_keys(range(capacity)).nbytes <= 10**6


@pytest.mark.parametrize(
    ("text", "nbytes"),
    [("1G", 10**9), ("1gb", 10**9), ("1.5 GB", 15 * 10**8), ("512MiB", 2**29), ("2Ki", 2048),
     (".5M", 500_000), ("4096", 4096), ("1e9", 10**9), ("800B", 800), ("1TiB", 2**40)],
)  # fmt: skip
def test_sizes_are_read_as_people_write_them(text, nbytes):
    assert nbytes - 16 <= size("--kind", "bloom", "--memory", text)["nbytes"] <= nbytes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either --capacity or --memory"),
        ("--memory 1G --capacity 5", "either --capacity or --memory"),
        ("--memory 5", "the smallest BlockedBloomFilter takes 64 bytes"),
        ("--memory 1G --kind fuse --error-rate 1e-12", "BloomFilter can"),
        *(
            (f"--memory {text}", "not a size")
            for text in ["0", "-1G", "2T", "1,5G", "G", "1e99", "1i"]
        ),
    ],
)
def test_size_refuses(arguments, cause):
    assert cause in run("size", *arguments.split()).error
