from bloomx._engine.job cimport Job, Progress, Workspace
from bloomx._keys.chunk cimport bx_chunk
from bloomx._keys.objects cimport Key
from bloomx._primitives cimport bx_keys


# NULL if there is no memory.
cdef Workspace* take_workspace() noexcept nogil
cdef void return_workspace(Workspace* space) noexcept nogil
# Whether run_chunk should be given a memo, of a byte for each of the column's codes.
cdef bint pays_to_remember(const Job* job) noexcept nogil
# Both take the column's next keys, up to `end`, and move `progress` past them.
cdef const bx_keys* read_chunk(
    const Job* job, bx_chunk* chunk, size_t end, Progress* progress
) noexcept nogil
cdef void run_chunk(const Job* job, Workspace* space, size_t end, Progress* progress) noexcept nogil
cdef void run_single(Job* job, const Key* key) noexcept nogil
