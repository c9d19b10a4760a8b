"""Picks chosen fields out of a struct in Thrift's compact protocol, and skips the rest."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from bloomx._errors import FormatError


cdef enum:
    TRUE = 1
    FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID
    MAX_DEPTH = 32

cdef dict KINDS = {"i32": I32, "i64": I64, "binary": BINARY}


def read_struct(bytes data not None, dict shape not None):
    """The fields of the struct that starts ``data``, by id, and the bytes that it takes.

    ``shape`` maps each wanted id to "i32", "i64", "binary", the shape of a struct, or
    ``(index, shape)`` for a list of structs: that item, or with an index of None all of them.
    Any other field, one of another type, and an item beyond the end come back as None.
    """
    cdef Cursor cursor = Cursor(data)
    return cursor.read(STRUCT, shape), cursor.position


@cython.internal
cdef class Cursor:
    """Every value takes at least a byte, so no count in the data can make a loop outlast it."""

    cdef bytes data
    cdef const uint8_t* start
    cdef size_t position, size

    def __cinit__(self, bytes data not None):
        self.data, self.start, self.size = data, data, len(data)

    cdef int advance(self, uint64_t size) except -1:
        if size > self.size - self.position:
            raise FormatError("a Thrift structure does not end")
        self.position += size
        return 0

    cdef int byte(self) except -1:
        self.advance(1)
        return self.start[self.position - 1]

    cdef uint64_t varint(self) except? 0:
        cdef uint64_t value = 0, byte
        cdef int shift
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise FormatError("a Thrift number has more than 64 bits")

    cdef int64_t zigzag(self) except? -1:
        cdef uint64_t value = self.varint()
        return <int64_t>(value >> 1) ^ -<int64_t>(value & 1)

    cdef int next_field(self, uint64_t* field) except -1:
        """The next field's type, or 0 at the end of the struct."""
        cdef int byte = self.byte()
        if byte:
            if not byte & 15:
                raise FormatError("a Thrift field has no type")
            field[0] = field[0] + (byte >> 4) if byte >> 4 else <uint64_t>self.zigzag()
        return byte & 15

    cdef int start_list(self, uint64_t* count) except -1:
        """The type of the items."""
        cdef int byte = self.byte()
        count[0] = self.varint() if byte >> 4 == 15 else <uint64_t>(byte >> 4)
        return byte & 15

    cdef object read(self, int kind, object shape):
        cdef uint64_t field = 0, count, i, _
        cdef size_t first
        if kind == STRUCT and isinstance(shape, dict):
            fields = {}
            while (kind := self.next_field(&field)) != 0:
                # A boolean field's value is its type.
                fields[field] = self.read(kind, shape.get(field)) if kind > FALSE else None
            return fields
        if kind == LIST and isinstance(shape, tuple):
            index, item_shape = shape
            kind = self.start_list(&count)
            if index is None:
                return [self.read(kind, item_shape) for _ in range(count)]
            item = None
            for i in range(count):
                if i == index:
                    item = self.read(kind, item_shape)
                else:
                    self.skip(kind, 0)
            return item
        if not isinstance(shape, str) or KINDS[shape] != kind:
            self.skip(kind, 0)
            return None
        if kind != BINARY:
            return self.zigzag()
        count = self.varint()
        first = self.position
        self.advance(count)
        return self.data[first : self.position]

    cdef int skip(self, int kind, int depth) except -1:
        cdef uint64_t field = 0, count, _
        if depth > MAX_DEPTH:
            raise FormatError("a Thrift structure is nested too deeply")
        if kind in (TRUE, FALSE, BYTE, DOUBLE, UUID):
            self.advance(16 if kind == UUID else 8 if kind == DOUBLE else 1)
        elif kind in (I16, I32, I64):
            self.varint()
        elif kind == BINARY:
            self.advance(self.varint())
        elif kind in (LIST, SET):
            kind = self.start_list(&count)
            for _ in range(count):
                self.skip(kind, depth + 1)
        elif kind == MAP:
            count = self.varint()
            kind = self.byte() if count else 0
            for _ in range(count):
                self.skip(kind >> 4, depth + 1)
                self.skip(kind & 15, depth + 1)
        elif kind == STRUCT:
            while (kind := self.next_field(&field)) != 0:
                if kind > FALSE:
                    self.skip(kind, depth + 1)
        else:
            raise FormatError(f"a Thrift value has the unknown type {kind}")
        return 0
