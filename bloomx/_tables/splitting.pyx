"""Finds the lines or CSV rows in a buffer, and copies out the chosen ones.

A splitter describes each row by a row of a uint32 table: where it starts, where it ends (after
its line end), the number of lines before it, and then the start and end of each key part.
Empty rows are left out, and so is a last row that is not complete.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memchr, memcmp, memcpy

import numpy as np


cdef extern from "_tables/line_ends.h" nogil:
    void bx_find_line_ends(const uint8_t*, size_t size, uint8_t byte, size_t count, uint32_t* ends)

cdef enum:
    START = 0
    END = 1
    LINE = 2
    PARTS = 3

    LF = 10
    CR = 13
    SPACE = 32
    QUOTE = 34

    LONGEST_CELL = 8 << 20  # that an open quote is followed for, in a file read as lines


class RowError(ValueError):
    """A row is malformed. The arguments are the number of lines before it, and what is wrong."""


cdef size_t count_byte(const uint8_t* text, size_t size, uint8_t wanted) noexcept nogil:
    cdef size_t total = 0, at = 0, _
    cdef uint8_t run
    while at + 128 <= size:
        run = 0  # a one-byte sum lets the compiler compare a whole vector at a time
        for _ in range(128):
            run += text[at] == wanted
            at += 1
        total += run
    for at in range(at, size):
        total += text[at] == wanted
    return total


cdef size_t checked_size(bytes data) except? 0:
    if len(data) >= 1 << 31:
        raise ValueError("a block must be smaller than 2 GiB")
    return len(data)


cdef inline size_t mark_at(const uint8_t* text, size_t at, size_t size) noexcept nogil:
    """The bytes of a byte-order mark here: `cat` leaves those of later files in mid-stream."""
    return 3 if size - at >= 3 and memcmp(text + at, b"\xef\xbb\xbf", 3) == 0 else 0


cdef inline bint is_delimiter(uint8_t byte) noexcept nogil:
    return byte == c"," or byte == c"\t" or byte == c";" or byte == c"|"


cdef size_t closing_quote(
    const uint8_t* text, size_t opening, size_t size, uint8_t escape
) noexcept nogil:
    """Where a quoted cell ends; `size` if the text ends first; 0 if other text follows it."""
    cdef size_t at = opening + 1, after
    while at + 1 < size:
        if text[at] == escape and text[at + 1] in (QUOTE, escape):
            at += 1
        elif text[at] == QUOTE:
            break
        at += 1
    after = at + 1
    while after < size and text[after] == SPACE:
        after += 1
    if after >= size:
        return size
    return at if is_delimiter(text[after]) or text[after] in (LF, CR) else 0


cdef size_t row_end(
    const uint8_t* text, size_t start, size_t end, size_t size, bint final
) noexcept nogil:
    """The place of the first line end outside a quoted cell, or `size` if that is yet to come.

    `end` is that of the first line end. The delimiter is not known, and a quote that opens no
    well-formed cell is an ordinary byte.
    """
    cdef size_t at = start, close, before
    cdef uint8_t line_end = text[end]
    cdef const uint8_t* found
    while True:
        if end < at:
            found = <const uint8_t*> memchr(text + at, line_end, size - at)
            end = found - text if found else size
        found = <const uint8_t*> memchr(text + at, QUOTE, end - at)
        if found == NULL:
            return end
        before = at = found - text
        while before > start and text[before - 1] == SPACE:
            before -= 1
        if before == start or is_delimiter(text[before - 1]):
            # Spark escapes a quote by a backslash.
            close = closing_quote(text, at, size, QUOTE) or closing_quote(text, at, size, c"\\")
            if close == size and not final and size - at < LONGEST_CELL:
                return size
            if 0 < close < size:
                at = close
        at += 1


def split_lines(bytes data not None, uint8_t line_end, bint quotes=False, bint final=True):
    """The table of rows, and the numbers of bytes and of lines that they used up.

    With `quotes`, a line end within a quoted cell does not end a row.
    """
    cdef const uint8_t* text = data
    cdef size_t size = checked_size(data), lines
    with nogil:
        lines = count_byte(text, size, line_end)
    cdef uint32_t[::1] ends = np.empty(lines + 1, np.uint32)
    table = np.empty((lines, PARTS + 2), np.uint32)
    cdef uint32_t[:, ::1] rows = table
    cdef size_t line = 0, first, last, end, start = 0, count = 0
    cdef bint is_long
    quotes = quotes and memchr(text, QUOTE, size) != NULL
    with nogil:
        bx_find_line_ends(text, size, line_end, lines, &ends[0])
        while line < lines:
            first = start + mark_at(text, start, size)
            last = ends[line]
            is_long = False
            if quotes:
                end = row_end(text, first, last, size, final)
                if end == size:
                    break
                is_long, last = end > last, end
            end = last + 1
            while line_end and last > first and text[last - 1] == CR:
                last -= 1
            if last > first:
                rows[count, START] = start
                rows[count, END] = end
                rows[count, LINE] = line
                rows[count, PARTS] = first
                rows[count, PARTS + 1] = last
                count += 1
            line += count_byte(text + start, end - start, line_end) if is_long else 1
            start = end
    return table[:count], start, line


cdef enum Outcome:
    COMPLETE
    INCOMPLETE
    TEXT_AFTER_QUOTE


cdef class RowSplitter:
    """Splits delimited text, with quotes as in RFC 4180.

    `slots` gives for each field of a row the number of the key part that it is, or -1. A row
    needs at least `min_fields` fields, and any beyond the slots must be empty. Outside quotes,
    `comment` ends a row.
    """

    # After split: the lines before a row whose quotes hold what look like other rows, or -1.
    cdef readonly Py_ssize_t swallowing_line
    # After split, if `goes_on`: what is wrong with each malformed row, by its number. Its key
    # parts are empty.
    cdef readonly dict problems

    cdef const int32_t[::1] slots
    cdef size_t part_count, min_fields
    cdef uint8_t delimiter
    cdef bint quotes, trim, goes_on
    cdef uint8_t[256] ends_field
    cdef bytes comment

    # The state of one call of split.
    cdef const uint8_t* text
    cdef uint8_t* cells
    cdef size_t size, at, line, first, last

    def __init__(
        self,
        uint8_t delimiter,
        slots,
        size_t min_fields,
        *,
        bint quotes,
        bint trim,
        bytes comment not None=b"",
        bint goes_on=False,
    ):
        self.slots = np.array(slots, np.int32)
        used = [slot for slot in slots if slot >= 0]
        if sorted(used) != list(range(len(used))) or max(slots[min_fields:], default=-1) >= 0:
            raise ValueError("each key part must be one field that every row has")
        self.part_count = len(used)
        self.min_fields = min_fields
        self.delimiter = delimiter
        self.quotes, self.goes_on = quotes, goes_on
        self.trim = trim and delimiter != SPACE
        self.ends_field[delimiter] = self.ends_field[LF] = self.ends_field[CR] = True
        self.comment = comment
        if comment:
            self.ends_field[<uint8_t> comment[0]] = True

    def split(self, bytes data not None, bint final):
        """As split_lines, and then the buffer that the key parts lie in, with quotes undone."""
        cells = bytearray(data)
        self.text = data
        self.cells = cells
        self.size = checked_size(data)
        if not final and data.endswith(b"\r"):
            self.size -= 1  # it may be half of a CRLF
        self.at = self.line = 0
        self.swallowing_line, self.problems = -1, {}

        cdef size_t most = count_byte(self.text, self.size, LF)
        most += count_byte(self.text, self.size, CR)
        if not self.goes_on:
            most = min(most, self.size // max(self.min_fields, <size_t> 1))
        table = np.empty((most + 1, PARTS + 2 * self.part_count), np.uint32)
        cdef uint32_t[:, ::1] rows = table
        cdef size_t count = 0, start, line, fields, filled, known = self.slots.shape[0]
        cdef Outcome outcome
        while True:
            start, line = self.at, self.line
            outcome = self.scan_row(&rows[count, 0], &fields, &filled)
            if outcome == INCOMPLETE:
                return table[:count], start, line, cells
            if outcome == TEXT_AFTER_QUOTE:
                self.refuse(
                    &rows[count, 0],
                    count,
                    "text follows a closing quote; if quotes are ordinary characters in this "
                    "file, pass --no-quotes",
                )
                count += 1
                continue
            if filled and fields == 1 < self.min_fields and not data[start:self.at].strip():
                continue  # a line of spaces
            if filled and (fields < self.min_fields or filled > known):
                self.refuse(&rows[count, 0], count, f"expected {known} fields, found {fields}")
            count += filled > 0
            if self.line > line + 1 and self.swallowing_line < 0 and self.looks_like_rows(start):
                self.swallowing_line = line

    cdef int refuse(self, uint32_t* row, size_t number, str problem) except -1:
        """Raise, or else make a bad row of its first line alone: its quotes cannot be trusted."""
        cdef size_t at = row[START], part
        if not self.goes_on:
            raise RowError(row[LINE], problem)
        self.problems[number] = problem
        while self.text[at] != LF and self.text[at] != CR:
            at += 1
        at += 1 + (self.text[at] == CR and at + 1 < self.size and self.text[at + 1] == LF)
        memcpy(self.cells + row[START], self.text + row[START], self.at - row[START])
        row[END], self.at, self.line = at, at, row[LINE] + 1
        for part in range(2 * self.part_count):
            row[PARTS + part] = 0
        return 0

    cdef bint looks_like_rows(self, size_t start) noexcept:
        """Whether each line of the row just scanned has the delimiters of a whole row."""
        cdef size_t at, fields = 1, length = 0
        for at in range(start, self.at):
            if self.text[at] != LF and self.text[at] != CR:
                fields += self.text[at] == self.delimiter
                length += 1
            elif length and not self.min_fields <= fields <= <size_t> self.slots.shape[0]:
                return False
            else:
                fields, length = 1, 0
        return True

    cdef Outcome scan_row(self, uint32_t* row, size_t* fields, size_t* filled) noexcept:
        """Also counts the fields: all of them, and up to the last that is not empty."""
        cdef Outcome outcome
        cdef uint8_t separator = self.delimiter
        cdef int32_t slot
        row[START], row[LINE] = self.at, self.line
        self.at += mark_at(self.text, self.at, self.size)
        fields[0] = filled[0] = 0
        while separator == self.delimiter:
            outcome = self.scan_field()
            if outcome != COMPLETE:
                return outcome
            slot = self.slots[fields[0]] if fields[0] < <size_t> self.slots.shape[0] else -1
            if slot >= 0:
                row[PARTS + 2 * slot], row[PARTS + 2 * slot + 1] = self.first, self.last
            fields[0] += 1
            if self.last > self.first:
                filled[0] = fields[0]
            separator = self.text[self.at]
            self.at += 1
        if separator == CR and self.at < self.size and self.text[self.at] == LF:
            self.at += 1
        self.line += 1
        row[END] = self.at
        return COMPLETE

    cdef inline Outcome scan_field(self) noexcept:
        """Sets first and last around the field's text, and moves to the byte that ends it."""
        cdef const uint8_t* text = self.text
        self.skip_padding()
        cdef size_t at = self.at
        if self.quotes and at < self.size and text[at] == QUOTE:
            return self.scan_quoted_field()
        self.first = at
        while True:
            while at < self.size and not self.ends_field[text[at]]:
                at += 1
            if at == self.size or self.is_separator(text[at]):
                self.at = self.last = at
                break
            if self.skip_comment(at):
                while at > self.first and text[at - 1] in (SPACE, c"\t"):
                    at -= 1
                self.last, at = at, self.at
                break
            at += 1
        while self.trim and self.last > self.first and text[self.last - 1] == SPACE:
            self.last -= 1
        return COMPLETE if at < self.size else INCOMPLETE

    cdef Outcome scan_quoted_field(self) noexcept:
        cdef const uint8_t* text = self.text
        cdef size_t at = self.at + 1, last = at
        self.first = at
        while True:
            if at + 1 >= self.size:
                return INCOMPLETE
            if text[at] == QUOTE:
                at += 1
                if text[at] != QUOTE:
                    break
            self.line += text[at] == LF or (text[at] == CR and text[at + 1] != LF)
            self.cells[last] = text[at]
            last += 1
            at += 1
        self.at, self.last = at, last
        self.skip_padding()
        if self.at < self.size and not self.is_separator(text[self.at]):
            while at < self.size and text[at] == SPACE:
                at += 1
            if not self.skip_comment(at):
                # The rest of a comment's mark may be yet to come.
                return INCOMPLETE if self.is_in_last_line(at) else TEXT_AFTER_QUOTE
        return COMPLETE if self.at < self.size else INCOMPLETE

    cdef inline bint is_separator(self, uint8_t byte) noexcept:
        return byte == self.delimiter or byte == LF or byte == CR

    cdef bint is_in_last_line(self, size_t at) noexcept:
        while at < self.size and self.text[at] != LF and self.text[at] != CR:
            at += 1
        return at == self.size

    cdef bint skip_comment(self, size_t at) noexcept:
        """If a comment starts here, moves to the end of its line."""
        cdef size_t size = len(self.comment)
        if not 0 < size <= self.size - at or memcmp(self.text + at, <char*> self.comment, size):
            return False
        while at < self.size and self.text[at] != LF and self.text[at] != CR:
            at += 1
        self.at = at
        return True

    cdef inline void skip_padding(self) noexcept:
        while self.trim and self.at < self.size and self.text[self.at] == SPACE:
            self.at += 1


cdef uint8_t[32] NONE_CHOSEN


def select_rows(bytes data not None, const uint32_t[:, ::1] rows not None, mask):
    """The rows where the mask is true, byte for byte."""
    cdef const uint8_t[::1] chosen = np.ascontiguousarray(mask, np.bool_).view(np.uint8)
    cdef size_t i = 0, total = 0, count = 0, size = len(data), start, end, before = size + 1
    cdef size_t length = rows.shape[0]
    if chosen.shape[0] != rows.shape[0] or rows.shape[1] < PARTS:
        raise ValueError("the mask does not fit the rows")
    cdef uint32_t[:, ::1] runs = np.empty((rows.shape[0] + 2, 2), np.uint32)
    cdef bint is_chosen
    with nogil:  # adjacent rows make one run, without a branch that could not be predicted
        while i < length:
            if i % 32 == 0 and i + 32 <= length and not memcmp(&chosen[i], NONE_CHOSEN, 32):
                i += 32
                continue
            start, end, is_chosen = rows[i, START], rows[i, END], chosen[i] != 0
            i += 1
            if not start <= end <= size:
                raise ValueError("a row lies outside the data")
            runs[count + 1, START] = start
            count += is_chosen & (start != before)
            runs[count * is_chosen, END] = end
            before = end | (<size_t> is_chosen - 1)
            total += (end - start) * is_chosen
    selected = PyBytes_FromStringAndSize(NULL, total)
    cdef char* out = PyBytes_AS_STRING(selected)
    cdef const char* text = data
    with nogil:
        for i in range(1, count + 1):
            memcpy(out, text + runs[i, START], runs[i, END] - runs[i, START])
            out += runs[i, END] - runs[i, START]
    return selected
