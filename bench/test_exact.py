"""Exact masks against dataframe engines: the whole job, on all cores, each from its own columns."""

import functools

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scale import SCALE

import bloomx

OURS = "bloomx"
MILLION = int(1_000_000 * SCALE)
DOMAINS = ["example.com", "example.org", "mail.example.net", "staff.university.example"]


def scattered(numbers):
    return pl.DataFrame({"a": (numbers.astype(np.uint64) * 0x9E3779B97F4A7C15).view(np.int64)})


def dense(numbers):
    return pl.DataFrame({"a": numbers})


def in_order(numbers):
    return dense(3 * numbers).sort("a")  # which Polars remembers


def addresses(numbers):
    number = pl.col("a")
    name = pl.lit("firstname.lastname").str.slice(number.hash(1) % 8, 2 + number.hash(2) % 12)
    domain = pl.lit(pl.Series(DOMAINS)).gather(number.hash(3) % len(DOMAINS))
    return dense(numbers).select(a=pl.format("{}{}@{}", name, number, domain)).rechunk()


def pairs(numbers):
    return pl.DataFrame({"a": numbers // 1000 * 7919, "b": numbers % 1000})


def pairs_with_text(numbers):
    return addresses(numbers // 4).with_columns(b=numbers % 4)


def asked(count, members, share):
    """The members are the numbers below ``members``, and the absent keys all differ."""
    chance = np.random.default_rng(0)
    absent = members + chance.permutation(count)
    return np.where(chance.random(count) < share, chance.integers(0, members, count), absent)


def as_arrow(frame):
    text = {pl.String: pa.string()}
    return pa.table({c.name: c.to_arrow().cast(text.get(c.dtype, pa.int64())) for c in frame})


def database(**frames):
    """With tables of its own, which it reads faster than Arrow's."""
    connection = duckdb.connect()
    for name, frame in frames.items():
        connection.from_arrow(as_arrow(frame)).create(name)
    return connection


def run(race, title, entrants, items, calls, target):
    """An entrant gives a mask, or the rows that it selects, or their number."""

    def selected(result):
        if isinstance(result, pl.DataFrame | pa.Table):
            return len(result)
        return result if isinstance(result, int) else int(np.count_nonzero(np.asarray(result)))

    assert len({selected(call()) for call in entrants.values()}) == 1

    def repeated(call):
        call()  # a virtual machine may have given idle memory back to its host
        return lambda: [call() for _ in range(calls)]

    timed = {name: functools.partial(repeated, call) for name, call in entrants.items()}
    rivals = tuple(name for name in entrants if name != OURS)
    race(title, timed, items=items * calls, rounds=5, targets=[(OURS, rivals, target)])


# The form of key, the numbers of keys and of members, the share that is present, and the target.
MEMBERSHIP = {
    "10M int64 in 4M, half present": (scattered, 10 * MILLION, 4 * MILLION, 0.5, 3),
    "10M int64 in 500,000, 2% present": (scattered, 10 * MILLION, MILLION // 2, 0.02, 3),
    "10M int64 in 1,000, 2% present": (scattered, 10 * MILLION, 1000, 0.02, 2),
    "4M texts in 1M, half present": (addresses, 4 * MILLION, MILLION, 0.5, 3),
    "4M texts in 300,000, 2% present": (addresses, 4 * MILLION, 3 * MILLION // 10, 0.02, 2),
    "10M dense integers in 100,000, all present": (dense, 10 * MILLION, MILLION // 10, 1, 1),
    "10M sorted integers in 4M, half present": (in_order, 10 * MILLION, 4 * MILLION, 0.5, 1),
    "10M int64 in 10, all present": (scattered, 10 * MILLION, 10, 1, 1),
    "4M texts in 10, all present": (addresses, 4 * MILLION, 10, 1, 1),
    "4M rows of two integers in 1M, half present": (pairs, 4 * MILLION, MILLION, 0.5, 1),
    "4M rows of text and integer in 1M, half present": (
        pairs_with_text, 4 * MILLION, MILLION, 0.5, 1,
    ),
    "10,000 int64 in 10M, half present": (scattered, 10_000, 10 * MILLION, 0.5, 1),
    "100 int64 in 100, half present": (scattered, 100, 100, 0.5, 1),
    "100 texts in 100, half present": (addresses, 100, 100, 0.5, 1),
}  # fmt: skip


@pytest.mark.parametrize("job", MEMBERSHIP)
def test_isin(race, job):
    form, count, size, share, target = MEMBERSHIP[job]
    keys, members = (
        form(asked(count, size, share)),
        form(np.random.default_rng(1).permutation(size)),
    )
    names, connection = keys.columns, database(keys=keys, members=members)
    arrow_keys, arrow_members = as_arrow(keys), as_arrow(members)
    semi_join = f"SELECT count(*) FROM keys SEMI JOIN members USING ({', '.join(names)})"
    ours, theirs = arrow_keys, arrow_members
    entrants = {
        OURS: lambda: bloomx.isin(ours, theirs),
        "Polars semi join": lambda: keys.join(members, on=names, how="semi"),
        "Polars semi join, streaming": lambda: (
            keys.lazy().join(members.lazy(), on=names, how="semi").collect(engine="streaming")
        ),
        "DuckDB semi join": lambda: connection.execute(semi_join).fetchone()[0],
        "pyarrow semi join": lambda: arrow_keys.join(arrow_members, names, join_type="left semi"),
    }
    if names == ["a"]:
        ours, theirs = arrow_keys["a"].chunk(0), arrow_members["a"].chunk(0)
        is_in = pl.col("a").is_in(members["a"].implode())
        series, listed = ours.to_pandas(), theirs.to_pandas()
        entrants |= {
            "Polars is_in": lambda: keys.select(is_in).to_series(),
            "Polars is_in, streaming": lambda: (
                keys.lazy().select(is_in).collect(engine="streaming").to_series()
            ),
            "pyarrow is_in": lambda: pc.is_in(ours, theirs),
            "pandas isin": lambda: series.isin(listed),
        }
    run(race, f"isin: {job}", entrants, count, 300 if count <= 100 else 1, target)


# The form of key, their number, how many values they are drawn from, and the target.
FIRSTS = {
    "10M int64": (scattered, 10 * MILLION, 10 * MILLION, 5),
    "4M texts": (addresses, 4 * MILLION, 4 * MILLION, 5),
    "10M dense integers, 100,000 distinct": (dense, 10 * MILLION, MILLION // 10, 1),
    "10M sorted integers": (in_order, 10 * MILLION, 10 * MILLION, 1),
    "10M int64, 10 distinct": (scattered, 10 * MILLION, 10, 1),
    "4M texts, 10 distinct": (addresses, 4 * MILLION, 10, 1),
    "4M rows of two integers": (pairs, 4 * MILLION, 4 * MILLION, 1),
    "100 int64": (scattered, 100, 100, 1),
    "100 texts": (addresses, 100, 100, 1),
}


@pytest.mark.parametrize("job", FIRSTS)
def test_is_first(race, job):
    form, count, values, target = FIRSTS[job]
    keys = form(np.random.default_rng(0).integers(0, values, count))
    names, connection, table = keys.columns, database(keys=keys), as_arrow(keys)
    is_single = names == ["a"]
    ours = table["a"].chunk(0) if is_single else table
    frame = table.to_pandas()["a"] if is_single else pd.DataFrame(table.to_pandas())
    is_first = (pl.col("a") if is_single else pl.struct(names)).is_first_distinct()
    numbered = table.append_column("row", pa.array(np.arange(count)))
    firsts = (
        f"SELECT count(row) FROM (SELECT min(rowid) AS row FROM keys GROUP BY {', '.join(names)})"
    )
    entrants = {
        OURS: lambda: bloomx.is_first(ours),
        "Polars is_first_distinct": lambda: keys.select(is_first).to_series(),
        "Polars is_first_distinct, streaming": lambda: (
            keys.lazy().select(is_first).collect(engine="streaming").to_series()
        ),
        "DuckDB min(rowid)": lambda: connection.execute(firsts).fetchone()[0],
        "pyarrow group_by": lambda: numbered.group_by(names).aggregate([("row", "min")]),
        "pandas duplicated": lambda: ~frame.duplicated(),
    }
    run(race, f"is_first: {job}", entrants, count, 300 if count <= 100 else 1, target)


def categories(numbers):
    return numbers.cast(pl.String).cast(pl.Categorical)


# Where Polars needs no table: the form of key, how many values there are, and how many members.
SHORTCUTS = {
    "10M dates in 3": (lambda numbers: numbers.cast(pl.Date), 10_000, 3),
    "10M categoricals of 200,000 values in 1,000": (categories, MILLION // 5, 1000),
    "10M booleans": (lambda numbers: numbers.cast(pl.Boolean), 2, None),
}


@pytest.mark.parametrize("job", SHORTCUTS)
def test_shortcuts_of_polars(race, job):
    form, values, members = SHORTCUTS[job]
    keys = form(pl.Series(np.random.default_rng(0).integers(0, values, 10 * MILLION)))
    if members:
        listed = keys.unique().head(members)
        calls = {OURS: lambda: bloomx.isin(keys, listed)}
        calls["Polars is_in"] = lambda: keys.is_in(listed.implode())
    else:
        calls = {OURS: lambda: bloomx.is_first(keys)}
        calls["Polars is_first_distinct"] = keys.is_first_distinct
    run(race, f"{'isin' if members else 'is_first'}: {job}", calls, len(keys), 1, 1)
