import itertools
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bloomx._keys import arrow_lists
from bloomx._keys.frames import open_lists

from support.frames import assert_keys, encoded
from support.libraries import duckdb, pl

LISTS = [["a", "b"], None, [], ["c", None, "a"], ["d"]] * 3
KINDS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(arrow_lists, "_LISTS_AT_ONCE", 6)
    monkeypatch.setattr(arrow_lists, "_GATHERED_AT_ONCE", 4)


def assert_lists(data, expected):
    found = []
    for offsets, values in open_lists(data):
        assert (offsets.dtype, offsets[0], offsets[-1]) == (np.int64, 0, values.length)
        keys = values.encoded()
        found += [keys[start:end] for start, end in itertools.pairwise(offsets)]
    assert found == [encoded(items or []) for items in expected]


@pytest.mark.parametrize("kind", KINDS)
def test_every_layout(kind):
    array = pa.array(LISTS, kind(pa.string()))
    assert_lists(array, LISTS)
    assert_lists(array[3:], LISTS[3:])
    assert_lists(array[1:3], LISTS[1:3])
    assert_lists(pa.chunked_array([array[4:], array[:0], array]), LISTS[4:] + LISTS)


def test_every_library():
    table = pa.table({"words": LISTS})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)[::-1]
    assert_lists(frame, LISTS[::-1])
    assert_lists(frame["words"], LISTS[::-1])
    for data in (
        table,
        table.to_reader(4),
        pl.Series(LISTS),
        pl.DataFrame(table),
        duckdb.from_arrow(table),
    ):
        assert_lists(data, LISTS)


def test_duckdb_uuids_within_lists():
    relation = duckdb.sql("select [uuid '00000000-0000-0000-0000-0000000000ff']::uuid[1]")
    assert_lists(relation, [[uuid.UUID(int=255)]])


def test_null_lists_that_cover_values():
    pairs = [[1, 2], None, [3, 4], [5, 6], [7, 8], None, [9, 0]]
    assert_lists(pa.array(pairs, pa.list_(pa.int8(), 2))[1:], pairs[1:])
    mask = pa.array([False, True, False])
    assert_lists(
        pa.ListArray.from_arrays([0, 1, 3, 9], range(9), mask=mask), [[0], [], [*range(3, 9)]]
    )


def test_views_that_overlap():
    assert_lists(pa.ListViewArray.from_arrays([1, 0], [2, 2], [7, 8, 9]), [[8, 9], [7, 8]])


def test_a_list_beyond_its_values():
    offsets = np.array([0, 1, 2], "i4")
    lists = pa.ListArray.from_arrays(pa.array(offsets), [7, 8])
    offsets[1] = 50
    with pytest.raises(ValueError, match="damaged"):
        list(open_lists(lists))


def test_other_data_is_left_unread():
    reader = pa.table({"text": ["a"]}).to_reader()
    for data in (LISTS, iter(LISTS), pd.Series(LISTS), pl.Series([1]), pa.array(["a"]), reader):
        assert open_lists(data) is None
    assert_keys(reader, ["a"])
