"""What the readers of tables share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bloomx._keys.columns import Column, RowColumn


def not_keys(name: object, values: str, advice: str) -> TypeError:
    column = "the column" if name is None or name == "" else f"column {name!r}"
    return TypeError(f"{column} holds {values}, which are not keys: {advice}")


def no_columns() -> ValueError:
    return ValueError("the table has rows but no columns, so it holds no keys")


def slice_rows(column_count: int) -> int:
    """How many rows to convert at a time, where columns cannot be read in place."""
    return max(2**17 // max(column_count, 1), 256)


def slices(data: Any, step: int) -> Iterator[Any]:
    return (data[start : start + step] for start in range(0, len(data), step))


def zip_columns(parts: Sequence[Iterable[Column]]) -> Iterator[Column]:
    """The rows of equally long parts, each of which comes in pieces of its own sizes."""
    if len(parts) == 1:
        yield from parts[0]
        return
    streams = [(piece for piece in part if piece.length) for part in parts]
    pieces: list[Column | None] = [None] * len(parts)
    used = [0] * len(parts)
    while streams:
        current = []
        for index, stream in enumerate(streams):
            piece = pieces[index]
            if piece is None or used[index] == piece.length:
                piece = pieces[index] = next(stream, None)
                used[index] = 0
            if piece is None:
                return
            current.append((piece, used[index]))
        count = min(piece.length - start for piece, start in current)
        yield RowColumn([piece.window(start, count) for piece, start in current])
        used = [start + count for start in used]
