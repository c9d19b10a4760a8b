# distutils: sources = bloomx/interop/_redis/stages.c bloomx/murmur2.c
"""Plugs the stages of stages.h into the driver."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.kernel cimport Kernel, Op, Task
from bloomx._primitives cimport bx_keys, bx_load64, bx_store64

from bloomx._engine.probes import Probes


cdef extern from "interop/_redis/stages.h" nogil:
    enum:
        BX_REDIS_MAX_HASHES

    ctypedef struct bx_redis_stage:
        uint8_t* bits
        uint64_t size, hashes

    size_t bx_redis_accepted(const bx_keys*)
    void bx_redis_hash(const bx_keys*, uint64_t*)
    void bx_redis_contains(const bx_redis_stage*, size_t, const uint64_t*, size_t, uint8_t*)
    size_t bx_redis_add(const bx_redis_stage*, size_t, const uint64_t*, size_t, uint8_t*, uint64_t*)


cdef enum:
    _MAX_STAGES = 1000

MAX_STAGES = _MAX_STAGES


def are_plain(keys):
    """Whether all are exactly str, bytes or int, which the kernel takes as they are."""
    for key in keys:
        if type(key) is not str and type(key) is not bytes and type(key) is not int:
            return False
    return True


@cython.final
cdef class StagesKernel(Kernel):
    """Stages as (section, bits, hashes). The last takes keys until its tally is ``limit``."""

    cdef bx_redis_stage stages[_MAX_STAGES]
    cdef size_t stage_count
    cdef uint8_t* tally
    cdef uint64_t limit

    def __init__(self, list stages, tally, uint64_t limit):
        cdef size_t i
        if self.stage_count or not 1 <= len(stages) <= _MAX_STAGES:
            raise ValueError(f"a kernel is set up once, with 1 to {_MAX_STAGES} stages")
        for i, (section, bits, hashes) in enumerate(stages):
            if bits < 1 or not 1 <= hashes <= BX_REDIS_MAX_HASHES:
                raise ValueError("a stage has no bits, or too many hashes")
            self.stages[i] = bx_redis_stage(self.hold(section, (bits + 7) // 8), bits, hashes)
        self.stage_count, self.tally, self.limit = len(stages), self.hold(tally, 8), limit
        super().__init__(Probes(0, 2))
        self.ignores_repeats = True
        self.refusal = (
            "redis-py could not send this key: it takes text, bytes, and numbers of up to 4,300 "
            "digits, but no missing values, times, UUIDs or rows"
        )

    cdef size_t accepted(self, const bx_keys* keys) noexcept nogil:
        return bx_redis_accepted(keys)

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        bx_redis_hash(keys, slots)

    cdef size_t apply(self, Task* task) noexcept nogil:
        if task.op == Op.CONTAINS:
            bx_redis_contains(self.stages, self.stage_count, task.slots, task.count, task.flags)
            return task.count
        if task.op != Op.UPDATE and task.op != Op.ADD:
            return 0
        cdef uint64_t held = bx_load64(self.tally), before = self.limit - min(held, self.limit)
        cdef uint64_t room = before
        cdef size_t done = bx_redis_add(
            self.stages, self.stage_count, task.slots, task.count, task.flags, &room
        )
        bx_store64(self.tally, held + before - room)
        return done
