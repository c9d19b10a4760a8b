"""Python objects as keys."""

cimport numpy as cnp
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.number cimport PyNumber_Index
from cpython.object cimport Py_TYPE
from cpython.ref cimport Py_INCREF
from libc.stdint cimport INT64_MIN, int64_t, uint32_t
from libc.string cimport memcpy, memset

from bloomx._keys.chunk cimport bx_double_word, bx_i128, bx_trailer_size
from bloomx._primitives cimport (
    BX_DURATION, BX_FAR, BX_HAS_GIL, BX_MAX_PARTS, BX_MISSING, BX_MISSING_WORD, BX_ROW, BX_TIME,
    BX_UUID, BX_WIDE_INT,
)

import sys

import numpy as np

from bloomx._keys.values import reduce_key


cdef extern from "Python.h":
    object PyUnicode_AsEncodedString(object text, const char* encoding, const char* errors)
    bint PyFloat_CheckExact(PyObject* value)
    bint PyLong_Check(PyObject* value)
    bint PyByteArray_CheckExact(PyObject* value)
    bint PyUnicode_IS_ASCII(PyObject* text)
    PyObject* PyDateTime_DATE_GET_TZINFO(PyObject* moment)


cdef extern from *:
    """
    #define load_pointer(at) __atomic_load_n(at, __ATOMIC_RELAXED)
    #define store_pointer(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
    """
    PyObject* load_pointer(PyObject** at)
    void store_pointer(PyObject** at, PyObject* value)


cdef extern from "_keys/src/objects.h":
    int bx_import_times() except -1
    bint bx_is_plain_tuple(PyObject* value)
    bint bx_is_duration(PyObject* time)
    bint bx_has_zone(PyObject* value)
    bint bx_time_word(PyObject* value, PyObject* offset, uint64_t* word)
    size_t bx_slot_offset(object descriptor)
    bint bx_uuid_bytes(PyObject* uuid, size_t offset, uint8_t* out)
    bint bx_int_value(PyObject* number, bx_i128* value)
    bint bx_decimal_value(PyObject* text, bx_i128* value)
    bint bx_cannot_be_word(PyObject* value)
    bint bx_is_text(PyObject* value)
    size_t bx_text_bytes(PyObject* text, uint8_t* out, size_t room, int tier)
    void bx_prepare_text()


cdef extern from "_keys/src/numpy_scalars.h":
    int bx_numpy_word(PyObject* value, uint64_t* word)
    bint bx_is_numpy_bytes(PyObject* value)


cnp.import_array()
bx_import_times()
bx_prepare_text()

cdef object NUMPY_INTEGER = np.integer, NUMPY_DURATION = np.timedelta64
cdef str TOO_LONG = "a key must be shorter than 2 GiB"
cdef int text_tier = 0


def use_tier(int tier):
    """The engine says whose instructions may encode text."""
    global text_tier
    text_tier = tier


cdef enum:
    UUID, DECIMAL, TIMESTAMP, TIMEDELTA, NOT_A_TIME, NOT_AVAILABLE, KNOWN

# Those classes and markers, each learnt from the first such key, so that importing bloomx imports
# none of their modules. They are kept for good, so any thread may compare with them.
cdef tuple NAMES = (
    ("uuid", "UUID"), ("_decimal", "Decimal"), ("pandas", "Timestamp"), ("pandas", "Timedelta"),
    ("pandas", "NaT"), ("pandas", "NA"),
)
cdef PyObject* known[KNOWN]
cdef size_t uuid_offset = 0


cdef inline bint is_known(const void* thing, int which) noexcept:
    return thing == load_pointer(&known[which])


cdef int learn(object value, int which) except -1:
    global uuid_offset
    if not is_known(NULL, which):
        return 0
    module, name = NAMES[which]
    thing = type(value) if which < NOT_A_TIME else value
    if thing is not getattr(sys.modules.get(module), name, NAMES):
        return 0
    if which == UUID:
        if not BX_HAS_GIL:  # another thread might replace its number
            return 0
        uuid_offset = bx_slot_offset(getattr(thing, "int", None))
        if not uuid_offset:
            return 0
    Py_INCREF(thing)
    store_pointer(&known[which], <PyObject*>thing)
    return 0


cdef bint encode_in_room(PyObject* value, Key* key, uint8_t* room) noexcept:
    if bx_is_plain_tuple(value):
        return encode_short_row(value, key, room)
    return encode_part(value, key, room, ROOM_BYTES)


cdef bint encode_short_row(PyObject* value, Key* key, uint8_t* room) noexcept:
    cdef PyObject** parts
    cdef size_t at = 0, count, i
    cdef uint32_t size
    cdef uint64_t first_tags = 0
    cdef uint8_t later_tags[ROOM_BYTES]
    count = Py_SIZE(<object>value)
    if count == 0:
        return False
    parts = PySequence_Fast_ITEMS(<object>value)
    if count == 1:  # as a database's cursor gives them
        return encode_any_part(parts[0], key, room, ROOM_BYTES)
    for i in range(count):
        at += 4
        if at > ROOM_BYTES or not encode_any_part(parts[i], key, room + at, ROOM_BYTES - at):
            return False
        if key.size > ROOM_BYTES - at:
            return False
        if i < 8:
            first_tags |= <uint64_t>key.tag << 8 * i
        else:
            later_tags[i] = key.tag
        size = key.size
        memcpy(room + at - 4, &size, 4)
        if key.data == <const uint8_t*>&key.word:
            memcpy(room + at, &key.word, 8)
        elif key.data != room + at:
            memcpy(room + at, key.data, size)
        at += size
    if bx_trailer_size(count) > ROOM_BYTES - at:
        return False
    memcpy(room + at, &first_tags, 8)
    for i in range(8, count):
        room[at + i] = later_tags[i]
    key.data, key.size, key.tag, key.parts = room, at, BX_ROW, count
    return True


cdef inline bint encode_any_part(PyObject* value, Key* key, uint8_t* room, size_t size) noexcept:
    if encode_common(value, key) or encode_word(value, key):
        return True
    return encode_part(value, key, room, size)


cdef inline bint encode_part(PyObject* value, Key* key, uint8_t* room, size_t size) noexcept:
    cdef bx_i128 whole
    key.data = room
    if bx_is_text(value):
        key.tag = BX_TEXT
        if not PyUnicode_IS_ASCII(value):
            key.size = bx_text_bytes(value, room, size, text_tier)
            return key.size != 0
        key.data, key.size = <const uint8_t*>PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value)
        return key.size <= BX_MAX_KEY_BYTES
    if is_known(Py_TYPE(<object>value), UUID):
        key.size, key.tag = 16, BX_UUID
        return size >= 16 and bx_uuid_bytes(value, uuid_offset, room)
    if PyLong_Check(value):
        if size < 16 or not bx_int_value(value, &whole):
            return False
        set_whole(whole, key, room)
        return True
    key.tag = BX_BYTES
    if bx_is_numpy_bytes(value):
        key.data, key.size = <const uint8_t*>PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value)
        return key.size <= BX_MAX_KEY_BYTES
    if not (BX_HAS_GIL and PyByteArray_CheckExact(value)):
        return False
    key.size = Py_SIZE(<object>value)
    if key.size > size:
        return False
    memcpy(room, PyByteArray_AS_STRING(<object>value), key.size)
    return True


cdef inline void set_whole(bx_i128 whole, Key* key, uint8_t* room) noexcept:
    """It may need 16 bytes of room."""
    key.word, key.tag = <uint64_t>whole, BX_INT if whole == <int64_t>whole else BX_WIDE_INT
    if whole == <int64_t>whole or whole >> 64 == 0:
        key.data, key.size = <const uint8_t*>&key.word, 8
    else:
        key.data, key.size = <const uint8_t*>memcpy(room, &whole, 16), 16


cdef inline uint8_t time_tag(PyObject* time) noexcept:
    return BX_DURATION if bx_is_duration(time) else BX_TIME


cdef bint encode_word(PyObject* value, Key* key) noexcept:
    cdef int tag
    if value == <PyObject*>None or is_known(value, NOT_A_TIME) or is_known(value, NOT_AVAILABLE):
        key.word, tag = BX_MISSING_WORD, BX_MISSING
    elif PyFloat_CheckExact(value):
        tag = bx_double_word(PyFloat_AS_DOUBLE(<object>value), &key.word)
    elif bx_cannot_be_word(value):
        return False
    elif bx_time_word(value, NULL, &key.word):
        tag = time_tag(value)
    else:
        tag = bx_numpy_word(value, &key.word)
    key.data, key.size, key.tag = <const uint8_t*>&key.word, 8, tag
    return tag >= 0


cdef object encode(object value, Key* key):
    cdef uint8_t room[ROOM_BYTES]
    if encode_common(<PyObject*>value, key) or encode_word(<PyObject*>value, key):
        return value
    if encode_in_room(<PyObject*>value, key, room):
        return value if key.data != room else moved_out(key)
    return encode_slowly(value, key)


cdef bytes moved_out(Key* key):
    """Gives a key that lies in room an object of its own."""
    kept = key.data[:key.size + (bx_trailer_size(key.parts) if key.tag == BX_ROW else 0)]
    key.data = <const uint8_t*>PyBytes_AS_STRING(<PyObject*>kept)
    return kept


cdef int ask_for_time(object value, uint64_t* word) except -1:
    """Whether it is a time with a zone or of pandas, whose nanoseconds fit the word."""
    cdef PyObject* time = <PyObject*>value
    if bx_has_zone(time):
        offset = (<object>PyDateTime_DATE_GET_TZINFO(time)).utcoffset(value)
        return bx_time_word(time, <PyObject*>offset, word)
    if not (is_known(Py_TYPE(value), TIMESTAMP) or is_known(Py_TYPE(value), TIMEDELTA)):
        return False
    try:
        word[0] = <int64_t>value.value
    except OverflowError:
        return False
    return <int64_t>word[0] != INT64_MIN


cdef object encode_slowly(object value, Key* key):
    cdef uint8_t room[16]
    cdef bx_i128 whole
    cdef int tag
    if ask_for_time(value, &key.word):
        return set_word(key.word, time_tag(<PyObject*>value), key)
    if is_known(Py_TYPE(value), DECIMAL):
        digits = str(value)
        if bx_decimal_value(<PyObject*>digits, &whole):
            set_whole(whole, key, room)
            return None if key.data != room else moved_out(key)
    if isinstance(value, str):
        check_size(PyUnicode_GET_LENGTH(<PyObject*>value))
        # A new object, as asking the string for its UTF-8 would make it keep a copy for good.
        return point_at(PyUnicode_AsEncodedString(value, "utf-8", "surrogatepass"), BX_TEXT, key)
    if isinstance(value, tuple):
        return encode_row(value, key)
    if isinstance(value, float):
        tag = bx_double_word(PyFloat_AS_DOUBLE(value), &key.word)
        if tag >= 0:
            return set_word(key.word, tag, key)
        return encode_integer(float.__int__(value), key)
    if isinstance(value, int) or (
        isinstance(value, NUMPY_INTEGER) and not isinstance(value, NUMPY_DURATION)
    ):
        return encode_integer(PyNumber_Index(value), key)
    if isinstance(value, (bytes, bytearray, memoryview)):
        view = memoryview(value)
        check_size(view.nbytes)
        return point_at(view.tobytes(), BX_BYTES, key)
    reduced, new_tag = reduce_key(value)
    owner = encode(reduced, key)
    if new_tag is not None:
        key.tag = new_tag | key.tag & BX_FAR
    if key.tag == BX_UUID:
        learn(value, UUID)
    elif key.tag & BX_TIME:
        learn(value, TIMESTAMP)
        learn(value, TIMEDELTA)
    elif key.tag == BX_MISSING:
        learn(value, NOT_A_TIME)
        learn(value, NOT_AVAILABLE)
    else:
        learn(value, DECIMAL)
    return owner


cdef int check_size(size_t size) except -1:
    if size > BX_MAX_KEY_BYTES:
        raise ValueError(TOO_LONG)
    return 0


cdef object set_word(uint64_t word, uint8_t tag, Key* key):
    key.word = word
    key.data, key.size, key.tag = <const uint8_t*>&key.word, 8, tag


cdef object point_at(bytes data, uint8_t tag, Key* key):
    check_size(len(data))
    key.data, key.size, key.tag = <const uint8_t*>PyBytes_AS_STRING(<PyObject*>data), len(data), tag
    return data


cdef object encode_integer(object value, Key* key):
    cdef int overflow
    cdef uint64_t word = PyLong_AsLongLongAndOverflow(<PyObject*>value, &overflow)
    if not overflow:
        return set_word(word, BX_INT, key)
    bits = (~value if overflow < 0 else value).bit_length()
    if overflow > 0 and bits == 64:
        return set_word(value, BX_WIDE_INT, key)
    return point_at(value.to_bytes(8 * (bits // 64 + 1), "little", signed=True), BX_WIDE_INT, key)


cdef object encode_row(object row, Key* key):
    cdef tuple parts = tuple(row)
    if len(parts) > BX_MAX_PARTS:
        raise ValueError(f"a row has at most {<int>BX_MAX_PARTS} parts, not {len(parts)}")
    cdef bytearray joined = bytearray()
    cdef uint8_t tags[BX_MAX_PARTS]
    cdef size_t at = 0, count = 0
    cdef uint32_t size
    memset(tags, 0, 8)
    for part in parts:
        owner = None if isinstance(part, tuple) else encode(part, key)
        if isinstance(part, tuple) or key.tag == BX_ROW:
            raise TypeError("rows cannot be nested: flatten the inner tuple")
        if len(parts) == 1:
            return owner
        size = key.size
        check_size(at + 4 + size)
        PyByteArray_Resize(joined, at + 4 + size)
        memcpy(PyByteArray_AS_STRING(joined) + at, &size, 4)
        memcpy(PyByteArray_AS_STRING(joined) + at + 4, key.data, size)
        at += 4 + size
        tags[count] = key.tag
        count += 1
    PyByteArray_Resize(joined, at + bx_trailer_size(count))
    memcpy(PyByteArray_AS_STRING(joined) + at, tags, bx_trailer_size(count))
    key.data = <const uint8_t*>PyByteArray_AS_STRING(joined)
    key.size, key.tag, key.parts = at, BX_ROW, len(parts)
    return joined  # nobody else has it
