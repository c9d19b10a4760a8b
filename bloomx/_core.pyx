"""The heart of bloomx: the bit array, the counter array, and the early-exit check over them.

A key has k probes, each a position among the cells that its own seed of MurmurHash2 gives. To add
the key is to set or raise those k cells; it may be present if none of them is zero. These classes
are kernels (see _engine/kernel.pxd): they get chunks of encoded keys, without the GIL, and work in
place on memory that a filter owns. The innermost loops over bits are those of the chosen
instruction tier.
"""

from libc.string cimport memset

from bloomx._engine.cpu cimport BX_ADD_BITS, BX_SET_BITS, BX_TEST_CELLS, Target, kernels
from bloomx._engine.kernel cimport Op, Task, keep_keys, keep_values
from bloomx._primitives cimport (
    BX_AHEAD, BX_CHUNK_KEYS, BX_MAX_HASHES, BX_MURMUR2_64A, bx_load64, bx_prefetch, bx_probes,
    bx_store64,
)


cdef extern from "_engine/src/single.h" nogil:
    enum:
        BX_CACHED_BYTES

    uint64_t bx_cell(const uint8_t* cells, unsigned shift, uint64_t position)
    uint64_t bx_cell_maximum(unsigned shift)
    void bx_key_positions(const bx_probes*, const uint8_t* data, size_t size, uint64_t* out)
    int bx_add_key(uint8_t* bits, const bx_probes*, const uint8_t* data, size_t size)
    int bx_test_key(const uint8_t*, unsigned shift, const bx_probes*, const uint8_t*, size_t)


cdef class ProbedKernel(Kernel):
    """A kind whose lookup needs every probe to pass."""

    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil:
        memset(passed, 1, count)

    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil:
        self.probes.fill(keys, first, count, slots)
        self.test(slots, keys.count * count, passed)

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op != Op.CONTAINS:
            return Kernel.run(self, keys, task)
        sift(self, keys, task)
        return keys.count


cdef void sift(ProbedKernel kernel, const bx_keys* keys, Task* task) noexcept nogil:
    """Early exit for a chunk: probe in rounds, each over the keys that have passed so far.

    Stopping key by key would mispredict at every other probe and leave no misses to overlap. A
    round is free of branches instead, and its price is packing the survivors together.
    """
    cdef uint64_t* origins = task.sift + 2 * BX_CHUNK_KEYS
    cdef uint8_t* passed = <uint8_t*>(origins + BX_CHUNK_KEYS)
    cdef uint8_t* flags = task.flags
    cdef const uint64_t* places = COUNTING_UP
    cdef bx_keys left = keys[0]
    cdef size_t probes = kernel.probes.rule.count, done = 0, before, absent, i, j
    # A round of longer keys must read and mix them again, which costs as much as a probe or two.
    cdef size_t step = 1 if keys.words else 2, round_cost = 1 if keys.words else 6  # in quarters
    if left.count * probes <= FEW_PROBES:
        step = probes
    while left.count and done < probes:
        before, step = left.count, min(step, probes - done)
        kernel.probe(&left, done, step, task.slots, passed)
        for j in range(1, step):
            for i in range(before):
                passed[i] &= passed[j * before + i]
        done += step
        if done < probes:
            left = keep_keys(&left, passed, task.sift)
        left.count = keep_values(places, passed, before, origins)
        places = origins
        if done < probes:
            # A probe stops about half of the absent keys, so those that failed tell how many are
            # left. Once probing them to the end wastes less than a round costs, do just that.
            absent = (before - left.count) // ((1 << step) - 1) + 1
            if 4 * absent * (probes - done - 1) <= round_cost * left.count + FEW_PROBES:
                step = probes - done
    memset(flags, 0, keys.count)
    for i in range(left.count):
        flags[origins[i]] = 1


cdef enum:
    FEW_PROBES = 128  # cost less than further rounds


cdef uint64_t COUNTING_UP[BX_CHUNK_KEYS]
for _index in range(<int>BX_CHUNK_KEYS):
    COUNTING_UP[_index] = _index


cdef class CellArray(ProbedKernel):
    """Cells that a probe finds empty or in use."""

    cdef int attach(self, Probes probes, section, unsigned shift) except -1:
        ProbedKernel.__init__(self, probes)
        cdef uint64_t cell_count = probes.rule.range + (probes.rule.count - 1) * probes.rule.step
        if not 0 < probes.rule.range <= <uint64_t>1 << 44:
            raise ValueError("the number of cells is out of range")
        self.size = ((cell_count << shift) + 63) // 64 * 8
        self.cells = self.hold(section, self.size)
        self.cell_shift = shift
        # A subclass has rules of its own, which the short cuts would bypass.
        if type(self) is BitArray or type(self) is CounterArray:
            self.slot_limit, self.slot_grain = cell_count, 512
            self.direct = probes.rule.scheme == BX_MURMUR2_64A
        return 0

    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil:
        kernels().test_cells(self.cells, self.size, self.cell_shift, slots, count, passed)

    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil:
        cdef Target target = Target(BX_TEST_CELLS, self.cells, self.size, self.cell_shift, passed)
        if self.direct:
            kernels().hash_into(keys, &self.probes.rule, first, count, slots, &target)
        else:
            ProbedKernel.probe(self, keys, first, count, slots, passed)


cdef class BitArray(CellArray):
    """One bit for each cell."""

    def __init__(self, Probes probes not None, section):
        self.attach(probes, section, 0)
        self.ignores_repeats = type(self) is BitArray

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op not in (Op.UPDATE, Op.ADD) or not (self.direct and self.slot_limit):
            return ProbedKernel.run(self, keys, task)
        cdef int action = BX_ADD_BITS if task.op == Op.ADD else BX_SET_BITS
        cdef Target target = Target(action, self.cells, self.size, 0, task.flags)
        kernels().hash_into(keys, &self.probes.rule, 0, self.width, task.slots, &target)
        return keys.count

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t probes = self.probes.rule.count
        if task.op == Op.UPDATE:
            kernels().set_bits(self.cells, self.size, task.slots, task.count * probes)
        elif task.op == Op.ADD:
            kernels().add_bits(self.cells, self.size, task.slots, task.count, probes, task.flags)
        else:
            return 0
        return task.count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        kernels().set_bits(self.cells, self.size, slots, count)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        if not self.direct:
            return -1
        if op == Op.ADD:
            return bx_add_key(self.cells, &self.probes.rule, data, size) if self.slot_limit else -1
        return bx_test_key(self.cells, 0, &self.probes.rule, data, size)


cdef class CounterArray(CellArray):
    """A counter for each cell. Those of 4 bits lie two to a byte, the even one low."""

    def __init__(self, Probes probes not None, section, int counter_bits):
        self.attach(probes, section, (4, 8, 16, 32).index(counter_bits) + 2)

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t count = task.count, ahead = BX_AHEAD // self.width + 1, i, j
        cdef size_t fetched = 0 if self.size > BX_CACHED_BYTES else count
        cdef KeyCounters key = KeyCounters(self.cells, self.cell_shift, NULL, count, self.width)
        cdef Task work = task[0]
        if work.op == Op.UPDATE:
            self.scatter(work.slots, count * key.width)
            return count
        for i in range(count):
            while fetched < min(i + ahead + 1, count):
                for j in range(key.width):
                    bx_prefetch(key.cells + (work.slots[j * count + fetched] << key.shift) // 8)
                fetched += 1
            key.slots = work.slots + i
            if work.op == Op.ADD:
                work.flags[i] = raise_all(key)
            elif work.op == Op.REMOVE:
                work.flags[i] = least(key) != 0 and lower_all(key)
            else:
                work.values[i] = least(key)
        return count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        if self.cell_shift == 2:  # the usual width gets a loop with constants
            raise_each(self.cells, self.size, 2, slots, count)
        else:
            raise_each(self.cells, self.size, self.cell_shift, slots, count)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        cdef uint64_t slots[BX_MAX_HASHES]
        if not self.direct:
            return -1
        if op == Op.CONTAINS:
            return bx_test_key(self.cells, self.cell_shift, &self.probes.rule, data, size)
        bx_key_positions(&self.probes.rule, data, size, slots)
        return raise_all(KeyCounters(self.cells, self.cell_shift, &slots[0], 1, self.width))


cdef inline uint64_t move(uint8_t* cells, unsigned shift, uint64_t at, int sign) noexcept nogil:
    """Add 1 or -1 to a counter, and return its old value.

    One that has reached its maximum has lost count, and stays: lowering it could lose a key.
    """
    cdef uint64_t bit = at << shift, word = bx_load64(cells + bit // 64 * 8)
    cdef uint64_t old = word >> bit % 64 & bx_cell_maximum(shift)
    cdef uint64_t one = <uint64_t>(old != bx_cell_maximum(shift)) << bit % 64
    bx_store64(cells + bit // 64 * 8, word + one if sign > 0 else word - one)
    return old


cdef inline void raise_each(
    uint8_t* cells, size_t size, unsigned shift, const uint64_t* slots, size_t count
) noexcept nogil:
    cdef size_t i, done = 0
    if size > BX_CACHED_BYTES:
        for i in range(min(count, <size_t>BX_AHEAD)):
            bx_prefetch(cells + (slots[i] << shift) // 8)
        while done + BX_AHEAD < count:
            bx_prefetch(cells + (slots[done + BX_AHEAD] << shift) // 8)
            move(cells, shift, slots[done], 1)
            done += 1
    for i in range(done, count):
        move(cells, shift, slots[i], 1)


cdef struct KeyCounters:
    # The counters of one key, at slots[0], slots[stride] and so on.
    uint8_t* cells
    unsigned shift
    const uint64_t* slots
    size_t stride
    size_t width


cdef inline uint64_t least(KeyCounters key) noexcept nogil:
    cdef uint64_t found = bx_cell_maximum(key.shift)
    cdef size_t j
    for j in range(key.width):
        found = min(found, bx_cell(key.cells, key.shift, key.slots[j * key.stride]))
    return found


cdef inline bint raise_all(KeyCounters key) noexcept nogil:
    """Returns whether one of them was zero, and so the key new."""
    cdef bint is_new = False
    cdef size_t j
    for j in range(key.width):
        is_new |= move(key.cells, key.shift, key.slots[j * key.stride], 1) == 0
    return is_new


cdef inline bint lower_all(KeyCounters key) noexcept nogil:
    """Lowers all or none: a counter that the key hits twice must cover both hits."""
    cdef size_t j
    for j in range(key.width):
        if bx_cell(key.cells, key.shift, key.slots[j * key.stride]) == 0:
            key.width = j
            raise_all(key)
            return False
        move(key.cells, key.shift, key.slots[j * key.stride], -1)
    return True
