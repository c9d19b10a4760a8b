"""Tells paths, URLs and open files apart."""

import io
import os
from typing import Any, Literal

from bloomx._files.local import LocalPath, OpenFile
from bloomx._files.place import Place
from bloomx._files.remote import Remote, is_url
from bloomx._types import StorageOptions


def locate(
    given: Any, storage_options: StorageOptions = None, use: Literal["read", "write"] | None = None
) -> Place:
    """With a ``use``, it may also be an open file that serves for that."""
    if isinstance(given, Place):
        return given
    if storage_options is not None and not hasattr(storage_options, "keys"):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    if use and (isinstance(given, io.IOBase) or not isinstance(given, str | bytes | os.PathLike)):
        if isinstance(given, io.TextIOBase):
            raise TypeError(f"the file is open for text: open it as binary, with mode '{use[0]}b'")
        if not hasattr(given, use):
            raise TypeError(f"expected a path, a URL or a binary file, not {type(given).__name__}")
        if storage_options:
            raise ValueError("storage_options are for URLs, not for a file that is open already")
        return OpenFile(given)
    if is_url(name := os.fsdecode(given)):
        remote = Remote(name, storage_options or {})
        return LocalPath(path) if (path := remote.local_path) else remote
    if storage_options:
        raise ValueError(f"storage_options are for URLs, such as s3://bucket/name, not for {name}")
    return LocalPath(name)
