"""A sharded filter as a folder: a manifest, and an ordinary bloomx file for each shard."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from bloomx._errors import FormatError
from bloomx._files import format as file_format
from bloomx._files.loading import load_as
from bloomx._files.places import locate
from bloomx._files.remote import Entry, Remote
from bloomx._files.stored import save_at
from bloomx._filters.mixins import SupportsMerge
from bloomx._types import FilePath, StorageOptions
from bloomx.dask import _manifest
from bloomx.dask._manifest import Manifest

AnyPath: TypeAlias = Path | Remote

MANIFEST_NAME = "bloomx-manifest"
_HEADER_CHECKSUM = slice(16, 20)


def find_folder(path: FilePath, storage_options: StorageOptions) -> AnyPath:
    """In a form that means the same to every worker."""
    place = locate(path, storage_options)
    return Path(place).resolve() if isinstance(place, str) else (place / MANIFEST_NAME).parent


class ShardFile(NamedTuple):
    path: AnyPath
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
            if isinstance(self.path, Remote):
                return load_as(object, self.path, None, True)
            return load_as(object, self.path, "r", verify)

    def verify(self) -> None:
        self.open(verify=True).close()

    def copy_to(self, path: AnyPath) -> int:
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
def _naming(path: AnyPath) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def read_range(path: AnyPath, start: int, size: int) -> bytes:
    """Fewer bytes if the file ends sooner."""
    if isinstance(path, Remote):
        return path.read_range(start, size)
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def _entry(path: AnyPath) -> Entry:
    return path.entry() if isinstance(path, Remote) else Entry(path.is_dir(), path.stat().st_size)


def _read_header(path: AnyPath) -> tuple[file_format.Header, int]:
    size = _entry(path).size
    start = read_range(path, 0, file_format.MAX_HEADER_BYTES)
    with _naming(path):
        header = file_format.parse_header(start, size)
    return header, int.from_bytes(start[_HEADER_CHECKSUM], "little")


def new_generation() -> str:
    return secrets.token_hex(8)


def shard_path(folder: AnyPath, generation: str, number: int) -> AnyPath:
    return folder / f"shard-{generation}-{number:05}.bloomx"


def new_spool_path(folder: AnyPath, generation: str) -> AnyPath:
    return folder / f"spool-{generation}{secrets.token_hex(8)}.tmp"


def shard_files(folder: AnyPath, manifest: Manifest) -> list[ShardFile]:
    return [
        ShardFile(shard_path(folder, manifest.generation, number), checksum)
        for number, checksum in enumerate(manifest.checksums)
    ]


def write_shard(shard: SupportsMerge, path: AnyPath) -> int:
    """Save a shard, and return its checksum for the manifest."""
    save_at(shard, locate(path))
    return _read_header(path)[1]


def read_manifest(folder: AnyPath) -> Manifest:
    try:
        data = read_range(folder / MANIFEST_NAME, 0, _manifest.MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        if _entry(folder).is_folder:
            problem = f"has no {MANIFEST_NAME}: no save has finished there"
        else:
            problem = "is a file, not the folder of a ShardedFilter"
        raise FormatError(f"{folder} {problem}") from None
    with _naming(folder):
        return Manifest.from_bytes(data)
