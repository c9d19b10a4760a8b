"""Zeroed, aligned memory for the cells of a filter."""

import contextlib
import mmap

import numpy as np

from bloomx._types import Section

MAX_BYTES = 2**40
CACHE_LINE = 64
_HUGE_PAGE = 2 << 20


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"this needs {size:,} bytes, beyond the limit of 1 TiB for one filter")


def allocate(size: int) -> Section:
    """``size`` zero bytes that start on a cache line, in huge pages where the system has them."""
    check_size(size)
    if size < _HUGE_PAGE // 2:
        return _aligned(np.zeros(size + CACHE_LINE, np.uint8), CACHE_LINE, size)
    try:
        # Private, or a forked child would write into its parent's filter.
        pages = mmap.mmap(-1, round_up(size, _HUGE_PAGE) + _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size:,} bytes: {error.strerror}") from None
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return _aligned(np.frombuffer(pages, np.uint8), _HUGE_PAGE, size)


def copy_of(section: Section) -> Section:
    copy = allocate(len(section))
    copy[:] = section
    return copy


def _aligned(memory: Section, alignment: int, size: int) -> Section:
    start = -memory.__array_interface__["data"][0] % alignment
    return memory[start : start + size]
