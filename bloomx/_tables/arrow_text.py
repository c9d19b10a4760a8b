"""Arrow values as text: as keys, as CSV and as JSON."""

import contextlib
import io
import json
from typing import Any

import numpy as np

from bloomx._extras import require
from bloomx._tables.columns import named_like
from bloomx._tables.parquet_file import pa
from bloomx._types import Mask

_TEXT = pa.large_string()
_SPARSE = 64  # with fewer than one row in so many, it is faster to pick them
_NO_TIME = b"<value out of range"  # what pyarrow prints in its place
_ESCAPES = {chr(code): json.dumps(chr(code))[1:-1] for code in (*b'\\"', *range(32))}


def written_out(array: Any) -> Any:
    """Numbers and times as strings. A whole float is written like the integer that it equals."""
    if not pa.types.is_floating(array.type):
        return array.cast(pa.string())
    compute = require("pyarrow.compute", "arrow")
    array = array.cast(pa.float64())
    whole = compute.and_(
        compute.equal(compute.floor(array), array), compute.less(compute.abs(array), 2.0**63)
    )
    digits = compute.if_else(whole, array, 0.0).cast(pa.int64(), safe=False).cast(pa.string())
    others = compute.if_else(compute.is_nan(array), None, array).cast(pa.string())
    return compute.if_else(whole, digits, others)


def uuid_texts(storage: Any) -> Any:
    start = 16 * storage.offset
    data = memoryview(storage.buffers()[1] or b"")[start : start + 16 * len(storage)]
    digits = np.frombuffer(data.hex().encode(), np.uint8).reshape(-1, 32)
    texts = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).view("S36").ravel()
    return pa.array(texts, pa.binary(), mask=np.asarray(storage.is_null())).cast(pa.string())


def without_views(array: Any) -> Any:
    """pyarrow can neither filter nor print the view types."""
    plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(
        str(array.type)
    )
    return array if plain is None else array.cast(plain)


def chosen_rows(batch: Any, mask: Mask) -> Any:
    # pyarrow would convert the mask for each column, and import pandas to look at it.
    if _SPARSE * np.count_nonzero(mask) < len(mask):
        rows = mask.nonzero()[0]
        with contextlib.suppress(pa.ArrowNotImplementedError):
            return batch.take(
                pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
            )
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    packed = pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])
    columns = [_filtered(column, mask, packed) for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _filtered(array: Any, mask: Mask, packed: Any) -> Any:
    try:
        return without_views(array).filter(packed)
    except pa.ArrowNotImplementedError:  # views within lists or structs
        runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
        return pa.concat_arrays([array[:0], *(array[start:end] for start, end in runs.tolist())])


def aligned(batch: Any, names: list[str]) -> list[Any]:
    """Its columns of these names, with missing values for those that it lacks."""
    if batch.schema.names == names:
        return list(batch.columns)
    own = dict(zip(named_like(batch.schema.names, names), batch.columns, strict=True))
    return [own[name] if name in own else pa.nulls(len(batch)) for name in names]


def _printable(array: Any) -> Any:
    extension = getattr(array.type, "extension_name", None)
    if extension == "arrow.uuid":
        return uuid_texts(array.storage)
    return without_views(array.storage if extension == "arrow.json" else array)


def as_csv(batch: Any, names: list[str], delimiter: str, source: str) -> tuple[bytes, bytes]:
    """The header and the rows. The ``names`` may be more than they have."""
    csv, texts = require("pyarrow.csv", "arrow"), (io.BytesIO(), io.BytesIO())
    try:
        batch = pa.record_batch(list(map(_printable, aligned(batch, names))), names)
        for rows, text in zip((batch[:0], batch), texts, strict=True):
            options = csv.WriteOptions(include_header=text is texts[0], delimiter=delimiter)
            csv.write_csv(rows, text, options)
        for column in batch.columns if _NO_TIME in texts[1].getvalue() else ():
            _text(column)
    except pa.ArrowException as error:
        raise ValueError(
            f"the rows of {source} cannot be printed as CSV ({error}): "
            "pass --output with a name that ends in .parquet or .jsonl"
        ) from error
    return texts[0].getvalue(), texts[1].getvalue()


def as_json_lines(batch: Any, source: str) -> bytes:
    members = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            members.append(as_json(column))
        except pa.ArrowException as error:
            raise ValueError(
                f"{source}: column {name!r} cannot be written as JSON ({error}): pass --output "
                "with a name that ends in .parquet"
            ) from error
    lines = _object(batch.schema.names, members, "}\n")
    _, offsets, data = lines.buffers()
    return bytes(data[: np.frombuffer(offsets, np.int64)[len(lines)]]) if len(lines) else b""


def as_json(array: Any) -> Any:
    """Each value as JSON. As in Python and DuckDB, a float may be NaN or Infinity."""
    compute, types = require("pyarrow.compute", "arrow"), pa.types
    if getattr(array.type, "extension_name", None) == "arrow.json":
        return compute.replace_substring_regex(_text(array.storage), "[\r\n]", " ").fill_null(
            "null"
        )
    array = getattr(printable := _printable(array), "storage", printable)
    kind = array.type
    if types.is_dictionary(kind):
        return as_json(array.dictionary).take(array.indices).fill_null("null")
    if types.is_struct(kind):
        texts = _object(kind.names, list(map(as_json, array.flatten())), "}")
    elif types.is_map(kind):
        array = array.view(pa.list_(kind.field(0)))
        keys, values = array.flatten().flatten()
        if not _is_quoted(keys.type):
            return as_json(array)
        texts = _joined("{", _listed(array, _joined(as_json(keys), ":", as_json(values))), "}")
    elif types.is_nested(kind):
        texts = _joined("[", _listed(array, as_json(array.flatten())), "]")
    elif types.is_floating(kind):
        texts = compute.replace_substring_regex(_text(array), r"^(-?\d+)$", r"\1.0")
        if not compute.all(compute.is_finite(array)).as_py():
            texts = compute.replace_substring(texts, "inf", "Infinity")
            texts = compute.replace_substring_regex(texts, "-?nan", "NaN")
    elif types.is_fixed_size_binary(kind):  # such as an interval
        raise pa.ArrowInvalid("its bytes are no text")
    else:
        texts = _quoted(_text(array)) if _is_quoted(kind) else _text(array)
    return compute.if_else(array.is_valid(), texts, pa.scalar("null", _TEXT))


def _is_quoted(kind: Any) -> bool:
    types = pa.types
    bare = (
        types.is_integer,
        types.is_floating,
        types.is_boolean,
        types.is_decimal,
        types.is_duration,
    )
    return not any(is_so(kind) for is_so in (*bare, types.is_nested))


def _text(array: Any) -> Any:
    texts = array.cast(_TEXT)
    if pa.types.is_temporal(array.type) and _NO_TIME in bytes(texts.buffers()[2] or b""):
        raise pa.ArrowInvalid("a time is infinite, or too far away to have a text")
    return texts


def _quoted(texts: Any) -> Any:
    compute = require("pyarrow.compute", "arrow")
    data = (texts.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    for character, escape in _ESCAPES.items():
        if character.encode() in data:
            texts = compute.replace_substring(texts, character, escape)
    return _joined('"', texts, '"')


def _listed(lists: Any, items: Any) -> Any:
    """The items of each list, with commas between them."""
    compute = require("pyarrow.compute", "arrow")
    ends = np.cumsum(np.asarray(compute.list_value_length(lists).fill_null(0)), dtype=np.int64)
    grouped = pa.LargeListArray.from_arrays(np.concatenate([[0], ends]), items)
    return compute.binary_join(grouped, pa.scalar(",", _TEXT))


def _object(names: list[str], members: list[Any], end: str) -> Any:
    labels = [json.dumps(name, ensure_ascii=False) for name in names]
    starts = [f"{',' if at else '{'}{label}:" for at, label in enumerate(labels)]
    return _joined(*(piece for pair in zip(starts, members, strict=True) for piece in pair), end)


def _joined(*pieces: Any) -> Any:
    texts = (pa.scalar(one, _TEXT) if isinstance(one, str) else one for one in (*pieces, ""))
    return require("pyarrow.compute", "arrow").binary_join_element_wise(*texts)
