# distutils: sources = bloomx/_filters/cuckoo/cuckoo.c
"""Plugs the cuckoo table of cuckoo.h into the driver."""

from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._filters.bit_fields cimport packed_size
from bloomx._primitives cimport bx_load64, bx_store64


cdef extern from "_filters/cuckoo/cuckoo.h" nogil:
    ctypedef struct bx_cuckoo:
        uint8_t* slots
        uint64_t buckets
        unsigned width
        int tier

    size_t bx_cuckoo_add(const bx_cuckoo*, const uint64_t*, size_t, uint8_t*)
    size_t bx_cuckoo_remove(const bx_cuckoo*, const uint64_t*, size_t, uint8_t*)
    void bx_cuckoo_test(const bx_cuckoo*, const uint64_t*, size_t, uint8_t*)
    void bx_cuckoo_count(const bx_cuckoo*, const uint64_t*, size_t, uint64_t*)
    bint bx_cuckoo_crowded(const bx_cuckoo*, uint64_t)
    uint64_t bx_cuckoo_used(const bx_cuckoo*)


cdef class CuckooKernel(Kernel):
    cdef bx_cuckoo table
    cdef uint8_t* tally
    # Whether the last key to be refused had filled its buckets with its own copies.
    cdef readonly bint refused_a_repeat

    def __init__(self, Probes probes, slots, tally, uint64_t buckets, unsigned width):
        super().__init__(probes)
        cdef uint8_t* start = self.hold(slots, packed_size(4 * buckets * width))
        self.table = bx_cuckoo(start, buckets, width, kernels().tier)
        self.tally = self.hold(tally, 8)

    def used_slots(self):
        cdef uint64_t used
        with nogil:
            used = bx_cuckoo_used(&self.table)
        return used

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t done = task.count, removed
        if task.op == Op.CONTAINS:
            bx_cuckoo_test(&self.table, task.slots, task.count, task.flags)
        elif task.op == Op.COUNT:
            bx_cuckoo_count(&self.table, task.slots, task.count, task.values)
        elif task.op == Op.REMOVE:
            removed = bx_cuckoo_remove(&self.table, task.slots, task.count, task.flags)
            bx_store64(self.tally, bx_load64(self.tally) - removed)
        else:
            done = bx_cuckoo_add(&self.table, task.slots, task.count, task.flags)
            bx_store64(self.tally, bx_load64(self.tally) + done)
            if done < task.count:
                self.refused_a_repeat = bx_cuckoo_crowded(&self.table, task.slots[done])
        return done
