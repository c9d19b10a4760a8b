"""Each Spark type gives the key that its value has in Python, and the hash that Spark gives it."""

import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx.interop import spark_xxhash64
from bloomx.spark import build, is_in

from support.variants import without_record

pytestmark = pytest.mark.unsanitized

KATHMANDU = dt.timezone(dt.timedelta(hours=5, minutes=45))  # the session's zone
# Two values of each type, in SQL and in Python.
KEYS = [
    ("true", "false", True, False),
    ("-128Y", "7Y", -128, 7),
    ("-300S", "7S", -300, 7),
    ("-70000", "7", -70000, 7),
    ("9007199254740993", "-9223372036854775807", 2**53 + 1, 1 - 2**63),
    ("0.1F", "float('-0.0')", np.float32(0.1), 0),
    ("float('NaN')", "2F", math.nan, 2),
    ("0.1D", "double('-0.0')", 0.1, 0),
    ("double('NaN')", "double('-inf')", math.nan, -math.inf),
    ("-12.00", "0.00", -12, 0),
    (f"{'9' * 18}BD", "-1BD", 10**18 - 1, -1),
    (f"{'9' * 19}BD", "-128BD", 10**19 - 1, -128),
    (f"-{'9' * 38}BD", "128BD", Decimal(1 - 10**38), 128),
    (f"'{'é😀' * 9}'", "''", "é😀" * 9, ""),
    ("X'00FF00'", "X''", b"\0\xff\0", b""),
    ("DATE'2024-02-29'", "DATE'1000-01-01'", dt.date(2024, 2, 29), dt.date(1000, 1, 1)),
    (
        "TIMESTAMP'2024-02-29 12:00:00.000001'",
        "TIMESTAMP'1000-01-01 00:00:00Z'",
        dt.datetime(2024, 2, 29, 12, 0, 0, 1, KATHMANDU),
        dt.datetime(1000, 1, 1),
    ),
    (
        "TIMESTAMP_NTZ'2024-02-29 12:00:00.000001'",
        "TIMESTAMP_NTZ'9999-12-31 00:00:00'",
        dt.datetime(2024, 2, 29, 12, 0, 0, 1),
        dt.datetime(9999, 12, 31),
    ),
    ("INTERVAL 1 DAY", "INTERVAL -1 MICROSECOND", dt.timedelta(1), dt.timedelta(0, 0, -1)),
    ("NULL", "NULL", None, None),
]
# spark_xxhash64 does not cover these.
OTHER_KEYS = [
    ("'Ab' COLLATE UTF8_LCASE", "'aB' COLLATE UTF8_LCASE", "Ab", "aB"),
    ("make_interval(0, 0, 1)", "make_interval(0, 0, 0, -2)", dt.timedelta(7), dt.timedelta(-2)),
]


def frame_of(spark, types):
    """Three rows, of which the last is all null."""
    columns = (
        f"CASE id WHEN 0 THEN {first} WHEN 1 THEN {second} END AS c{number}"
        for number, (first, second, *_) in enumerate(types)
    )
    return spark.range(3, numPartitions=1).selectExpr(*columns)


def rows_of(types):
    return list(zip(*([*values[2:], None] for values in types), strict=True))


def filled(keys):
    f = bloomx.CountingBloomFilter(10, 1e-9)
    f.update(keys)
    return f


def test_build_reads_every_type_under_any_names(spark):
    types = KEYS + OTHER_KEYS
    frame = frame_of(spark, types).toDF(*["a.b", "a.b", "A`B", *["x"] * (len(types) - 3)])
    built, local = build(filled([]), frame), filled(rows_of(types))
    assert without_record(built) == without_record(local)
    parts = list(local.recorded_key_type.parts)
    parts[6] = "float"  # a column goes by its type, and a list by its values, which are whole
    assert built.recorded_key_type.parts == tuple(parts)


def test_is_in_reads_every_type(spark):
    types = KEYS + OTHER_KEYS
    frame, rows = frame_of(spark, types), rows_of(types)
    columns = [is_in(filled([row]), *frame.columns) for row in rows]
    longs = [is_in(filled([key]), "c4") for key in (2**53 + 1, 2**53, None)]
    assert [list(row) for row in frame.select(*columns, *longs).collect()] == [
        [True, False, False, True, False, False],
        [False, True, False, False, False, False],
        [False, False, True, False, False, True],
    ]


def test_a_struct_is_a_row(spark):
    struct = "IF(id = 2, NULL, named_struct('array', id, 'x:map', 'a')) AS s"
    frame = spark.range(3, numPartitions=1).selectExpr(struct)
    assert build(filled([]), frame).to_bytes() == filled([(0, "a"), (1, "a"), None]).to_bytes()
    found = frame.select(is_in(filled([(1, "a"), None]), "s")).collect()
    assert [row[0] for row in found] == [False, True, True]


def test_types_that_hold_no_keys_are_refused_before_any_job(spark):
    from pyspark.errors import PySparkException

    refused = {
        "array<bigint>": ["array(id)"],
        "map<bigint,int>": ["map(id, 1)"],
        "variant": ["parse_json(string(id))"],
        "interval year to month": ["make_ym_interval(int(id))"],
        "struct<a:int,b:variant>": ["named_struct('a', 1, 'b', parse_json(string(id)))"],
        "struct<id:bigint>": ["struct(id)", "id"],
    }
    spark.sparkContext.setJobGroup("refused", "no job may start")
    for name, (bad, *others) in refused.items():
        frame = spark.range(3).selectExpr(f"{bad} AS bad", *others)
        words = f"column 'bad' holds values of {name}, which are not keys"
        with pytest.raises(TypeError, match=words):
            build(filled([]), frame)
        with pytest.raises(PySparkException, match=words):
            frame.where(is_in(filled([]), *frame.columns)).collect()
    assert list(spark.sparkContext.statusTracker().getJobIdsForGroup("refused")) == []


def test_spark_xxhash64_equals_sparks_for_every_type(spark):
    frame = frame_of(spark, [*KEYS, ("-12.34", "0.01"), (f"-{'9' * 20}.25", "0.01")])
    frame = frame.selectExpr(
        "*", "IF(c0, struct(c3, IF(c0, struct(c13, c4), NULL)), NULL) AS nested"
    )
    names = frame.columns
    calls = [f"xxhash64({name}) AS h{name}" for name in names]
    table = frame.selectExpr("*", *calls, f"xxhash64({', '.join(names)}) AS whole").toArrow()
    ours = {name: spark_xxhash64(table[name]).tolist() for name in names}
    assert ours == {name: table[f"h{name}"].to_pylist() for name in names}
    assert pa.chunked_array([spark_xxhash64(table.select(names))]) == table["whole"]
