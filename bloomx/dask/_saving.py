"""Replacing the sharded filter in a folder.

A save writes its shards under new names and then replaces the manifest, which is the one step
that switches from the old filter to the new. Only then does it delete the old shards.
"""

import contextlib
import fcntl
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from bloomx._errors import FileLockedError, FormatError
from bloomx._files.locks import NO_LOCKS
from bloomx._files.place import Place
from bloomx._files.writing import copy_access, sync_folder
from bloomx.dask._folder import MANIFEST_NAME, read_manifest, shard_files
from bloomx.dask._manifest import GENERATION, Manifest

_Commit: TypeAlias = Callable[[Manifest], None]

_LOCK_NAME = "bloomx-lock"
_SHARD_NAME = re.compile(rf"shard-({GENERATION})-\d{{5}}\.bloomx")
_TEMPORARY_NAME = re.compile(rf"\.({_SHARD_NAME.pattern}|{MANIFEST_NAME})\.\w+\.tmp")
_SPOOL_NAME = re.compile(rf"spool-({GENERATION})[0-9a-f]{{16}}\.tmp")


def saving(folder: Place, generation: str) -> contextlib.AbstractContextManager[_Commit]:
    """Gives the function that publishes a manifest, and clears up afterwards."""
    return _on_disk(folder, Path(folder.path)) if folder.path else _in_store(folder, generation)


@contextlib.contextmanager
def _in_store(folder: Place, generation: str) -> Iterator[_Commit]:
    """Without a lock, any other file may be a rival save's, so only its own are cleared up."""
    unwanted = [_SPOOL_NAME, _SHARD_NAME]

    def commit(manifest: Manifest) -> None:
        replaced = _prepare(folder, manifest)
        unwanted.remove(_SHARD_NAME)  # an upload that reports a failure may yet have arrived
        with (folder / MANIFEST_NAME).replacing() as file:
            file.write(manifest.to_bytes())
        _delete(replaced)

    try:
        yield commit
    finally:
        with contextlib.suppress(OSError):
            found = (form.fullmatch(name) for name, _ in folder.children() for form in unwanted)
            _delete(folder / name[0] for name in found if name and name[1] == generation)


@contextlib.contextmanager
def _on_disk(folder: Place, path: Path) -> Iterator[_Commit]:
    """Keep other savers out, and delete temporary files and shards that the manifest lacks."""

    def commit(manifest: Manifest) -> None:
        replaced = _prepare(folder, manifest)
        for model, shard in itertools.product(replaced[:1], shard_files(folder, manifest)):
            _copy_access(path / model.name, path / shard.path.name)
        with (folder / MANIFEST_NAME).replacing() as file:
            file.write(manifest.to_bytes())
        _delete(replaced)  # by name, as the folder may not allow listing

    path.mkdir(exist_ok=True)
    sync_folder(path.parent)
    with (path / _LOCK_NAME).open("ab") as lock, contextlib.ExitStack() as unlock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Closing is not enough: workers that were forked meanwhile share the lock.
            unlock.callback(fcntl.flock, lock, fcntl.LOCK_UN)
        except BlockingIOError:
            raise FileLockedError(f"another save to {folder} is under way") from None
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
        try:
            _delete(_unlisted(folder))  # first, as what a crash left may be filling the disk
            yield commit
        finally:
            _delete(_unlisted(folder))


def _prepare(folder: Place, manifest: Manifest) -> list[Place]:
    """Check the new shards, and return those that they replace."""
    for shard in shard_files(folder, manifest):
        shard.spec()  # a worker may have written to a folder of its own machine
    with contextlib.suppress(FormatError, OSError):
        if (old := read_manifest(folder)).generation != manifest.generation:
            return [shard.path for shard in shard_files(folder, old)]
    return []


def _copy_access(model: Path, path: Path) -> None:
    with contextlib.suppress(OSError), path.open("rb") as file:
        copy_access(model, model.stat(), file.fileno())


def _delete(paths: Iterable[Place]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # it then only takes space
            path.unlink()


def _unlisted(folder: Place) -> Iterator[Place]:
    listed = _listed_generation(folder)
    with contextlib.suppress(OSError):  # the folder need not allow listing
        for name, _ in folder.children():
            shard = _SHARD_NAME.fullmatch(name)
            is_temporary = _TEMPORARY_NAME.fullmatch(name) or _SPOOL_NAME.fullmatch(name)
            if is_temporary or (shard and listed is not None and shard[1] != listed):
                yield folder / name


def _listed_generation(folder: Place) -> str | None:
    """None if the manifest is unreadable, as there is then no telling which shards matter."""
    try:
        return read_manifest(folder).generation if (folder / MANIFEST_NAME).find() else ""
    except (FormatError, OSError):
        return None
