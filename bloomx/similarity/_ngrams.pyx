"""The hashes of texts' shingles as keys, and the rule by which paragraphs repeat."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from bloomx._engine.kernel cimport Kernel, Task
from bloomx._keys.chunk cimport bx_chunk, bx_put_missing, bx_put_word
from bloomx._keys.columns cimport Column, Reader
from bloomx._primitives cimport BX_INT, BX_MISSING, bx_key_size, bx_keys, bx_splitmix
from bloomx.similarity._signers cimport (
    Signer, bx_buffer, bx_member_table, bx_new_set, bx_set_prefetch, bx_set_slot,
)

import numpy as np


@cython.final
cdef class SizeKernel(Kernel):
    """COUNT gives the bytes in each key."""

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t i
        for i in range(keys.count):
            task.values[i] = 0 if keys.tags[i] == BX_MISSING else bx_key_size(keys, i)
        return keys.count


@cython.final
cdef class Collector(Signer):
    """Lays sets end to end. They must come in order, from one thread.

    With ``least``, a set has no repeats, and one of fewer hashes than that gets ``least`` more,
    which stand for the set as a whole. ``is_whole`` tells those. ``room`` is a guess at the total.
    """

    cdef readonly object offsets, is_whole
    cdef uint8_t[::1] whole
    cdef uint64_t[::1] out
    cdef int64_t[::1] ends
    cdef size_t least
    cdef bint overflowed

    def __init__(self, size_t num_rows, size_t room, size_t least=0):
        self.out = np.empty(room + least * num_rows + 1, np.uint64)
        self.ends = self.offsets = np.zeros(num_rows + 1, np.int64)
        self.is_whole = np.zeros(num_rows, np.bool_)
        self.whole = self.is_whole.view(np.uint8)
        self.num_rows, self.least, self.needs_distinct = num_rows, least, least > 0

    @property
    def hashes(self):
        if self.overflowed:
            raise MemoryError("no memory for the shingles of some texts")
        return np.asarray(self.out)[: self.ends[self.num_rows]]

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        cdef size_t start = self.ends[row], extra = self.least * (0 < count < self.least), i
        cdef uint64_t total = 0
        if start + count + extra >= <size_t>self.out.shape[0]:
            with gil:
                try:
                    self.out = np.resize(self.out, 2 * (start + count + extra))
                except MemoryError:
                    self.overflowed, count, extra = True, 0, 0
        memcpy(&self.out[start], hashes, 8 * count)
        for i in range(count if extra else 0):
            total += hashes[i]
        for i in range(extra):
            self.out[start + count + i] = bx_splitmix(total, i)
        self.ends[row + 1], self.whole[row] = start + count + extra, extra > 0


@cython.final
cdef class NgramColumn(Column):
    """Hashes as ``int64`` keys, with the code of the shingles that they are of, or 0."""

    cdef const uint64_t[::1] hashes
    cdef uint32_t shingling

    def __cinit__(self, const uint64_t[::1] hashes not None, uint32_t shingling, bint is_spelled):
        self.hashes, self.shingling, self.length = hashes, shingling, hashes.shape[0]
        self.is_spelled = is_spelled

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        chunk.shingling = self.shingling
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            else:
                bx_put_word(chunk, self.hashes[rows[i]], BX_INT)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        chunk.shingling = self.shingling
        chunk.keys.words, chunk.keys.count = &self.hashes[start], count
        memset(chunk.tags, BX_INT, count)


def as_keys(hashes):
    """For a filter whose key type is known to fit."""
    return Reader([NgramColumn(hashes, 0, True)])


def sift_paragraphs(
    const uint64_t[::1] hashes not None,
    const int64_t[::1] offsets not None,
    const uint8_t[::1] held not None,
    const int64_t[::1] judged not None,
    const int64_t[::1] enough not None,
):
    """Which paragraphs are kept, and the hashes that those bring for the first time.

    A paragraph goes if ``enough`` of its last ``judged`` hashes are ``held``, or are in an earlier
    one that is kept.
    """
    cdef size_t count = offsets.shape[0] - 1, total = hashes.shape[0], added = 0, row, i, end
    if not (
        held.shape[0] == offsets[count] == hashes.shape[0]
        and judged.shape[0] == enough.shape[0] == offsets.shape[0] - 1
    ):
        raise ValueError("the arrays of the paragraphs do not agree in shape")
    cdef uint8_t[::1] kept = np.ones(count, np.uint8)
    cdef uint64_t[::1] new = np.empty(total + 1, np.uint64)
    cdef bx_buffer buffer = [NULL, 0]
    cdef bx_member_table earlier = bx_new_set(&buffer, &new[0], 2 * total)
    cdef uint32_t* slot
    cdef int64_t seen
    cdef size_t before
    if not earlier.slots:
        raise MemoryError("no memory for the n-grams of some paragraphs")
    with nogil:
        for row in range(count):
            before, seen, end = added, 0, offsets[row + 1]
            for i in range(<size_t>offsets[row], end):
                bx_set_prefetch(earlier, &hashes[0], i, total)
                slot = NULL if held[i] else bx_set_slot(earlier, hashes[i])
                if slot == NULL or slot[0]:
                    seen += i + judged[row] >= end
                else:
                    new[added], added = hashes[i], added + 1
                    slot[0] = added
            if judged[row] and seen >= enough[row]:
                kept[row] = False
                while added > before:  # last in, first out, which leaves no gap in a chain
                    added -= 1
                    bx_set_slot(earlier, new[added])[0] = 0
    free(buffer.data)
    return kept.base.view(np.bool_), new.base[:added]
