"""The sets of a dataset's files, and how they keep up with it."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from bloomx._engine.locking import Hold
from bloomx._files.place import Place
from bloomx._files.structure import add_key_type
from bloomx._filters.index.base import NewSet, SetIndex
from bloomx._filters.index.size_classes import MAX_SETS
from bloomx._filters.index.view import View
from bloomx._keys.columns import Reader
from bloomx._keys.spelling import Rules
from bloomx._progress import progress_bar
from bloomx._tables.lakes.opening import find_log, log_of
from bloomx._tables.lakes.snapshot import Log
from bloomx._threads import map_blocks, thread_count
from bloomx._types import FilePath, LakeTable, StorageOptions
from bloomx.interop._dataset import spans
from bloomx.interop._dataset.contents import Contents, FolderContents, TableContents
from bloomx.interop._dataset.listing import WHOLE, Access, Dataset, Version, outwait
from bloomx.interop._dataset.notes import Notes, Record
from bloomx.interop._dataset.reading import KeyColumns

Source: TypeAlias = FilePath | Iterable[FilePath] | LakeTable

_MOST_THREADS = 8  # each holds the hashes of one file
_UNKNOWN = Version(None)
_KEYS_TO_CONFIRM = 1000  # of a file that was indexed without a digest


class State(NamedTuple):
    """The index and its dataset at one moment."""

    view: View
    contents: Contents
    fresh: dict[str, Record]  # the files that are as they were when they were read
    stale: list[str]  # the others


class DatasetIndex(SetIndex):
    _OWN = SetIndex._OWN | {"_log", "_confirmed"}

    _notes: Notes
    _log: Log | None = None
    _confirmed: frozenset[tuple[str, Version]] = frozenset()  # files that a move has left alike
    # These may be secret, so no file gets them.
    _storage_options: StorageOptions = None
    _secret_urls: dict[str, str] | None = None

    def __len__(self) -> int:
        with self._reading():
            return len(self._notes.records)

    def copy(self) -> Self:
        made = super().copy()
        made._log = self._log
        return made

    copy.__doc__ = SetIndex.copy.__doc__

    def _set_up(
        self,
        source: Source,
        options: StorageOptions,
        columns: tuple[str, ...],
        error_rate: float,
        spelling: Rules,
    ) -> State:
        contents, dataset, access, log = _opened(source, options, columns)
        if len(set(names := contents.spelled_columns())) < len(names):
            raise ValueError(f"the key has a column twice: {list(names)}")
        self._start(error_rate, 0, spelling, Notes(dataset, names, {}).to_json(()))
        self._log, (self._storage_options, self._secret_urls) = log, access
        return State(self._size_classes.view(), contents, {}, list(contents.versions))

    def _move_to(self, source: Source, options: StorageOptions) -> None:
        old = self._notes
        contents, dataset, access, log = _opened(source, options, old.columns, old)
        if isinstance(source, str | os.PathLike | Place) and dataset.patterns == WHOLE and not log:
            alike = old.dataset._replace(root=dataset.root)
            dataset = alike if alike != dataset and alike.files(access) else dataset
        with Hold(write=self):  # the sets do not change, so a read-only map allows it
            self._require_access(False)
            records = self._notes.records
            if dataset.root != old.dataset.root:
                records = {
                    name: record._replace(version=Version(record.version.portable))
                    for name, record in records.items()
                }
            self._notes = Notes(dataset, contents.columns, records, contents.note)
            self._log, (self._storage_options, self._secret_urls) = log, access
            self._confirmed = frozenset()

    @property
    def _access(self) -> Access:
        return Access(self._storage_options, self._secret_urls or {})

    def _state(self, unchanged: bool, may_probe: bool) -> State:
        with self._reading():
            view, notes, log = self._size_classes.view(), self._notes, self._log
            records, access = dict(notes.records), self._access
        if log is None and (notes.table or (may_probe and notes.may_be_of_a_table)):
            (root,) = notes.dataset.places([""], access)
            log = self._log = log_of(notes.table.format, root) if notes.table else find_log(root)
        if log:
            if not unchanged:
                log.require_latest()
            contents: Contents = TableContents(log, notes.columns, notes.table)
        elif unchanged:
            versions = {name: records[name].version for name in sorted(records)}
            contents = FolderContents(notes.dataset, access, versions, notes.columns)
            return State(view, contents, records, [])
        else:
            versions = notes.dataset.files(access, records)
            contents = FolderContents(notes.dataset, access, versions, notes.columns)
        fresh, moved = {}, []
        for name, now in contents.versions.items():
            if (record := records.get(name)) and now.portable is not None:
                if record.version == now or (name, now) in self._confirmed:
                    fresh[name] = record
                elif record.version == (now.portable, None):
                    moved.append(name)
        if moved:
            fresh |= {name: records[name] for name in self._confirm(view, contents, records, moved)}
        return State(view, contents, fresh, [one for one in contents.versions if one not in fresh])

    def _confirm(
        self, view: View, contents: Contents, records: dict[str, Record], moved: list[str]
    ) -> list[str]:
        """Those that are the same files. Others may have the same names, sizes and times."""

        def is_same(name: str) -> bool:
            with contextlib.suppress(FileNotFoundError, TypeError, ValueError):
                file, fetched = contents.open(name)
                if records[name].digest is not None:
                    return records[name].digest == fetched.digest
                keys = KeyColumns(file, contents.columns, contents.partition(name)).keys(file)
                first = (one.window(0, _KEYS_TO_CONFIRM) for one in itertools.islice(keys, 1))
                hashes = self._hashed(Reader(first))[0]
                sets = view.matches(hashes, 1)[1].tolist()
                return [view.names[at] for at in sets].count(name) == len(hashes)
            return False

        answers = map_blocks(is_same, moved, contents.requests_at_once)
        same = list(itertools.compress(moved, answers))
        self._confirmed |= {(name, contents.versions[name]) for name in same}
        return same

    def _catch_up(self, state: State, threads: int | None, progress: bool) -> list[str]:
        view, contents, fresh, stale = state
        workers, listed = min(thread_count(threads), _MOST_THREADS), contents.versions
        outwait((listed[name] for name in stale), contents.requests_at_once == 1)
        # Half of the room is left for later files.
        most = min(max((MAX_SETS - len(view.names)) // (2 * len(stale) or 1), 1), spans.MOST_SPANS)
        read = functools.partial(self._read_sets, contents, most, 1 if stale[1:] else workers)
        with self._writing():
            notes, old = self._notes, spans.sets_by_file(self._size_classes.view().names)
            if self._log:
                notes.dataset, notes.table = Dataset(str(self._log.place), WHOLE), contents.note
                notes.columns = contents.columns
            for name in notes.records.keys() - listed:  # in an order that suits Ctrl-C
                notes.records[name] = notes.records[name]._replace(version=_UNKNOWN)
                self._remove_sets(old.get(name, ()))
                del notes.records[name]
            for name in fresh.keys() & notes.records:  # after a move, it gets a change time again
                notes.records[name] = notes.records[name]._replace(version=listed[name])
        with (
            contextlib.closing(map_blocks(read, stale, workers)) as results,
            progress_bar(progress, "indexing", len(stale), " files") as advance,
        ):
            for name, (record, sets) in zip(stale, results, strict=True):
                with self._writing():  # in an order in which Ctrl-C leaves the file stale
                    self._notes.records[name] = record._replace(version=_UNKNOWN)
                    for set_name, new in sets.items():
                        add_key_type(self, new.key_type)
                        self._size_classes.put(set_name, new.column)
                    self._remove_sets(set(old.get(name, ())) - sets.keys())
                    self._notes.records[name] = record
                advance(1)
        return [place.address for place in contents.places(stale)]

    def _read_sets(
        self, contents: Contents, most_spans: int, threads: int, name: str
    ) -> tuple[Record, dict[str, NewSet]]:
        from bloomx._tables.parquet_file import naming_errors  # which needs the extra

        file, fetched = opened = contents.open(name, keeps_deleted=True)
        with naming_errors(file.name):
            key = KeyColumns(file, contents.columns, contents.partition(name))
            record = Record(contents.versions[name], key.types, fetched.digest)
            if (parts := spans.spans_for(file.group_rows, most_spans))[1:] and any(key.names):
                shares = [key.keys(opened.of_groups(span)) for span in parts]
                if sets := self._new_shares(shares, threads):
                    names = (spans.set_name(name, span) for span in parts)
                    return record, dict(zip(names, sets, strict=True))
            return record, {name: self._new_set(key.keys(file), threads)}

    def _remove_sets(self, names: Iterable[str]) -> None:
        for name in filter(self._size_classes.__contains__, names):
            self._size_classes.remove(name)

    @classmethod
    def _parse_notes(cls, notes: dict[str, Any], names: Sequence[str]) -> Notes:
        return Notes.from_json(notes, names)

    def _notes_for(self, names: Sequence[str]) -> dict[str, Any]:
        return self._notes.to_json(names)


def _opened(
    source: Source, options: StorageOptions, columns: tuple[str, ...], old: Notes | None = None
) -> tuple[Contents, Dataset, Access, Log | None]:
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    log = find_log(only, options)
    if log is None:
        dataset, access = Dataset.of(source, options)
        listed = dataset.files(access, old.records if old else (), strict=True)
        return FolderContents(dataset, access, listed, columns), dataset, access, None
    log.vouch()
    root, address = str(log.place), log.place.address
    contents = TableContents(log, columns, old.table if old else None)
    access = Access(options, {"": address} if address != root else {})
    return contents, Dataset(root, WHOLE), access, log
