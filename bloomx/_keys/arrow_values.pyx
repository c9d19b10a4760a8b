"""Columns for Arrow's layouts of plain values. They ignore validity."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from bloomx._keys.arrays cimport array_column
from bloomx._keys.arrow_data cimport Array
from bloomx._keys.chunk cimport (
    bx_chunk, bx_put_bytes, bx_put_missing, bx_put_reserved, bx_put_time, bx_put_word,
    bx_read_packed, bx_reserve,
)
from bloomx._keys.columns cimport Column
from bloomx._keys.numbers cimport bx_read_times, bx_ticks
from bloomx._primitives cimport (
    BX_BYTES, BX_DURATION, BX_INT, BX_MAX_KEY_BYTES, BX_MISSING, BX_TEXT, BX_TIME, BX_UUID,
    bx_load32, bx_load64,
)

from bloomx._keys.arrow_data import damaged


cdef extern from * nogil:
    uint64_t __builtin_bswap64(uint64_t value)


cdef extern from "_keys/src/arrow.h" nogil:
    enum:
        BX_MIN_SCALE

    ctypedef struct bx_strings:
        const uint8_t* slots
        size_t slot_size
        const uint8_t* data
        uint64_t data_size
        const uint8_t* const* buffers
        const uint8_t* buffer_sizes
        uint64_t buffer_count
        uint8_t tag

    bint bx_bit(const uint8_t* bits, size_t i)
    bint bx_put_string(bx_chunk* chunk, const bx_strings* strings, size_t i)
    void bx_read_strings(bx_chunk* chunk, const bx_strings* strings, size_t start, size_t count)
    bint bx_put_uuid_text(bx_chunk* chunk, const uint8_t* text, size_t size)
    bint bx_put_interval(bx_chunk* chunk, const uint8_t* at, size_t width)
    void bx_read_small_decimals(bx_chunk* chunk, const uint8_t* at, int64_t scale, size_t count)
    bint bx_put_decimal(
        bx_chunk* chunk, const uint8_t* at, size_t width, bint is_signed, int64_t scale
    )


cdef inline int64_t load_signed(const uint8_t* at, size_t width) noexcept nogil:
    return <int64_t>bx_load64(at) if width == 8 else <int32_t>bx_load32(at)


def number_column(dtype, array, /):
    return array_column(array.numbers(dtype))


cdef class FixedWidthColumn(Column):
    """The base of columns with one slot of ``width`` bytes for each value."""

    cdef Array array
    cdef const uint8_t* slots
    cdef size_t width

    def __cinit__(self, Array array not None, Py_ssize_t width, *_):
        self.array, self.length, self.width = array, array.length, width
        self.slots = <const uint8_t*>array.address(1, width if array.length else 0)
        if array.length:
            self.slots += array.offset * width

    cdef bint put(self, size_t row, bx_chunk* chunk) noexcept nogil:
        return False

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if not (bx_put_missing(chunk) if rows[i] < 0 else self.put(rows[i], chunk)):
                return


@cython.final
cdef class BytesColumn(FixedWidthColumn):
    """Bytes or UUIDs as they stand."""

    cdef uint8_t tag

    def __cinit__(self, array, width, bint are_uuids=False, /):
        self.tag = BX_UUID if are_uuids else BX_BYTES

    cdef bint put(self, size_t row, bx_chunk* chunk) noexcept nogil:
        return bx_put_bytes(chunk, self.slots + row * self.width, self.width, self.tag)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        if self.width > BX_MAX_KEY_BYTES:
            Column.read(self, start, count, chunk)
        else:
            bx_read_packed(chunk, self.slots + start * self.width, self.width, count, self.tag)


@cython.final
cdef class IntervalColumn(FixedWidthColumn):
    def _pick(self, rows):
        return [self.nanoseconds(self.slots + <size_t>row * self.width) for row in rows]

    cdef object nanoseconds(self, const uint8_t* at):
        if self.width != 8 and bx_load32(at):
            raise ValueError("a duration in months has no fixed length: use days")
        if self.width == 4:
            return 0
        days = <object>load_signed(at if self.width == 8 else at + 4, 4)
        rest = 1_000_000 * load_signed(at + 4, 4) if self.width == 8 else load_signed(at + 8, 8)
        return days * 86_400_000_000_000 + rest

    cdef bint put(self, size_t row, bx_chunk* chunk) noexcept nogil:
        return bx_put_interval(chunk, self.slots + row * self.width, self.width)


@cython.final
cdef class DecimalColumn(FixedWidthColumn):
    """Decimals, and with a scale of zero, 128-bit integers."""

    cdef int64_t scale
    cdef bint is_signed

    def __cinit__(self, array, width, int64_t scale, bint is_signed, /):
        if scale < BX_MIN_SCALE:
            raise ValueError(f"a decimal's scale must be {BX_MIN_SCALE} or more, not {scale}")
        self.scale, self.is_signed = scale, is_signed

    def number_type(self):
        from decimal import Decimal
        return Decimal if self.scale else None  # DuckDB exports its wide integers as decimals

    cdef bint put(self, size_t row, bx_chunk* chunk) noexcept nogil:
        return bx_put_decimal(
            chunk, self.slots + row * self.width, self.width, self.is_signed, self.scale
        )

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t row
        if self.width == 16 and self.is_signed and 0 <= self.scale <= 18:
            bx_read_small_decimals(chunk, self.slots + 16 * start, self.scale, count)
        for row in range(start + chunk.keys.count, start + count):
            if not self.put(row, chunk):
                return


@cython.final
cdef class TimeColumn(FixedWidthColumn):
    """Ticks of ``tick_ns`` nanoseconds. Unlike in NumPy, -2**63 is a time like any other."""

    cdef uint64_t tick_ns
    cdef uint8_t tag

    def __cinit__(self, array, width, uint64_t tick_ns, bint is_duration, /):
        self.tick_ns, self.tag = tick_ns, BX_DURATION if is_duration else BX_TIME

    def _pick(self, rows):
        return [load_signed(self.slots + <size_t>row * self.width, self.width) for row in rows]

    cdef bint put(self, size_t row, bx_chunk* chunk) noexcept nogil:
        cdef int64_t ticks = load_signed(self.slots + row * self.width, self.width)
        return bx_put_time(chunk, ticks, self.tick_ns, self.tag)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef bx_ticks ticks = bx_ticks(self.width, self.tick_ns, False, self.tag)
        bx_read_times(chunk, self.slots + start * self.width, ticks, count)


@cython.final
cdef class StringColumn(FixedWidthColumn):
    """Text or bytes behind offsets (a width of 4 or 8) or views (16)."""

    cdef bx_strings strings

    def __cinit__(self, Array array, Py_ssize_t width, bint is_text, /):
        cdef int64_t size, buffers = array.raw.n_buffers - 3
        self.strings.slots, self.strings.slot_size = self.slots, width
        self.strings.tag = BX_TEXT if is_text else BX_BYTES
        if array.length == 0:
            return
        if buffers < 0:
            raise damaged("it lacks a buffer")
        if width == 16:
            self.strings.buffer_count = buffers
            self.strings.buffers = <const uint8_t* const*>array.raw.buffers + 2
            self.strings.buffer_sizes = <const uint8_t*>array.address(2 + buffers, buffers)
        else:
            # The interface gives no size for the data, other than the last offset.
            size = max(load_signed(self.slots + array.length * width, width), 0)
            self.strings.data = <const uint8_t*>array.address(2, size)
            self.strings.data_size = size

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            elif not bx_put_string(chunk, &self.strings, rows[i]):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        bx_read_strings(chunk, &self.strings, start, count)


@cython.final
cdef class UuidTextColumn(Column):
    """UUIDs that their producer spelled out."""

    cdef StringColumn texts

    def __cinit__(self, StringColumn texts not None, /):
        self.texts, self.length = texts, texts.length

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        self.texts.take(rows, count, chunk)
        self.parse(chunk)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        self.texts.read(start, count, chunk)
        self.parse(chunk)
        chunk.keys.packed_size = 16 if chunk.keys.count else 0

    cdef void parse(self, bx_chunk* chunk) noexcept nogil:
        cdef size_t count = chunk.keys.count, i
        chunk.keys.count = 0
        for i in range(count):  # each key replaces its own text
            if chunk.tags[i] == BX_MISSING:
                bx_put_missing(chunk)
            elif not bx_put_uuid_text(chunk, chunk.data[i], chunk.sizes[i]):
                return


@cython.final
cdef class UuidNumberColumn(FixedWidthColumn):
    """UUIDs as 128-bit integers, whose bytes are in reverse."""

    cdef bint put(self, size_t row, bx_chunk* chunk) noexcept nogil:
        cdef const uint8_t* at = self.slots + 16 * row
        cdef uint8_t* room = bx_reserve(chunk, 16)
        cdef uint64_t halves[2]
        if room == NULL:
            return False
        halves[0] = __builtin_bswap64(bx_load64(at + 8))
        halves[1] = __builtin_bswap64(bx_load64(at))
        memcpy(room, halves, 16)
        return bx_put_reserved(chunk, 16, BX_UUID)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t row
        for row in range(start, start + count):
            if not self.put(row, chunk):
                break
        chunk.keys.packed_size = 16 if chunk.keys.count else 0


@cython.final
cdef class BoolColumn(Column):
    cdef Array array
    cdef const uint8_t* bits
    cdef size_t offset

    def __cinit__(self, Array array not None, /):
        self.array, self.length, self.offset = array, array.length, array.offset
        self.bits = <const uint8_t*>array.address(1, array.length)

    def number_type(self):
        return bool

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            else:
                bx_put_word(chunk, bx_bit(self.bits, self.offset + rows[i]), BX_INT)
