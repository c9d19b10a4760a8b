"""What wraps or holds columns gives their keys, or is refused. It never gives other keys."""

import collections
import types
import uuid

import nanoarrow as na
import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import bloomx
from bloomx.apps import HeavyFlows
from bloomx.similarity import MinHash

from support.frames import StreamOnly, assert_keys
from support.libraries import pl

FILTERED = pd.DataFrame({"id": [10, 11, 12, 13], "shop": list("abcd")}).iloc[[0, 1, 3]]
ROWS = [(10, "a"), (11, "b"), (13, "d")]

targets = pytest.mark.parametrize(
    "update", [bloomx.BloomFilter(10).update, HeavyFlows(0).update], ids=["filter", "tool"]
)


def assert_keys_everywhere(make, values):
    assert_keys(make(), values)
    flows = HeavyFlows(0)
    flows.update(make())
    assert flows.report() == collections.Counter(values)


def test_narwhals_gives_the_keys_of_what_it_wraps():
    assert_keys_everywhere(lambda: nw.from_native(FILTERED), ROWS)
    assert_keys_everywhere(lambda: nw.from_native(FILTERED)["id"], [10, 11, 13])
    assert_keys_everywhere(lambda: nw.from_native(pl.LazyFrame(ROWS, orient="row")), ROWS)
    ids = [uuid.UUID(int=number) for number in range(3)]
    assert_keys_everywhere(lambda: nw.from_native(pd.Series(ids), series_only=True), ids)


@targets
def test_polars_objects_are_refused_within_narwhals(update):
    objects = nw.from_native(pl.Series([uuid.uuid4()], dtype=pl.Object), series_only=True)
    with pytest.raises(TypeError, match="Polars Objects"):
        update(objects)


@targets
def test_an_unknown_wrapper_does_not_pass_off_addresses_or_an_index(update):
    objects = pl.Series("id", [uuid.uuid4()], dtype=pl.Object)
    with pytest.raises(TypeError, match="column 'id' holds Polars Objects"):
        update(StreamOnly(objects))
    for frame in (FILTERED, FILTERED.set_index("shop")):
        with pytest.raises(TypeError, match="pandas index"):
            update(StreamOnly(frame))


def test_an_unknown_wrapper_of_plain_values_is_read():
    assert_keys_everywhere(lambda: StreamOnly(FILTERED.reset_index(drop=True)), ROWS)
    eight = pa.chunked_array([[b"12345678"]], pa.binary(8))
    assert_keys_everywhere(lambda: StreamOnly(eight), [b"12345678"])


@targets
def test_a_mapping_of_columns_is_refused(update, tmp_path):
    np.savez(tmp_path / "columns.npz", id=np.arange(3))
    with np.load(tmp_path / "columns.npz") as archive:
        for table in (xr.Dataset({"id": ("row", [1, 2, 3])}), xr.Dataset(), archive):
            with pytest.raises(TypeError, match="holds columns, not keys"):
                update(table)


def test_other_mappings_give_their_keys():
    class Sizes(collections.UserDict):
        pass

    vectors = {"a": np.zeros(3), "b": np.ones(3)}
    for mapping in (vectors, types.MappingProxyType(vectors), Sizes(vectors)):
        assert_keys_everywhere(mapping.copy, ["a", "b"])


@pytest.mark.parametrize("chunks", [[], [[1, 2]], [[1, 2], [], [3]]])
def test_a_nanoarrow_array_of_any_number_of_chunks(chunks):
    values = [value for chunk in chunks for value in chunk]
    assert_keys_everywhere(lambda: na.Array(pa.chunked_array(chunks, pa.int64())), values)


class OnlyArray:
    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self.values


class Tensor(OnlyArray):
    def __iter__(self):
        return map(Tensor, self.values)


@pytest.mark.parametrize("kind", [OnlyArray, Tensor, xr.DataArray])
def test_what_converts_to_an_array_is_that_array(kind):
    assert_keys_everywhere(lambda: kind([1, 2, 3]), [1, 2, 3])
    f = bloomx.BloomFilter.from_keys([2, 3], 1e-9)
    assert f.contains_many(kind([[1, 2], [3, 4]])).tolist() == [[False, True], [True, False]]
    family = MinHash()
    assert family.sign_sets(kind([[1, 2], [3, 4]])) == family.sign_sets([[1, 2], [3, 4]])


def test_an_iterable_of_keys_is_not_converted_though_it_could_be():
    class Mixed(list):
        def __array__(self, dtype=None, copy=None):
            return np.array(list(self))  # all text

    assert_keys_everywhere(lambda: Mixed([1, "a"]), [1, "a"])


def test_the_coordinates_of_a_data_array_are_no_part_of_its_keys():
    assert_keys_everywhere(lambda: xr.DataArray([5, 6], coords={"row": [1, 2]}), [5, 6])


def test_nullable_integers_within_xarray_stay_exact():
    values = [2**60 + 1, None]
    column = pd.DataFrame({"id": pd.array(values, "Int64")}).to_xarray()["id"]
    assert_keys_everywhere(lambda: column, values)
    assert_keys_everywhere(lambda: column.variable, values)


def test_a_note_of_an_index_that_is_no_longer_there_is_harmless():
    table = pa.Table.from_pandas(FILTERED)
    assert_keys_everywhere(lambda: StreamOnly(table.select(["id", "shop"])), ROWS)
    assert_keys_everywhere(lambda: na.Array(table), [(*row, row[0] - 10) for row in ROWS])


@targets
def test_a_numpy_scalar_is_no_batch(update):
    with pytest.raises(TypeError):
        update(np.int64(5))


def test_a_container_of_ones_own_still_tells_its_length():
    class Flows(list):
        pass

    flows = HeavyFlows(0)
    with pytest.raises(ValueError, match="100,000 flows but 99,999 weights"):
        flows.update(Flows(range(100_000)), [1] * 99_999)
    assert flows.total == 0
