"""Kernels for the kinds that are a chain of Bloom filters: ask all of them, write to the newest."""

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from bloomx._core cimport BitArray
from bloomx._engine.kernel cimport Kernel, Op, Task, keep_keys, keep_values
from bloomx._primitives cimport BX_CHUNK_KEYS, bx_keys, bx_keys_slice, bx_load64, bx_store64

cdef enum:
    _MAX_LINKS = 1024
    # How a task's spare words are used: the absent keys, their places in the chunk, and answers.
    PLACES = 2 * BX_CHUNK_KEYS
    ANSWERS = 3 * BX_CHUNK_KEYS

MAX_LINKS = _MAX_LINKS


cdef class Chain(Kernel):
    """Chain(links, counter, limit), oldest first. The newest takes `limit` inserts."""

    cdef tuple owned
    cdef PyObject* links[_MAX_LINKS]  # borrowed from `owned`, for use without the GIL
    cdef size_t newest
    cdef uint8_t* counter  # of the inserts into the newest link
    cdef uint64_t limit

    def __init__(self, links, counter, uint64_t limit):
        cdef BitArray link
        cdef tuple owned = tuple(links)
        cdef size_t i
        if self.owned is not None or not 1 <= len(owned) <= _MAX_LINKS or limit == 0:
            raise ValueError(f"a kernel is set up once, with 1 to {_MAX_LINKS} links")
        self.owned = owned
        for i in range(<size_t>len(owned)):
            link = <BitArray?>owned[i]
            self.links[i] = <PyObject*>link
            if link.width >= self.width:
                Kernel.__init__(self, link.probes)
        self.newest = len(owned) - 1
        self.counter = self.hold(counter, 8)
        self.limit = limit
        self.locates_ahead = False

    cdef size_t insert(self, const bx_keys* keys, Task* task) noexcept nogil:
        """UPDATE or ADD, with the result of run."""
        return 0

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t i, absent
        if task.op != Op.CONTAINS:
            return self.insert(keys, task)
        absent = self.find_absent(keys, task, self.newest + 1).count
        memset(task.flags, 1, keys.count)
        for i in range(absent):
            task.flags[task.spare[PLACES + i]] = 0
        return keys.count

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        return self.find_one(data, size, tag, self.newest + 1) if op == Op.CONTAINS else -1

    cdef inline uint64_t room(self) noexcept nogil:
        return self.limit - min(bx_load64(self.counter), self.limit)

    cdef inline void use_room(self, uint64_t inserts) noexcept nogil:
        bx_store64(self.counter, bx_load64(self.counter) + inserts)

    cdef uint8_t* run_link(
        self, size_t link, Op op, const bx_keys* keys, const Task* task
    ) noexcept nogil:
        """One link's answers for the keys, which may be none."""
        cdef Task part = task[0]
        part.op, part.count, part.flags = op, keys.count, <uint8_t*>(task.spare + ANSWERS)
        if keys.count:
            (<Kernel>self.links[link]).run(keys, &part)
        return part.flags

    cdef bx_keys find_absent(
        self, const bx_keys* keys, const Task* task, size_t links
    ) noexcept nogil:
        """The keys that the oldest `links` lack. Their places are left in the spare words."""
        cdef bx_keys left = keys[0]
        cdef uint64_t* places = task.spare + PLACES
        cdef uint8_t* answers
        cdef size_t i
        for i in range(left.count):
            places[i] = i
        while links and left.count:  # newer links first: they hold more keys, or fresher ones
            links -= 1
            answers = self.run_link(links, Op.CONTAINS, &left, task)
            for i in range(left.count):
                answers[i] ^= 1
            keep_values(places, answers, left.count, places)
            left = keep_keys(&left, answers, task.spare)
        return left

    cdef int find_one(
        self, const uint8_t* data, size_t size, uint8_t tag, size_t links
    ) noexcept nogil:
        """Whether the oldest `links` hold the key, or -1 if they have no short cut."""
        cdef int found = 0
        while links and not found:
            links -= 1
            found = (<Kernel>self.links[links]).run_one(Op.CONTAINS, data, size, tag)
        return found


cdef class GrowingChain(Chain):
    """Inserts only the keys that no link has, and stops at the first that finds no room."""

    def __cinit__(self):
        self.ignores_repeats = True

    def grown(self, link, counter, limit):
        """A kernel with one more link."""
        return GrowingChain((*self.owned, link), counter, limit)

    cdef size_t insert(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef bx_keys rest, absent
        cdef const uint64_t* places = task.spare + PLACES
        cdef const uint8_t* was_new
        cdef size_t i, reached, added, done = 0, beyond = 1
        cdef uint64_t room
        while done < keys.count:
            # Keys far beyond the room would be looked up again after every new link.
            room = self.room()
            rest = bx_keys_slice(keys, done, min(keys.count - done, room + beyond))
            beyond = min(2 * beyond, <size_t>BX_CHUNK_KEYS)
            # While all keys are sure to fit, adding to the newest link also asks it.
            absent = self.find_absent(&rest, task, self.newest + (room < rest.count))
            reached = rest.count
            if absent.count > room:
                reached, absent.count = places[room], room
            was_new = self.run_link(self.newest, Op.ADD, &absent, task)
            memset(task.flags + done, 0, reached)
            added = 0
            for i in range(absent.count):
                task.flags[done + places[i]] = was_new[i]
                added += was_new[i]
            self.use_room(added)
            done += reached
            if room == 0 and reached < rest.count:
                break
        return done

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        cdef int answer
        if op != Op.ADD or self.room() == 0:
            return Chain.run_one(self, op, data, size, tag)
        answer = self.find_one(data, size, tag, self.newest)
        if answer:
            return 0 if answer > 0 else -1
        answer = (<Kernel>self.links[self.newest]).run_one(op, data, size, tag)
        self.use_room(answer > 0)
        return answer


cdef class RotatingChain(Chain):
    """Inserts every key, and rotates when one finds no room. All links have the same probes."""

    def __init__(self, links, counter, limit):
        Chain.__init__(self, links, counter, limit)
        if len({(<BitArray>link).size for link in self.owned}) != 1:
            raise ValueError("the links differ in size")

    def rotate(self):
        """The caller holds the write lock."""
        with nogil:
            self.shift()

    cdef void shift(self) noexcept nogil:
        # Copying costs a few bytes for each add, and keeps equal contents in equal bytes.
        cdef size_t i, size = (<BitArray>self.links[0]).size
        for i in range(self.newest):
            memcpy((<BitArray>self.links[i]).cells, (<BitArray>self.links[i + 1]).cells, size)
        memset((<BitArray>self.links[self.newest]).cells, 0, size)
        bx_store64(self.counter, 0)

    cdef size_t insert(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef bx_keys part
        cdef const uint64_t* places = task.spare + PLACES
        cdef const uint8_t* was_new
        cdef size_t i, absent = 0, done = 0
        cdef bint full
        while done < keys.count:
            # The key that causes a rotation goes alone: it is new only if no link had it before.
            full = self.room() == 0
            part = bx_keys_slice(keys, done, 1 if full else min(self.room(), keys.count - done))
            if task.op == Op.ADD:
                absent = self.find_absent(&part, task, self.newest + full).count
                memset(task.flags + done, 0, part.count)
            if full:
                self.shift()
            was_new = self.run_link(self.newest, task.op, &part, task)
            for i in range(absent):
                task.flags[done + places[i]] = was_new[places[i]]
            self.use_room(part.count)
            done += part.count
        return done

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        cdef int found, was_new
        if op != Op.ADD or self.room() == 0:
            return Chain.run_one(self, op, data, size, tag)
        found = self.find_one(data, size, tag, self.newest)
        if found < 0:
            return -1
        was_new = (<Kernel>self.links[self.newest]).run_one(op, data, size, tag)
        self.use_room(was_new >= 0)
        return 0 if found and was_new > 0 else was_new
