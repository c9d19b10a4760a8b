"""What each subcommand does with good input, and with bad arguments."""

import bz2
import gzip
import json
import lzma
import math
import random
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._cli.options import KINDS
from bloomx.similarity import LSHIndex, MinHash

from support.command import run

WORD_LIST = Path("/usr/share/dict/american-english")


def lines(numbers):
    return "".join(f"key{number}\n" for number in numbers).encode()


def figures(result):
    """A printed table as {label: cells}."""
    rows = [re.split(r"\s{3,}", line) for line in result.lines]
    return {label: cells for label, *cells in rows}


def percent(cell):
    return float(cell.removesuffix("%")) / 100


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "exact"])
def test_every_kind_is_built_from_a_pipe_checked_described_and_measured(kind):
    keys = lines(range(3000))
    ttl = ["--ttl", "52w"] if kind == "expiring" else []
    assert run("build", "-o", "f", "--kind", kind, *ttl, stdin=keys) == (0, b"", "")
    built = bloomx.load("f")
    assert type(built) is KINDS[kind] and built.capacity == 3000
    assert run("check", "f", stdin=keys) == (0, keys, "")
    assert int(run("check", "f", "-c", stdin=lines(range(3000, 13_000))).out) < 140

    described = json.loads(run("info", "f", "--json").out)
    assert (described["kind"], described["nbytes"]) == (KINDS[kind].__name__, built.nbytes)
    assert described["key_families"] == ["text"]
    assert described["estimated_count"] == pytest.approx(3000, rel=0.05)
    planned = json.loads(run("size", "--capacity", 3000, "--kind", kind, "--json").out)
    assert planned.pop("bits_per_key") == 8 * planned["nbytes"] / 3000
    if kind == "ribbon":  # chance decides how many keys go on to later levels
        assert planned.pop("nbytes") == pytest.approx(built.nbytes, rel=0.05)
    assert planned.items() <= described.items()
    assert figures(run("measure", "--kind", kind, "--keys", 2000))["false negatives"] == ["0"]


@pytest.mark.parametrize("distinct", [5000, 65_535, 65_536, 150_000])
def test_build_makes_room_for_the_distinct_keys(distinct):
    Path("keys").write_bytes(lines(range(distinct)))
    run("build", "keys", "keys", "-o", "f")
    assert distinct <= bloomx.load("f").capacity <= 1.04 * distinct


def test_build_makes_room_for_repeats_where_they_count():
    run("build", "-o", "f", "--kind", "counting", stdin=lines(range(1000)) * 3)
    assert bloomx.load("f").capacity == 3000 and bloomx.load("f").count("key1") >= 3


def test_build_takes_the_classic_kind_for_a_strict_rate():
    run("build", "-o", "f", "--error-rate", 1e-9, stdin=b"a\n")
    assert type(bloomx.load("f")) is bloomx.BloomFilter


def test_build_follows_its_options():
    options = "--capacity", "2k", "--error-rate", "0.1%", "--seed", 7
    run("build", "-o", "f", *options, stdin=b"a\nb\n")
    expected = bloomx.BlockedBloomFilter(2000, 0.001, seed=7)
    expected.update(["a", "b"])
    assert Path("f").read_bytes() == expected.to_bytes()


@pytest.mark.parametrize(
    ("options", "count", "warning"),
    [
        ("--capacity 100", 1000, "beyond its capacity"),
        ("--capacity 100 --kind rotating", 1000, "only the last 100"),
        ("", 0, "no keys"),
        ("--kind fuse", 0, "no keys"),
    ],
)
def test_build_warns_in_one_line(options, count, warning):
    result = run("build", "-o", "f", *options.split(), stdin=lines(range(count)))
    assert result.code == 0 and result.err.count("\n") == 1 and warning in result.err


def test_check_selects_counts_and_exits_as_grep_does():
    run("build", "-o", "f", stdin=b"a\nb\n")
    Path("some").write_text("a\nx\nb\na\n")
    Path("none").write_text("x\n")
    assert run("check", "f", "some") == (0, b"a\nb\na\n", "")
    assert run("check", "-v", "f", "some") == (0, b"x\n", "")
    assert run("check", "f", "none") == (1, b"", "")
    assert run("check", "-c", "f", "none") == (1, b"0\n", "")
    assert run("check", "-vc", "f", stdin=b"a\n") == (1, b"0\n", "")
    assert run("check", "f") == (1, b"", "")
    several = run("check", "-c", "f", "some", "none", "-", stdin=b"b\n")
    assert several == (0, b"some:3\nnone:0\nstdin:1\n", "")
    assert run("check", "f", "--column", "k", stdin=b"k,v\nx,1\n") == (1, b"k,v\n", "")


def test_dedup_agrees_with_a_dict_while_it_grows():
    numbers = random.Random(1).choices(range(90_000), k=200_000)
    firsts = dict.fromkeys(numbers)
    result = run("dedup", "--capacity", 1000, stdin=lines(numbers))
    assert result.out == lines(firsts)
    assert f"kept {len(firsts):,} of 200,000 rows" in result.err


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ((), bloomx.HashSetFilter),
        (("--error-rate", 1e-9), bloomx.HashSetFilter),
        (("--error-rate", 1e-20), bloomx.ScalableBloomFilter),
    ],
)
def test_dedups_state_grows_from_run_to_run(flags, kind):
    for start, end in ((0, 5000), (5000, 9000)):
        result = run(
            "dedup", "-q", "--capacity", 10, "--state", "seen", *flags, stdin=lines(range(end))
        )
        assert (result.out, result.err) == (lines(range(start, end)), "")
    assert type(bloomx.load("seen")) is kind


def test_dedups_full_stages_keep_to_the_error_rate():
    for start in (0, 7000):  # the second run grows a loaded state
        options = "--capacity", 1000, "--error-rate", 1e-4, "--state", "seen"
        run("dedup", *options, stdin=lines(range(start, 31_000 if start else 7000)))
    seen = bloomx.load("seen")
    assert type(seen) is bloomx.ScalableBloomFilter and seen.num_stages == 5
    assert seen.contains_many([f"key{number}" for number in range(31_000)]).all()
    assert 5e-5 < seen.estimated_error_rate() <= 1e-4
    assert seen.contains_many(np.arange(2_000_000).view("V8")).sum() < 200 + 3 * math.sqrt(200)


def test_dedup_reports_a_loss_that_bounds_the_real_one():
    result = run("dedup", "--error-rate", 0.2, "--capacity", 500, stdin=lines(range(50_000)))
    stated = int(re.search(r"loss at most ([\d,]+) rows", result.err)[1].replace(",", ""))
    assert stated / 2 < 50_000 - len(result.lines) <= stated


def test_dedup_carries_on_across_runs():
    assert run("dedup", "--state", "seen", "-q") == (0, b"", "")
    assert run("dedup", "--state", "seen", stdin=b"a\nb\na\n").lines == ["a", "b"]
    assert run("dedup", "--state", "seen", stdin=b"b\nc\n").lines == ["c"]
    assert run("dedup", "--state", "seen", stdin=b"c\na\n").lines == []
    assert bloomx.load("seen").error_rate == 1e-9
    assert "--error-rate 1e-09" in run("dedup", "--state", "seen", "--error-rate", 1e-30).error


def test_dedup_stops_before_a_fixed_state_loses_rows():
    bloomx.BloomFilter(100, 1e-9).save("seen")
    before = Path("seen").read_bytes()
    result = run("dedup", "--state", "seen", stdin=lines(range(1000)))
    assert result.code == 2 and "does not grow" in result.err and "overfull" in result.err
    assert Path("seen").read_bytes() == before


def test_dedup_can_replace_its_input():
    Path("keys").write_text("a\na\nb\n")
    assert run("dedup", "keys", "-o", "keys").code == 0
    assert Path("keys").read_text() == "a\nb\n"


def test_merged_filters_equal_one_built_from_everything():
    for name, numbers in {"a": range(300), "b": range(200, 700), "all": range(700)}.items():
        run("build", "-o", name, stdin=lines(numbers))
    assert run("merge", "a", "b", "-o", "a") == (0, b"", "")
    assert Path("a").read_bytes() == Path("all").read_bytes()


def test_merge_says_what_stands_in_the_way():
    bloomx.BloomFilter.from_keys(["a"]).save("text")
    bloomx.BloomFilter.from_keys([1]).save("numbers")
    bloomx.BloomFilter(5000).save("large")
    bloomx.CuckooFilter(10).save("cuckoo")
    assert "same --capacity" in run("merge", "text", "large", "-o", "out").error
    assert "differ in kind" in run("merge", "text", "cuckoo", "-o", "out").error
    assert "cannot be merged" in run("merge", "cuckoo", "cuckoo", "-o", "out").error
    assert not Path("out").exists()
    assert "numbers holds integers" in run("merge", "text", "numbers", "-o", "out").err


def test_info_of_a_saturated_filter_is_valid_json():
    full = bloomx.BloomFilter.from_size(64, 2)
    full.update(range(10_000))
    full.save("f")
    described = json.loads(run("info", "f", "--json").out, parse_constant=pytest.fail)
    assert described["capacity"] is described["estimated_count"] is None
    assert figures(run("info", "f"))["estimated error rate"] == ["100%"]


def test_info_describes_an_index():
    index = LSHIndex(MinHash(64, shingle=("char", 3)), 0.7)
    index.update(index.family.sign_texts(["one", "two", "three"]))
    index.save("f")
    printed = figures(run("info", "f"))
    assert [printed[name] for name in ("rows", "family", "hashes", "shingle", "threshold")] == [
        ["3"], ["MinHash"], ["64"], ["char:3"], ["0.7"]
    ]  # fmt: skip
    assert printed["memory"] == [f"{index.nbytes / 1000:.1f} kB ({index.nbytes:,} bytes)"]
    assert json.loads(run("info", "f", "--json").out)["num_bands"] == index.num_bands
    LSHIndex.from_size(MinHash(), 2, 3).save("f")
    assert figures(run("info", "f"))["memory"] == ["8 bytes"]


@pytest.mark.parametrize("rate", [0.01, 1e-6])
def test_size_predicts_build(rate):
    options = "--capacity", 5000, "--error-rate", rate
    run("build", "-o", "f", *options, stdin=b"a\n")
    built, planned = bloomx.load("f"), json.loads(run("size", "--json", *options).out)
    assert (planned["kind"], planned["nbytes"]) == (type(built).__name__, built.nbytes)


@pytest.mark.parametrize(("name", "module"), [("a.gz", gzip), ("a.bz2", bz2), ("a.xz", lzma)])
def test_a_compressed_file_that_is_replaced_stays_compressed(name, module):
    Path(name).write_bytes(module.compress(b"b\na\nb\n"))
    assert run("dedup", "-q", name, "-o", name) == (0, b"", "")
    assert module.decompress(Path(name).read_bytes()) == b"b\na\n"


def test_size_needs_no_memory():
    printed = figures(run("size", "--capacity", "1e11", "--error-rate", "0.01", "--kind", "bloom"))
    textbook_bits = 1e11 * math.log(100) / math.log(2) ** 2
    assert int(printed["bits"][0].replace(",", "")) == pytest.approx(textbook_bits, rel=0.002)
    assert printed["hashes"] == ["7"] and printed["memory"][0].startswith("119.9 GB")


@pytest.mark.parametrize("arguments", [["--keys", "100k"], [WORD_LIST], ["-"]])
def test_measure_finds_the_predicted_rate(arguments):
    if arguments == [WORD_LIST] and not WORD_LIST.exists():
        pytest.skip("needs Debian's wamerican")
    printed = figures(run("measure", *arguments, stdin=lines(range(50_000)) * 2))
    assert printed["kind"] == ["SplitBlockBloomFilter", "BloomFilter"]
    assert printed["false negatives"] == ["0", "0"]
    for measured, predicted in zip(
        printed["measured rate"], printed["predicted rate"], strict=True
    ):
        assert 0.0095 < percent(predicted) <= 0.01
        assert percent(measured) == pytest.approx(percent(predicted), abs=0.0015)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frobnicate", "No such command"),
        ("build keys", "Missing option '-o'"),
        ("build absent -o old", "absent: No such file"),
        ("build keys -o keys", "an input too"),
        ("build keys -o nowhere/f", "folder does not exist"),
        ("build keys -o .", "ordinary file"),
        ("build keys -o new/", "ordinary file"),
        ("dedup keys --word 1 --field a", "only one of"),
        ("dedup keys -z --column a", "-z is for lines"),
        ("dedup keys --word 2", "line 1: it has no word 2"),
        *[
            (f"dedup keys -o {name}", f"cannot write {name}")
            for name in ["o.zip", "o.ZIP", "o.tar.gz", "o.lz4", "o.xlsx", "o.parquet.gz"]
        ],
        ("build keys -o old --type int", "keys, line 1"),
        ("build keys -o old --kind fuse --capacity 5", "leave out --capacity"),
        ("build keys -o old --kind blocked --error-rate 1e-12", "BloomFilter"),
        ("build keys -o old --kind cuckoo --capacity 10", "keys, line"),
        ("build keys -o old --capacity 2e14", "limit"),
        ("build old -o new", "old is not text"),
        ("check keys old", "keys: not a bloomx file"),
        ("check damaged keys", "damaged"),
        ("check old keys -o old", "is the filter"),
        ("check old keys -c -o new", "no --output"),
        ("check old keys --column x -o keys", "no column 'x'"),
        ("check old keys -o new.parquet", "is text"),
        ("dedup keys --state keys", "not a bloomx file"),
        ("dedup keys --state fuse", "cannot take more keys"),
        ("dedup keys --state nowhere/f", "folder does not exist"),
        ("dedup keys --state -", "ordinary file"),
        ("dedup keys --state new -o new", "same file"),
        ("merge old damaged -o old", "damaged"),
        ("info damaged", "damaged"),
        ("measure keys --keys 5", "not both"),
        *[
            (f"size --capacity {n}", "whole number")
            for n in ["0", "-1", "1.5", "nan", "inf", "1e999999999", "x"]
        ],
        *[
            (f"size --capacity 9 --error-rate {p}", "between 0 and 1")
            for p in ["0", "1", "nan", "x%"]
        ],
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(arguments, cause):
    Path("keys").write_bytes(lines(range(500)))
    bloomx.BloomFilter.from_keys(["key1"]).save("old")
    bloomx.BinaryFuseFilter.from_keys(["key1"]).save("fuse")
    Path("damaged").write_bytes(Path("old").read_bytes()[:-1])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(*arguments.split()).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_json_names_key_families_by_tokens():
    bloomx.BloomFilter.from_keys(["a", 1, (1, 2), (0,) * 64]).save("f")
    described = json.loads(run("info", "f", "--json").out)
    assert described["key_families"] == ["text", "number", "row:2", "row:63"]
    assert b"text or integer and (integer, integer) and (integer, " in run("info", "f").out


def test_spell_has_no_columns_and_advises_none_for_parquet():
    pq.write_table(pa.table({"word": ["ant"]}), "words.parquet")
    error = run("spell", "-d", "words.parquet").error
    assert "only lines of text" in error and "--column" not in error
