"""The count-min sketch's rows of saturating counters, and its weighted single-key add."""

from libc.stdint cimport UINT32_MAX, UINT64_MAX, uint8_t, uint32_t, uint64_t

from bloomx._core cimport ProbedKernel
from bloomx._engine.driver cimport Driver
from bloomx._engine.kernel cimport Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport BX_AHEAD, bx_load64, bx_prefetch, bx_store64

from bloomx._arguments import check_int

ctypedef fused counter_t:
    uint32_t
    uint64_t

cdef enum:
    KEYS_AHEAD = 16


cdef class WeightedAdd(Driver):
    def add(self, key, /, weight=1):
        """add($self, key, /, weight=1)
--

        Count the key ``weight`` more times, and return whether it was certainly new.

        >>> sketch = bloomx.CountMinSketch(0.001, 0.01)
        >>> sketch.add("a", 1500), sketch.add("a"), sketch.count("a")
        (True, False, 1501)
        """
        if type(weight) is not int or not 0 <= weight <= UINT64_MAX:
            weight = check_int("weight", weight, 0, UINT64_MAX)
        return self.run_key(Op.ADD, key, weight) != 0


cdef class CountMinKernel(ProbedKernel):
    cdef uint8_t* counters
    cdef uint8_t* total
    cdef bint wide, conservative

    def __init__(self, Probes probes, counters, total, unsigned counter_bits, bint conservative):
        super().__init__(probes)
        self.wide, self.conservative = counter_bits == 64, conservative
        self.counters = self.hold(counters, self.width * probes.rule.range * (4 << self.wide))
        self.total = self.hold(total, 8)

    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil:
        if self.wide:
            test_counters(<uint64_t*>self.counters, slots, count, passed)
        else:
            test_counters(<uint32_t*>self.counters, slots, count, passed)

    cdef size_t apply(self, Task* task) noexcept nogil:
        if self.wide:
            apply_to(<uint64_t*>self.counters, self.width, self.conservative, task)
        else:
            apply_to(<uint32_t*>self.counters, self.width, self.conservative, task)
        if task.op == Op.UPDATE or task.op == Op.ADD:
            bx_store64(self.total, raised_total(bx_load64(self.total), task))
        return task.count


cdef inline uint64_t capped_sum(uint64_t value, uint64_t weight, uint64_t most) noexcept nogil:
    return value + min(weight, most - value)


cdef uint64_t raised_total(uint64_t total, const Task* task) noexcept nogil:
    cdef size_t i
    if task.weights == NULL:
        return capped_sum(total, task.count, UINT64_MAX)
    for i in range(task.count):
        total = capped_sum(total, task.weights[i], UINT64_MAX)
    return total


cdef void test_counters(
    const counter_t* counters, const uint64_t* slots, size_t count, uint8_t* passed
) noexcept nogil:
    cdef size_t i
    for i in range(min(count, <size_t>BX_AHEAD)):
        bx_prefetch(counters + slots[i])
    for i in range(count):
        if i + BX_AHEAD < count:
            bx_prefetch(counters + slots[i + BX_AHEAD])
        passed[i] = counters[slots[i]] != 0


cdef void apply_to(counter_t* counters, size_t depth, bint conservative, Task* task) noexcept nogil:
    if task.op == Op.COUNT:
        find_minima(counters, depth, task)
    elif task.op == Op.UPDATE and not conservative:
        add_by_row(counters, depth, task)
    elif task.op == Op.UPDATE or task.op == Op.ADD:
        add_by_key(counters, depth, conservative, task)


cdef void find_minima(const counter_t* counters, size_t depth, Task* task) noexcept nogil:
    cdef size_t count = task.count, i, row, at
    cdef const uint64_t* slots = task.slots
    cdef uint64_t* minima = task.values
    for i in range(count):
        minima[i] = UINT64_MAX
    for row in range(depth):
        at = row * count
        for i in range(count):
            if at + i + BX_AHEAD < depth * count:
                bx_prefetch(counters + slots[at + i + BX_AHEAD])
            minima[i] = min(minima[i], <uint64_t>counters[slots[at + i]])


cdef void add_by_row(counter_t* counters, size_t depth, Task* task) noexcept nogil:
    cdef uint64_t most = UINT64_MAX if counter_t is uint64_t else UINT32_MAX
    cdef size_t count = task.count, i, row, at
    cdef const uint64_t* slots = task.slots
    cdef const uint64_t* weights = task.weights
    cdef counter_t* counter
    for row in range(depth):
        at = row * count
        for i in range(count):
            if at + i + BX_AHEAD < depth * count:
                bx_prefetch(counters + slots[at + i + BX_AHEAD])
            counter = counters + slots[at + i]
            counter[0] = <counter_t>capped_sum(counter[0], weights[i] if weights else 1, most)


cdef void add_by_key(
    counter_t* counters, size_t depth, bint conservative, Task* task
) noexcept nogil:
    cdef uint64_t most = UINT64_MAX if counter_t is uint64_t else UINT32_MAX
    cdef size_t count = task.count, i, row
    cdef const uint64_t* slots = task.slots
    cdef uint64_t least, weight
    cdef counter_t* counter
    for i in range(count):
        least, weight = most, task.weights[i] if task.weights else 1
        for row in range(depth):
            if i + KEYS_AHEAD < count:
                bx_prefetch(counters + slots[row * count + i + KEYS_AHEAD])
            least = min(least, <uint64_t>counters[slots[row * count + i]])
        task.flags[i] = least == 0
        for row in range(depth):
            counter = counters + slots[row * count + i]
            if conservative:
                counter[0] = max(counter[0], <counter_t>capped_sum(least, weight, most))
            else:
                counter[0] = <counter_t>capped_sum(counter[0], weight, most)
