"""``bloomx.rows``: a row is the same key as its bytes or its tuple."""

import numpy as np
import pytest

import bloomx
from bloomx import apps

NUMBERS = np.random.default_rng(0).integers(0, 5, (300, 32))


def holding(keys):
    return bloomx.BloomFilter.from_keys(keys, 1e-9)


def layouts(matrix):
    """Each with whether the cells of a row lie side by side."""
    yield matrix, True
    yield matrix[::-2, 3:5], True
    yield matrix[:, ::32], True
    yield matrix[:0], False
    yield np.broadcast_to(matrix[0], matrix.shape), True
    yield matrix[:, ::-3], False
    yield np.asfortranarray(matrix), False


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "?", ">i4", "i8", "f4", "m8[s]", "U2", "S2", "O", "T"]
)
def test_a_row_is_its_bytes_or_its_tuple_in_any_layout(dtype):
    for matrix, is_viewable in layouts(NUMBERS.astype(dtype)):
        keys = bloomx.rows(matrix)
        expected = list(map(bytes if dtype == "u1" else tuple, matrix.tolist()))
        assert keys.shape == (len(matrix),) and holding(keys) == holding(expected)
        if is_viewable and dtype not in ("O", "T"):
            assert np.may_share_memory(keys, matrix)


def test_tools_are_given_the_rows():
    for dtype, row in (("u1", b"\1\0"), ("i8", (1, 0))):
        flows = apps.HeavyFlows(1)
        flows.update(bloomx.rows(np.array([[1, 0], [0, 1], [1, 0]], dtype)))
        assert flows.report() == {row: 2}


def test_a_masked_cell_is_a_missing_part():
    matrix = np.ma.masked_array([[1, 2], [3, 4], [5, 6]], [[0, 1], [0, 0], [1, 1]])
    assert holding(bloomx.rows(matrix)) == holding([(1, None), (3, 4), (None, None)])
    assert holding(bloomx.rows(matrix[1:].astype("u1"))) == holding([b"\3\4", None])
    with pytest.raises(ValueError, match="mask all of it or none"):
        bloomx.rows(matrix.astype("u1"))


def test_what_wraps_a_matrix_has_rows_too():
    wrapped = pytest.importorskip("xarray").DataArray(NUMBERS)
    assert holding(bloomx.rows(wrapped)) == holding(list(map(tuple, NUMBERS.tolist())))


@pytest.mark.parametrize(
    ("matrix", "error", "words"),
    [
        ([[1, "a"]], TypeError, r"map\(tuple"),
        (np.arange(4), ValueError, r"shape \(4,\)"),
        (np.zeros((2, 2, 2)), ValueError, "2-d array"),
        (np.zeros((2, 0)), ValueError, "with columns"),
        (np.zeros((2, 2), "i4,i4"), TypeError, "cannot be nested"),
    ],
)
def test_what_is_no_matrix_is_refused(matrix, error, words):
    with pytest.raises(error, match=words):
        bloomx.rows(matrix)
