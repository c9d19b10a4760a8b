# distutils: sources = bloomx/_filters/index/stripes.c
"""Makes and searches the stripes of stripes.h."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from bloomx._memory import allocate, check_size

cnp.import_array()


cdef extern from "_filters/index/stripes.h" nogil:
    enum:
        BX_STRIPE_WORDS, BX_STRIPE_KEYS

    ctypedef struct bx_stripe:
        uint8_t* bits
        uint64_t slice, slices, width

    ctypedef struct bx_columns:
        const uint8_t* bits
        uint64_t width, first, count

    ctypedef struct bx_stripe_hits:
        uint16_t* keys
        uint64_t* columns

    size_t bx_stripe_words(const bx_stripe*)
    void bx_stripe_add(const bx_stripe*, const uint64_t*, size_t)
    size_t bx_stripe_sift(
        const bx_stripe*, const uint64_t*, const uint64_t*, size_t, bx_stripe_hits*
    )
    void bx_stripe_join(const bx_stripe*, const bx_columns*, size_t, uint64_t, uint64_t)
    int __builtin_ctzll(unsigned long long)


cdef enum:
    _WIDEST = 512
    _NARROW = 32
    _JOINED_ROWS = 1 << 18  # between two looks for Ctrl-C

WIDEST, NARROW = _WIDEST, _NARROW


def stripe_bytes(num_rows, num_hashes, width):
    """The size of a section. A geometry that is not valid is a ValueError."""
    if not 1 <= num_hashes <= min(num_rows, 64) or num_rows % num_hashes:
        raise ValueError(f"a stripe cannot have {num_rows} rows for {num_hashes} hashes")
    if not 1 <= width <= _WIDEST or (width > _NARROW and width % _NARROW):
        raise ValueError(f"a stripe cannot have {width} columns")
    check_size(size := (num_rows * width + 63) // 64 * 8 + 8)
    return size


@cython.final
cdef class Stripe:
    """Once it is filled it never changes, so any thread may read it without a lock."""

    cdef bx_stripe raw
    cdef readonly cnp.ndarray section
    cdef readonly object size

    def __cinit__(self, size, width, section=None):
        num_rows, num_hashes = self.size = size
        length = stripe_bytes(num_rows, num_hashes, width)
        self.section = allocate(length) if section is None else section
        cdef const uint8_t[::1] bits = self.section
        if bits.shape[0] != length:
            raise ValueError("the section does not have the size of the stripe")
        self.raw = bx_stripe(<uint8_t*>&bits[0], num_rows // num_hashes, num_hashes, width)

    @property
    def width(self):
        return self.raw.width

    def add(self, const uint64_t[::1] hashes):
        if self.raw.width != 1 or not cnp.PyArray_ISWRITEABLE(self.section):
            raise ValueError("only a new stripe of one column takes keys")
        if hashes.shape[0]:
            with nogil:
                bx_stripe_add(&self.raw, &hashes[0], hashes.shape[0])


def joined(list parts not None):
    """A new stripe of these ``(stripe, first column, count)``."""
    cdef bx_columns columns[_WIDEST]
    cdef Stripe part, whole = Stripe(parts[0][0].size, sum([count for _, _, count in parts]))
    cdef size_t part_count = 0
    cdef uint64_t row = 0, end, rows = whole.raw.slice * whole.raw.slices
    for part, first, count in parts:
        if part.size != whole.size or not 0 <= first < first + count <= part.width:
            raise ValueError("these are not columns of stripes of one size")
        columns[part_count] = bx_columns(part.raw.bits, part.raw.width, first, count)
        part_count += 1
    while row < rows:
        PyErr_CheckSignals()
        end = min(row + _JOINED_ROWS, rows)
        with nogil:
            bx_stripe_join(&whole.raw, columns, part_count, row, end)
        row = end
    return whole


@cython.final
cdef class NumberedStripe:
    """A stripe with the number of each column's set, or -1. It never changes."""

    cdef readonly Stripe stripe
    cdef readonly cnp.ndarray numbers
    cdef readonly size_t num_sets
    cdef const int32_t* owners
    cdef uint64_t in_use[BX_STRIPE_WORDS]

    def __cinit__(self, Stripe stripe not None, numbers):
        cdef const int32_t[::1] owners = numbers
        cdef size_t column
        if <size_t>owners.shape[0] != stripe.raw.width:
            raise ValueError("every column needs a number")
        self.stripe, self.numbers, self.owners = stripe, numbers, &owners[0]
        for column in range(stripe.raw.width):
            if owners[column] >= 0:
                self.in_use[column // 64] |= <uint64_t>1 << column % 64
                self.num_sets += 1

    def without(self, column):
        numbers = self.numbers.copy()
        numbers[column] = -1
        return NumberedStripe(self.stripe, numbers)


ctypedef struct Searched:
    bx_stripe stripe
    const int32_t* owners


@cython.final
cdef class Search:
    """Asks numbered stripes. ``in_use`` has a row of bits for each: its columns that have a set."""

    cdef tuple stripes
    cdef cnp.ndarray memory
    cdef Searched* searched
    cdef readonly cnp.ndarray in_use

    def __cinit__(self, stripes):
        self.stripes = tuple(stripes)
        self.in_use = np.empty((len(self.stripes), BX_STRIPE_WORDS), np.uint64)
        self.memory = np.empty(sizeof(Searched) // 8 * len(self.stripes), np.uint64)
        self.searched = <Searched*>cnp.PyArray_DATA(self.memory)
        cdef uint64_t* in_use = <uint64_t*>cnp.PyArray_DATA(self.in_use)
        cdef NumberedStripe one
        cdef Py_ssize_t i
        for i in range(len(self.stripes)):
            one = <NumberedStripe?>self.stripes[i]
            self.searched[i].stripe = one.stripe.raw
            self.searched[i].owners = one.owners
            memcpy(in_use + i * BX_STRIPE_WORDS, one.in_use, sizeof(one.in_use))

    def numbers_outside(self, mask):
        """The numbers of the sets whose columns are not in a mask like ``in_use``."""
        outside = self.in_use & ~mask
        cdef const uint64_t[:, ::1] columns = outside
        cdef size_t size = 0, number, word
        cdef uint64_t bits
        cdef int32_t[::1] found = np.empty(64 * np.count_nonzero(outside), np.int32)
        for number in range(<size_t>columns.shape[0]):
            for word in range(<size_t>BX_STRIPE_WORDS):
                bits = columns[number, word]
                while bits:
                    found[size] = self.searched[number].owners[64 * word + __builtin_ctzll(bits)]
                    size, bits = size + 1, bits & (bits - 1)
        return found.base[:size]

    def without_hits(self, const uint64_t[::1] hashes, wanted):
        """Of the columns in a mask like ``in_use``, those that hold none of the keys."""
        cdef uint64_t[:, ::1] left = wanted & self.in_use
        cdef const bx_stripe* stripe
        cdef size_t total = hashes.shape[0], number, done, words, count, hit, word
        cdef bx_stripe_hits hits
        with nogil:
            for number in range(<size_t>left.shape[0]):
                stripe = &self.searched[number].stripe
                words, done = bx_stripe_words(stripe), 0
                while done < total:
                    count = min(total - done, <size_t>BX_STRIPE_KEYS)
                    for hit in range(
                        bx_stripe_sift(stripe, &left[number, 0], &hashes[done], count, &hits)
                    ):
                        for word in range(words):
                            left[number, word] &= ~hits.columns[hit * words + word]
                    done += count
        return left.base

    def pairs(self, const uint64_t[::1] hashes):
        """``key << 32 | set`` for each match, in no order."""
        cdef const uint64_t[:, ::1] in_use = self.in_use
        cdef const bx_stripe* stripe
        cdef uint64_t[::1] found = np.empty(4 * _WIDEST, np.uint64)
        cdef size_t total = hashes.shape[0], size = 0, number, done, words, count, hit, word
        cdef uint64_t bits, key
        cdef bx_stripe_hits hits
        with nogil:
            for number in range(<size_t>in_use.shape[0]):
                stripe = &self.searched[number].stripe
                words, done = bx_stripe_words(stripe), 0
                while done < total:
                    count = min(total - done, <size_t>BX_STRIPE_KEYS)
                    for hit in range(
                        bx_stripe_sift(stripe, &in_use[number, 0], &hashes[done], count, &hits)
                    ):
                        if size + _WIDEST > <size_t>found.shape[0]:
                            with gil:
                                found = np.resize(found.base, 2 * found.shape[0])
                        key = (done + hits.keys[hit]) << 32
                        for word in range(words):
                            bits = hits.columns[hit * words + word]
                            while bits:
                                found[size] = key | <uint64_t>self.searched[number].owners[
                                    64 * word + __builtin_ctzll(bits)
                                ]
                                size, bits = size + 1, bits & (bits - 1)
                    done += count
        return found.base[:size]
