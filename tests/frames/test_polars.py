import datetime as dt
from decimal import Decimal

import pytest

import bloomx
from bloomx.polars import is_in

from support.children import run_python
from support.frames import assert_keys
from support.libraries import pl

polars_frames = pytest.importorskip("bloomx._keys.polars_frames")

CASES = [
    (pl.Int128, [-(2**127), -1, 2**63, 2**64, 2**127 - 1]),
    (pl.UInt128, [0, 2**64 - 1, 2**127, 2**128 - 1]),
    (pl.Float64, [float("nan"), 0.5]),
    (pl.Boolean, [True, False]),
    (pl.String, ["", "é", "more than twelve bytes"]),
    (pl.Binary, [b"\0", b"\xff" * 13]),
    (pl.Categorical, ["b", "a"]),
    (pl.Enum(["unused", "a", "b"]), ["b", "a"]),
    (pl.Decimal(20, 2), [Decimal(-5), Decimal(10**17)]),
    (pl.Date, [dt.date(9999, 1, 1)]),
    (pl.Datetime("ms", "Asia/Tokyo"), [dt.datetime(2020, 1, 1, tzinfo=dt.UTC)]),
    (pl.Duration("ns"), [dt.timedelta(days=-1)]),
    (pl.Null, [None]),
]


@pytest.mark.parametrize(("dtype", "values"), CASES, ids=[str(dtype) for dtype, _ in CASES])
def test_every_dtype(dtype, values):
    values = [*values, None] * 6
    series = pl.Series("value", values, dtype)
    assert_keys(series, values)
    assert_keys(series[3:], values[3:])
    assert_keys(series[:0], [])
    assert_keys(pl.concat([series[5:], series], rechunk=False), values[5:] + values)
    rows = series.to_frame().with_row_index()
    assert_keys(rows, enumerate(values))
    assert_keys(rows.to_struct()[3:], list(enumerate(values))[3:])


@pytest.mark.parametrize("step", [999, 10_000])
def test_columns_whose_chunks_do_not_line_up(step, monkeypatch):
    monkeypatch.setattr(polars_frames, "rows_at_once", lambda column_count: step)

    def chunked(name, size):
        pieces = [pl.Series(name, range(n, min(n + size, 3000))) for n in range(0, 3000, size)]
        return pl.concat(pieces, rechunk=False)

    frame = pl.DataFrame([chunked("a", 1300), chunked("b", 70)])
    assert_keys(frame, [(n, n) for n in range(3000)])
    assert frame.n_chunks("all") == [3, 43]


def test_many_categories_in_slices(monkeypatch):
    monkeypatch.setattr(polars_frames, "rows_at_once", lambda column_count: 999)
    words = [str(n) for n in range(5000)]
    for dtype in (pl.Enum(words[::-1]), pl.Categorical):
        assert_keys(pl.Series(words, dtype=dtype), words)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (pl.Series("o", ["a"], pl.Object), "Objects.*to_list"),
        (pl.DataFrame([pl.Series("n", [1]), pl.Series("o", ["a"], pl.Object)]), "column 'o'"),
        (pl.col("a"), "is_in"),
        (pl.DataFrame({"at": [dt.time(1)]}), "column 'at' holds times of day"),
    ],
    ids=["object", "object in frame", "expression", "time"],
)
def test_what_holds_no_keys(keys, message):
    with pytest.raises(TypeError, match=message):
        bloomx.BloomFilter(10).update(keys)


def test_polars_and_duckdb_need_no_pyarrow():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import bloomx, duckdb, polars as pl
        wanted = bloomx.BloomFilter.from_keys(duckdb.sql("select 1, 'a'"), 1e-9)
        frame = pl.DataFrame({"n": [1, 2], "t": ["a", "a"]})
        assert frame.filter(bloomx.polars.is_in(wanted, "n", "t")).rows() == [(1, "a")]
    """
    run_python(script)


def exactly(keys):
    return bloomx.BloomFilter.from_keys(keys, 1e-12)


@pytest.fixture
def visits():
    return pl.DataFrame({"name": ["ada", "bob", None, "ada"], "day": [1, 2, 2, 3]})


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_is_in_agrees_with_a_semi_join(engine, tmp_path):
    frame = pl.select(n=pl.int_range(60_000)).with_columns(text=(pl.col("n") % 7).cast(pl.String))
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=7000)
    wanted = frame.sample(500, seed=0)
    query = pl.scan_parquet(tmp_path / "rows.parquet").filter(is_in(exactly(wanted), "n", "text"))
    assert query.collect(engine=engine).equals(
        frame.join(wanted, ["n", "text"], how="semi").sort("n")
    )


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_is_in_takes_any_expressions(visits, engine):
    names, pairs = exactly(["ada", None]), exactly([("ada", 3), (2, 2)])
    answers = visits.lazy().select(
        is_in(names, "name"),
        other_filter=is_in(exactly(["bob"]), "name"),
        negated=~is_in(names, "name"),
        computed=is_in(pairs, "name", pl.col("day") + 2),
        literal=is_in(pairs, pl.lit("ada"), "day"),
        last_literal=is_in(pairs, "name", pl.lit(3)),
        repeated=is_in(pairs, "day", "day"),
        struct=is_in(pairs, pl.struct("name", "day")),
        wildcard=is_in(pairs, pl.all()),
        several=is_in(pairs, pl.col("name", "day")),
    )
    assert set(answers.collect_schema().dtypes()) == {pl.Boolean}
    assert answers.collect(engine=engine).to_dict(as_series=False) == {
        "name": [True, False, True, True],
        "other_filter": [False, True, False, False],
        "negated": [False, True, False, False],
        "computed": [True, False, False, False],
        "literal": [False, False, False, True],
        "last_literal": [True, False, False, True],
        "repeated": [False, True, True, False],
        "struct": [False, False, False, True],
        "wildcard": [False, False, False, True],
        "several": [False, False, False, True],
    }


def test_is_in_within_groups_and_on_no_rows(visits):
    found = is_in(exactly([("ada", 3)]), pl.lit("ada"), "day")
    counts = visits.group_by("name").agg(hits=found.sum())
    assert dict(counts.rows()) == {"ada": 1, "bob": 0, None: 0}
    assert visits.clear().filter(found).shape == (0, 2)


def test_is_in_asks_when_the_query_runs(visits):
    seen = bloomx.BloomFilter(10, 1e-9)
    query = visits.lazy().filter(is_in(seen, "name"))
    seen.add("bob")
    assert query.collect().rows() == [("bob", 2)]


def test_is_in_warns_of_the_wrong_column(visits):
    with pytest.warns(bloomx.KeyTypeWarning):
        visits.filter(is_in(exactly(["1"]), "day"))


def test_is_in_refuses_objects():
    frame = pl.DataFrame([pl.Series("o", ["a"], pl.Object)])
    with pytest.raises(TypeError, match="Objects"):
        frame.select(is_in(exactly(["a"]), "o"))


def test_is_in_checks_its_arguments_at_once():
    wanted = exactly([1])
    for arguments, message in [
        (("a", wanted), "filter first"),
        ((wanted,), "at least one"),
        ((wanted, ["a", "b"]), "not list"),
    ]:
        with pytest.raises(TypeError, match=message):
            is_in(*arguments)
    with pytest.raises(ValueError, match="threads"):
        is_in(wanted, "a", threads=0)
