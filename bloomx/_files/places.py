"""Tells paths, URLs and open files apart."""

import io
import os
from typing import Any, TypeAlias

from bloomx._files.remote import Remote, is_url
from bloomx._types import FilePath, StorageOptions

Place: TypeAlias = str | Remote


def locate(path: FilePath | Remote, storage_options: StorageOptions = None) -> Place:
    """A path on this machine, or a URL that leads elsewhere."""
    if isinstance(path, Remote):
        return path
    name = os.fsdecode(path)
    if is_url(name):
        remote = Remote(name, _checked(storage_options))
        return remote.local_path or remote
    if _checked(storage_options):
        raise ValueError(f"storage_options are for URLs, such as s3://bucket/name, not for {name}")
    return name


def _checked(storage_options: Any) -> dict[str, Any]:
    if storage_options is not None and not hasattr(storage_options, "keys"):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    return dict(storage_options or {})


def is_open_file(given: object, method: str, storage_options: StorageOptions) -> bool:
    """Whether it is a file object instead of a path or URL. One of no use is refused."""
    if isinstance(given, io.TextIOBase):
        raise TypeError(f"the file is open for text: open it with mode '{method[0]}b'")
    if not isinstance(given, io.IOBase) and isinstance(given, str | bytes | os.PathLike | Remote):
        return False
    if not hasattr(given, method):
        raise TypeError(f"expected a path, a URL or a binary file, not {type(given).__name__}")
    if storage_options:
        raise ValueError("storage_options are for URLs, not for a file that is open already")
    return True
