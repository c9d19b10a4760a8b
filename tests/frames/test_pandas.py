"""Nothing here may need pyarrow: the last test runs this file again without it."""

import datetime as dt
import os
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import bloomx
from bloomx._keys import pandas_frames

from support.frames import assert_keys

BIG = 2**62 + 1  # no float holds it
NOON = dt.datetime(2024, 2, 29, 12)
CASES = {
    "int16": ([1, -2, 3], "int16"),
    "float": ([1.0, 0.5, None], "float64"),
    "bool": ([True, False], "bool"),
    "Int64": ([BIG, None, -1], "Int64"),
    "UInt8": ([255, 0], "UInt8"),
    "Float32": ([0.5, None, 2], "Float32"),
    "boolean": ([True, None, False], "boolean"),
    "str": (["é", None, "", "a\0"], "str"),
    "python strings": (["é", None, ""], "string[python]"),
    "mixed objects": ([1, "a", b"b", None, 0.5, NOON, Decimal(3), uuid.UUID(int=1)], object),
    "naive": ([NOON, None, dt.datetime(9999, 1, 1)], "datetime64[s]"),
    "aware": ([NOON.replace(tzinfo=dt.UTC), None], "datetime64[ns, Asia/Tokyo]"),
    "durations": ([dt.timedelta(days=-3), None], "timedelta64[ms]"),
    "text categories": (["b", None, "a"], pd.CategoricalDtype(["unused", "a", "b"])),
    "integer categories": ([BIG, None], pd.CategoricalDtype([0, BIG])),
    "nullable categories": ([BIG, None], pd.CategoricalDtype(pd.array([0, BIG]))),
    "range categories": ([8, None, 2], pd.CategoricalDtype(range(2, 20, 3))),
    "mixed categories": (["a", None, 1], pd.CategoricalDtype([dt.time(1), 1, "a"])),
    "no categories": ([None, None], pd.CategoricalDtype([])),
    "sparse": ([0, BIG, 7], pd.SparseDtype("int64", 7)),
    "sparse with gaps": ([None, 0.5, None], pd.SparseDtype("float64")),
    "sparse objects": (["a", None], pd.SparseDtype(object)),
}


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(pandas_frames, "rows_at_once", lambda column_count: 7)


@pytest.mark.parametrize("case", CASES)
def test_every_container_of_every_dtype(case):
    values, dtype = CASES[case]
    values = values * 9
    series = pd.Series(values, dtype=dtype, index=range(5, 5 + len(values)))
    assert_keys(series, values)
    assert_keys(series.iloc[::-2], values[::-2])
    assert_keys(series.iloc[:0], [])
    assert_keys(series.array, values)
    assert_keys(pd.Index(series), values)
    assert_keys(series.to_frame(), values)
    assert_keys(pd.concat([series, series]), values * 2)
    frame = pd.DataFrame({"value": series, "place": series.index})
    assert_keys(frame, zip(values, series.index, strict=True))


def test_the_index_is_never_a_part():
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "name": [*"abcd"]})
    kept = frame[frame["id"] != 2]
    rows = [(1, "a"), (3, "c"), (4, "d")]
    for indexed in (
        kept,
        kept.set_index("name", drop=False),
        kept.set_index(["id", "name"], drop=False),
    ):
        assert_keys(indexed, rows)
    assert bloomx.BloomFilter.from_keys(frame).contains_many(kept).all()


@pytest.mark.parametrize("names", [["a", "a"], [0, None], [("a", 1), ("a", 2)]])
def test_names_do_not_matter(names):
    assert_keys(pd.DataFrame([[BIG, 0.5], [2, 3.0]], columns=names), [(BIG, 0.5), (2, 3)])


def test_a_multi_index_holds_rows():
    rows = [(1, "a", NOON), (None, "b", None), (1, None, NOON)] * 5
    index = pd.MultiIndex.from_tuples(rows)
    assert_keys(index, rows)
    assert_keys(index[::2], rows[::2])
    assert_keys(index.to_flat_index(), rows)
    assert_keys(pd.MultiIndex.from_product([range(2), ["x"]]), [(0, "x"), (1, "x")])
    assert_keys(pd.MultiIndex.from_arrays([["a", "b"]]), ["a", "b"])


def test_a_range_index():
    assert_keys(pd.RangeIndex(50, -9, -3), range(50, -9, -3))


def test_sparse_integers_with_gaps_stay_exact():
    gaps = pd.arrays.SparseArray([BIG], dtype=pd.SparseDtype("int64", np.nan))
    gaps = pd.concat([pd.Series(gaps), pd.Series([np.nan], dtype=pd.SparseDtype("int64", np.nan))])
    assert_keys(gaps, [BIG, None])


def test_tuples_are_rows_but_do_not_nest():
    pairs = pd.Series([(1, "a"), (2, "b")])
    assert_keys(pairs, pairs.tolist())
    assert_keys(pairs.astype("category"), pairs.tolist())
    with pytest.raises(TypeError, match="nest"):
        bloomx.BloomFilter(10).update(pd.DataFrame({"pair": pairs, "n": [1, 2]}))


def test_a_bad_object_fails_at_its_row():
    frame = pd.DataFrame({"n": range(5), "key": [0, "a", 2, [], 4]})
    ours, theirs = bloomx.BloomFilter(10), bloomx.BloomFilter(10)
    with pytest.raises(TypeError, match="list") as caught:
        ours.update(frame)
    theirs.update([(0, 0), (1, "a"), (2, 2)])
    assert (caught.value.index, ours) == (3, theirs)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (pd.DataFrame({"month": pd.period_range("2020", periods=2)}), "'month'.*to_timestamp"),
        (pd.interval_range(0, 2), "intervals"),
        (pd.cut([1, 5], 2), "intervals"),
        (pd.Series([1j]), "complex"),
    ],
)
def test_dtypes_that_hold_no_keys(keys, message):
    with pytest.raises(TypeError, match=message):
        bloomx.BloomFilter(10).update(keys)


def test_frames_without_columns():
    assert_keys(pd.DataFrame(), [])
    with pytest.raises(ValueError, match="no columns"):
        bloomx.BloomFilter(10).update(pd.DataFrame(index=[1]))


def test_a_subclass_of_frame():
    class Orders(pd.DataFrame):
        pass

    assert_keys(Orders({"id": [5, 6]}, index=[9, 3]), [5, 6])


def test_all_of_this_without_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import pytest; "
        "sys.exit(pytest.main(['-q', '-pno:cacheprovider', '-k', 'not pyarrow', sys.argv[1]]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, __file__],
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
