# Unicode's white space in UTF-8, for all that trims text or cuts it into words.
from libc.stdint cimport uint8_t


cdef extern from "_keys/src/spelling.h" nogil:
    size_t space_at "bx_space_at"(const uint8_t* at, const uint8_t* end)
    size_t space_before "bx_space_before"(const uint8_t* start, const uint8_t* end)
    const uint8_t* past_spaces "bx_past_spaces"(const uint8_t* at, const uint8_t* end)
    const uint8_t* before_spaces "bx_before_spaces"(const uint8_t* start, const uint8_t* end)
