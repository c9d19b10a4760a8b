"""Writes JSON Lines as Parquet. Any row may bring a field, so all wait in a temporary file.

pyarrow's own parser is no use here: it rounds large integers, takes text for dates, and refuses
NaN and lines of over 1 MiB.
"""

import contextlib
import itertools
import marshal
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from bloomx._tables.formats import JSON_LINES, TITLES
from bloomx._tables.json_lines import parse_record
from bloomx._tables.parquet_file import pa, pq
from bloomx._types import Mask

MAX_FIELDS, MAX_DEPTH = 2000, 32
_ROWS_AT_ONCE = 1024  # every field takes room in every row, and each row may have its own
_GROUP_BYTES = 32 << 20
_NOUNS = {str: "text", bool: "booleans", dict: "objects", list: "arrays"}


class JsonToParquet(contextlib.ExitStack):
    def __init__(self, file: Any) -> None:
        super().__init__()
        self._file, self._rows = file, _Field((), itertools.count())
        self._waiting = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._sizes: list[int] = []
        self._sample: list[bytes] = []  # it gives the columns, if no row is kept
        self.push(lambda failure, *_: None if failure else self._convert())

    def write(self, block: Any, mask: Mask) -> None:
        if block.layout.format != JSON_LINES:
            title = TITLES[block.layout.format]
            raise ValueError(f"{block.source} is {title}, and cannot join JSON Lines in Parquet")
        self._sample = self._sample or block.sample_records()
        for start in range(0, len(mask), _ROWS_AT_ONCE):
            rows = start + np.flatnonzero(mask[start : start + _ROWS_AT_ONCE])
            try:
                records = self._parsed(block.lines(rows))
            except ValueError:
                for row in rows:  # to find the one at fault
                    with _explaining(f"{block.where(row)} cannot be written as Parquet"):
                        self._parsed(block.lines([row]))
                raise
            self._sizes += [self._waiting.write(marshal.dumps(records))] if records else []

    def _parsed(self, lines: list[bytes]) -> list[Any]:
        self._rows.learn(records := list(map(parse_record, lines)))
        return records

    def _convert(self) -> None:
        with _explaining("the rows cannot be written as Parquet"):
            if not self._sizes:
                self._parsed(self._sample)
            if not self._rows.members:
                raise ValueError("they have no fields")
            self._waiting.seek(0)
            row_type, batches, size = self._rows.arrow_type(), [], 0
            with pq.ParquetWriter(self._file, pa.schema(row_type)) as writer:
                for number, data in enumerate(map(self._waiting.read, self._sizes), 1):
                    rows = pa.array(marshal.loads(data), row_type)
                    batches.append(pa.RecordBatch.from_struct_array(rows))
                    size += rows.nbytes
                    if size >= _GROUP_BYTES or number == len(self._sizes):
                        writer.write_table(pa.Table.from_batches(batches))
                        batches, size = [], 0


class _Field:
    """What the values of a field have been so far."""

    def __init__(self, path: tuple[str, ...], counter: Iterator[int]) -> None:
        if next(counter) > MAX_FIELDS or len(path) > MAX_DEPTH:
            raise ValueError(f"the limit is {MAX_FIELDS:,} fields, at a depth of {MAX_DEPTH}")
        self._path, self._counter = path, counter
        self._kinds: set[type] = set()
        self._least = self._most = 0  # of its integers
        self.members: dict[str, _Field] = {}  # an array has one, for its items

    def learn(self, values: list[Any]) -> None:
        values = [value for value in values if value is not None]
        kinds = self._kinds | set(map(type, values))
        if len(nouns := {_NOUNS.get(kind, "numbers") for kind in kinds}) > 1:
            raise ValueError(f"{self} has both {' and '.join(sorted(nouns))}")
        self._kinds = kinds
        if dict in kinds:
            for name in dict.fromkeys(itertools.chain.from_iterable(values)):
                self._member(name).learn([value.get(name) for value in values])
        elif list in kinds:
            self._member("[]").learn(list(itertools.chain.from_iterable(values)))
        elif int in kinds:
            integers = [one for one in values if type(one) is int] if float in kinds else values
            integers += [self._least, self._most]
            self._least, self._most = min(integers), max(integers)

    def arrow_type(self) -> Any:
        members = {name: member.arrow_type() for name, member in self.members.items()}
        if dict in self._kinds and not members:
            raise ValueError(f"{self} is always an empty object")
        if members:
            return pa.struct(members) if dict in self._kinds else pa.list_(members["[]"])
        if self._kinds <= {str, bool}:
            return pa.string() if str in self._kinds else pa.bool_() if self._kinds else pa.null()
        ranges = {pa.int64(): (-(2**63), 2**63 - 1), pa.uint64(): (0, 2**64 - 1)}
        ranges = {pa.float64(): (-(2**53), 2**53)} if float in self._kinds else ranges
        for kind, (least, most) in ranges.items():
            if least <= self._least and self._most <= most:
                return kind
        raise ValueError(f"{self} has an integer that its column could not hold exactly")

    def _member(self, name: str) -> "_Field":
        if name not in self.members:
            self.members[name] = _Field((*self._path, name), self._counter)
        return self.members[name]

    def __str__(self) -> str:
        return repr(".".join(self._path))


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from error
