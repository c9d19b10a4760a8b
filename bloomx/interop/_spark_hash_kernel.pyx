"""Spark SQL's xxhash64, a column at a time.

Each value is hashed with its row's hash so far as the seed. A null leaves that hash as it is.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from "_engine/src/xxh64.h" nogil:
    uint64_t bx_xxh64(const uint8_t* data, size_t size, uint64_t seed)


ctypedef fused number:
    int32_t
    int64_t
    float
    double

cdef enum:
    DECIMAL_BYTES = 16


def mix_numbers(uint64_t[::1] hashes, const number[::1] values, const uint8_t[::1] nulls):
    """Hash the bytes of each number."""
    cdef Py_ssize_t i
    cdef const uint8_t* skipped = checked_nulls(nulls, hashes.shape[0], values.shape[0])
    cdef number value
    with nogil:
        for i in range(hashes.shape[0]):
            if not (skipped and skipped[i]):
                value = canonical(values[i])
                hashes[i] = bx_xxh64(<const uint8_t*>&value, sizeof(value), hashes[i])


def mix_bytes(
    uint64_t[::1] hashes,
    const uint8_t[::1] data,
    const int64_t[::1] offsets,
    const uint8_t[::1] nulls,
):
    """Hash the bytes from each offset to the next."""
    cdef Py_ssize_t i
    cdef const uint8_t* skipped = checked_nulls(nulls, hashes.shape[0], offsets.shape[0] - 1)
    cdef const uint8_t* first = &data[0] if data.shape[0] else <const uint8_t*>b""
    cdef int64_t start, end
    with nogil:
        for i in range(hashes.shape[0]):
            start, end = offsets[i], offsets[i + 1]
            if not 0 <= start <= end <= data.shape[0]:
                raise ValueError("the Arrow data is damaged: it points outside its values")
            if not (skipped and skipped[i]):
                hashes[i] = bx_xxh64(first + start, end - start, hashes[i])


def mix_wide_decimals(uint64_t[::1] hashes, const uint8_t[::1] data, const uint8_t[::1] nulls):
    """Hash 128-bit integers as Java's BigInteger writes them: big-endian, in the fewest bytes."""
    cdef Py_ssize_t i, j, start
    cdef const uint8_t* skipped = checked_nulls(
        nulls, hashes.shape[0], data.shape[0] // DECIMAL_BYTES
    )
    cdef uint8_t digits[DECIMAL_BYTES]
    with nogil:
        for i in range(hashes.shape[0]):
            if skipped and skipped[i]:
                continue
            for j in range(DECIMAL_BYTES):
                digits[DECIMAL_BYTES - 1 - j] = data[DECIMAL_BYTES * i + j]
            start = 0
            while start < DECIMAL_BYTES - 1 and digits[start] == sign_of(digits[start + 1]):
                start += 1
            hashes[i] = bx_xxh64(digits + start, DECIMAL_BYTES - start, hashes[i])


cdef inline uint8_t sign_of(uint8_t byte) noexcept nogil:
    return 0xFF if byte & 0x80 else 0


cdef inline number canonical(number value) noexcept nogil:
    """Spark has one zero and one NaN."""
    cdef uint32_t float_nan = 0x7FC00000
    cdef uint64_t double_nan = 0x7FF8000000000000
    if number is float:
        if value != value:
            memcpy(&value, &float_nan, sizeof(value))
    elif number is double:
        if value != value:
            memcpy(&value, &double_nan, sizeof(value))
    return 0 if value == 0 else value


cdef const uint8_t* checked_nulls(
    const uint8_t[::1] nulls, Py_ssize_t rows, Py_ssize_t values
) except? NULL:
    """The flags, or NULL if there are none."""
    if values != rows or (nulls is not None and nulls.shape[0] != rows):
        raise ValueError("a column needs one value for each row")
    return &nulls[0] if nulls is not None and rows else NULL
