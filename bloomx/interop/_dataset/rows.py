"""Reads the rows that have some keys: first a row group's keys, and the rest only for a match."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bloomx._keys.part_types import ANY
from bloomx._tables.arrow_text import chosen_rows
from bloomx._tables.columns import find_column, missing_columns
from bloomx._tables.parquet_file import ParquetFile, naming_errors, no_rows, pa, spelled_names
from bloomx._tables.parquet_schemas import concatenated
from bloomx._threads import map_blocks, thread_count
from bloomx._types import Mask
from bloomx.interop._dataset.contents import Contents, Opened
from bloomx.interop._dataset.matching import Wanted
from bloomx.interop._dataset.query import Query
from bloomx.interop._dataset.reading import KeyColumns

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Candidate(NamedTuple):
    spans: list[range] | None = None  # without any, all of the file
    digest: int | None = None  # of the file that had those


class _Group(NamedTuple):
    opened: Opened
    key: KeyColumns
    number: int


class RowReader:
    def __init__(
        self, contents: Contents, query: Query, wanted: Wanted, columns: Sequence[str] | None
    ) -> None:
        self._contents, self._query, self._wanted, self._columns = contents, query, wanted, columns
        self._first: Opened | None = None
        self._has_spare_threads = False
        self._is_numbered = functools.cache(self._has_only_numbers)
        if contents.table:  # so that a wrong name fails before the work
            self._names_in(contents.table.schema.names, "the table", are_required=True)

    def read(self, candidates: Mapping[str, Candidate], threads: int | None) -> Any:
        requests = self._contents.requests_at_once
        workers = thread_count(threads if threads or requests == 1 else requests)
        # Threads that no row group needs can share the columns of one.
        self._has_spare_threads = len(candidates) < workers >= pa.cpu_count() and all(
            spans and sum(map(len, spans)) == 1 for spans, _ in candidates.values()
        )
        with contextlib.ExitStack() as stack:
            files = map_blocks(self._groups_of, candidates.items(), min(requests, workers))
            groups = (
                one for file in stack.enter_context(contextlib.closing(files)) for one in file
            )
            found = [one for one in map_blocks(self._rows_of, groups, workers) if one is not None]
        return self._joined(found)

    def _groups_of(self, pair: tuple[str, Candidate]) -> list[_Group]:
        name, (spans, digest) = pair
        file, fetched = opened = self._contents.open(name)
        with naming_errors(file.name):
            key = KeyColumns(file, self._contents.columns, self._contents.partition(name), True)
            if self._query.misfit(key.types):  # a column without values has no type to mind
                types = zip(key.names, key.types, strict=True)
                held = [ANY if not one or file.is_all_null(one) else kind for one, kind in types]
                if misfit := self._query.misfit(held):
                    raise TypeError(
                        f"{misfit}: convert the keys, or rewrite the files if those differ"
                    )
        self._first, every = self._first or opened, range(len(file.group_rows))
        if spans is None or digest != fetched.digest:  # it may have changed since the listing
            spans = [every]
        numbers = sorted({one for span in spans for one in every[span.start : span.stop]})
        return [_Group(opened, key, number) for number in numbers if file.group_rows[number]]

    def _rows_of(self, group: _Group) -> Any:
        opened, key, number = group
        with naming_errors(opened.file.name):
            file = opened.of_groups(range(number, number + 1))
            mask, keys = self._matches(file, key)
            if not mask.any():
                return None
            if not (names := self._names_in(file.names, file.name)):  # the rows count all the same
                return pa.table({"": pa.nulls(np.count_nonzero(mask))})
            file.uses_threads = self._has_spare_threads
            others = [name for name in names if name not in key.names]
            sides = filter(None, [keys, list(_chosen(file, others, mask)) if others else []])
            held = {
                name: side
                for side in map(pa.Table.from_batches, sides)
                for name in side.schema.names
            }
            schema = pa.schema([held[name].field(name) for name in names], file.notes)
            table = pa.Table.from_arrays([held[name][name] for name in names], schema=schema)
            return self._with_numbers(table, file)

    def _matches(self, file: ParquetFile, key: KeyColumns) -> tuple[Mask, list[Any]]:
        """With batches of the key's columns in those rows."""
        if not any(key.names):
            (is_wanted,) = self._wanted.mask(key.forms([[None]] * len(key.names)), 1)
            return np.full(sum(file.group_rows), is_wanted), []
        masks, keys = [], []
        for batch, arrays in file.key_batches(key.names):
            masks.append(mask := self._wanted.mask(key.forms(arrays), len(batch)))
            keys += [chosen_rows(batch, mask)] if mask.any() else []
        return np.concatenate(masks), keys

    def _names_in(self, names: list[str], source: str, are_required: bool = False) -> list[str]:
        """Those of the wanted columns that are there."""
        if self._columns is None and len(set(names)) == len(names):
            return names
        places = [find_column(one, names, source) for one in self._columns or names]
        if are_required and None in places:
            raise ValueError(missing_columns(self._columns or (), names, source))
        return [names[at] for at in places if at is not None]

    def _joined(self, tables: list[Any]) -> Any:
        if snapshot := self._contents.table:
            names = self._names_in(snapshot.schema.names, "the table")
            return pa.concat_tables(tables) if tables else _empty(snapshot.schema).select(names)
        tables += self._empty_tables(tables)
        whole = concatenated(tables) if tables else pa.table({})
        return whole.select(self._names_in(whole.schema.names, "the rows"))

    def _empty_tables(self, tables: list[Any]) -> list[Any]:
        """For the columns that no row has brought."""
        had = list({name for table in tables for name in table.schema.names})
        lacking = [one for one in self._columns or () if find_column(one, had, "") is None]
        if (tables and not lacking) or not self._contents.versions:
            return []
        # The last file is the likeliest to have a column that was added.
        opened = map(self._contents.open, reversed(self._contents.versions))
        files = (
            one.of_groups(range(0)) for one in itertools.chain(filter(None, [self._first]), opened)
        )
        found = []

        def noting() -> Iterator[ParquetFile]:
            for file in files:
                schema = file.schema(self._names_in(file.names, file.name))
                found.append(self._with_numbers(_empty(schema.with_metadata(file.notes)), file))
                yield file

        spelled_names(lacking, noting())
        return found

    def _with_numbers(self, table: Any, file: ParquetFile) -> Any:
        for name in filter(self._is_numbered, file.partition.keys() & table.schema.names):
            at = table.schema.get_field_index(name)
            table = table.set_column(at, name, table[at].cast(pa.int64()))
        return table

    def _has_only_numbers(self, partition: str) -> bool:
        """Then it is a column of integers, as it is for every engine."""
        return all(map(_WHOLE_NUMBER.fullmatch, self._contents.folder_texts(partition).values()))


def _chosen(file: ParquetFile, names: list[str], mask: Mask) -> Iterator[Any]:
    """It stops reading after the last row that is wanted."""
    start, end = 0, int(np.flatnonzero(mask)[-1]) + 1
    for batch in file.batches(names, end):
        yield chosen_rows(batch, mask[start:][: len(batch)])
        if (start := start + len(batch)) >= end:
            return


def _empty(schema: Any) -> Any:
    return pa.Table.from_batches([no_rows(schema)])
