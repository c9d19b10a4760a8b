# distutils: sources = bloomx/_filters/expiring/stamps.c
"""Plugs the cells of stamps.h into the driver."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._filters.expiring.timed cimport TimedKernel
from bloomx._primitives cimport bx_keys, bx_load64, bx_probes


cdef extern from "_filters/expiring/stamps.h" nogil:
    enum:
        BX_LINE_CELLS, BX_TICK_GRAIN

    ctypedef struct bx_stamps:
        uint8_t* lines
        uint64_t line_count
        uint64_t now
        int tier

    void bx_stamps_place(bx_stamps, uint64_t* hashes, size_t count)
    void bx_stamps_test(bx_stamps, const uint64_t* slots, size_t count, uint8_t* live)
    void bx_stamps_fetch_one(const bx_stamps*, const bx_probes*, const uint8_t*, size_t)
    bint bx_stamps_test_one(const bx_stamps*, const bx_probes*, const uint8_t*, size_t)
    bint bx_stamps_add_one(const bx_stamps*, const bx_probes*, const uint8_t*, size_t)
    void bx_stamps_renew(bx_stamps, const uint64_t* slots, size_t count)
    void bx_stamps_add(bx_stamps, const uint64_t* slots, size_t count, size_t width, uint8_t* fresh)
    void bx_stamps_add_absent(bx_stamps, const uint64_t*, size_t count, size_t width, uint8_t*)
    uint64_t bx_stamps_count_live(bx_stamps)


GRAIN, LINE_CELLS = BX_TICK_GRAIN, BX_LINE_CELLS


@cython.final
cdef class StampArray(TimedKernel):
    """A key lives for six to seven ticks."""

    cdef bx_stamps table

    def __init__(self, Probes probes not None, lines, times, uint64_t line_count, double ttl):
        if not 0 < line_count <= <uint64_t>0xFFFFFFFF:
            raise ValueError("the number of lines is out of range")
        TimedKernel.__init__(self, probes)
        self.attach(times, ttl, BX_TICK_GRAIN)
        self.table = bx_stamps(self.hold(lines, 64 * line_count), line_count, 0, kernels().tier)
        self.scatter_limit, self.slot_grain = 512 * line_count, 512

    def share_live(self, uint64_t tick, uint64_t most_lines, /):
        """The share of cells that are live then, in so many lines from the first."""
        cdef bx_stamps table = self.at(tick)
        cdef uint64_t live
        table.line_count = min(table.line_count, most_lines)
        if table.line_count <= 4096:  # taking the GIL back could cost far more
            live = bx_stamps_count_live(table)
        else:
            with nogil:
                live = bx_stamps_count_live(table)
        return <double>live / (BX_LINE_CELLS * table.line_count)

    cdef inline bx_stamps at(self, uint64_t tick) noexcept nogil:
        cdef uint64_t now = max(tick, bx_load64(self.latest))
        return bx_stamps(self.table.lines, self.table.line_count, now, self.table.tier)

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        self.probes.fill(keys, 0, self.width, slots)
        bx_stamps_place(self.table, slots, keys.count * self.width)

    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil:
        self.probes.fill(keys, first, count, slots)
        bx_stamps_place(self.table, slots, keys.count * count)
        bx_stamps_test(self.at(self.now()), slots, keys.count * count, passed)

    cdef size_t apply(self, Task* task) noexcept nogil:
        if self.halted:
            return 0
        if task.op == Op.UPDATE:
            self.scatter(task.slots, task.count * self.width)
        elif task.op == Op.ADD:
            bx_stamps_add(self.at(0), task.slots, task.count, self.width, task.flags)
        elif task.op == Op.ADD_ABSENT:
            bx_stamps_add_absent(self.at(0), task.slots, task.count, self.width, task.flags)
        else:
            return 0
        return task.count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        bx_stamps_renew(self.at(0), slots, count)

    cdef void expect(self, const uint8_t* data, size_t size) noexcept nogil:
        bx_stamps_fetch_one(&self.table, &self.probes.rule, data, size)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        cdef bx_stamps table = self.at(self.now() if op == Op.CONTAINS else 0)
        if op == Op.CONTAINS:
            return bx_stamps_test_one(&table, &self.probes.rule, data, size)
        return -1 if self.halted else bx_stamps_add_one(&table, &self.probes.rule, data, size)
