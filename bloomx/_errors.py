"""The library's exceptions and warnings."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

_Error = TypeVar("_Error", bound=BaseException)
_PACKAGE_FOLDER = str(Path(__file__).parent / "_")[:-1]


class BloomxError(Exception):
    """The base of bloomx's own errors. Bad arguments raise plain TypeError or ValueError.

    >>> issubclass(bloomx.FormatError, bloomx.BloomxError)
    True
    """


class FormatError(BloomxError, ValueError):
    """The data is damaged, or is not in a format that this release knows.

    >>> bloomx.from_bytes(b"hello")
    Traceback (most recent call last):
    bloomx.FormatError: not a bloomx file: ...
    """


class IncompatibleFiltersError(BloomxError, ValueError):
    """Two structures differ in kind, scheme, seed, spelling or geometry, and do not combine.

    >>> bloomx.BloomFilter(10, seed=1) | bloomx.BloomFilter(10, seed=2)
    Traceback (most recent call last):
    bloomx.IncompatibleFiltersError: the filters differ in seed: 1 and 2
    """


class FilterFullError(BloomxError):
    """A key does not fit. In a batch, exactly the keys before ``index`` went in.

    >>> try:
    ...     bloomx.CuckooFilter(100).update(["again"] * 20)
    ... except bloomx.FilterFullError as error:
    ...     print(error.index)
    8
    """

    index: int


class FilterAccessError(BloomxError, ValueError):
    """The filter is closed, or it is read-only and was asked to change.

    >>> f = bloomx.BloomFilter(10)
    >>> f.close()
    >>> f.add("a")
    Traceback (most recent call last):
    bloomx.FilterAccessError: this BloomFilter is closed
    """


class FileLockedError(BloomxError, OSError):
    """Another writer has the file open.

    >>> bloomx.BloomFilter(10).save("seen.bloomx")
    >>> with bloomx.load("seen.bloomx", mmap_mode="r+"):
    ...     bloomx.load("seen.bloomx", mmap_mode="r+")
    Traceback (most recent call last):
    bloomx.FileLockedError: seen.bloomx is open with mmap_mode='r+', ...
    """


class SharedKeyError(ValueError):
    """A key to exclude, at ``index`` among those, is also one to add."""

    index: int


class BloomxWarning(UserWarning):
    """The base of bloomx's warnings.

    >>> import warnings
    >>> warnings.simplefilter("error", bloomx.BloomxWarning)
    """


class CapacityWarning(BloomxWarning):
    """A filter holds so many keys that its error rate has doubled, or an index is asked too many.

    >>> import warnings
    >>> with warnings.catch_warnings(action="error"):
    ...     bloomx.BloomFilter(100).update(range(200))
    Traceback (most recent call last):
    bloomx.CapacityWarning: this BloomFilter is filled beyond its capacity of 100 keys: ...
    """


class KeyTypeWarning(BloomxWarning):
    """A key, or a whole batch, is of a type that the filter was never given.

    >>> import warnings
    >>> with warnings.catch_warnings(action="error"):
    ...     bloomx.BloomFilter.from_keys([17]).contains_many(["17"])
    Traceback (most recent call last):
    bloomx.KeyTypeWarning: the keys asked for are text, but this filter was given only integers...
    """


class UnclosedFileWarning(BloomxWarning):
    """A file's last writer did not close it, so its payload has no checksum to verify.

    To refuse such files instead:

    >>> import warnings
    >>> warnings.simplefilter("error", bloomx.UnclosedFileWarning)
    """


def at_index(error: _Error, index: int, note: str = "") -> _Error:
    """The error, told how many keys of its batch came before it. ``note`` may show that by {}."""
    with contextlib.suppress(AttributeError):  # an iterator's own error may have a fixed `index`
        error.index = int(index)  # type: ignore[attr-defined]
    if note:
        error.add_note(note.format(f"{index:,}"))
    return error


def index_of(error: BaseException) -> int | None:
    return vars(error).get("index")


@contextlib.contextmanager
def reindexing(in_whole: Callable[[int], int], note: str = "") -> Iterator[None]:
    """Turns the ``index`` of an error in some part of a batch into its place in the whole."""
    try:
        yield
    except BaseException as error:
        if (index := index_of(error)) is not None:
            at_index(error, in_whole(index), note)
        raise


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def warn(message: str, category: type[BloomxWarning] = BloomxWarning) -> None:
    """Warn in the name of the first caller outside bloomx."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
