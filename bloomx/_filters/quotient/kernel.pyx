# distutils: sources = bloomx/_filters/quotient/quotient.c
"""Plugs the quotient table of quotient.h into the driver."""

from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._filters.bit_fields cimport packed_size
from bloomx._primitives cimport BX_CHUNK_KEYS, bx_load64, bx_store64


cdef extern from "_filters/quotient/quotient.h" nogil:
    const uint64_t BX_QUOTIENT_DAMAGED, BX_QUOTIENT_NO_MEMORY

    enum:
        BX_QUOTIENT_ADD, BX_QUOTIENT_REMOVE, BX_QUOTIENT_LOOK

    ctypedef struct bx_ring:
        uint8_t* bytes
        uint64_t size

    ctypedef struct bx_quotient:
        bx_ring occupied
        bx_ring continued
        bx_ring shifted
        bx_ring remainders
        unsigned width
        int tier

    void bx_quotient_add(const bx_quotient*, const uint64_t*, size_t, uint8_t*)
    size_t bx_quotient_remove(const bx_quotient*, const uint64_t*, size_t, uint8_t*)
    void bx_quotient_test(const bx_quotient*, const uint64_t*, size_t, uint8_t*)
    void bx_quotient_count(const bx_quotient*, const uint64_t*, size_t, uint64_t*)
    bint bx_quotient_is_crowded(const bx_quotient*, const uint64_t*, size_t, uint64_t)
    uint64_t bx_quotient_sweep(
        const bx_quotient*, int, const uint64_t*, size_t, uint8_t*, uint64_t*
    )
    uint64_t bx_quotient_check(const bx_quotient*)
    uint64_t bx_quotient_absorb(const bx_quotient*, const bx_quotient*, bint is_empty)


cdef enum:
    SLOTS_PER_KEY = 8  # that a sweep may cross: fewer would take larger groups, and more memory


cdef class QuotientKernel(Kernel):
    cdef bx_quotient table
    cdef uint8_t* tally
    cdef uint64_t turn  # varies the samples

    def __init__(self, Probes probes, sections, uint64_t slots, unsigned width):
        super().__init__(probes)
        occupied, continued, shifted, remainders, tally = sections
        self.table.occupied = self.ring_of(occupied, slots)
        self.table.continued = self.ring_of(continued, slots)
        self.table.shifted = self.ring_of(shifted, slots)
        self.table.remainders = self.ring_of(remainders, slots * width)
        self.table.width, self.table.tier = width, kernels().tier
        self.tally = self.hold(tally, 8)

    cdef bx_ring ring_of(self, section, uint64_t bits) except *:
        return bx_ring(self.hold(section, packed_size(bits)), bits)

    def is_sound(self):
        """Whether some multiset gives these bytes."""
        cdef uint64_t count
        with nogil:
            count = bx_quotient_check(&self.table)
        return count != BX_QUOTIENT_DAMAGED and count == bx_load64(self.tally)

    def absorb(self, QuotientKernel source not None):
        """Add the values of another sound table with the same range. They must fit."""
        cdef uint64_t count
        with nogil:
            count = bx_quotient_absorb(&self.table, &source.table, bx_load64(self.tally) == 0)
        bx_store64(self.tally, bx_load64(self.tally) + count)

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t count = task.count, i
        cdef uint64_t held = bx_load64(self.tally), most = self.table.occupied.size - 1
        if task.op == Op.UPDATE or task.op == Op.ADD:
            count = min(count, most - min(held, most))
            if not self.sweep(BX_QUOTIENT_ADD, task, count):
                bx_quotient_add(&self.table, task.slots, count, task.flags)
            bx_store64(self.tally, held + count)
        elif task.op == Op.REMOVE:
            if not self.sweep(BX_QUOTIENT_REMOVE, task, count):
                bx_quotient_remove(&self.table, task.slots, count, task.flags)
            for i in range(count):
                held -= task.flags[i]
            bx_store64(self.tally, held)
        elif self.sweep(BX_QUOTIENT_LOOK, task, count):
            pass
        elif task.op == Op.CONTAINS:
            bx_quotient_test(&self.table, task.slots, count, task.flags)
        else:
            bx_quotient_count(&self.table, task.slots, count, task.values)
        return count

    cdef bint sweep(self, int action, Task* task, size_t count) noexcept nogil:
        """Do the task by a sweep if its clusters are long, and ask for groups to suit them."""
        if count < 2:
            return False
        if not self.group:
            self.turn += BX_CHUNK_KEYS
            if not bx_quotient_is_crowded(&self.table, task.slots, count, self.turn):
                return False
        cdef uint64_t crossed = bx_quotient_sweep(
            &self.table,
            action,
            task.slots,
            count,
            task.flags,
            task.values if task.op == Op.COUNT else NULL,
        )
        cdef uint64_t group = 0 if crossed == BX_QUOTIENT_NO_MEMORY else crossed // SLOTS_PER_KEY
        self.group = group if group > BX_CHUNK_KEYS else 0
        return crossed != BX_QUOTIENT_NO_MEMORY
