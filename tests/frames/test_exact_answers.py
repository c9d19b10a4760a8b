"""Exact masks, against those of the engines themselves."""

import numpy as np
import pytest

import bloomx

pl, pa, duckdb = map(pytest.importorskip, ["polars", "pyarrow", "duckdb"])

COLUMNS = [["int"], ["text"], ["float"], ["time"], ["category"], ["int", "short"], ["short", "day"]]


def frame(seed, count=150_000):
    numbers = pl.Series(np.random.default_rng(seed).integers(0, 200_000, count))
    numbers = numbers.scatter(np.arange(seed, count, 97), None)
    made = pl.DataFrame({"int": numbers * 7919, "float": numbers / 8})
    made = made.with_columns(
        text="usér-" + numbers.cast(str) + "@example.com",
        short=(numbers % 3).cast(str).shift(1),
        time=(numbers * 1000).cast(pl.Datetime("ms")),
        day=(numbers % 9000).cast(pl.Date),
        category=(numbers % 5000 + seed * 1000).cast(str).cast(pl.Categorical),
    )
    return pl.concat([made[:50_000], made[50_000:]], rechunk=False)


@pytest.fixture(scope="module")
def frames():
    return frame(1), frame(2, 60_000)


@pytest.mark.parametrize("columns", COLUMNS, ids="+".join)
def test_masks_are_those_of_polars_and_duckdb(frames, columns):
    keys, members = (one.select(columns) for one in frames)
    numbered = keys.with_row_index("row")
    found = numbered.join(members, on=columns, how="semi", nulls_equal=True)["row"].sort().to_list()
    firsts = numbered.unique(columns, keep="first")["row"].sort().to_list()
    known = bloomx.ExactSet.from_keys(members)
    query = numbered.lazy().filter(bloomx.polars.is_in(known, *columns))
    assert query.collect(engine="streaming")["row"].to_list() == found
    with duckdb.connect() as db:
        db.register("keys", numbered.to_arrow())
        db.register("members", members.to_arrow())
        same = " AND ".join(f'keys."{one}" IS NOT DISTINCT FROM members."{one}"' for one in columns)
        names = ", ".join(f'"{one}"' for one in columns)
        joined = db.sql(f"SELECT keys.row FROM keys SEMI JOIN members ON {same} ORDER BY 1")
        grouped = db.sql(f"SELECT min(keys.row) FROM keys GROUP BY {names} ORDER BY 1")
        assert [row for (row,) in joined.fetchall()] == found
        assert [row for (row,) in grouped.fetchall()] == firsts
        bloomx.duckdb.register(db, "known", known)
        asked = db.sql(f"SELECT keys.row FROM keys WHERE known({names}) ORDER BY 1")
        assert [row for (row,) in asked.fetchall()] == found
        assert np.flatnonzero(bloomx.isin(keys, db.sql("FROM members"))).tolist() == found
    for convert in (
        lambda one: one,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        pl.DataFrame.lazy,
    ):
        assert np.flatnonzero(bloomx.isin(convert(keys), members)).tolist() == found
        assert np.flatnonzero(bloomx.is_first(convert(keys), threads=2)).tolist() == firsts
    few = np.flatnonzero(bloomx.isin(keys[:900], members.to_arrow())).tolist()
    assert few == [row for row in found if row < 900]
