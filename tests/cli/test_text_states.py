"""``merge``, ``check`` and ``info`` on the states of ``dedup --near`` and ``--paragraphs``."""

import json
from pathlib import Path

import pytest

import bloomx
from bloomx.similarity import SeenTexts

from support.command import run
from support.paragraphs import words

A, B, C, D = (words(100 * n, 60) for n in range(4))
NEAR, PARAGRAPHS = "--near=0.8", "--paragraphs --capacity=1000"


def lines(*texts):
    return "\n".join(texts).encode()


def clean(state, flags, *texts):
    done = run("dedup", "-q", "--state", state, *flags.split(), stdin=lines(*texts))
    assert (done.code, done.err) == (0, "")
    return done.lines


@pytest.mark.parametrize("flags", [NEAR, PARAGRAPHS, f"{NEAR} --lowercase --shingle=char:20"])
def test_a_merged_state_goes_on_with_no_flag(flags):
    for name, texts in {"a": [A, B], "b": [f"{B} more", C], "c": []}.items():
        clean(name, flags, *texts)
    before = Path("a").read_bytes(), Path("b").read_bytes()
    assert run("merge", "c", "a", "b", "-o", "all") == (0, b"", "")
    assert clean("all", "", A, f"{B} too", f"{C} more", D) == [D]
    assert (Path("a").read_bytes(), Path("b").read_bytes()) == before


@pytest.mark.parametrize("flags", [NEAR, PARAGRAPHS])
def test_a_merged_state_remembers_its_field(flags):
    a, b, c = (json.dumps({"body": text}) for text in (A, B, C))
    clean("a", f"{flags} --field=body", a)
    clean("b", f"{flags} --field=body", b)
    assert run("merge", "a", "b", "-o", "a").code == 0
    assert clean("a", "", a, b, c) == [c]


@pytest.mark.parametrize(("order", "rows"), [("ab", ["0", "2", "4"]), ("ba", ["2", "0", "1"])])
def test_rows_are_numbered_in_the_order_of_the_merge(order, rows):
    clean("a", f"{NEAR} --capacity=10", A, A, B)
    clean("b", f"{NEAR} --capacity=999", B, C)
    run("merge", *order, "-o", "all")
    dropped = clean("all", "-o kept --dropped -", A, B, C)
    assert [line.split("\t")[0] for line in dropped] == rows


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (NEAR, "--near=0.9", "the same flags"),
        (NEAR, f"{NEAR} --shingle=word:4", "the same flags"),
        (NEAR, f"{NEAR} --lowercase", "the same flags"),
        (NEAR, f"{NEAR} --normalize", "the same flags"),
        (NEAR, f"{NEAR} --error-rate=1e-9", "the same flags"),
        (NEAR, PARAGRAPHS, "SeenParagraphs"),
        (PARAGRAPHS, NEAR, "SeenTexts"),
        (NEAR, "--capacity=10", "of the kinds SeenTexts and"),
        ("--capacity=10", NEAR, "cannot be merged"),
        (PARAGRAPHS, "--capacity=10", "of the kinds SeenParagraphs and"),
        (PARAGRAPHS, f"{PARAGRAPHS} --min-overlap=0.5", "the same flags"),
        (PARAGRAPHS, f"{PARAGRAPHS} --shingle=word:8", "the same flags"),
        (PARAGRAPHS, "--paragraphs --capacity=5000", "--capacity of all their words"),
    ],
)
def test_states_that_differ_are_not_merged(first, second, cause):
    clean("a", first, A)
    clean("b", second, B)
    assert cause in run("merge", "a", "b", "-o", "all").error
    assert not Path("all").exists()


def test_paragraphs_beyond_the_capacity_are_not_merged():
    for name, first in ("a", 0), ("b", 10_000):
        clean(name, PARAGRAPHS, words(first, 5000))
    assert "--capacity of all their words" in run("merge", "a", "b", "-o", "all").error


def test_check_asks_a_state_with_its_settings_and_adds_nothing():
    clean("s", f"{NEAR} --lowercase --normalize", A, B, "café")
    before, copies = Path("s").read_bytes(), [f"{A} more", B.upper(), "cafe\u0301"]
    asked = lines(C, *copies, C, "...")
    assert run("check", "s", stdin=asked) == (0, lines(*copies, ""), "")
    assert run("check", "-v", "s", stdin=asked).lines == [C, C, "..."]
    assert run("check", "-c", "s", stdin=lines(C)) == (1, b"0\n", "")
    assert Path("s").read_bytes() == before


def test_check_reads_the_text_of_records_against_a_state_from_python():
    (seen := SeenTexts(10, 0.6, shingle=("word", 2))).add_many([A])
    seen.save("s")
    records = [json.dumps({"text": text}) for text in (words(8, 60), B, None)]
    Path("in.jsonl").write_bytes(lines(*records))
    assert run("check", "s", "in.jsonl").lines == records[:1]


@pytest.mark.parametrize(
    ("made", "flag", "cause"),
    [
        (NEAR, "--min-overlap=0.5", "takes no --min-overlap"),
        (NEAR, "--shingle=word:13", "cannot match"),
        (NEAR, "--lowercase", "cannot match"),
        (NEAR, "--type=int", "only text"),
        (PARAGRAPHS, "-v", "not a filter"),
    ],
)
def test_check_refuses_what_a_state_cannot_answer(made, flag, cause):
    clean("s", made, A)
    assert cause in run("check", "s", flag, stdin=lines(A)).error


def test_info_shows_the_settings_of_a_state():
    clean("s", "--near=0.7 --shingle=word:3", A, A, B)
    facts = json.loads(run("info", "s", "--json").out)
    assert (facts["threshold"], facts["shingle"]) == (0.7, ["word", 3])
    done = run("info", "s")
    assert (done.code, done.err) == (0, "") and b"SeenTexts" in done.out
    assert facts["num_rows"] == bloomx.load("s").num_rows == 3


def test_check_reads_the_field_of_a_state_and_merge_notices_another():
    a, b = (json.dumps({"body": text, "text": C}) for text in (A, B))
    clean("s", f"{NEAR} --field=body", a)
    assert run("check", "s", stdin=lines(a, b)).lines == [a]
    clean("t", f"{NEAR} --field=text", a)
    assert "by --field body and by --field text" in run("merge", "s", "t", "-o", "u").err


def test_a_state_of_the_default_field_names_it():
    Path("c.jsonl").write_text('{"text": "a page", "body": "another"}\n')
    assert run("dedup", "--near=0.8", "c.jsonl", "--state=s").code == 0
    assert "--field text" in run("info", "s").out.decode()
    assert "by --field text" in run("dedup", "--field=body", "c.jsonl", "--state=s").error


def test_a_file_of_data_is_not_replaced_by_a_state_or_a_filter():
    Path("c.jsonl").write_text(corpus := '{"text": "a page"}\n')
    assert run("dedup", "--near=0.8", "c.jsonl", "--state=s").code == 0
    for command in ["merge", "s", "s"], ["build"]:
        assert "rows would be lost" in run(*command, "-o", "c.jsonl", stdin=b"key").error
        assert run(*command, "-o", "odd.csv", stdin=b"key").code == 0
    assert Path("c.jsonl").read_text() == corpus
