"""What the readers of tables share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bloomx._keys.columns import Column, RowColumn


def not_keys(name: object, values: str, advice: str) -> TypeError:
    column = "the column" if name is None or name == "" else f"column {name!r}"
    return TypeError(f"{column} holds {values}, which are not keys: {advice}")


def no_columns() -> ValueError:
    return ValueError("the table has rows but no columns, so it holds no keys")


def rows_at_once(column_count: int) -> int:
    """How many rows to convert at a time, where columns cannot be read in place."""
    return max(2**17 // max(column_count, 1), 256)


def row_ranges(data: Any, step: int) -> Iterator[Any]:
    if 0 < len(data) <= step:
        return iter([data])  # slicing takes longer than reading a few rows
    return (data[start : start + step] for start in range(0, len(data), step))


def zip_columns(parts: Sequence[Iterable[Column]]) -> Iterator[Column]:
    """The rows of equally long parts, each of which comes in columns of its own sizes."""
    if len(parts) == 1:
        yield from parts[0]
        return
    streams = [(column for column in part if column.length) for part in parts]
    columns: list[Column | None] = [None] * len(parts)
    used = [0] * len(parts)
    while streams:
        current = []
        for index, stream in enumerate(streams):
            column = columns[index]
            if column is None or used[index] == column.length:
                column = columns[index] = next(stream, None)
                used[index] = 0
            if column is None:
                return
            current.append((column, used[index]))
        count = min(column.length - start for column, start in current)
        yield RowColumn([column.window(start, count) for column, start in current])
        used = [start + count for start in used]
