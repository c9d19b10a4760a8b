from bloomx._engine.job cimport Job


# Moves job.progress on by some milliseconds' worth of the column.
cdef void run_slice(Job* job, size_t threads) noexcept nogil
