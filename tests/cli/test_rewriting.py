"""A command that writes rows keeps every value that it was not asked to drop, or stops."""

import bz2
import gzip
import lzma
import os
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.interop import ParquetFilters

from support.command import run, zstd
from support.libraries import duckdb

NEAR, FAR, EARLY = datetime(2024, 1, 1), datetime(9999, 12, 31), datetime(1, 1, 1, 0, 0, 0, 5)
NANOS = pa.array([1_704_067_200_000_000_001] * 3, pa.timestamp("ns"))


def write_int96(name, **columns):
    pq.write_table(
        pa.table(columns), name, use_deprecated_int96_timestamps=True, store_schema=False
    )


def dedup(*arguments):
    result = run("dedup", "-q", *arguments)
    assert (result.code, result.err) == (0, "")
    return result


def test_int96_times_keep_their_year_and_their_nanoseconds():
    times = [NEAR, FAR, EARLY]
    columns = {"id": [1, 2, 3], "to": times, "at": NANOS, "all": [{"t": [t, None]} for t in times]}
    write_int96("in.parquet", **columns)
    run("build", "in.parquet", "--column", "to", "-o", "f")
    assert bloomx.load("f").contains_many(times).all()
    dedup("in.parquet", "--column", "id", "-o", "in.parquet")
    assert pq.read_table("in.parquet").to_pydict() == pa.table(columns).to_pydict()
    assert duckdb.sql('select max("to") from "in.parquet"').fetchall() == [(FAR,)]


def test_int96_parts_agree_though_only_some_have_far_years():
    os.mkdir("parts")
    write_int96("parts/0.parquet", to=[NEAR])
    write_int96("parts/1.parquet", to=[NEAR, FAR])
    for key_type in ("auto", "text"):
        dedup("parts", "--column", "to", "--type", key_type, "-o", "out.parquet")
        assert pq.read_table("out.parquet")["to"].to_pylist() == [NEAR, FAR]


def test_int96_times_that_no_type_holds_stop_the_command():
    options = {"compression": "none", "use_dictionary": False, "store_schema": False}
    table = pa.table({"id": [1, 2], "to": [NEAR, FAR]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, **options)
    day, data = (2_460_311).to_bytes(4, "little"), Path("in.parquet").read_bytes()
    data = data.replace(bytes(8) + day, (1).to_bytes(8, "little") + day)
    Path("in.parquet").write_bytes(data)
    assert "nanoseconds" in run("dedup", "in.parquet", "--column", "id", "-o", "in.parquet").error
    assert Path("in.parquet").read_bytes() == data
    assert run("build", "in.parquet", "--column", "id", "-o", "f").code == 0


def with_total(rows):
    """A file of six rows whose footer gives another total."""
    pq.write_table(pa.table({"id": list("abcdef")}), "in.parquet")
    data, total, row_groups = Path("in.parquet").read_bytes(), b"\x16%c", b"\x19\x1c\x19\x1c"
    data = data.replace(total % 12 + row_groups, total % (2 * rows) + row_groups)
    Path("in.parquet").write_bytes(data)
    assert pq.read_metadata("in.parquet").num_rows == rows
    return "in.parquet", "--column", "id", "-o", "in.parquet"


@pytest.mark.parametrize("rows", [0, 2])
def test_a_total_that_is_too_low_loses_no_row(rows):
    dedup(*with_total(rows))
    assert pq.read_table("in.parquet")["id"].to_pylist() == list("abcdef")


def test_a_total_that_is_too_high_stops_the_command():
    assert "6 of its 9 rows" in run("dedup", *with_total(9)).error


def test_codecs_row_groups_and_filters_are_kept():
    table = pa.table({"id": range(200_000), "tags": [["a"]] * 200_000, "n": [0] * 200_000})
    codecs = {"id": "zstd", "tags.list.element": "gzip", "n": "none"}
    filters = {"id": {"ndv": 100_000, "fpp": 0.01}, "tags.list.element": {"ndv": 1}}
    pq.write_table(table, "a.parquet", 100_000, compression=codecs, bloom_filter_options=filters)
    dedup("a.parquet", "--column", "id", "-o", "b.parquet")
    assert pq.read_table("b.parquet") == table
    group = pq.read_metadata("b.parquet").row_group(0)
    assert [group.column(i).compression for i in range(3)] == ["ZSTD", "GZIP", "UNCOMPRESSED"]
    assert group.num_rows == 100_000 and pq.read_metadata("b.parquet").num_row_groups == 2
    for column, count in (("id", 2), ("tags.list.element", 2), ("n", 0)):
        before, after = (ParquetFilters(name, column) for name in ("a.parquet", "b.parquet"))
        assert after.num_filters == count and after.nbytes <= before.nbytes
    kept = ParquetFilters("b.parquet", "id")
    assert kept.contains_many(range(200_000)).all()
    assert kept.contains_many(range(-10_000, 0)).mean() < 0.03


def test_a_type_that_pyarrow_cannot_write_gets_a_warning():
    row = "1 id, interval 1 day span, [1] list, uuid() u, 1::utinyint u8, date '2020-01-01' d"
    row += ", 'POINT(1 2)'::geometry place"
    duckdb.sql(f"copy (select {row}) to 'in.parquet' (geoparquet_version 'V2')")
    result = run("dedup", "-q", "in.parquet", "--column", "id", "-o", "out.parquet")
    assert sorted(
        line.split("the type ")[1].split(" will")[0] for line in result.err.splitlines()
    ) == [
        "Geometry, so 'place'",
        "Interval, so 'span'",
    ]
    assert pq.read_table("out.parquet").to_pydict() == pq.read_table("in.parquet").to_pydict()


ADDRESSES = b'id,address\n1,"4 Elm Row\nLindham"\n2,"9 Oak Lane\n\nLindham"\n3,x\n'


def test_a_table_is_not_cut_into_lines():
    Path("a.csv").write_bytes(ADDRESSES + b'1,"4 Elm Row\nLindham"\n')
    assert dedup("a.csv").out == ADDRESSES
    assert run("near-dups", "a.csv", "--print", "keep").out == ADDRESSES
    run("build", "-o", "piece", stdin=b'Lindham"\n')
    assert run("check", "-v", "piece", "a.csv").out == Path("a.csv").read_bytes()
    run("build", "-o", "rows", "a.csv")
    assert run("check", "rows", "a.csv").out == Path("a.csv").read_bytes()
    assert 'Lindham"' not in bloomx.load("rows")
    assert dedup("a.csv", "--no-quotes").out.count(b"Lindham") == 1


def test_stray_quotes_do_not_join_the_lines_of_a_table():
    Path("a.tsv").write_bytes(b'1\t5" disk\n2\t"open\n3\tx\n3\tx\n4\t"Heroes" (live)\n')
    assert dedup("a.tsv").out.count(b"3\tx") == 1


def test_rows_without_a_key_are_kept():
    Path("a.csv").write_text("name,mail\nAna,\nBo,\nCy,c\nDi,\n")
    Path("a.jsonl").write_text('{"mail": null}\n' * 3)
    pq.write_table(pa.table({"mail": [None, float("nan"), 1.0, None]}), "a.parquet")
    for name, flag in (("a.csv", "--column"), ("a.jsonl", "--field"), ("a.parquet", "--column")):
        rows = 3 if flag == "--field" else 4
        for _ in range(2):
            done = run("dedup", name, flag, "mail", "--state", f"{name}.bloomx")
            assert "3 rows had no key" in done.err
        assert f"kept 3 of {rows}" in done.err
        assert f"kept {rows} of {rows}" in run("dedup", name, flag, "mail").err
        assert (
            f"kept {rows - 2} of {rows}" in run("dedup", name, flag, "mail", "--dedup-missing").err
        )
    assert len(dedup("a.csv", "--column", "name", "--column", "mail").lines) == 5


def test_a_file_that_is_replaced_keeps_its_title_and_comments():
    Path("hosts").write_text("# top\n\n0 a # first\n# middle\n0 a\n0 b\n# end\n")
    dedup("hosts", "--word", 2, "--comment", "#", "-o", "hosts")
    assert Path("hosts").read_text() == "# top\n\n0 a # first\n# middle\n0 b\n# end\n"
    Path("t.csv").write_text("Sales\n\nid,n\n1,a\n1,b\n")
    assert run("dedup", "t.csv", "--column", "id", "-o", "t.csv").code == 0
    assert Path("t.csv").read_text() == "Sales\n\nid,n\n1,a\n"


@pytest.mark.parametrize("data", [b"", b"a\n"])
@pytest.mark.parametrize(
    ("suffix", "module"), {"gz": gzip, "bz2": bz2, "xz": lzma, "ZST": zstd}.items()
)
def test_the_name_of_the_output_says_how_it_is_compressed(suffix, module, data):
    assert run("dedup", "-o", f"out.{suffix}", stdin=data * 2).code == 0
    packed = Path(f"out.{suffix}").read_bytes()
    assert packed and module.decompress(packed) == data


def test_the_name_of_the_output_says_how_parquet_rows_are_written():
    pq.write_table(pa.table({"id": [1], "n": [2]}), "t.parquet")
    dedup("t.parquet", "--column", "id", "-o", "out.tsv")
    assert Path("out.tsv").read_text() == '"id"\t"n"\n1\t2\n'
    assert "plain bloomx file" in run("build", "-o", "f.gz", stdin=b"a").err


def test_only_the_first_title_goes_above_the_header():
    Path("a.csv").write_text("id,v # note\n1,a\n")
    Path("b.csv").write_text("May\nid,v\n2,b\n")
    assert (
        run("dedup", "a.csv", "b.csv", "--column", "id", "--comment", "#", "-o", "a.csv").code == 0
    )
    assert Path("a.csv").read_text() == "id,v # note\n1,a\n2,b\n"


def test_other_ways_to_cut_a_table_are_closed():
    spark = b'id,a\n1,"x \\"q\\"\nL"\n2,"y \\"q\\"\nL"\n'
    Path("a.csv").write_bytes(spark)
    assert dedup("a.csv").out == dedup("a.csv", "--word", 1).out == spark
    assert run("dedup", "-o", "clean.csv", stdin=ADDRESSES).code == 0
    assert Path("clean.csv").read_bytes() == ADDRESSES
    Path("a.csv").write_bytes(b'# a "note"\n1,"a #1"\n1,"a #2"\n')
    assert "line 2: the comment's mark may lie" in run("dedup", "a.csv", "--comment", "#").error
    Path("a.tsv").write_bytes(b'1\t"\n2\t5\n2\t5\n3\t3"\n')
    assert "--no-quotes" in run("dedup", "a.tsv").err


@pytest.mark.parametrize("name", ["order", "mail"])
def test_a_pandas_index_that_is_only_a_note_is_kept(name):
    frame = pd.DataFrame({"mail": ["a", "a", "b"]}, pd.RangeIndex(100, 106, 2, name=name))
    frame.to_parquet("t.parquet")
    dedup("t.parquet", "--column", "mail", "-o", "t.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("t.parquet"), frame.iloc[[0, 2]], check_index_type=False
    )


def test_views_within_lists_and_zoned_times_of_day_are_kept():
    lists = pa.array([["a"], ["b"], ["c"], None], pa.list_(pa.string_view()))
    table = pa.table({"id": [1, 1, 2, 3], "tags": lists, "at": pa.array([1] * 4, pa.time64("us"))})
    pq.write_table(table, "t.parquet", write_time_adjusted_to_utc=True)
    dedup("t.parquet", "--column", "id", "-o", "t.parquet")
    assert pq.read_table("t.parquet")["tags"].to_pylist() == [["a"], ["c"], None]
    assert "isAdjustedToUTC=true" in str(pq.read_metadata("t.parquet").schema)
