"""Packed counters that rise by an increment of each probe's own. A slot is the probe's hash."""

from libc.stdint cimport UINT64_MAX, uint8_t, uint16_t, uint64_t

from bloomx._core cimport ProbedKernel
from bloomx._engine.kernel cimport Op, Task, section_start
from bloomx._engine.probes cimport Probes
from bloomx._filters.bit_fields cimport (
    BX_FIELD_BITS, bx_add_fields, bx_field, bx_field_starts, bx_flip, bx_low_bits, bx_second_choice,
    packed_size,
)
from bloomx._primitives cimport BX_AHEAD, bx_prefetch, bx_scale

import numpy as np

cdef enum:
    KEYS_AHEAD = 8


cdef struct Table:
    uint8_t* counters
    uint64_t size
    unsigned width
    uint64_t saturated  # a counter that reaches this passes every probe, and never falls
    const uint16_t* increments
    uint64_t increment_count
    const uint8_t* is_sum  # by value, from -saturated to saturated: can increments add up to it?


cdef struct Probe:
    uint64_t bit
    uint64_t increment
    uint64_t value


cdef inline void prefetch(const Table* table, uint64_t hash) noexcept nogil:
    bx_prefetch(table.counters + bx_scale(hash, table.size) * table.width // 8)


cdef inline Probe probe(const Table* table, uint64_t hash) noexcept nogil:
    cdef Probe at
    at.bit = bx_scale(hash, table.size) * table.width
    at.increment = table.increments[bx_second_choice(hash, table.size, table.increment_count)]
    at.value = bx_field(table.counters, at.bit, table.width)
    return at


cdef inline bint passes(const Table* table, Probe at) noexcept nogil:
    return table.is_sum[<Py_ssize_t>(at.value - at.increment)] | (at.value == table.saturated)


cdef inline void raise_counter(const Table* table, Probe at) noexcept nogil:
    bx_flip(table.counters, at.bit, at.value ^ min(at.value + at.increment, table.saturated))


cdef inline bint holds(const Table* table, const Task* task, size_t i, size_t k) noexcept nogil:
    cdef bint present = True
    cdef size_t j
    for j in range(k):
        if i + KEYS_AHEAD < task.count:
            prefetch(table, task.slots[j * task.count + i + KEYS_AHEAD])
        present &= passes(table, probe(table, task.slots[j * task.count + i]))
    return present


cdef inline bint remove(const Table* table, const Task* task, size_t i, size_t k) noexcept nogil:
    cdef size_t j, undone
    cdef Probe at
    for j in range(k):
        at = probe(table, task.slots[j * task.count + i])
        if not passes(table, at):  # an earlier probe has lowered the same counter
            for undone in range(j):
                raise_counter(table, probe(table, task.slots[undone * task.count + i]))
            return False
        if at.value != table.saturated:
            bx_flip(table.counters, at.bit, at.value ^ (at.value - at.increment))
    return True


cdef inline uint64_t most_copies(
    const Table* table, const Task* task, size_t i, size_t k
) noexcept nogil:
    cdef uint64_t bound = UINT64_MAX, if_saturated = 0, copies
    cdef size_t j
    cdef Probe at
    for j in range(k):
        at = probe(table, task.slots[j * task.count + i])
        copies = at.value // at.increment
        if at.value == table.saturated:
            if_saturated = max(if_saturated, copies)
            continue
        while copies and not table.is_sum[at.value - copies * at.increment]:
            copies -= 1
        bound = min(bound, copies)
    return if_saturated if bound == UINT64_MAX else bound


cdef class IncrementKernel(ProbedKernel):
    cdef const uint16_t[::1] increments
    cdef Table table

    def __init__(
        self, Probes probes, section, uint64_t size, unsigned width, increments, reachable
    ):
        super().__init__(probes)
        cdef uint64_t saturated = bx_low_bits(width)
        self.increments = np.array(increments, np.uint16)
        is_sum = np.concatenate([np.zeros(saturated, np.uint8), reachable])
        self.table = Table(
            self.hold(section, packed_size(size * width)),
            size,
            width,
            saturated,
            &self.increments[0],
            len(increments),
            self.hold(is_sum, 2 * saturated + 1) + saturated,
        )

    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil:
        cdef Table table = self.table
        cdef size_t i
        for i in range(min(count, <size_t>BX_AHEAD)):
            prefetch(&table, slots[i])
        for i in range(count):
            if i + BX_AHEAD < count:
                prefetch(&table, slots[i + BX_AHEAD])
            passed[i] = passes(&table, probe(&table, slots[i]))

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef Table table = self.table
        cdef size_t i, j, k = self.width, count = task.count
        cdef const uint64_t* slots = task.slots
        cdef bint present
        if task.op == Op.UPDATE:  # saturating sums do not depend on the order
            for i in range(k * count):
                if i + BX_AHEAD < k * count:
                    prefetch(&table, slots[i + BX_AHEAD])
                raise_counter(&table, probe(&table, slots[i]))
            return count
        for i in range(count):
            present = holds(&table, task, i, k)
            if task.op == Op.ADD:
                task.flags[i] = not present
                for j in range(k):
                    raise_counter(&table, probe(&table, slots[j * count + i]))
            elif task.op == Op.REMOVE:
                task.flags[i] = present and remove(&table, task, i, k)
            elif task.op == Op.COUNT:
                task.values[i] = most_copies(&table, task, i, k) if present else 0
            else:
                task.flags[i] = present
        return count


def histogram(const uint8_t[::1] first, const uint8_t[::1] second, uint64_t count, unsigned width):
    """How often each value is the greater of two sections' counters, in the first ``count``."""
    cdef const uint8_t* ours = section_start(first, packed_size(count * width))
    cdef const uint8_t* theirs = section_start(second, packed_size(count * width))
    cdef uint64_t i
    result = np.zeros(1 << width, np.uint64)
    cdef uint64_t[::1] seen = result
    with nogil:
        for i in range(count):
            seen[max(bx_field(ours, i * width, width), bx_field(theirs, i * width, width))] += 1
    return result


def add_counters(uint8_t[::1] target, const uint8_t[::1] source, uint64_t count, unsigned width):
    """Add ``source``, which may be ``target``, counter by counter, with saturation."""
    cdef uint8_t* ours = section_start(target, packed_size(count * width))
    cdef const uint8_t* theirs = section_start(source, packed_size(count * width))
    cdef unsigned together = BX_FIELD_BITS // width, bits
    cdef uint64_t tops = bx_field_starts(width, together) << width - 1, at = 0, old
    with nogil:
        while at < count * width:
            bits = min(<uint64_t>together * width, count * width - at)
            old = bx_field(ours, at, bits)
            bx_flip(ours, at, old ^ bx_add_fields(old, bx_field(theirs, at, bits), tops, width))
            at += bits
