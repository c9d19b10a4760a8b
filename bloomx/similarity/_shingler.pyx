# distutils: sources = TEXT_SOURCES
"""The kernel through which the batch driver hands texts to a signer."""

from libc.stdint cimport SIZE_MAX, UINT32_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Task
from bloomx._primitives cimport (
    BX_BYTES, BX_MISSING, BX_TEXT, bx_key_data, bx_key_size, bx_keys, bx_prefetch, bx_splitmix,
)
from bloomx.similarity._signers cimport Signer, bx_buffer, bx_room

import numpy as np

from bloomx._engine.probes import Probes


cdef extern from "Python.h" nogil:
    uint32_t Py_UNICODE_TOLOWER(uint32_t point)  # a look-up in constant tables


cdef extern from "similarity/src/words.h" nogil:
    size_t bx_hash_words(int, const uint8_t*, size_t, const uint8_t*, uint64_t, uint64_t*)


cdef extern from "similarity/src/shingles.h" nogil:
    size_t bx_hash_characters(const uint8_t* text, size_t size, uint64_t seed, uint64_t* out)
    size_t bx_roll_shingles(int tier, uint64_t* hashes, size_t count, size_t width)


cdef extern from "similarity/src/cases.h" nogil:
    ctypedef struct bx_foldings:
        const uint16_t* places
        const uint32_t* pool

    size_t bx_lowercase(
        const uint8_t* text, size_t size, uint32_t (*lower)(uint32_t) noexcept nogil, uint8_t* out
    )
    size_t bx_fold(const uint8_t* text, size_t size, bx_foldings, uint8_t* out, size_t room)


cpdef enum Outcome:
    SIGNED
    NOT_TEXT
    NO_MEMORY


cdef struct Scratch:
    bx_buffer lowered
    bx_buffer hashes
    bx_buffer table


cdef uint32_t lower_point(uint32_t point) noexcept nogil:
    return Py_UNICODE_TOLOWER(point)


cdef void fetch_start(const uint8_t* text, size_t size) noexcept nogil:
    cdef size_t line
    for line in range(min(size // 64, <size_t>32)):
        bx_prefetch(text + 64 * line)


cdef size_t fold(
    const uint8_t* text, size_t size, bx_foldings foldings, bx_buffer* out
) noexcept nogil:
    """SIZE_MAX without the memory, or if the places of its words would not fit 32 bits."""
    cdef size_t folded = SIZE_MAX, room = size + 64
    while folded == SIZE_MAX and room <= UINT32_MAX and bx_room(out, room):
        folded, room = bx_fold(text, size, foldings, <uint8_t*>out.data, room), 2 * room
    return folded


cdef class TextKernel(Kernel):
    """Signs ``count`` texts as the rows from ``first`` on.

    Evaluate it with ``out=outcomes``: the place of a chunk's answers tells it their rows.
    A text of fewer than ``least_units`` words or characters counts as empty. ``classes`` and
    ``foldings`` are those of ``_characters``, or None for words between spaces and for no folding.
    """

    cdef readonly object outcomes
    cdef uint64_t[::1] outcome_view
    cdef Signer signer
    cdef uint64_t key_seed
    cdef size_t first, shingle_size, least_units
    cdef bint by_word, lowercase
    cdef const uint8_t* classes
    cdef bx_foldings foldings
    cdef object tables

    def __init__(
        self,
        Signer signer not None,
        size_t first,
        size_t count,
        *,
        uint64_t seed,
        bint by_word,
        size_t shingle_size,
        bint lowercase,
        const uint8_t[::1] classes,
        foldings,
        size_t least_units=0,
    ):
        if first + count > <size_t>signer.num_rows:
            raise RuntimeError("the texts changed while they were read")
        Kernel.__init__(self, Probes(seed))
        self.outcome_view = self.outcomes = np.zeros(count, np.uint64)
        self.signer, self.first, self.key_seed = signer, first, bx_splitmix(seed, 0)
        self.by_word, self.shingle_size, self.lowercase = by_word, shingle_size, lowercase
        self.least_units, self.tables = least_units, (classes, foldings)
        if classes is not None:
            self.classes = &classes[0]
        cdef const uint16_t[::1] places
        cdef const uint32_t[::1] pool
        if foldings is not None:
            places, pool = foldings
            self.foldings = bx_foldings(&places[0], &pool[0])

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t i, size, row = self.first + (task.values - &self.outcome_view[0])
        cdef Scratch scratch = [[NULL, 0], [NULL, 0], [NULL, 0]]
        for i in range(keys.count):
            if keys.tags[i] & ~(BX_TEXT | BX_BYTES):
                task.values[i] = NOT_TEXT
            elif self.signer.wants(row + i):
                size = 0 if keys.tags[i] == BX_MISSING else bx_key_size(keys, i)
                if i + 1 < keys.count and self.signer.wants(row + i + 1):
                    fetch_start(bx_key_data(keys, i + 1), bx_key_size(keys, i + 1))
                if not self.sign(row + i, bx_key_data(keys, i), size, &scratch):
                    task.values[i] = NO_MEMORY
        free(scratch.lowered.data)
        free(scratch.hashes.data)
        free(scratch.table.data)
        return keys.count

    cdef bint sign(
        self, size_t row, const uint8_t* text, size_t size, Scratch* scratch
    ) noexcept nogil:
        if self.foldings.places:
            if (size := fold(text, size, self.foldings, &scratch.lowered)) == SIZE_MAX:
                return False
            text = <uint8_t*>scratch.lowered.data
        elif self.lowercase:
            if not bx_room(&scratch.lowered, 2 * size):
                return False
            size = bx_lowercase(text, size, lower_point, <uint8_t*>scratch.lowered.data)
            text = <uint8_t*>scratch.lowered.data
        cdef size_t count
        cdef uint64_t* hashes = <uint64_t*>bx_room(&scratch.hashes, 8 * size)
        if not hashes:
            return False
        if self.by_word:
            count = bx_hash_words(kernels().tier, text, size, self.classes, self.key_seed, hashes)
        else:
            count = bx_hash_characters(text, size, self.key_seed, hashes)
        count = 0 if count < self.least_units else count
        count = bx_roll_shingles(kernels().tier, hashes, count, self.shingle_size)
        return self.signer.take(row, hashes, count, &scratch.table)


def windows(const uint64_t[::1] units not None, const int64_t[::1] offsets not None, size_t size):
    """The hashes and offsets of the shingles of some texts, from those of their units."""
    cdef Py_ssize_t row, count = offsets.shape[0] - 1
    if count < 0 or offsets[0] or offsets[count] != units.shape[0] or size == 0:
        raise ValueError("the arrays of the texts do not agree in shape")
    cdef uint64_t[::1] out = np.empty(units.shape[0] + 1, np.uint64)
    cdef int64_t[::1] ends = np.zeros(count + 1, np.int64)
    cdef size_t length
    with nogil:
        for row in range(count):
            if length := offsets[row + 1] - offsets[row]:
                memcpy(&out[ends[row]], &units[offsets[row]], 8 * length)
            length = bx_roll_shingles(kernels().tier, &out[ends[row]], length, size)
            ends[row + 1] = ends[row] + length
    return out.base[: ends[count]], ends.base
