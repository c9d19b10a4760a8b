"""Which Parquet files hold these keys, and their rows."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from bloomx._errors import KeyTypeWarning, warn
from bloomx._extras import require
from bloomx._files.place import Place
from bloomx._files.transfers import public_url
from bloomx._filters.index.view import View
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Counts, Keys, StorageOptions
from bloomx.interop._dataset import spans
from bloomx.interop._dataset.base import DatasetIndex, Source
from bloomx.interop._dataset.matching import Wanted
from bloomx.interop._dataset.search import Search


class Located(NamedTuple):
    paths: list[str]
    stale: int  # how many of them are there only because they are new or have changed


class ParquetIndex(DatasetIndex):
    """Finds the rows of some keys in Parquet files or a table. Make one with :meth:`build`.

    >>> import pyarrow as pa, pyarrow.parquet as pq
    >>> pq.write_to_dataset(pa.table({"id": [5, 7], "day": [1, 2]}), "t", ["day"])
    >>> index = bloomx.interop.ParquetIndex.build("t", "id")
    >>> index.read([7]).to_pylist()
    [{'id': 7, 'day': 2}]
    """

    _KIND = Kind.ParquetIndex

    def __init__(self, *args: Any, **options: Any) -> None:
        raise TypeError("call ParquetIndex.build(source, columns), or bloomx.load for a saved one")

    @classmethod
    def build(
        cls,
        source: Source,
        columns: str | Sequence[str],
        error_rate: float = 1e-6,
        *,
        threads: int | None = None,
        progress: bool = False,
        storage_options: StorageOptions = None,
        spelling: Rules = (),
    ) -> Self:
        """Read the key columns of every file. It needs the ``arrow`` extra.

        Parameters
        ----------
        source : str, path, list or table
            A folder, a glob or a file, or a list of those. Each may be a URL. Or a Delta or Iceberg
            table: its library's object, its folder, or an Iceberg metadata file.
        columns : str or list of str
            With several, a key is a row of them, in this order. Hive partitions count as columns.
            A file that lacks one has missing values there.
        error_rate : float
            As for :class:`FilterIndex`.
        threads : int, optional
            How many files to read at once.
        progress : bool
            Whether to show a bar on stderr.
        storage_options : dict, optional
            As for :func:`bloomx.load`.
        spelling : str or tuple of str
            As for :class:`BloomFilter`.

        Examples
        --------
        >>> import pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_table(pa.table({"shop": ["a"], "receipt": [7]}), "t.parquet")
        >>> len(bloomx.interop.ParquetIndex.build("*.parquet", ["shop", "receipt"]))
        1
        """
        require("pyarrow.parquet", "arrow")
        wanted, made = _checked_columns(columns), cls.__new__(cls)
        state = made._set_up(source, storage_options, wanted, error_rate, spelling)
        made._catch_up(state, threads, progress)
        return made

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the key's columns."""
        return self._notes.columns

    def read(
        self,
        keys: Keys,
        columns: str | Sequence[str] | None = None,
        *,
        unchanged: bool = False,
        threads: int | None = None,
    ) -> Any:
        """A pyarrow ``Table`` of exactly the rows that have the keys, with these columns or all.

        It reads the keys of the row groups that may hold one, and their other columns only if one
        does. ``unchanged`` is as for :meth:`files`.

        >>> import pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_table(pa.table({"id": [5, 7], "name": ["Ann", "Bo"]}), "t.parquet")
        >>> index = bloomx.interop.ParquetIndex.build("t.parquet", "id")
        >>> index.read([6, 7], "name").to_pylist()
        [{'name': 'Bo'}]
        """
        names = None if columns is None else _checked_columns(columns)
        return self._read(keys, names, unchanged, threads)[0]

    def files(
        self, keys: Keys, *, unchanged: bool = False, threads: int | None = None
    ) -> list[str]:
        """The absolute paths or URLs of the files that may hold any of the keys, in order.

        It lists the dataset, and includes every file that is new or has changed since it was read.
        With ``unchanged``, the caller vouches that there is none, and no folder is listed. A file
        whose table has deleted some of its rows is a ValueError, as a reader would return those.

        >>> import pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_table(pa.table({"id": [5, 7]}), "t.parquet")
        >>> index = bloomx.interop.ParquetIndex.build("t.parquet", "id")
        >>> index.files([6]), index.files([6, 7])
        ([], ['.../t.parquet'])
        """
        return self._locate(keys, unchanged, threads).paths

    def refresh(self, *, threads: int | None = None, progress: bool = False) -> list[str]:
        """Read the files that are new or have changed, and forget the deleted ones.

        Returns the paths that it read. After an error, those that were read stay in the index.

        >>> import pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_table(pa.table({"id": [5]}), "a.parquet")
        >>> index = bloomx.interop.ParquetIndex.build(".", "id")
        >>> pq.write_table(pa.table({"id": [7]}), "b.parquet")
        >>> index.refresh()
        ['.../b.parquet']
        """
        with self._writing():
            pass  # refuse before the listing
        return self._catch_up(self._state(False, may_probe=True), threads, progress)

    def relocate(self, source: Source, *, storage_options: StorageOptions = None) -> None:
        """Say where the dataset is now, as for :meth:`build`, or just give its new folder.

        It is also the way to give a loaded index what is never saved: ``storage_options``, a
        URL's password or signature, and a table's catalog.

        >>> import os, pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_to_dataset(pa.table({"id": [5]}), "old")
        >>> index = bloomx.interop.ParquetIndex.build("old", "id")
        >>> os.rename("old", "new")
        >>> index.relocate("new")
        >>> index.files([5]), index.files([6])
        (['.../new/...parquet'], [])
        """
        self._move_to(source, storage_options)

    def _sets(
        self, view: View, batches: Iterable[Counts], threads: int | None, warns: bool
    ) -> list[str]:
        return self._candidates(view, lambda sorter: list(map(sorter.add, batches)), threads, warns)

    def _locate(self, keys: Keys, unchanged: bool, threads: int | None) -> Located:
        view, contents, fresh, stale = self._state(unchanged, may_probe=not unchanged)
        if view.names and not contents.versions and not contents.table:
            warn(f"no file of the dataset is left in {dataset_root(self)}")
        search = Search(contents, fresh, self.columns, self._hashed, is_exact=False)
        hashes = (hashes for _, hashes in search.query.hashed(keys))
        names = fresh.keys() & spans.files_of(self._sets(view, hashes, threads, warns=True))
        for unsure, reason in search.of_other_types(), search.in_doubtful_folders():
            names.update(unsure)
            if unsure:
                warn(
                    f"{reason}, so {len(unsure):,} files are named whatever they hold; convert the "
                    "keys",
                    KeyTypeWarning,
                )
        contents.require_whole(found := sorted(names.union(stale)))
        return Located([place.address for place in contents.places(found)], len(stale))

    def _read(
        self, keys: Keys, names: Sequence[str] | None, unchanged: bool, threads: int | None
    ) -> tuple[Any, int]:
        from bloomx.interop._dataset.rows import Candidate, RowReader  # which needs the extra

        view, contents, fresh, stale = self._state(unchanged, may_probe=True)
        search = Search(contents, fresh, self.columns, self._hashed, is_exact=True)
        spell = functools.partial(spelled, spelling=self._spelling)
        wanted = Wanted(search.query.hashed(keys), len(self.columns), self._hashed, spell)
        if reason := search.in_doubtful_folders().reason:
            raise ValueError(f"{reason}: ask for the text that the folders have")
        likely = self._sets(view, [wanted.hashes], threads, warns=False)
        found = {
            name: Candidate(spans.spans_of(sets), fresh[name].digest)
            for name, sets in spans.sets_by_file(likely).items()
            if name in fresh
        }
        found |= dict.fromkeys([*search.of_other_types().names, *stale], Candidate())
        if not len(wanted.hashes):
            found = {}
        ordered = {name: found[name] for name in contents.versions if name in found}
        return RowReader(contents, search.query, wanted, names).read(ordered, threads), len(stale)

    def _summary(self) -> str:
        columns = ", ".join(map(repr, self.columns))
        return f"{columns} in {len(self):,} files of {dataset_root(self)!r}, {self.nbytes:,} bytes"


def locate_files(index: ParquetIndex, keys: Keys, unchanged: bool, threads: int | None) -> Located:
    """:meth:`ParquetIndex.files`, for a caller that also reports how stale the index is."""
    return index._locate(keys, unchanged, threads)


def read_rows(index: ParquetIndex, keys: Keys, unchanged: bool) -> tuple[Any, int]:
    """:meth:`ParquetIndex.read`, and how many files are new or have changed."""
    return index._read(keys, None, unchanged, None)


def require_outside_dataset(index: ParquetIndex, output: Place) -> None:
    """It would replace some of the data, or the next run would find its rows twice."""
    if not index._notes.table and index._notes.dataset.would_have(output, index._access):
        raise ValueError(f"{output} lies among the dataset's files: write somewhere else")


def dataset_root(index: ParquetIndex) -> str:
    return public_url(index._notes.dataset.root)


def passed_over_by(index: ParquetIndex) -> list[str]:
    notes = index._notes
    return [] if notes.table else notes.dataset.parts(index._access, notes.records).passed_over


def column_types(index: ParquetIndex) -> list[set[int]]:
    """For each column, the types that it has in any file."""
    every = {record.types for record in list(index._notes.records.values())}
    return [{types[part] & 255 for types in every} for part in range(len(index.columns))]


def _checked_columns(columns: Any) -> tuple[str, ...]:
    names = (
        (columns,)
        if isinstance(columns, str) or not isinstance(columns, Iterable)
        else tuple(columns)
    )
    if not all(isinstance(name, str) for name in names):
        raise TypeError("columns must be a name or a list of names")
    if not names or len(set(names)) < len(names):
        raise ValueError("columns must have at least one name, and none twice")
    return names
