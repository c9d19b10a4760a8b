"""``dedup --dropped`` gets every row that the output does not, and ``--near`` says why."""

import csv
import gzip
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from bloomx._tables import parquet_file, sources
from bloomx.similarity import SeenTexts

from support.command import run, zstd
from support.paragraphs import words

NEAR = "--near=0.8"
MODES = ["--capacity=100", "--ttl=52w", NEAR, "--paragraphs"]
REASONS = ["bloomx_kept_row", "bloomx_similarity"]
A, B, C, D = (words(100 * n, 60) for n in range(4))
TEXTS = [A, B, A, C, f"{B} more", D, C, f"{B} more"]
RECORDS = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]


def dedup(*arguments, stdin=b""):
    done = run("dedup", "-q", *arguments, stdin=stdin)
    assert (done.code, done.err) == (0, "")
    return done.out


def expected(mode, records=RECORDS):
    """The kept records, and the dropped ones with their reasons."""
    texts, kept, dropped = [record["text"] for record in records], [], []
    keep, kept_row, similarity = SeenTexts(100).sift(texts)
    for n, record in enumerate(records):
        if keep[n] if mode in (NEAR, "--paragraphs") else record["text"] not in texts[:n]:
            kept.append(record)
        else:
            why = zip(REASONS, [int(kept_row[n]), round(float(similarity[n]), 4)], strict=True)
            dropped.append(record | dict(why if mode == NEAR else ()))
    return kept, dropped


def write(name, records=RECORDS):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(records), name)
    elif name.endswith(".csv"):
        pyarrow.csv.write_csv(pa.Table.from_pylist(records), name)
    else:
        data = "".join(f"{json.dumps(record)}\n" for record in records).encode()
        Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


def read(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    module = {".gz": gzip, ".zst": zstd}.get(Path(name).suffix)
    data = (module.decompress if module else bytes)(Path(name).read_bytes())
    if ".jsonl" in name:
        return [json.loads(line) for line in data.splitlines()]
    options = pyarrow.csv.ParseOptions(delimiter="\t" if ".tsv" in name else ",")
    return pyarrow.csv.read_csv(io.BytesIO(data), parse_options=options).to_pylist()


def key_of(name):
    return "--field=text" if ".jsonl" in name else "--column=text"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source", "target"),
    [("jsonl", "jsonl"), ("jsonl.gz", "jsonl.zst"), ("jsonl", "parquet"), ("parquet", "parquet"),
     ("parquet", "jsonl"), ("parquet", "csv.gz"), ("parquet", "tsv")],
)  # fmt: skip
def test_each_record_is_kept_or_dropped_in_any_format(mode, source, target):
    name = write(f"in.{source}")
    dedup(mode, name, key_of(name), "-o", f"kept.{source}", "--dropped", f"gone.{target}")
    assert (read(f"kept.{source}"), read(f"gone.{target}")) == expected(mode)
    assert [one["id"] for one in read(f"gone.{target}")] in ([2, 6, 7], [2, 4, 6, 7])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("end", "last"), [("\n", "\n"), ("\r\n", "\r\n"), ("\n", ""), ("\0", "")])
def test_lines_keep_their_bytes(mode, end, last):
    def printed(records):
        cells = ([one[name] for name in [*REASONS, "text"] if name in one] for one in records)
        return "".join("\t".join(map(str, row)) + end for row in cells).encode()

    flags = ["-z"] * (end == "\0")
    out = dedup(mode, *flags, "-o", "kept", "--dropped=-", stdin=(end.join(TEXTS) + last).encode())
    assert [Path("kept").read_bytes(), out] == list(map(printed, expected(mode)))


@pytest.mark.parametrize("mode", MODES[:3])
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize(
    ("suffix", "delimiter", "end"), [("csv", ",", "\r\n"), ("tsv", "\t", "\n"), ("csv", ";", "\n")]
)
def test_tables_keep_their_delimiter_and_their_quoted_cells(
    mode, has_header, suffix, delimiter, end
):
    def printed(records):
        names, file = [one for one in [*REASONS, "id", "text"] if one in records[0]], io.StringIO()
        rows = [names] * has_header + [[one[name] for name in names] for one in records]
        csv.writer(file, delimiter=delimiter, lineterminator=end).writerows(rows)
        return file.getvalue().encode()

    records = [one | {"text": f'"a"{delimiter}\n\nb {one["text"]}'} for one in RECORDS]
    Path(name := f"in.{suffix}").write_bytes(printed(records))
    flags = ["--column=text"] if has_header else ["--column=2", "--no-header"]
    out = dedup(mode, name, *flags, "--quotes", "--dropped", f"gone.{suffix}")
    assert [out, Path(f"gone.{suffix}").read_bytes()] == list(map(printed, expected(mode, records)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", ""])
def test_a_byte_order_mark_does_not_get_into_a_column_name(encoding, ending):
    dedup(
        NEAR,
        "--column=text",
        "--dropped=gone.csv",
        stdin=f"text,n\na,0\na,1{ending}".encode(encoding),
    )
    assert Path("gone.csv").read_text("utf-8-sig") == f"{','.join(REASONS)},text,n\n0,1.0,a,1\n"


def test_the_rest_of_a_json_line_stays_byte_for_byte():
    line = b' {"n":1e400 , "text":"\\u00e9", "m":{ } %s} \r\n'
    out = dedup(NEAR, "--format=jsonl", "-o", "kept", "--dropped=-", stdin=line % b"" * 2)
    assert out == line % b', "bloomx_kept_row": 0, "bloomx_similarity": 1.0'


def test_a_record_that_only_loses_a_paragraph_is_not_dropped():
    records = [{"text": text} for text in (A, f"{A}\n{B}", f"{B}\n\n{A}", "", None)]
    dedup("--paragraphs", write("in.jsonl", records), "-okept.jsonl", "--dropped=gone.jsonl")
    assert [one["text"] for one in read("kept.jsonl")] == [A, B, "", None]
    assert read("gone.jsonl") == [records[2]]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("mode", [MODES[0], NEAR])
def test_rows_count_through_inputs_and_blocks(mode, suffix, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(parquet_file, "_BLOCK_ROWS", 7)
    records = [{"id": n, "text": words(100 * (n * n % 211), 30 + n % 2)} for n in range(240)]
    names = [write(f"in/{n:03}.{suffix}", records[n : n + 80]) for n in (0, 80, 160)]
    flags, (kept, dropped) = [mode, key_of(names[0])], expected(mode, records)
    dedup(*flags, *names, "-o", f"kept.{suffix}", "--dropped", f"gone.{suffix}")
    assert (read(f"kept.{suffix}"), read(f"gone.{suffix}")) == (kept, dropped) and dropped
    dedup(*flags, "in", "-o", "in", "--dropped", "gone/")
    for folder, rows in ("in", kept), ("gone", dropped):
        for n in 0, 80, 160:
            own = [one for one in rows if n <= one["id"] < n + 80]
            assert read(f"{folder}/{n:03}.{suffix}") == own


def test_rows_count_through_the_runs_of_a_state_even_if_one_keeps_nothing():
    found = []
    for run_number, rows in enumerate([slice(2), slice(2, 3), slice(3, 5), slice(5, 8)]):
        name = write("in.jsonl", RECORDS[rows])
        dedup(NEAR, name, "--state=s", "--dropped", f"{run_number}.jsonl")
        found += read(f"{run_number}.jsonl")
    assert found == expected(NEAR)[1]


def test_headers_and_empty_lines_are_no_rows_but_missing_texts_are():
    flags = NEAR, "-o", "kept", "--dropped=-"
    assert dedup(*flags, stdin=b"\na\n\n\nb\n\nb\n") == b"1\t1.0\tb\n"
    table = b"n,text\n\n0,\n1,\n\n2,b\n3,b\n"
    assert dedup(*flags, "--column=text", stdin=table).splitlines()[1:] == [b"2,1.0,3,b"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("bad", [b"oops\n", b"{}\n", b'{"a": {}\n', b'[{"text": "a"}]\n'])
def test_bad_json_goes_to_one_side_as_it_came(mode, bad):
    good = b'{"text": "%s"}\n' % A.encode()
    for policy, kept, dropped in ("keep", bad + good, b""), ("drop", good, bad):
        flags = "--field=text", "--bad-rows", policy, "--dropped=gone"
        assert run("dedup", mode, *flags, stdin=bad + good * 2)[:2] == (0, kept)
        why = b', "bloomx_kept_row": 1, "bloomx_similarity": 1.0}' if mode == NEAR else b"}"
        assert Path("gone").read_bytes() == dropped + good.replace(b"}", why)


def test_a_bad_row_names_no_kept_row():
    flags = NEAR, "--bad-rows=drop", "-o", "kept", "--dropped=-"
    done = run("dedup", *flags, "--column=text", stdin=b"n,text\n0,a\n1\n2\n3,a\n")
    assert done.lines[1:] == [",,1", ",,2", "0,1.0,3,a"]
    done = run("dedup", *flags, "--field=text", stdin=b'{"text": "a"}\n{"n": 1}\n')
    assert json.loads(done.out) == {"n": 1} | dict.fromkeys(REASONS)


@pytest.mark.parametrize("mode", [MODES[0], NEAR])
@pytest.mark.parametrize(
    ("source", "target"),
    [("csv", "csv"), ("jsonl", "jsonl.gz"), ("jsonl", "parquet"), ("parquet", "parquet"),
     ("parquet", "csv")],
)  # fmt: skip
def test_without_a_dropped_row_the_file_is_empty(mode, source, target):
    name, gone = write(f"in.{source}", RECORDS[:2]), f"gone.{target}"
    Path(gone).write_text("of an earlier run")
    dedup(mode, name, key_of(name), "-o", f"kept.{source}", "--dropped", gone)
    assert (read(f"kept.{source}"), read(gone)) == (RECORDS[:2], [])


@pytest.mark.parametrize("source", ["in.parquet", "in.jsonl"])
def test_parquet_gets_typed_reasons_last_even_without_a_row(source):
    write("in.parquet", RECORDS[:2])
    dedup(NEAR, write(source, RECORDS[:2]), "--dropped=gone.parquet")
    added = zip(REASONS, [pa.int64(), pa.float64()], strict=True)
    assert pq.read_schema("gone.parquet") == pa.schema([*pq.read_schema("in.parquet"), *added])


@pytest.mark.parametrize("target", ["gone.jsonl", "gone.parquet"])
def test_an_empty_input_drops_nothing_or_fails_as_its_output_would(target):
    flags = "dedup", NEAR, "--format=jsonl"
    assert run(*flags, "--dropped", target) == run(*flags, "-o", f"kept-{target}")


@pytest.mark.parametrize(
    ("source", "target"),
    [("csv", "csv"), ("jsonl", "jsonl"), ("jsonl", "parquet"), ("parquet", "parquet"),
     ("parquet", "csv")],
)  # fmt: skip
def test_a_run_on_the_dropped_rows_gives_new_reasons(source, target):
    name, gone = write(f"in.{source}"), f"gone.{source}"
    dedup(NEAR, name, key_of(name), "--dropped", gone)
    dedup(NEAR, gone, key_of(name), "-o", f"kept.{source}", "--dropped", f"again.{target}")
    assert (read(f"kept.{source}"), read(f"again.{target}")) == expected(NEAR, read(gone))
    if target != "parquet":
        lines = Path(f"again.{target}").read_text().splitlines()
        assert max(line.count("bloomx_kept_row") for line in lines) == 1


def test_a_table_without_a_column_gives_each_file_of_a_folder_its_header():
    write("in/a.csv")
    write("in/b.csv")
    run("dedup", "in", "-o", "kept/", "--dropped", "gone/")
    assert [read(f"kept/{name}.csv") for name in "ab"] == [RECORDS, []]
    assert [read(f"gone/{name}.csv") for name in "ab"] == [[], RECORDS]


def test_such_a_header_has_a_cell_for_each_reason():
    write("in/a.csv", RECORDS[:1] * 2)
    run("dedup", NEAR, "in", "-o", "kept/", "--dropped", "gone/")
    header, row = csv.reader(Path("gone/a.csv").read_text().splitlines())
    assert header[2:] == ["id", "text"] and row[2:] == ["0", A]
