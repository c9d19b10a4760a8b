# distutils: sources = bloomx/similarity/src/signatures.c
"""What becomes of a set of hashes, whether it came from a text, a token list or a basket."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from bloomx._engine.cpu cimport kernels
from bloomx._primitives cimport bx_hash_bytes, bx_splitmix, bx_store64

import numpy as np


cdef extern from "similarity/src/signatures.h" nogil:
    enum:
        BX_GAUSSIAN_BITS

    void bx_minhash(
        int, const uint64_t*, size_t, const uint32_t*, const uint32_t*, size_t, uint32_t*
    )
    void bx_fast_minhash(
        int, const uint64_t*, size_t, const uint32_t*, const uint32_t*, size_t, uint32_t*
    )
    void bx_project_set(const uint64_t*, size_t, const int32_t*, size_t, uint8_t*)
    void bx_fill_planes(const uint64_t*, size_t, const int32_t*, size_t, float*)
    void bx_project_vectors(int, const float*, size_t, size_t, const float*, size_t, uint8_t*)


cdef enum:
    MOST_HASHES = 8192

MAX_HASHES = MOST_HASHES
NUM_QUANTILES = 1 << BX_GAUSSIAN_BITS


cdef int require(bint shapes_agree) except -1:
    if not shapes_agree:
        raise ValueError("the arrays for a signature kernel do not agree in shape")
    return 0


def random_words(uint64_t seed, size_t count):
    """Outputs 1 to ``count`` of SplitMix64. Output 0 seeds the hash of keys."""
    words = np.empty(count, np.uint64)
    cdef uint64_t[::1] out = words
    cdef size_t i
    for i in range(count):
        out[i] = bx_splitmix(seed, i + 1)
    return words


cdef class Signer:
    cdef bint wants(self, size_t row) noexcept nogil:
        return True

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        pass

    cdef bint take(
        self, size_t row, uint64_t* hashes, size_t count, bx_buffer* scratch
    ) noexcept nogil:
        cdef int64_t left = count
        if self.needs_distinct:
            left = bx_drop_repeats(hashes, count, scratch)
        if left >= 0:
            self.sign(row, hashes, left)
        return left >= 0

    def sign_sets(self, size_t first, const uint64_t[::1] hashes, const int64_t[::1] offsets):
        """Sign ``hashes[offsets[i] : offsets[i + 1]]`` as row ``first + i``."""
        cdef Py_ssize_t i, count = offsets.shape[0] - 1
        require(count >= 0 and first + count <= <size_t>self.num_rows)
        require(offsets[0] >= 0 and offsets[count] <= hashes.shape[0])
        for i in range(count):
            require(offsets[i] <= offsets[i + 1])
        cdef bx_buffer copy = [NULL, 0], scratch = [NULL, 0]
        cdef uint64_t nothing = 0
        cdef const uint64_t* start = &hashes[0] if hashes.shape[0] else &nothing
        cdef const uint64_t* members
        cdef size_t size
        cdef bint has_memory = True
        with nogil:
            for i in range(count):
                members, size = start + offsets[i], offsets[i + 1] - offsets[i]
                if not self.needs_distinct:
                    self.sign(first + i, members, size)
                elif has_memory and self.wants(first + i):
                    has_memory = bx_room(&copy, 8 * size) != NULL and self.take(
                        first + i, <uint64_t*>memcpy(copy.data, members, 8 * size), size, &scratch
                    )
        free(copy.data)
        free(scratch.data)
        if not has_memory:
            raise MemoryError("no memory for the members of a set")


cdef class MinHashing(Signer):
    cdef uint32_t[:, ::1] coefficients
    cdef size_t num_hashes

    cdef int draw(self, uint64_t seed, size_t num_hashes) except -1:
        require(0 < num_hashes <= MOST_HASHES)
        cdef size_t i
        cdef uint64_t[::1] words = random_words(seed, num_hashes)
        self.num_hashes = num_hashes
        self.coefficients = np.empty((2, num_hashes), np.uint32)
        for i in range(num_hashes):
            self.coefficients[0, i] = <uint32_t>words[i] | 1
            self.coefficients[1, i] = words[i] >> 32
        return 0

    cdef void minhash(self, const uint64_t* hashes, size_t count, uint32_t* out) noexcept nogil:
        bx_minhash(
            kernels().tier, hashes, count, &self.coefficients[0, 0], &self.coefficients[1, 0],
            self.num_hashes, out,
        )


cdef class MinHashSigner(MinHashing):
    """Writes MinHash signatures."""

    cdef uint32_t[:, ::1] out

    def __init__(self, uint64_t seed, uint32_t[:, ::1] out not None):
        self.draw(seed, out.shape[1])
        self.out, self.num_rows = out, out.shape[0]

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        self.minhash(hashes, count, &self.out[row, 0])


cdef class FastMinHashSigner(MinHashSigner):
    """Writes FastMinHash signatures."""

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        bx_fast_minhash(
            kernels().tier, hashes, count, &self.coefficients[0, 0], &self.coefficients[1, 0],
            self.num_hashes, &self.out[row, 0],
        )


cdef class DigestSigner(MinHashing):
    """Keeps only what a search for pairs needs of a set, in under half a signature's bytes.

    ``digests`` has a row of bytes for each set: a 4-byte key for each band, an 8-byte sum of the
    distinct hashes, and the low byte of each component. ``sizes`` counts the distinct hashes.
    """

    cdef readonly object digests, sizes
    cdef uint8_t[:, ::1] out
    cdef int64_t[::1] out_sizes
    cdef size_t num_bands, band_size

    def __init__(
        self, uint64_t seed, size_t num_rows, size_t num_hashes, size_t num_bands, size_t band_size
    ):
        self.draw(seed, num_hashes)
        require(max(num_bands, band_size, num_bands * band_size) <= num_hashes)
        self.out = self.digests = np.zeros((num_rows, 4 * num_bands + 8 + num_hashes), np.uint8)
        self.out_sizes = self.sizes = np.zeros(num_rows, np.int64)
        self.num_bands, self.band_size = num_bands, band_size
        self.num_rows, self.needs_distinct = num_rows, True

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        cdef uint32_t signature[MOST_HASHES]
        cdef uint8_t* out = &self.out[row, 0]
        cdef size_t i, band_size = self.band_size, num_hashes = self.num_hashes
        cdef uint64_t total = 0
        cdef uint32_t key
        self.minhash(hashes, count, signature)
        for i in range(self.num_bands):
            key = bx_hash_bytes(<uint8_t*>&signature[i * band_size], 4 * band_size, 0) >> 32
            memcpy(out + 4 * i, &key, 4)
        out += 4 * self.num_bands
        for i in range(count):
            total += hashes[i]
        bx_store64(out, total)
        for i in range(num_hashes):
            out[8 + i] = <uint8_t>signature[i]
        self.out_sizes[row] = count


cdef class BandSigner(MinHashing):
    """Writes a key for each band, and nothing for an empty set."""

    cdef uint64_t[:, ::1] out
    cdef size_t band_size

    def __init__(self, uint64_t seed, uint64_t[:, ::1] out not None, size_t band_size):
        require(band_size <= MOST_HASHES)
        self.draw(seed, out.shape[1] * band_size)
        self.out, self.num_rows, self.band_size = out, out.shape[0], band_size

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        cdef uint32_t signature[MOST_HASHES]
        cdef uint32_t factor, addend, least
        cdef size_t band, first, member
        if count == 0:
            return
        self.minhash(hashes, count, signature)
        for band in range(<size_t>self.out.shape[1]):
            # Components see 32 bits of a hash, so among millions of short texts some would agree
            # by chance. The member behind the first component brings all its 64.
            first, member = band * self.band_size, 0
            factor, addend = self.coefficients[0, first], self.coefficients[1, first]
            least = signature[first]
            while <uint32_t>(factor * <uint32_t>(hashes[member] >> 32) + addend) != least:
                member += 1
            self.out[row, band] = 1 | bx_hash_bytes(
                <uint8_t*>&signature[first], 4 * self.band_size, bx_splitmix(hashes[member], band)
            )


cdef class SetKeeper(Signer):
    """Keeps the distinct hashes of set i, which has ``sizes[i]`` of them or is not wanted (0)."""

    cdef readonly object hashes, offsets
    cdef uint64_t[::1] out
    cdef int64_t[::1] starts

    def __init__(self, sizes):
        require(not np.any(sizes < 0))
        self.starts = self.offsets = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int64)
        self.out = self.hashes = np.zeros(self.starts[len(sizes)], np.uint64)
        self.num_rows, self.needs_distinct = len(sizes), True

    cdef bint wants(self, size_t row) noexcept nogil:
        return self.starts[row + 1] > self.starts[row]

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        cdef size_t room = self.starts[row + 1] - self.starts[row]
        memcpy(&self.out[self.starts[row]], hashes, 8 * min(count, room))


cdef class PlaneSigner(Signer):
    """Writes the hyperplane signatures of sets."""

    cdef const int32_t[::1] quantiles
    cdef uint8_t[:, ::1] out

    def __init__(self, const int32_t[::1] quantiles not None, uint8_t[:, ::1] out not None):
        require(quantiles.shape[0] == NUM_QUANTILES and out.shape[1] > 0)
        self.quantiles, self.out = quantiles, out
        self.num_rows, self.needs_distinct = out.shape[0], True

    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil:
        bx_project_set(hashes, count, &self.quantiles[0], 8 * self.out.shape[1], &self.out[row, 0])


cdef class Planes:
    """The hyperplanes for dense vectors, given the hash of each dimension."""

    cdef float[::1] entries
    cdef size_t dimensions, num_hashes

    def __init__(
        self,
        const int32_t[::1] quantiles not None,
        const uint64_t[::1] hashes not None,
        size_t num_hashes,
    ):
        require(quantiles.shape[0] == NUM_QUANTILES and hashes.shape[0] > 0)
        require(0 < num_hashes <= MOST_HASHES and num_hashes % 64 == 0)
        self.entries = np.empty(hashes.shape[0] * num_hashes, np.float32)
        self.dimensions, self.num_hashes = hashes.shape[0], num_hashes
        with nogil:
            bx_fill_planes(&hashes[0], self.dimensions, &quantiles[0], num_hashes, &self.entries[0])

    def project(self, const float[:, ::1] vectors not None):
        """The signatures of one or more vectors."""
        require(vectors.shape[0] > 0 and <size_t>vectors.shape[1] == self.dimensions)
        signatures = np.empty((vectors.shape[0], self.num_hashes // 8), np.uint8)
        cdef uint8_t[:, ::1] out = signatures
        with nogil:
            bx_project_vectors(
                kernels().tier, &vectors[0, 0], vectors.shape[0], self.dimensions,
                &self.entries[0], self.num_hashes, &out[0, 0],
            )
        return signatures
