# distutils: sources = bloomx/similarity/src/sketches.c
"""The sketches of texts, and the store of those that were kept. See src/sketches.h."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx.similarity._signers cimport Signer

import numpy as np

from bloomx._errors import FilterFullError
from bloomx._memory import allocate
from bloomx.similarity._signers import random_words


cdef extern from "similarity/src/sketches.h" nogil:
    enum:
        BX_COMPONENTS
        BX_LANES
        BX_BANDS
        BX_FACTORS
        BX_MOST_IN_BAND
        BX_LINE_ENTRIES

    ctypedef struct bx_sketch:
        pass

    ctypedef struct bx_line:
        pass

    ctypedef struct bx_sketch_index:
        bx_sketch* kept
        size_t count
        bx_line* lines
        size_t num_lines
        uint32_t least_matches

    void bx_make_sketch(int, const uint64_t*, size_t, const uint32_t*, size_t, bx_sketch*)
    void bx_file_sketches(int, bx_sketch_index*, size_t, size_t)
    void bx_sift_sketches(
        int, bx_sketch_index*, const bx_sketch*, size_t, const int64_t*, int64_t*, uint16_t*
    )


cdef enum:
    STEP = 1 << 14  # texts between two looks for Ctrl-C
    LEAST_ROOM = 64

COMPONENTS, LANES, NUM_BANDS, MOST_IN_BAND = BX_COMPONENTS, BX_LANES, BX_BANDS, BX_MOST_IN_BAND
MAX_KEPT = UINT32_MAX
SKETCH = np.dtype([("digits_and_bands", f"V{sizeof(bx_sketch) - 8}"), ("row", np.int64)])


cdef const uint8_t[::1] bytes_of(sketches):
    if sketches.dtype != SKETCH:
        raise TypeError("expected sketches")
    return sketches.view(np.uint8)


@cython.final
cdef class SketchSigner(Signer):
    cdef readonly object sketches
    cdef bx_sketch* out
    cdef uint32_t[::1] factors
    cdef size_t band_size

    def __init__(self, uint64_t seed, size_t num_rows, size_t band_size):
        if not 0 < band_size <= BX_COMPONENTS // BX_BANDS:
            raise ValueError("the bands do not fit a sketch")
        self.sketches = np.zeros(num_rows, SKETCH)
        self.out = <bx_sketch*>&bytes_of(self.sketches)[0] if num_rows else NULL
        self.factors = (random_words(seed, BX_FACTORS) | 1).astype(np.uint32)
        self.num_rows, self.band_size = num_rows, band_size

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        if count:
            bx_make_sketch(
                kernels().tier, hashes, count, &self.factors[0], self.band_size, self.out + row
            )


@cython.final
cdef class SketchStore:
    """Its index is made when it is first needed. Only one thread may use it at a time."""

    cdef bx_sketch_index raw
    cdef object memory, lines
    cdef size_t room, capacity  # room: how many the index has room for, or 0 without one

    def __init__(self, section, uint32_t least_matches, size_t capacity):
        self.memory, self.capacity = section, capacity
        self.raw.count, self.raw.least_matches = len(section) // sizeof(bx_sketch), least_matches
        if not least_matches:
            raise ValueError("texts that agree in nothing cannot resemble each other")

    @property
    def section(self):
        """The bytes of the kept sketches."""
        return self.memory[: self.raw.count * sizeof(bx_sketch)]

    @property
    def index_bytes(self):
        return 0 if self.lines is None else len(self.lines)

    def cut_back(self, size_t count):
        """Forget all but the first so many."""
        if count < self.raw.count:
            self.raw.count, self.room, self.lines = count, 0, None

    def sift(self, sketches, const int64_t[::1] rows):
        """The row of the kept sketch that each resembles or -1, and how many digits agree.

        With ``rows``, those that resemble none are kept. After an error, some may have been.
        """
        cdef size_t done = 0, some, count = len(sketches)
        cdef bint keeps = rows is not None
        cdef const uint8_t[::1] data = bytes_of(sketches)
        cdef int64_t[::1] kept_rows = np.full(count, -1, np.int64)
        cdef uint16_t[::1] matches = np.zeros(count, np.uint16)
        if keeps and <size_t>rows.shape[0] != count:
            raise ValueError("each sketch needs a row")
        while done < count and (keeps or self.raw.count):
            PyErr_CheckSignals()
            some = min(count - done, <size_t>STEP)
            if self.room < self.raw.count + keeps:
                self.make_room(self.next_room() if keeps else self.raw.count)
            some = min(some, self.room - self.raw.count) if keeps else some
            with nogil:
                bx_sift_sketches(
                    kernels().tier, &self.raw, <const bx_sketch*>&data[0] + done, some,
                    &rows[done] if keeps else NULL, &kept_rows[done], &matches[done],
                )
            done += some
        return kept_rows.base, matches.base

    cdef size_t next_room(self) except 0:
        cdef size_t count = self.raw.count, room = max(2 * count, <size_t>LEAST_ROOM)
        if count == UINT32_MAX:
            raise FilterFullError(f"one state holds at most {MAX_KEPT:,} texts")
        return min(room, self.capacity if count < self.capacity else room, <size_t>UINT32_MAX)

    cdef int make_room(self, size_t room) except -1:
        # The index goes first, so that it is never held beside two copies of the sketches.
        self.room, self.lines = 0, None
        if room * sizeof(bx_sketch) > <size_t>len(self.memory):
            memory = allocate(room * sizeof(bx_sketch))
            memory[: self.raw.count * sizeof(bx_sketch)] = self.section
            self.memory = memory
        self.raw.num_lines = room * BX_BANDS * 5 // (4 * BX_LINE_ENTRIES) + 1
        self.lines = allocate(self.raw.num_lines * sizeof(bx_line))
        cdef const uint8_t[::1] kept = self.memory, lines = self.lines
        self.raw.kept, self.raw.lines = <bx_sketch*>&kept[0], <bx_line*>&lines[0]
        cdef size_t first = 0, end
        while first < self.raw.count:
            PyErr_CheckSignals()
            end = min(first + STEP, self.raw.count)
            with nogil:
                bx_file_sketches(kernels().tier, &self.raw, first, end)
            first = end
        self.room = room
        return 0
