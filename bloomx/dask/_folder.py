"""A sharded filter as a folder: a manifest, and an ordinary bloomx file for each shard."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

from bloomx._errors import FormatError
from bloomx._files import format as file_format
from bloomx._files.loading import load_as
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import save_at
from bloomx._filters.mixins import SupportsMerge
from bloomx._types import FilePath, StorageOptions
from bloomx.dask import _manifest
from bloomx.dask._manifest import Manifest

MANIFEST_NAME = "bloomx-manifest"
_HEADER_CHECKSUM = slice(16, 20)


def find_folder(path: FilePath, storage_options: StorageOptions) -> Place:
    """In a form that means the same to every worker."""
    place = locate(path, storage_options)
    return locate(os.path.realpath(place.path)) if place.path else (place / MANIFEST_NAME).parent


class ShardFile(NamedTuple):
    path: Place
    checksum: int

    def spec(self) -> file_format.Spec:
        """The shard's spec, after a check that this is the file that the manifest means."""
        with self._expecting_file():
            header, checksum = _read_header(self.path)
        if checksum != self.checksum:
            raise FormatError(f"{self.path} is not the shard that the manifest lists")
        return header.spec

    def open(self, verify: bool = False) -> Any:
        """A map of a local file. A download is always verified, which costs little beside it."""
        self.spec()
        with self._expecting_file(), _naming(self.path):
            is_local = self.path.path is not None
            return load_as(object, self.path, "r" if is_local else None, verify or not is_local)

    def verify(self) -> None:
        self.open(verify=True).close()

    def copy_to(self, path: Place) -> int:
        with self.open(verify=True) as shard:
            return write_shard(shard, path)

    @contextlib.contextmanager
    def _expecting_file(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise FormatError(
                f"{self.path} is missing: the folder is incomplete, or this machine does not "
                "share it, or it has been saved over and must be loaded again"
            ) from None


@contextlib.contextmanager
def _naming(path: Place) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def _read_header(path: Place) -> tuple[file_format.Header, int]:
    size, start = path.entry().size, path.read_range(0, file_format.MAX_HEADER_BYTES)
    with _naming(path):
        header = file_format.parse_header(start, size)
    return header, int.from_bytes(start[_HEADER_CHECKSUM], "little")


def new_generation() -> str:
    return secrets.token_hex(8)


def shard_path(folder: Place, generation: str, number: int) -> Place:
    return folder / f"shard-{generation}-{number:05}.bloomx"


def new_spool_path(folder: Place, generation: str) -> Place:
    return folder / f"spool-{generation}{secrets.token_hex(8)}.tmp"


def shard_files(folder: Place, manifest: Manifest) -> list[ShardFile]:
    return [
        ShardFile(shard_path(folder, manifest.generation, number), checksum)
        for number, checksum in enumerate(manifest.checksums)
    ]


def write_shard(shard: SupportsMerge, path: Place) -> int:
    """Save a shard, and return its checksum for the manifest."""
    save_at(shard, path)
    return _read_header(path)[1]


def read_manifest(folder: Place) -> Manifest:
    try:
        data = (folder / MANIFEST_NAME).read_range(0, _manifest.MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        if folder.entry().is_folder:
            problem = f"has no {MANIFEST_NAME}: no save has finished there"
        else:
            problem = "is a file, not the folder of a ShardedFilter"
        raise FormatError(f"{folder} {problem}") from None
    with _naming(folder):
        return Manifest.from_bytes(data)
