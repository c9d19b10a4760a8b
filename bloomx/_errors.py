"""The library's exceptions and warnings."""

import sys
import warnings
from pathlib import Path

_PACKAGE_FOLDER = str(Path(__file__).parent / "_")[:-1]


class BloomxError(Exception):
    """The base of bloomx's own errors. Bad arguments raise plain TypeError or ValueError."""


class FormatError(BloomxError, ValueError):
    """The data is damaged, or is not in a format that this release knows."""


class IncompatibleFiltersError(BloomxError, ValueError):
    """Two structures differ in kind, scheme, seed or geometry, so they cannot be combined."""


class FilterFullError(BloomxError):
    """A key does not fit. In a batch, exactly the keys before ``index`` went in."""

    index: int


class FilterAccessError(BloomxError, ValueError):
    """The filter is closed, or it is read-only and was asked to change."""


class FileLockedError(BloomxError, OSError):
    """Another writer has the file open."""


class BloomxWarning(UserWarning):
    """The base of bloomx's warnings."""


class CapacityWarning(BloomxWarning):
    """A filter holds so many keys that its false-positive rate has doubled."""


class KeyTypeWarning(BloomxWarning):
    """A whole batch asks for a family of keys that the filter was never given."""


class UnclosedFileWarning(BloomxWarning):
    """A file's last writer did not close it, so its payload has no checksum to verify."""


def warn(message: str, category: type[BloomxWarning]) -> None:
    """Warn in the name of the first caller outside bloomx."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
