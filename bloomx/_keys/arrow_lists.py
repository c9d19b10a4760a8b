"""Reads an Arrow column of lists as sets of keys."""

import contextlib
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.arrow import Export
from bloomx._keys.arrow_data import Array, Field, damaged
from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.arrow_types import STRUCT, Decoder, decoder, struct_child
from bloomx._keys.columns import Column

Offsets: TypeAlias = NDArray[np.int64]
# List i is values[offsets[i] : offsets[i + 1]]. The offsets run from 0 to the values' length.
Lists: TypeAlias = Iterator[tuple[Offsets, Column]]

_OFFSET_DTYPES = {"+l": "i4", "+L": "i8", "+vl": "i4", "+vL": "i8"}
_FIXED_SIZE = "+w:"
_LISTS_AT_ONCE = 2**15
_GATHERED_AT_ONCE = 2**18


def read_lists(data: Export) -> Lists | None:
    """The lists of a list column, or of a table of just that column; otherwise None."""
    field, depth = data.field, 0
    while field.format == STRUCT and len(field.children) == 1:
        field, depth = field.children[0], depth + 1
    if field.format not in _OFFSET_DTYPES and not field.format.startswith(_FIXED_SIZE):
        return None
    return _read_chunks(data, field, depth)


def _read_chunks(data: Export, field: Field, depth: int) -> Lists:
    with contextlib.closing(data):
        if len(field.children) != 1:
            raise damaged("its lists have no type")
        decode = decoder(field.children[0]._replace(name=field.name))
        for chunk in data.chunks:
            for start in range(0, chunk.length, _LISTS_AT_ONCE):
                piece = chunk.window(start, min(_LISTS_AT_ONCE, chunk.length - start))
                yield from _read(piece, field, depth, decode)


def _read(array: Array, field: Field, depth: int, decode: Decoder) -> Lists:
    valid = _valid(array)
    for _ in range(depth):
        array = struct_child(array, 0)
        valid &= _valid(array)
    elements = array.child(0)
    starts, sizes = _extents(array, field.format)
    sizes = np.where(valid, sizes, 0)
    filled = sizes != 0
    if np.any(filled & ((starts < 0) | (sizes < 0) | (starts > elements.length - sizes))):
        raise damaged("a list points outside its values")
    offsets = np.concatenate(([0], np.cumsum(sizes)))
    shifts = starts - offsets[:-1]
    shift = int(shifts[filled.argmax()]) if offsets[-1] else 0
    if np.all(shifts[filled] == shift):
        yield offsets, decode(elements.window(shift, int(offsets[-1])))
        return
    # Null lists have left gaps, or views overlap: name each element's row, a few at a time.
    values, first = decode(elements), 0
    while first < array.length:
        limit = offsets[first] + _GATHERED_AT_ONCE
        last = max(int(np.searchsorted(offsets, limit, "right")) - 1, first + 1)
        rows = np.repeat(shifts[first:last], sizes[first:last])
        rows += np.arange(offsets[first], offsets[last])
        yield offsets[first : last + 1] - offsets[first], DictionaryColumn(values, rows)
        first = last


def _valid(array: Array) -> NDArray[np.bool_]:
    bitmap, start = array.validity(), array.offset % 8
    if bitmap is None:
        return np.ones(array.length, bool)
    return np.asarray(np.unpackbits(bitmap, bitorder="little")[start : start + array.length] != 0)


def _extents(array: Array, code: str) -> tuple[Offsets, Offsets]:
    """Where each list starts among the elements, and its size."""
    if code.startswith(_FIXED_SIZE):
        size = int(code.removeprefix(_FIXED_SIZE))
        slots = np.arange(array.offset, array.offset + array.length)
        return slots * size, np.full(array.length, size)
    dtype = _OFFSET_DTYPES[code]
    if code.startswith("+v"):
        starts, sizes = array.numbers(dtype), array.numbers(dtype, buffer=2)
        return starts.astype(np.int64), sizes.astype(np.int64)
    offsets = array.numbers(dtype, extra=1).astype(np.int64)
    return offsets[:-1], np.diff(offsets)
