"""A char(n) column matches whatever Spark's own comparison does."""

import pytest

import bloomx
from bloomx.spark import build, is_in

pytestmark = pytest.mark.unsanitized

ROWS = [("ab", "x "), ("é\t", "y"), ("", None), ("fills", "z"), (None, "w ")]


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    spark.sql(
        "CREATE TABLE padded(c char(5), wide char(8), s string, r struct<n:int,a:char(5)>) "
        f"USING parquet LOCATION '{tmp_path_factory.mktemp('padded')}'"
    )
    values = ", ".join("({!r}, {!r})".format(*row).replace("None", "NULL") for row in ROWS)
    spark.sql(
        "INSERT INTO padded SELECT /*+ COALESCE(1) */ c, c, s, IF(s IS NULL, NULL, struct(1, c)) "
        f"FROM VALUES {values} AS t(c, s)"
    )
    yield spark.table("padded")
    spark.sql("DROP TABLE padded")


def filled(keys):
    f = bloomx.CountingBloomFilter(20, 1e-9)
    f.update(keys)
    return f


def padded(text):
    return None if text is None else text.ljust(5)


def test_build_adds_a_value_as_stored_and_unpadded(table):
    from pyspark.sql.functions import struct

    texts = [text for text, _ in ROWS]
    assert [row.c for row in table.collect()] == list(map(padded, texts))
    assert build(filled([]), table.select("c")) == filled({*texts, *map(padded, texts)})
    both = filled({*ROWS, *((padded(text), other) for text, other in ROWS)})
    assert build(filled([]), table.select("c", "s")) == both
    assert build(filled([]), table.select(struct("c", "s"))) == both
    rows = {(1, form(text)) for text, other in ROWS if other for form in (padded, lambda x: x)}
    assert build(filled([]), table.select("r")) == filled({*rows, None})


def test_is_in_finds_what_sparks_comparison_does(table):
    from pyspark.sql.functions import lit

    pairs = [
        (is_in(filled([text]), "c"), table.c.eqNullSafe(text))
        for text in ("ab", "ab   ", "é\t", "é", "", "fills", None)
    ]
    pairs += [
        (is_in(filled([("ab", "x ")]), "c", "s"), (table.c == "ab") & (table.s == "x ")),
        (is_in(filled([("ab", "ab", "x ")]), "c", "wide", "s"), table.c == "ab"),
        (is_in(filled([(1, "ab")]), "r"), table.c == "ab"),
        (is_in(filled(["x", "y"]), table.s.cast("binary")), table.s == "y"),
        (is_in(filled(["ab", "ab   "]), "wide"), table.wide == "ab   "),
    ]
    ours = [found for found, _ in pairs]
    sparks = [equal.eqNullSafe(lit(True)) for _, equal in pairs]
    rows = table.select(*ours, *sparks).collect()
    assert [row[: len(pairs)] for row in rows] == [row[len(pairs) :] for row in rows]
    assert [row.c for row in table.where(is_in(filled(["ab"]), "c")).collect()] == ["ab   "]


def test_an_exact_set_gives_no_answer_that_padding_could_make_wrong(table):
    from pyspark.errors import PythonException
    from pyspark.sql.functions import rtrim

    def rows(keys, *columns):
        return table.where(is_in(bloomx.ExactSet.from_keys(keys), *columns)).count()

    assert rows(["x", "y"], "s") == rows(["ab"], rtrim("c")) == 1
    assert rows(["ab   ", "fills", None], "c") == 3
    with pytest.raises(PythonException, match="rtrim of the column"):
        rows(["ab"], "c")
