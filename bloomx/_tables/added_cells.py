"""Adds numbers to rows of text, and leaves the rest of each as it was."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray


def with_cells(
    lines: Sequence[bytes], columns: Mapping[str, NDArray[Any]], delimiter: bytes
) -> list[bytes]:
    """They come first, as a row may lack its last cells or end in a comment."""
    cells = (_written(numbers, b"") for numbers in columns.values())
    return list(map(delimiter.join, zip(*cells, lines, strict=True)))


def with_members(lines: Sequence[bytes], columns: Mapping[str, NDArray[Any]]) -> list[bytes]:
    """They come last, in place of an earlier run's. A line that is no object stays."""
    members = "".join(f", {json.dumps(name)}: %s" for name in columns).encode()
    earlier = re.compile(re.escape(members).replace(b"%s", rb"[\w.+-]+") + rb"\Z")
    cells, added = (_written(numbers, b"null") for numbers in columns.values()), []
    for line, *values in zip(lines, *cells, strict=True):
        end = len(record := line.rstrip(b" \t\r\n\0")) - 1
        is_object = record.endswith(b"}") and not record[:end].rstrip().endswith(b"{")
        start = earlier.sub(b"", line[:end])
        added.append(start + members % tuple(values) + line[end:] if is_object else line)
    return added


def _written(numbers: NDArray[Any], missing: bytes) -> Iterator[bytes]:
    return (b"%r" % number if number >= 0 else missing for number in numbers.tolist())
