# cython: cdivision=False
"""Zeroed, aligned memory for the cells of a filter. Compiled, for the sake of tiny filters."""

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

import contextlib
import mmap

import numpy as np

cnp.import_array()

cdef enum:
    CACHE_LINE = 64
    HUGE_PAGE = 2097152

MAX_BYTES = 2**40


def round_up(size, multiple):
    return -(-size // multiple) * multiple


def check_size(size):
    if size > MAX_BYTES:
        raise ValueError(f"this needs {size:,} bytes, beyond the limit of 1 TiB for one filter")


cpdef cnp.ndarray allocate(size):
    """``size`` zero bytes that start on a cache line, in huge pages where the system has them."""
    cdef cnp.npy_intp padded
    if 0 <= size < HUGE_PAGE // 2:
        padded = <cnp.npy_intp>size + CACHE_LINE
        return aligned(cnp.PyArray_ZEROS(1, &padded, cnp.NPY_UINT8, 0), CACHE_LINE, size)
    check_size(size)
    try:
        # Private, or a forked child would write into its parent's filter.
        pages = mmap.mmap(-1, round_up(size, HUGE_PAGE) + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size:,} bytes: {error.strerror}") from None
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return aligned(np.frombuffer(pages, np.uint8), HUGE_PAGE, size)


cdef cnp.ndarray aligned(cnp.ndarray memory, size_t alignment, cnp.npy_intp size):
    cdef size_t start = <size_t>cnp.PyArray_DATA(memory)
    start += -start % alignment
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(1, &size, cnp.NPY_UINT8, <void*>start)
    cnp.set_array_base(view, memory)
    return view


def copy_of(source, Py_ssize_t start=0, /):
    """A section with the bytes of a section or a bytes object, from ``start`` on."""
    cdef Py_ssize_t size = len(source) - start
    cdef cnp.ndarray copy = allocate(size)
    if type(source) is bytes and start >= 0 and size < HUGE_PAGE:
        memcpy(cnp.PyArray_DATA(copy), <const char*>source + start, size)
    else:
        copy[:] = np.frombuffer(source, np.uint8, offset=start)
    return copy


def has_bits_from(cnp.ndarray section not None, uint64_t first, /):
    """Whether a bit is set from bit ``first`` on. It is meant for the few at the end."""
    if cnp.PyArray_TYPE(section) != cnp.NPY_UINT8 or not cnp.PyArray_IS_C_CONTIGUOUS(section):
        raise TypeError("expected a section")
    cdef const uint8_t* data = <const uint8_t*>cnp.PyArray_DATA(section)
    cdef size_t at
    for at in range(first // 8, <size_t>cnp.PyArray_SIZE(section)):
        if data[at] >> (first % 8 if at == first // 8 else 0):
            return True
    return False
