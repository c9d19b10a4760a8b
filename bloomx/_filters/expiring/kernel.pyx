# distutils: sources = bloomx/_filters/expiring/stamps.c
"""Plugs the cells of stamps.h into the driver, and turns the clock's readings into ticks."""

cimport cython
from libc.math cimport fabs, floor
from libc.stdint cimport int64_t, uint8_t, uint64_t

from bloomx._core cimport ProbedKernel
from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_keys, bx_load64


cdef extern from "_engine/src/sync.h" nogil:
    uint64_t BX_LOAD(uint64_t* at)
    void BX_STORE(uint64_t* at, uint64_t value)


cdef extern from "_filters/expiring/stamps.h" nogil:
    enum:
        BX_LINE_CELLS

    ctypedef struct bx_stamps:
        uint8_t* lines
        uint64_t line_count
        uint64_t now
        int tier

    void bx_stamps_place(bx_stamps, uint64_t* hashes, size_t count)
    void bx_stamps_test(bx_stamps, const uint64_t* slots, size_t count, uint8_t* live)
    void bx_stamps_renew(bx_stamps, const uint64_t* slots, size_t count)
    void bx_stamps_add(bx_stamps, const uint64_t* slots, size_t count, size_t width, uint8_t* fresh)
    uint64_t bx_stamps_count_live(bx_stamps)


LINE_CELLS = BX_LINE_CELLS
# A key lives for six to seven ticks. What is to spare covers the rounding of doubles.
cdef double _TICKS_PER_TTL = 5.98
cdef int64_t _TICK_OF_ZERO = 2**45
TICK_LIMIT = 2 * _TICK_OF_ZERO


@cython.final
cdef class StampArray(ProbedKernel):
    """Its time is the clock's, but never before that of the last insert.

    A lookup's time does not last, as other processes could not know of it: after a step back, the
    keys that they add would look old here.
    """

    cdef bx_stamps table  # whose `now` is that of the lookups under way
    cdef uint64_t* last_insert
    cdef double ttl

    def __init__(self, Probes probes not None, lines, tally, uint64_t line_count, double ttl):
        if not 0 < line_count <= <uint64_t>0xFFFFFFFF:
            raise ValueError("the number of lines is out of range")
        ProbedKernel.__init__(self, probes)
        self.table = bx_stamps(self.hold(lines, 64 * line_count), line_count, 0, kernels().tier)
        self.last_insert, self.ttl = <uint64_t*>self.hold(tally, 8), ttl
        self.slot_limit, self.slot_grain = 512 * line_count, 512
        self.ignores_repeats = self.needs_time = True

    cdef int64_t tick_at(self, object reading) except -1:
        cdef double seconds
        try:
            seconds = reading
        except TypeError:
            kind = type(reading).__name__
            raise TypeError(f"the clock must give seconds as a number, not {kind}") from None
        cdef double ticks = floor(seconds / self.ttl * _TICKS_PER_TTL)
        if not fabs(ticks) < _TICK_OF_ZERO:
            raise ValueError(f"the clock gave {seconds}, which is out of range for this ttl")
        return _TICK_OF_ZERO + <int64_t>ticks

    cdef void set_time(self, uint64_t tick, bint for_writing) noexcept nogil:
        if for_writing:
            if tick > BX_LOAD(self.last_insert):
                BX_STORE(self.last_insert, tick)
        elif tick != BX_LOAD(&self.table.now):
            BX_STORE(&self.table.now, tick)

    def share_live(self, reading, uint64_t most_lines, /):
        """The share of cells that are live then, in so many lines from the first."""
        cdef bx_stamps table = self.at(self.tick_at(reading))
        cdef uint64_t live
        table.line_count = min(table.line_count, most_lines)
        if table.line_count <= 4096:  # taking the GIL back could cost far more
            live = bx_stamps_count_live(table)
        else:
            with nogil:
                live = bx_stamps_count_live(table)
        return <double>live / (BX_LINE_CELLS * table.line_count)

    cdef inline bx_stamps at(self, uint64_t tick) noexcept nogil:
        cdef uint64_t now = max(tick, bx_load64(self.last_insert))
        return bx_stamps(self.table.lines, self.table.line_count, now, self.table.tier)

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        self.probes.fill(keys, 0, self.width, slots)
        bx_stamps_place(self.table, slots, keys.count * self.width)

    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil:
        self.probes.fill(keys, first, count, slots)
        bx_stamps_place(self.table, slots, keys.count * count)
        bx_stamps_test(self.at(BX_LOAD(&self.table.now)), slots, keys.count * count, passed)

    cdef size_t apply(self, Task* task) noexcept nogil:
        if task.op == Op.UPDATE:
            self.scatter(task.slots, task.count * self.width)
        elif task.op == Op.ADD:
            bx_stamps_add(self.at(0), task.slots, task.count, self.width, task.flags)
        else:
            return 0
        return task.count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        bx_stamps_renew(self.at(0), slots, count)
