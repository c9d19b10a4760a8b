"""NumPy arrays as columns: any shape, strides and byte order, read in place."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport (
    INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

from bloomx._keys.chunk cimport (
    BX_FLOAT, BX_FLOAT32, BX_TYPE_ERROR, BX_VALUE_ERROR, bx_chunk, bx_fail, bx_half_to_double,
    bx_i128, bx_put_bytes, bx_put_double, bx_put_missing, bx_put_month, bx_put_reserved,
    bx_put_ticks, bx_put_word, bx_read_packed, bx_reserve,
)
from bloomx._keys.columns cimport RowColumn
from bloomx._keys.numbers cimport bx_read_floats, bx_read_times, bx_ticks
from bloomx._primitives cimport (
    BX_BYTES, BX_DURATION, BX_INT, BX_MAX_KEY_BYTES, BX_TEXT, BX_TIME, BX_WIDE_INT, bx_load32,
    bx_load64,
)

import numpy as np

from bloomx._keys.builtin import all_builtin

cnp.import_array()


cdef extern from * nogil:
    uint64_t __builtin_bswap64(uint64_t value)
    int __builtin_clzll(uint64_t value)


cdef extern from "_keys/src/utf32.h" nogil:
    void bx_prepare_text()
    bint bx_put_utf32(bx_chunk* chunk, const uint8_t* text, size_t length, bint swapped)
    void bx_read_utf32(bx_chunk* chunk, const uint8_t* items, size_t length, size_t count)


cdef extern from "_keys/src/binary.h" nogil:
    ctypedef struct bx_sample:
        size_t width

    bint bx_may_be_binary(const uint8_t* data, size_t size)
    bint bx_is_binary(const uint8_t* data, size_t size)
    bint bx_sample_item(bx_sample* sample, const uint8_t* data, size_t size)
    bint bx_sample_is_binary(const bx_sample* sample)


# NumPy's own declarations of these lack nogil.
cdef extern from "numpy/arrayobject.h" nogil:
    enum:
        NPY_MAXDIMS

    ctypedef struct Allocator "npy_string_allocator":
        pass

    ctypedef struct Packed "npy_packed_static_string":
        pass

    ctypedef struct Text "npy_static_string":
        size_t size
        const char* buf

    ctypedef struct StringDType "PyArray_StringDTypeObject":
        void* na_object
        char has_string_na
        Text default_string

    Allocator* lock_strings "NpyString_acquire_allocator"(const StringDType* dtype)
    void unlock_strings "NpyString_release_allocator"(Allocator* allocator)
    int load_string "NpyString_load"(Allocator* allocator, const Packed* packed, Text* text)


bx_prepare_text()

cdef int64_t NOT_A_TIME = INT64_MIN

cdef enum:
    SAMPLED_ITEMS = 32
    CLEARED_BYTES = 4096  # of an S array at once, so that they are still in the cache when read

cdef str BINARY = (
    "an S array drops trailing zero bytes, and this one holds binary data, so some keys would "
    "change: use view({}) on the array or field. For keys of several lengths, or text after all, "
    "pass a list of the original bytes"
)
cdef bytes BINARY_ITEM = BINARY.format("f'V{array.itemsize}'").encode()
cdef const char* BINARY_ITEM_TEXT = BINARY_ITEM

# Each unit as nanoseconds over a divisor.
cdef dict TIME_UNITS = {
    "W": (604_800_000_000_000, 1),
    "D": (86_400_000_000_000, 1),
    "h": (3_600_000_000_000, 1),
    "m": (60_000_000_000, 1),
    "s": (1_000_000_000, 1),
    "ms": (1_000_000, 1),
    "us": (1_000, 1),
    "ns": (1, 1),
    "ps": (1, 1_000),
    "fs": (1, 1_000_000),
    "as": (1, 1_000_000_000),
}


cpdef Column array_column(cnp.ndarray array):
    """The items of an array of any dtype but object, in C order."""
    if type(array) is not cnp.ndarray and isinstance(array, np.ma.MaskedArray):
        if array.dtype.names is None and (mask := np.ma.getmask(array)) is not np.ma.nomask:
            if array.descr.kind == b"S":
                return checked_text(MaskedColumn(mask, PaddedColumn(np.asarray(array))))
            return MaskedColumn(mask, array_column(np.asarray(array)))
    cdef cnp.dtype dtype = array.descr
    cdef char kind = dtype.kind
    if kind in b"iub":
        return IntegerColumn(array)
    if kind == b"f" and dtype.type_num in (cnp.NPY_FLOAT16, cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
        return FloatColumn(array)
    if kind in b"Mm":
        return TimeColumn(array)
    if kind == b"U":
        return Utf32Column(array)
    if kind == b"T":
        return StringColumn(array)
    if kind == b"S":
        return checked_text(PaddedColumn(array))
    if dtype.type_num == cnp.NPY_VOID:
        return BytesColumn(array) if array.dtype.names is None else row_column(array)
    raise TypeError(
        f"an array of {array.dtype} holds no keys: convert it to integers, float64, text or bytes"
    )


cpdef void refuse_binary(cnp.ndarray array) except *:
    """For what reads an array in another way: the check of its ``S`` items or fields."""
    cdef Column column
    cdef Py_ssize_t start
    for name in array.dtype.names or ():
        refuse_binary(array[name])
    if array.descr.kind == b"S":
        column = array_column(array)
        for start in range(0, column.length, 4096):
            column.window(start, 4096).encoded()


cdef Column checked_text(ArrayColumn column):
    """The column of an ``S`` array, masked or not, unless a sample shows it to be binary."""
    cdef bint is_masked = type(column) is MaskedColumn
    cdef ArrayColumn items = (<MaskedColumn>column).inner if is_masked else column
    cdef const uint8_t* at
    cdef Py_ssize_t row = 0, step = column.length // SAMPLED_ITEMS | 1, end
    cdef bx_sample sample
    memset(&sample, 0, sizeof(sample))
    sample.width = items.item_size
    while row < column.length:
        end = min(row + step, column.length)
        if is_masked:
            row = first_unmasked(column, row, end)
        if row < end:
            at = items.item(row)
            if not bx_sample_item(&sample, at, trimmed_size(at, sample.width)):
                break
        row = end
    if bx_sample_is_binary(&sample):
        raise TypeError(BINARY.format(f"'V{sample.width}'"))
    return column


cdef Py_ssize_t first_unmasked(ArrayColumn mask, Py_ssize_t row, Py_ssize_t end) noexcept:
    while row < end and mask.item(row)[0]:
        row += 1
    return row


cdef Column row_column(array):
    for name in array.dtype.names:
        if array.dtype[name].names is not None or array.dtype[name].shape:
            raise TypeError(f"rows cannot be nested: flatten the field {name!r}")
    parts = [array_column(array[name]) for name in array.dtype.names]
    return parts[0] if len(parts) == 1 else RowColumn(parts)


@cython.internal
cdef class ArrayColumn(Column):
    """Finds an array's items. It copies the layout, which the array's owner may change."""

    cdef object array
    cdef const uint8_t* data
    cdef size_t item_size
    cdef bint swapped
    cdef bint dense  # the items lie end to end, in this machine's byte order
    cdef int axes  # after merging those that lie end to end; the innermost comes first
    cdef Py_ssize_t sizes[NPY_MAXDIMS]
    cdef Py_ssize_t strides[NPY_MAXDIMS]

    def __cinit__(self, cnp.ndarray array not None, *_):
        cdef int axis, last
        self.array = array
        self.data = <const uint8_t*>cnp.PyArray_DATA(array)
        self.length = cnp.PyArray_SIZE(array)
        self.item_size = cnp.PyArray_ITEMSIZE(array)
        self.swapped = not cnp.PyArray_ISNOTSWAPPED(array)
        for axis in reversed(range(array.ndim)):
            last = self.axes - 1
            if array.shape[axis] == 1:
                continue
            if self.axes and array.strides[axis] == self.sizes[last] * self.strides[last]:
                self.sizes[last] *= array.shape[axis]
            else:
                self.sizes[self.axes] = array.shape[axis]
                self.strides[self.axes] = array.strides[axis]
                self.axes += 1
        self.axes = max(self.axes, 1)
        self.dense = self.axes == 1 and 0 < self.strides[0] == <Py_ssize_t>self.item_size
        self.dense &= not self.swapped

    def as_array(self, Py_ssize_t start, Py_ssize_t count, /):
        if self.array.ndim == 1 and type(self) is not MaskedColumn:
            return np.asarray(self.array)[start:start + count]

    def number_type(self):
        return {"f": float, "b": bool}.get(self.array.dtype.kind)

    cdef object items_at(self, rows):
        array = np.atleast_1d(np.asarray(self.array))
        return array[rows if array.ndim == 1 else np.unravel_index(rows, array.shape)]

    def _pick(self, rows):
        items = self.items_at(rows)
        return items.tolist() if items.dtype.kind in "biuSUV" else all_builtin(items.tolist())

    @cython.final
    cdef inline const uint8_t* item(self, int64_t row) noexcept nogil:
        cdef const uint8_t* at = self.data
        cdef int axis
        for axis in range(self.axes - 1):
            at += row % self.sizes[axis] * self.strides[axis]
            row //= self.sizes[axis]
        return at + row * self.strides[self.axes - 1]

    @cython.final
    cdef inline uint64_t bits(self, int64_t row) noexcept nogil:
        """An item of 1, 2, 4 or 8 bytes as an unsigned number."""
        cdef const uint8_t* at = self.item(row)
        cdef uint64_t value
        if self.item_size == 8:
            value = bx_load64(at)
        elif self.item_size == 4:
            value = bx_load32(at)
        else:
            value = at[0] | at[1] << 8 if self.item_size == 2 else at[0]
        return __builtin_bswap64(value) >> (64 - 8 * self.item_size) if self.swapped else value


ctypedef fused Narrow:
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t


cdef void widen(const Narrow* values, size_t count, uint64_t* words) noexcept nogil:
    cdef size_t i
    for i in range(count):
        words[i] = values[i]


@cython.final
@cython.internal
cdef class IntegerColumn(ArrayColumn):
    cdef char kind

    def __cinit__(self, cnp.ndarray array):
        self.kind = array.descr.kind

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef unsigned unused = 64 - 8 * self.item_size
        cdef uint64_t word
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
                continue
            word = self.bits(rows[i])
            if self.kind == b"i":
                bx_put_word(chunk, <int64_t>(word << unused) >> unused, BX_INT)
            elif self.kind == b"u":
                bx_put_word(chunk, word, BX_WIDE_INT if word >> 63 else BX_INT)
            else:
                bx_put_word(chunk, word != 0, BX_INT)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t size = self.item_size, i
        cdef const uint8_t* at = self.item(start)
        if not self.dense and self.axes == 1 and size == 8 and not self.swapped:  # as in a record
            self.read_spaced(at, count, chunk)
            return
        if not self.dense or self.kind == b"b" or <size_t>at & (size - 1):
            Column.read(self, start, count, chunk)
            return
        cdef uint8_t* tags = chunk.tags
        chunk.keys.count = count
        memset(tags, BX_INT, count)
        if size == 8:
            chunk.keys.words = <const uint64_t*>at
            if self.kind == b"u":
                for i in range(count):
                    tags[i] = BX_WIDE_INT if at[8 * i + 7] >> 7 else BX_INT
        elif self.kind == b"i":
            if size == 4:
                widen(<const int32_t*>at, count, chunk.words)
            elif size == 2:
                widen(<const int16_t*>at, count, chunk.words)
            else:
                widen(<const int8_t*>at, count, chunk.words)
        elif size == 4:
            widen(<const uint32_t*>at, count, chunk.words)
        elif size == 2:
            widen(<const uint16_t*>at, count, chunk.words)
        else:
            widen(at, count, chunk.words)

    cdef void read_spaced(self, const uint8_t* at, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef Py_ssize_t stride = self.strides[0], i
        cdef uint64_t* words = chunk.words
        chunk.keys.count = count
        memset(chunk.tags, BX_INT, count)
        for i in range(<Py_ssize_t>count):
            words[i] = bx_load64(at + i * stride)
        if self.kind == b"u":
            for i in range(<Py_ssize_t>count):
                chunk.tags[i] = BX_WIDE_INT if words[i] >> 63 else BX_INT


@cython.final
@cython.internal
cdef class FloatColumn(ArrayColumn):
    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef uint64_t bits
        cdef double value
        cdef float single
        cdef size_t i
        chunk.float_type = BX_FLOAT if self.item_size == 8 else BX_FLOAT32
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
                continue
            bits = self.bits(rows[i])
            if self.item_size == 8:
                memcpy(&value, &bits, 8)
            elif self.item_size == 4:
                memcpy(&single, &bits, 4)
                value = single
            else:
                value = bx_half_to_double(bits)
            if not bx_put_double(chunk, value):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        if self.dense and self.item_size > 2:
            bx_read_floats(chunk, self.item(start), self.item_size, count)
        else:
            Column.read(self, start, count, chunk)


@cython.final
@cython.internal
cdef class TimeColumn(ArrayColumn):
    cdef int64_t multiple
    cdef uint64_t unit_ns  # 0 for units of no fixed length
    cdef int64_t divisor
    cdef bint in_months
    cdef uint8_t tag

    def __cinit__(self, cnp.ndarray array):
        unit, self.multiple = np.datetime_data(array.dtype)
        self.unit_ns, self.divisor = TIME_UNITS.get(unit, (0, 1))
        self.tag = BX_TIME if array.descr.kind == b"M" else BX_DURATION
        self.in_months = self.tag == BX_TIME and unit in ("Y", "M")
        if unit == "Y":
            self.multiple *= 12

    def _pick(self, rows):
        times = self.items_at(rows)
        if self.convert is None:
            return all_builtin(list(times))
        return np.where(np.isnat(times), None, times.astype(np.int64)).tolist()

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef int64_t ticks
        cdef bint done
        cdef size_t i
        for i in range(count):
            ticks = NOT_A_TIME if rows[i] < 0 else <int64_t>self.bits(rows[i])
            if ticks == NOT_A_TIME:
                done = bx_put_missing(chunk)
            elif self.unit_ns:
                done = bx_put_ticks(
                    chunk, ticks, self.multiple, self.unit_ns, self.divisor, self.tag
                )
            elif self.in_months:
                done = bx_put_month(chunk, <bx_i128>ticks * self.multiple)
            else:
                done = bx_fail(
                    chunk,
                    BX_VALUE_ERROR,
                    "a duration in months, years or no unit has no fixed length: use days",
                )
            if not done:
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        if self.dense and self.unit_ns and self.multiple == self.divisor == 1:
            bx_read_times(chunk, self.item(start), bx_ticks(8, self.unit_ns, True, self.tag), count)
        else:
            Column.read(self, start, count, chunk)


@cython.final
@cython.internal
cdef class BytesColumn(ArrayColumn):
    """``V`` items as they are."""

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            elif not bx_put_bytes(chunk, self.item(rows[i]), self.item_size, BX_BYTES):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        if self.dense and self.item_size <= BX_MAX_KEY_BYTES:
            bx_read_packed(chunk, self.item(start), self.item_size, count, BX_BYTES)
        else:
            Column.read(self, start, count, chunk)


@cython.final
@cython.internal
cdef class PaddedColumn(ArrayColumn):
    """``S`` items without their trailing NULs. It stops at an item that is plainly binary."""

    def _pick(self, rows):
        return Column._pick(self, rows)

    cdef inline bint put(self, const uint8_t* at, bint is_text, bx_chunk* chunk) noexcept nogil:
        cdef size_t size = trimmed_size(at, self.item_size)
        if not is_text and bx_is_binary(at, size):
            return bx_fail(chunk, BX_TYPE_ERROR, BINARY_ITEM_TEXT)
        return bx_put_bytes(chunk, at, size, BX_BYTES)

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            elif not self.put(self.item(rows[i]), False, chunk):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        if not self.dense:
            Column.read(self, start, count, chunk)
            return
        cdef size_t width = self.item_size, group, i
        cdef const uint8_t* at = self.item(start)
        cdef bint is_text
        while count:
            group = min(count, CLEARED_BYTES // width + 1)
            is_text = not bx_may_be_binary(at, group * width)
            for i in range(group):
                if not self.put(at + i * width, is_text, chunk):
                    return
            at, count = at + group * width, count - group


cdef inline size_t trimmed_size(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint64_t last
    while size >= 8:
        last = bx_load64(data + size - 8)
        if last:
            return size - __builtin_clzll(last) // 8
        size -= 8
    while size and data[size - 1] == 0:
        size -= 1
    return size


@cython.final
@cython.internal
cdef class Utf32Column(ArrayColumn):
    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            elif not bx_put_utf32(chunk, self.item(rows[i]), self.item_size // 4, self.swapped):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        if self.dense:
            bx_read_utf32(chunk, self.item(start), self.item_size // 4, count)
        else:
            Column.read(self, start, count, chunk)


@cython.final
@cython.internal
cdef class StringColumn(ArrayColumn):
    """``StringDType``. Its text is valid only under its lock, so each chunk is copied out."""

    cdef object dtype

    def __cinit__(self, cnp.ndarray array):
        self.dtype = array.descr

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef const StringDType* dtype = <const StringDType*><void*>self.dtype
        cdef Allocator* allocator = lock_strings(dtype)
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            elif not put_string(chunk, dtype, allocator, <const Packed*>self.item(rows[i])):
                break
        unlock_strings(allocator)


cdef inline bint put_string(
    bx_chunk* chunk, const StringDType* dtype, Allocator* allocator, const Packed* packed
) noexcept nogil:
    cdef Text text = Text(0, NULL)
    cdef int missing = load_string(allocator, packed, &text)
    if missing < 0:
        return bx_fail(chunk, BX_VALUE_ERROR, "NumPy could not load a string of the array")
    if missing:
        if dtype.na_object and not dtype.has_string_na:
            return bx_put_missing(chunk)
        text = dtype.default_string  # a sentinel that is text reads back as that text
    cdef uint8_t* room = bx_reserve(chunk, text.size)
    if room and text.size:
        memcpy(room, text.buf, text.size)
    return room != NULL and bx_put_reserved(chunk, text.size, BX_TEXT)


@cython.final
@cython.internal
cdef class MaskedColumn(ArrayColumn):
    """A masked array: this column's own items are the mask."""

    cdef Column inner

    def __cinit__(self, _mask, Column values not None):
        if values.length != self.length:
            raise ValueError("the array's mask has another size than its data")
        self.inner = values

    def number_type(self):
        return self.inner.number_type()

    def _pick(self, rows):
        return self.inner.pick(np.where(self.items_at(rows), -1, rows))

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] >= 0 and self.item(rows[i])[0]:
                rows[i] = -1
        self.inner.take(rows, count, chunk)
