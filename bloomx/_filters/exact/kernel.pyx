# distutils: sources = bloomx/_filters/exact/tables.c bloomx/_filters/exact/upkeep.c
"""Plugs the tables of exact.h into the driver, and gives them their memory."""

cimport cython
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from bloomx._engine.cpu cimport Tier, kernels
from bloomx._engine.kernel cimport Kernel, Op, Task, section_start
from bloomx._primitives cimport BX_INT, bx_key_data, bx_keys, bx_load64, bx_splitmix

from bloomx import _memory
from bloomx._resources import free_memory, require_memory


cdef extern from "_filters/exact/chunks.h" nogil:
    enum:
        BX_CLASSES, BX_CLASS_MISSING, BX_CLASS_STRING, BX_EXACT_SCRATCH_BYTES
        BX_EXACT_GROUP, BX_EXACT_GROUP_BYTES, BX_EXACT_GROUP_KEYS

    ctypedef struct bx_hash_set:
        uint8_t* slots
        uint64_t buckets
        int tier

    ctypedef struct bx_seed:
        uint64_t value

    ctypedef struct bx_table:
        bx_hash_set set
        bx_seed seed
        uint64_t count, has_zero
        uint8_t* records
        uint64_t records_size, records_room

    ctypedef struct bx_need:
        uint64_t keys, bytes

    ctypedef struct bx_range:
        uint64_t* bits
        uint64_t first, count

    ctypedef struct bx_exact:
        bx_range range
        bx_table tables[BX_CLASSES]
        bx_need needs[BX_CLASSES]
        const Tier* kernels
        bx_seed seed
        bint has_fronts, is_mapped
        uint32_t shard, shards

    bx_seed bx_seed_of(uint64_t value)
    bint bx_exact_run(bx_exact*, const bx_keys*, bint adds, uint8_t* flags, void* scratch)
    int bx_exact_run_one(bx_exact*, const uint8_t* data, size_t size, uint8_t tag, bint adds)
    void bx_exact_move_slots(bx_exact*, size_t, uint8_t* slots, uint64_t buckets, void* scratch)
    void bx_exact_move_records(bx_table*, uint8_t* records, uint64_t room)
    void bx_exact_measure(bx_exact*, const bx_exact* other, bx_need* needs, void* scratch)
    void bx_exact_absorb(bx_exact*, const bx_exact* other, void* scratch)
    void bx_exact_stop_read_ahead(const bx_exact*)
    bint bx_exact_is_sound(const bx_exact*, void* scratch)


cdef enum:
    FIELDS = 6  # of a table: class, groups of buckets, keys, bytes of records, seed, has_zero
    MOST_GROUPS = 0x3FFFFFFF  # the front's limit
    PLANNED_GROUP_KEYS = 18  # for a capacity: it is faster than a full table, and allows for more
    PLANNED_RECORD_BYTES = 256  # at most: a few long keys say little of the others
    SMALL_BYTES = 33_554_432  # are taken without a look at the memory

cdef object NO_RECORDS = _memory.allocate(0)


cdef object by_table(fields):
    return zip(*[iter(fields)] * FIELDS)


def section_sizes(fields):
    """The bytes of each table's buckets and front, and of its records; or a ValueError."""
    sizes, last = [], -1
    if len(fields) % FIELDS:
        raise ValueError("each table has six fields")
    for key_class, groups, count, records, _, has_zero in by_table(fields):
        has_records = key_class >= BX_CLASS_STRING
        if not (last < key_class < BX_CLASSES and 1 <= groups <= MOST_GROUPS):
            raise ValueError("a table has an unknown class or size")
        if not has_zero <= min(count, not has_records) or (records and not has_records):
            raise ValueError("a table has the fields of another class")
        if count > groups * BX_EXACT_GROUP_KEYS:
            raise ValueError("a table is overfull")
        sizes += [groups * BX_EXACT_GROUP_BYTES, records]
        last = key_class
    return sizes


@cython.final
@cython.internal
cdef class Scratch:
    cdef void* start

    def __cinit__(self):
        self.start = malloc(BX_EXACT_SCRATCH_BYTES)
        if self.start == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.start)


@cython.final
cdef class ExactKernel(Kernel):
    """Its owner's lock guards every method. It expects ``capacity`` keys, of classes unknown."""

    cdef bx_exact set
    cdef uint64_t capacity
    cdef list memory  # for each class, its slots and its records

    def __init__(self, uint64_t seed, uint64_t capacity, fields=(), sections=()):
        cdef bx_table* table
        cdef size_t number
        self.width, self.ignores_repeats, self.is_exact = 1, True, True
        self.capacity, self.memory = 0 if fields else capacity, [NO_RECORDS] * (2 * BX_CLASSES)
        # Not a filter's h_0, by which the keys may have been shared out.
        self.set.seed = bx_seed_of(bx_splitmix(seed, 1 << 30))
        self.set.kernels, self.set.has_fronts, self.set.shards = kernels(), True, 1
        for number in range(<size_t>BX_CLASSES):
            self.set.tables[number].seed = self.set.seed
        sizes = section_sizes(fields) if fields else ()
        for at, own in enumerate(by_table(fields) if fields else ()):
            number, groups, count, size, own_seed, has_zero = own
            slots = self.memory[2 * number] = sections[2 * at]
            records = self.memory[2 * number + 1] = sections[2 * at + 1]
            table = &self.set.tables[number]
            table.set.slots = section_start(slots, sizes[2 * at])
            table.set.buckets, table.set.tier = groups * BX_EXACT_GROUP, kernels().tier
            table.records = section_start(records, size)
            table.records_size = table.records_room = size
            table.count, table.seed, table.has_zero = count, bx_seed_of(own_seed), has_zero
            self.set.is_mapped = not slots.flags.writeable

    def suit_disk(self):
        """Reading ahead in a map that memory cannot hold would push the fronts out of it."""
        if self.set.is_mapped and (size := sum(map(len, self.memory))) >= SMALL_BYTES:
            if size > free_memory():
                bx_exact_stop_read_ahead(&self.set)

    def only_add(self, uint32_t shard, uint32_t shards):
        """It will never be asked or stored, and is to call the keys of other shards repeats."""
        self.set.has_fronts, self.set.shard, self.set.shards = False, shard, shards

    def use_bits(self, span):
        """It is empty and will never be stored, so the integers of a range can take a bit each."""
        cdef uint64_t size = 8 * (len(span) // 64 + 1)
        bits = self.allocated(size, 0)
        self.set.range = bx_range(<uint64_t*>self.hold(bits, size), <int64_t>span.start, len(span))
        self.capacity = 0

    def __len__(self):
        return self.count()

    @property
    def fields(self):
        cdef const bx_table* table
        fields = ()
        for number in range(BX_CLASSES):
            table = &self.set.tables[number]
            if table.set.buckets:
                fields += (
                    number, table.set.buckets // BX_EXACT_GROUP, table.count, table.records_size,
                    table.seed.value, table.has_zero,
                )
        return fields

    @property
    def sections(self):
        sections = ()
        for number in range(BX_CLASSES):
            if self.set.tables[number].set.buckets:
                slots, records = self.memory[2 * number], self.memory[2 * number + 1]
                sections += (slots, records[: self.set.tables[number].records_size])
        return sections

    def is_sound(self):
        cdef Scratch scratch = Scratch()
        cdef bint is_sound
        with nogil:
            is_sound = bx_exact_is_sound(&self.set, scratch.start)
        return is_sound

    def covers(self, ExactKernel other not None):
        cdef bx_need needs[BX_CLASSES]
        self.measure(other, needs)
        return not any([need.keys for need in needs[:BX_CLASSES]])

    def absorb(self, ExactKernel other not None):
        """Add its keys: all, or after an error none."""
        cdef bx_need needs[BX_CLASSES]
        cdef Scratch scratch = Scratch()
        # Keys come in the order of their homes, and would pile up in a table that grew meanwhile.
        self.measure(other, needs)
        self.grow(needs)
        with nogil:
            bx_exact_absorb(&self.set, &other.set, scratch.start)

    def make_room(self):
        """For the last keys that did not fit, if they still would not."""
        cdef bx_need needs[BX_CLASSES]
        memcpy(needs, self.set.needs, sizeof(needs))
        self.grow(needs)

    cdef uint64_t count(self) noexcept:
        cdef uint64_t total = 0
        cdef size_t number
        for number in range(<size_t>BX_CLASSES):
            total += self.set.tables[number].count
        return total

    cdef int measure(self, ExactKernel other, bx_need* needs) except -1:
        cdef Scratch scratch = Scratch()
        with nogil:
            bx_exact_measure(&self.set, &other.set, needs, scratch.start)
        return 0

    cdef int grow(self, const bx_need* needs) except -1:
        try:
            self.grow_tables(needs)
        except MemoryError:
            if not self.capacity:
                raise
            self.capacity = 0  # it was a guess, and the keys themselves may fit
            self.grow_tables(needs)
        return 0

    cdef int grow_tables(self, const bx_need* needs) except -1:
        """What is left of the capacity goes to the classes in the proportions of these keys."""
        cdef uint64_t coming = 0, left = self.capacity - min(self.capacity, self.count())
        cdef size_t number
        for number in range(<size_t>BX_CLASSES):
            coming += needs[number].keys
        for number in range(<size_t>BX_CLASSES):
            if needs[number].keys:
                self.grow_table(
                    number,
                    needs[number],
                    <uint64_t>(<double>left * needs[number].keys / coming)
                    * (number != BX_CLASS_MISSING),
                )
        return 0

    cdef int grow_table(self, size_t number, bx_need need, uint64_t expected) except -1:
        cdef bx_table* table = &self.set.tables[number]
        cdef uint64_t groups = table.set.buckets // BX_EXACT_GROUP, room = table.records_room
        cdef uint64_t planned
        cdef uint8_t* start
        cdef Scratch scratch
        if table.records_size + need.bytes > room:
            planned = expected * min(need.bytes // need.keys + 1, <uint64_t>PLANNED_RECORD_BYTES)
            room = max(
                table.records_size + max(need.bytes, planned),
                room + (room if room < SMALL_BYTES else room // 2),
            )
            records = self.allocated(room, table.records_room)
            start = section_start(records, room)
            with nogil:
                bx_exact_move_records(table, start, room)
            self.memory[2 * number + 1] = records
        if table.count + need.keys > groups * BX_EXACT_GROUP_KEYS:
            # A key's share goes from 12 bytes to less than 21.
            groups = max(
                (table.count + need.keys - 1) // BX_EXACT_GROUP_KEYS + 1,
                (table.count + expected) // PLANNED_GROUP_KEYS,
                groups * 12 // 7,
            )
            if groups > MOST_GROUPS:
                raise MemoryError("an ExactSet holds at most 16 billion keys of one type")
            slots = self.allocated(groups * BX_EXACT_GROUP_BYTES, len(self.memory[2 * number]))
            start = section_start(slots, groups * BX_EXACT_GROUP_BYTES)
            scratch = Scratch()
            with nogil:
                bx_exact_move_slots(
                    &self.set, number, start, groups * BX_EXACT_GROUP, scratch.start
                )
            self.memory[2 * number] = slots
        return 0

    cdef object allocated(self, uint64_t size, uint64_t replaced):
        """The system lends more than it has, and would kill the process once that was used."""
        cdef uint64_t untouched = 0
        cdef size_t number
        if size >= SMALL_BYTES:
            padded = sum(map(len, self.memory)) + 64 * len(self.memory)
            if padded + size - replaced > _memory.MAX_BYTES:
                raise MemoryError("an ExactSet takes at most 1 TiB")
            for number in range(<size_t>BX_CLASSES):
                untouched += self.set.tables[number].records_room
                untouched -= self.set.tables[number].records_size
            require_memory(size - replaced + untouched, f"more than these {self.count():,} keys")
        return _memory.allocate(size)

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op != Op.CONTAINS and task.op != Op.UPDATE and task.op != Op.ADD:
            return 0
        if bx_exact_run(&self.set, keys, task.op != Op.CONTAINS, task.flags, task.slots):
            return keys.count
        return 0

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        return bx_exact_run_one(&self.set, data, size, tag, op != Op.CONTAINS)


@cython.final
cdef class IntegerKernel(Kernel):
    """Answers COUNT with a key's value if that fits int64, and otherwise with the lowest int64."""

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t i
        if task.op != Op.COUNT:
            return 0
        for i in range(keys.count):
            task.values[i] = INT64_MIN
            if keys.tags[i] == BX_INT:
                task.values[i] = bx_load64(bx_key_data(keys, i))
        return keys.count
