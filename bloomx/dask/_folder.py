"""A sharded filter as a folder: a manifest, and an ordinary bloomx file for each shard.

A save writes its shards under new names and then replaces the manifest, which is the one step
that switches from the old filter to the new. Only then does it delete the old shards.
"""

import contextlib
import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bloomx
from bloomx._errors import FileLockedError, FormatError
from bloomx._files import format as file_format
from bloomx._files.locks import NO_LOCKS
from bloomx._files.writing import copy_access, replace_file, sync_folder
from bloomx._filters.mixins import SupportsMerge
from bloomx.dask import _manifest
from bloomx.dask._manifest import Manifest

MANIFEST_NAME = "bloomx-manifest"
_LOCK_NAME = "bloomx-lock"
_SHARD_NAME = re.compile(rf"shard-({_manifest.GENERATION})-\d{{5}}\.bloomx")
_TEMPORARY_NAME = re.compile(rf"\.({_SHARD_NAME.pattern}|{MANIFEST_NAME})\.\w+\.tmp")
_SPOOL_NAME = re.compile(r"spool-[0-9a-f]{32}\.tmp")
_HEADER_CHECKSUM = slice(16, 20)


class ShardFile(NamedTuple):
    path: Path
    checksum: int

    def spec(self) -> file_format.Spec:
        """The shard's spec, after a check that this is the file that the manifest means."""
        try:
            header, checksum = _read_header(self.path)
        except FileNotFoundError:
            raise FormatError(
                f"{self.path} is missing: the folder is incomplete, or this machine does not "
                "share it, or it has been saved over and must be loaded again"
            ) from None
        if checksum != self.checksum:
            raise FormatError(f"{self.path} is not the shard that the manifest lists")
        return header.spec

    def open(self, verify: bool = False) -> Any:
        self.spec()
        with _naming(self.path):
            return bloomx.load(self.path, mmap_mode="r", verify=verify)

    def verify(self) -> None:
        self.open(verify=True).close()

    def copy_to(self, path: Path) -> int:
        with self.open(verify=True) as shard:
            return write_shard(shard, path)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def _read_header(path: Path) -> tuple[file_format.Header, int]:
    with path.open("rb") as file, _naming(path):
        start = file.read(file_format.MAX_HEADER_BYTES)
        header = file_format.parse_header(start, os.fstat(file.fileno()).st_size)
    return header, int.from_bytes(start[_HEADER_CHECKSUM], "little")


def new_generation() -> str:
    return secrets.token_hex(8)


def shard_path(folder: Path, generation: str, number: int) -> Path:
    return folder / f"shard-{generation}-{number:05}.bloomx"


def new_spool_path(folder: Path) -> Path:
    return folder / f"spool-{secrets.token_hex(16)}.tmp"


def shard_files(folder: Path, manifest: Manifest) -> list[ShardFile]:
    return [
        ShardFile(shard_path(folder, manifest.generation, number), checksum)
        for number, checksum in enumerate(manifest.checksums)
    ]


def write_shard(shard: SupportsMerge, path: Path) -> int:
    """Save a shard, and return its checksum for the manifest."""
    shard.save(path)
    return _read_header(path)[1]


def read_manifest(folder: Path) -> Manifest:
    try:
        with (folder / MANIFEST_NAME).open("rb") as file, _naming(folder):
            return Manifest.from_bytes(file.read(_manifest.MAX_BYTES + 1))
    except FileNotFoundError:
        if not folder.is_dir():
            raise
        raise FormatError(f"{folder} has no {MANIFEST_NAME}: no save has finished there") from None
    except NotADirectoryError:
        raise FormatError(f"{folder} is a file, not the folder of a ShardedFilter") from None


@contextlib.contextmanager
def saving(folder: Path) -> Iterator[None]:
    """Keep other savers out, and delete temporary files and shards that the manifest lacks."""
    folder.mkdir(exist_ok=True)
    sync_folder(folder.parent)
    with (folder / _LOCK_NAME).open("ab") as lock, contextlib.ExitStack() as unlock:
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
            _delete_unlisted(folder)  # first, as what a crash left may be filling the disk
            yield
        finally:
            _delete_unlisted(folder)


def commit(folder: Path, manifest: Manifest) -> None:
    path, shards, replaced = folder / MANIFEST_NAME, shard_files(folder, manifest), []
    with contextlib.suppress(FormatError, OSError):
        replaced = shard_files(folder, read_manifest(folder))
    for shard in shards:
        shard.spec()  # a worker may have written to a folder of its own machine
        for model in replaced[:1]:
            with contextlib.suppress(OSError), shard.path.open("rb") as new:
                copy_access(model.path, model.path.stat(), new.fileno())
    with replace_file(path) as file:
        file.write(manifest.to_bytes())
    for old in {shard.path for shard in replaced} - {shard.path for shard in shards}:
        with contextlib.suppress(OSError):  # by name, as the folder may not allow listing
            old.unlink()


def _delete_unlisted(folder: Path) -> None:
    listed = _listed_generation(folder)
    for path in folder.glob("*"):  # none, if the folder may not be listed
        shard = _SHARD_NAME.fullmatch(path.name)
        is_temporary = _TEMPORARY_NAME.fullmatch(path.name) or _SPOOL_NAME.fullmatch(path.name)
        if is_temporary or (shard and listed is not None and shard[1] != listed):
            with contextlib.suppress(OSError):  # it then only takes space, until the next save
                path.unlink()


def _listed_generation(folder: Path) -> str | None:
    """None if the manifest is unreadable, as there is then no telling which shards matter."""
    try:
        return read_manifest(folder).generation if (folder / MANIFEST_NAME).exists() else ""
    except (FormatError, OSError):
        return None
