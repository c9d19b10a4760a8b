"""Which Parquet files hold these keys."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from bloomx._engine.locking import Hold
from bloomx._errors import KeyTypeWarning, warn
from bloomx._extras import require
from bloomx._files.place import Place
from bloomx._files.structure import add_key_type
from bloomx._files.transfers import public_url
from bloomx._filters.index.base import NewSet, SetIndex
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._progress import progress_bar
from bloomx._threads import map_blocks, thread_count
from bloomx._types import FilePath, Keys, StorageOptions
from bloomx.interop._dataset.listing import Access, Dataset, Pattern, Version, outwait
from bloomx.interop._dataset.notes import Notes, Record
from bloomx.interop._dataset.query import Query
from bloomx.interop._dataset.reading import keys_of, names_in

Source: TypeAlias = FilePath | Iterable[FilePath]

_MOST_THREADS = 8  # each holds the hashes of one file
_UNKNOWN = Version(None)


class Located(NamedTuple):
    paths: list[str]
    stale: int  # how many of them are there only because they are new or have changed


class ParquetIndex(SetIndex):
    """Tells which files of a Parquet dataset may hold some keys. Make one with :meth:`build`.

    >>> import pyarrow as pa, pyarrow.parquet as pq
    >>> pq.write_to_dataset(pa.table({"id": [5, 7], "day": [1, 2]}), "t", ["day"])
    >>> index = bloomx.interop.ParquetIndex.build("t", "id")
    >>> pq.read_table(index.files([7]))["id"].to_pylist()
    [7]
    """

    _KIND = Kind.ParquetIndex

    _notes: Notes
    # These may be secret, so no file gets them.
    _storage_options: StorageOptions = None
    _secret_urls: dict[str, str] | None = None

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
        source : str, path or list
            A folder, a glob or a file, or a list of those. Each may be a URL.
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
        dataset, access = Dataset.of(source, storage_options)
        listed = dataset.files(access, strict=True)
        names = names_in(dict(zip(listed, dataset.places(listed, access), strict=True)), wanted)
        made._set_up(error_rate, spelling, Notes(dataset, _checked_columns(names), {}), access)
        made._catch_up(listed, threads, progress)
        return made

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the key's columns."""
        return self._notes.columns

    def files(
        self, keys: Keys, *, unchanged: bool = False, threads: int | None = None
    ) -> list[str]:
        """The absolute paths or URLs of the files that may hold any of the keys, in order.

        It lists the dataset, and includes every file that is new or has changed since it was read.
        With ``unchanged``, the caller vouches that there is none, and nothing is listed.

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
            dataset, known = self._notes.dataset, set(self._notes.records)
        return self._catch_up(dataset.files(self._access, known), threads, progress)

    def relocate(self, source: Source, *, storage_options: StorageOptions = None) -> None:
        """Say where the dataset is now, as for :meth:`build`, or just give its new folder.

        It is also the way to give a loaded index what is never saved: ``storage_options``, and
        a URL's password or signature.

        >>> import os, pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_to_dataset(pa.table({"id": [5]}), "old")
        >>> index = bloomx.interop.ParquetIndex.build("old", "id")
        >>> os.rename("old", "new")
        >>> index.relocate("new")
        >>> index.files([5]), index.files([6])
        (['.../new/...parquet'], [])
        """
        (dataset, access), old = Dataset.of(source, storage_options), self._notes.dataset
        dataset.files(access, self._notes.records, strict=True)
        if isinstance(source, str | os.PathLike | Place) and dataset.patterns == (Pattern("", ""),):
            alike = old._replace(root=dataset.root)
            dataset = alike if alike != dataset and alike.files(access) else dataset
        with Hold(write=self):  # the sets do not change, so a read-only map allows it
            self._require_access(False)
            records = self._notes.records
            if dataset.root != old.root:
                records = {
                    name: Record(Version(version.portable), types)
                    for name, (version, types) in records.items()
                }
            self._notes = Notes(dataset, self.columns, records)
            self._storage_options, self._secret_urls = access

    def _set_up(self, error_rate: float, spelling: Rules, notes: Notes, access: Access) -> None:
        self._start(error_rate, 0, spelling, notes.to_json(()))
        self._storage_options, self._secret_urls = access

    @property
    def _access(self) -> Access:
        return Access(self._storage_options, self._secret_urls or {})

    def _locate(self, keys: Keys, unchanged: bool, threads: int | None) -> Located:
        with self._reading():
            view, records = self._size_classes.view(), dict(self._notes.records)
            dataset, access = self._notes.dataset, self._access
        query = Query(keys, self.columns)
        names = set(self._candidates(view, query.keys, threads).names)
        misfits = {types: query.misfit(types) for types in {one.types for one in records.values()}}
        if unsure := [name for name in view.names if misfits[records[name].types]]:
            warn(
                f"{misfits[records[unsure[0]].types]}, so {len(unsure):,} files are named whatever "
                'they hold; convert the keys ("17" and 17 are different keys)',
                KeyTypeWarning,
            )
        names.update(unsure)
        stale = []
        if not unchanged:
            listed = dataset.files(access, records)
            if records and not listed:
                warn(f"no file of the dataset is left in {dataset_root(self)}")
            stale = _stale(listed, records)
            names = names.intersection(listed).union(stale)
        return Located([one.address for one in dataset.places(sorted(names), access)], len(stale))

    def _catch_up(
        self, listed: dict[str, Version], threads: int | None, progress: bool
    ) -> list[str]:
        workers = min(thread_count(threads), _MOST_THREADS)
        with self._writing():
            dataset, stale = self._notes.dataset, _stale(listed, self._notes.records)
        outwait(listed[name] for name in stale)
        places = dict(zip(stale, dataset.places(stale, self._access), strict=True))

        def read(name: str) -> tuple[str, NewSet, tuple[int, ...]]:
            with keys_of(places[name], name, self.columns) as (keys, types):
                return name, self._new_set(keys, 1 if stale[1:] else workers), tuple(types)

        with self._writing():
            self._forget_all_but(listed, set(stale))
        with (
            contextlib.closing(map_blocks(read, stale, workers)) as results,
            progress_bar(progress, "indexing", len(stale), " files") as advance,
        ):
            for name, new, types in results:
                with self._writing():  # in an order in which Ctrl-C leaves the file stale
                    self._notes.records[name] = Record(_UNKNOWN, types)
                    add_key_type(self, new.key_type)
                    self._size_classes.put(name, new.column)
                    self._notes.records[name] = Record(listed[name], types)
                advance(1)
        return [place.address for place in places.values()]

    def _forget_all_but(self, listed: dict[str, Version], stale: set[str]) -> None:
        records = self._notes.records
        for name in list(records):
            if name not in listed:
                records[name] = records[name]._replace(version=_UNKNOWN)
                if name in self._size_classes:
                    self._size_classes.remove(name)
                del records[name]
            elif name not in stale:  # after a move, this gives it a change time again
                records[name] = records[name]._replace(version=listed[name])

    @classmethod
    def _parse_notes(cls, notes: dict[str, Any], names: Sequence[str]) -> Notes:
        return Notes.from_json(notes, names)

    def _notes_for(self, names: Sequence[str]) -> dict[str, Any]:
        return self._notes.to_json(names)

    def _summary(self) -> str:
        columns = ", ".join(map(repr, self.columns))
        return f"{columns} in {len(self):,} files of {dataset_root(self)!r}, {self.nbytes:,} bytes"


def locate_files(index: ParquetIndex, keys: Keys, unchanged: bool, threads: int | None) -> Located:
    """:meth:`ParquetIndex.files`, for a caller that also reports how stale the index is."""
    return index._locate(keys, unchanged, threads)


def dataset_root(index: ParquetIndex) -> str:
    return public_url(index._notes.dataset.root)


def passed_over_by(index: ParquetIndex) -> list[str]:
    return index._notes.dataset.parts(index._access, index._notes.records).passed_over


def column_types(index: ParquetIndex) -> list[set[int]]:
    """For each column, the types that it has in any file."""
    every = {record.types for record in list(index._notes.records.values())}
    return [{types[part] for types in every} for part in range(len(index.columns))]


def _stale(listed: dict[str, Version], records: dict[str, Record]) -> list[str]:
    return [
        name
        for name, now in listed.items()
        if name not in records or not records[name].version.still_holds(now)
    ]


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
