"""``dedup --near``, ``dedup --paragraphs``, and ``build`` and ``check`` with ``--shingle``."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx
from bloomx._tables.json_lines import keep_lines_of_field
from bloomx.similarity import SeenTexts, _texts, shingles

from support import similarity as reference
from support.command import run
from support.effort import EFFORT
from support.paragraphs import by_the_manual, corpus, words

A, B, C = words(0, 60), words(100, 60), words(200, 60)


def jsonl(texts, first=0):
    return "".join(
        f"{json.dumps({'id': n, 'text': t})}\n" for n, t in enumerate(texts, first)
    ).encode()


def texts_in(data):
    return [json.loads(line)["text"] for line in data.splitlines()]


def cleaned(texts, *flags):
    done = run("dedup", "-q", "--paragraphs", "--field", "text", *flags, stdin=jsonl(texts))
    assert done.code == 0, done.err
    return texts_in(done.out)


@pytest.mark.parametrize("block_bytes", [900, 1 << 19])
@pytest.mark.parametrize("seed", range(3))
def test_paragraphs_go_as_the_manual_says(seed, block_bytes, monkeypatch):
    monkeypatch.setattr(_texts, "_BLOCK_BYTES", block_bytes)
    texts = corpus(seed)
    expected = list(by_the_manual(texts))
    assert cleaned(texts) == expected and 100 < len(expected) < 290


def test_a_paragraph_that_goes_leaves_no_trace():
    tail = words(1000, 20)
    long = f"{A} {B} {C}"
    assert cleaned([long, f"{long} {tail}", tail]) == [long, tail]
    assert cleaned([A, f"{A} {tail}"], "--min-overlap=70%") == [A]
    assert cleaned([A, A.upper(), None, ""], "--lowercase") == [A, None, ""]
    assert cleaned([f"é{A}\n{B}", f"e\u0301{A}\ne\u0301 {C}"], "--normalize")[1] == f"e\u0301 {C}"


def test_false_positives_remove_nothing_even_from_a_filter_that_had_to_grow():
    texts = [words(20 * n, 5 + n % 16) for n in range(20_000)] + [
        f"x{n} " * 50 for n in range(3000)
    ]
    assert cleaned(texts, "--capacity=100") == texts


def test_the_rest_of_a_record_stays_byte_for_byte():
    def record(text):
        return (
            b' {"n": 1e400 , "m":{"text": 0,"text" : "%s", "x":["}"]},"text":"\xff\\u00e9"}\r\n'
            % text
        )

    a, b = A.encode(), B.encode()
    before = record(a) + record(
        b"\\\\n\\/\\r\\u000A" + a + b"\\r\\n\xc3\xa9\\ud83d " + b + b"\\r\\n" + a
    )
    done = run("dedup", "--paragraphs", "--field", "m.text", "--encoding=utf-8", stdin=before)
    assert done.out == record(a) + record(b"\\\\n\\/\\r\\n\xc3\xa9\\ud83d " + b)
    assert done.err == "bloomx: kept 2 of 2 rows; removed 2 of 5 paragraphs\n"


VALUES = st.recursive(
    st.none() | st.floats() | st.text('\\n"{},:\n'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text('t"'), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=100 * EFFORT)
@given(
    st.lists(st.tuples(st.text('\\nu0a"é😀\t'), st.booleans()), min_size=1),
    VALUES,
    st.sampled_from([{}, {"ensure_ascii": False, "separators": (",", ":")}, {"indent": 1}]),
)
def test_lines_are_cut_out_of_any_record(lines, other, style):
    def record(chosen):
        value = {"a": other, "m": {"z": other, "t": "\n".join(chosen), "": other}, "b": other}
        return json.dumps(value, **style).encode()

    cut = keep_lines_of_field(record(line for line, _ in lines), "m.t", [keep for _, keep in lines])
    assert cut == record(line for line, keep in lines if keep)


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(),
     pa.dictionary(pa.int8(), pa.string())],
    ids=str,
)  # fmt: skip
def test_parquet_keeps_its_types(kind):
    texts = pa.array([f"{A}\n{B}", None, f"{B}\né{C}", A, ""]).cast(kind)
    pq.write_table(pa.table({"text": texts, "id": range(5)}), "in.parquet")
    for flags in [], ["--field", "text"], ["--column", "text"]:
        assert run("dedup", "--paragraphs", "in.parquet", "-o", "out.parquet", *flags).code == 0
        out = pq.read_table("out.parquet")
        assert out.schema == pq.read_schema("in.parquet") and out["id"].to_pylist() == [0, 1, 2, 4]
        assert out["text"].cast(pa.string()).to_pylist() == [f"{A}\n{B}", None, f"é{C}", ""]


def test_lines_are_paragraphs_and_z_gives_whole_texts():
    assert run("dedup", "--paragraphs", stdin=f"{A}\n{B}\n{A} x\n".encode()).lines == [A, B]
    texts = f"{A}\n{B}\0{B}\n{C}\0".encode()
    assert run("dedup", "--paragraphs", "-z", stdin=texts).out == f"{A}\n{B}\0{C}\0".encode()


@pytest.mark.parametrize("way", ["--paragraphs", "--near=0.8"])
def test_folders_compression_and_states_give_what_one_run_does(way):
    texts = corpus(5) + reference.edited_texts(40, 4)
    Path("all.jsonl").write_bytes(jsonl(texts))
    whole = run("dedup", way, "all.jsonl").out
    for folder in "json", "parquet":
        Path(folder).mkdir()
    by_parts = b""
    for first in range(0, len(texts), 100):
        part, name = texts[first : first + 100], f"json/{first:03}.json.gz"
        Path(name).write_bytes(gzip.compress(jsonl(part, first)))
        pq.write_table(pa.table({"text": part}), f"parquet/{first:03}.parquet")
        by_parts += run("dedup", way, name, "--state", "state").out
    assert by_parts == whole == run("dedup", way, "json").out
    assert run("dedup", way, "parquet", "-o", "out.parquet").code == 0
    assert pq.read_table("out.parquet")["text"].to_pylist() == texts_in(whole)
    assert len(texts_in(whole)) < len(texts) and run("info", "state").code == 0


def test_near_is_seen_texts_and_a_state_keeps_its_settings():
    texts, flags = reference.edited_texts(50, 4), ["--near=70%", "--state=s"]
    seen = SeenTexts(500, 0.7, shingle=("word", 3), lowercase=True)
    expected = [text for text, is_new in zip(texts, seen.add_many(texts), strict=True) if is_new]
    lines = "\n".join(texts).encode()
    done = run("dedup", *flags, "--shingle=word:3", "--lowercase", "--capacity=500", stdin=lines)
    assert done.lines == expected and done.err == f"bloomx: kept {len(expected)} of 200 rows\n"
    assert bloomx.load("s") == seen and run("dedup", *flags, stdin=lines.upper()).out == b""
    assert json.loads(run("info", "s", "--json").out)["shingle"] == ["word", 3]


@pytest.mark.parametrize("kind", ["blocked", "ribbon", "fuse", "cuckoo"])
def test_decontamination(kind):
    Path("tests.jsonl").write_bytes(jsonl([A, B]))
    texts = [C, A.upper(), f"{B} {C}", f"{words(0, 13)} {C}", "", None]
    Path("corpus.jsonl").write_bytes(jsonl(texts))
    flags = "--shingle=word:13", "--lowercase"
    done = run("build", "tests.jsonl", *flags, "--error-rate=1e-6", "--kind", kind, "-o", "f")
    assert done == (0, b"", "")
    assert bloomx.load("f").contains_many(shingles([A, B], lowercase=True)).all()
    assert json.loads(run("info", "f", "--json").out)["key_families"] == ["word:13:lowercase"]
    for options, rows in [
        (flags, [1, 2, 3]), (["--min-overlap=0.5"], [1]), (["--min-overlap=0.4"], [1, 2]),
        (["--min-overlap=0"], [1, 2, 3]), (["-v"], [0, 4, 5]), (["--min-overlap=1", *flags], [1]),
    ]:  # fmt: skip
        done = run("check", "f", "corpus.jsonl", *options)
        assert (texts_in(done.out), done.err) == ([texts[row] for row in rows], "")


def test_a_built_filter_can_start_a_state_of_paragraphs():
    run("build", "--shingle=word:8", "--kind=scalable", "-o", "f", stdin=A.encode())
    assert cleaned([f"{A}\n{B}"], "--state=f") == [B]


@pytest.mark.parametrize(
    "command",
    ["near-dups", "dedup --near=0.8", "dedup --paragraphs", "build --shingle=word:13 -of"],
)
def test_unsplit_records_are_pointed_out_and_texts_without_spaces_are_not(command):
    chinese = "".join(f"第{n}段文字没有空格{'但是很长' * 9}\n" for n in range(100))
    for text in chinese + A, f"{A}\n{B}":
        done = run(*command.split(), stdin=text.encode())
        assert done.code == 0 and "warning" not in done.err
    assert "pass --field" in run(*command.split(), stdin=jsonl([A, B]).replace(b"{", b"{ ")).err


def test_shingles_that_will_not_do_are_pointed_out():
    for command in ["dedup", "--paragraphs"], ["build", "-o", "f"]:
        assert "unrelated text" in run(*command, "--shingle=char:5", stdin=A.encode()).err
    questions = f"{A}\n{B}\n{C}\nshort".encode()
    assert "1 text had too few" in run("build", "--shingle=word:13", "-of", stdin=questions).err


def test_empty_lines_stay_and_an_empty_state_keeps_its_settings():
    run("dedup", "--paragraphs", "--state=s", "--lowercase")
    text = f"\n{A}\n\n{A.upper()}\r\n\r\n{B}\n\n"
    done = run("dedup", "--paragraphs", "--state=s", stdin=text.encode())
    assert done.out.decode() == f"\n{A}\n\n\r\n{B}\n\n"


def test_a_share_that_chance_could_reach_is_pointed_out():
    run("build", "--shingle=word:5", "--error-rate=1%", "-o", "f", stdin=words(0, 2000).encode())
    assert "by chance" in run("check", "f", "--min-overlap=0", stdin=A.encode()).err
    assert run("check", "f", "--min-overlap=0.5", stdin=A.encode()).err == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dedup a --near 0.8 --paragraphs", "only one of"),
        ("dedup a --near 0.8 --ttl 1h", "only one of"),
        ("dedup a --near 80", "not a share"),
        ("dedup a --near 0", "above 0"),
        ("dedup a --near 0.8 --min-overlap 0.5", "needs --paragraphs"),
        ("dedup a --shingle word:5", "needs --near or --paragraphs"),
        ("dedup a --near 0.8 --type int", "only text"),
        ("dedup a --near 0.8 --shingle word:0", "size of a shingle"),
        ("dedup a --paragraphs --field a --field b", "one whole text"),
        ("dedup a --paragraphs --error-rate 1e-13", "at least 1e-12"),
        ("dedup t.csv --paragraphs --column text", "cannot rewrite the cells of CSV"),
        ("dedup t.jsonl --paragraphs --field id", "not a string"),
        ("dedup t.parquet --near 0.8", "it has 'body': choose a --column"),
        ("dedup a --near 0.9 --state near", "--near 0.8"),
        ("dedup a --near 0.8 --state near --lowercase", "with --shingle word:5,"),
        ("dedup a --near 0.8 --state near --error-rate 1e-3", "leave out --error-rate"),
        ("dedup a --near 0.8 --state ngrams", "no state of --near"),
        ("dedup a --state near --ttl 1h", "not a filter"),
        ("dedup a --state near --normalize", "made without --normalize"),
        ("dedup a --paragraphs --state near", "no state of --paragraphs"),
        ("dedup a --paragraphs --state keys", "holds text, which"),
        ("dedup a --paragraphs --state ngrams --shingle word:8", "holds word:13 shingles"),
        ("check ngrams a --shingle char:13", "leave out --shingle"),
        ("check cased a --min-overlap 0.5 --lowercase", "word:13 --lowercase cannot match"),
        ("check keys a --shingle word:13", "build it with --shingle"),
        ("check keys a --min-overlap 0.5", "built with --shingle"),
        ("build a --shingle word:13 --exclude t.csv -o new", "only one of"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(arguments, cause):
    Path("a").write_text(A)
    Path("t.csv").write_text(f"text\n{A}\n")
    Path("t.jsonl").write_bytes(jsonl([A]))
    pq.write_table(pa.table({"body": [A]}), "t.parquet")
    SeenTexts(10).save("near")
    bloomx.ScalableBloomFilter.from_keys(shingles([A])).save("ngrams")
    bloomx.ScalableBloomFilter.from_keys(shingles([A], lowercase=False)).save("cased")
    bloomx.ScalableBloomFilter.from_keys([A]).save("keys")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(*arguments.split()).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
