/* The memory limit: the least work that touches one random cache line for each key. */
#include <stddef.h>
#include <stdint.h>

static inline uint64_t *line_of(uint64_t *memory, uint64_t lines, uint64_t key) {
    return memory + 8 * (uint64_t)(((unsigned __int128)key * lines) >> 64);
}

/* The keys are random already, so they stand in for hashes. */
#define TOUCH_LINES(name, locality, touch)                                                \
    uint64_t name(uint64_t *memory, uint64_t lines, const uint64_t *keys, size_t count,   \
                  size_t ahead) {                                                         \
        uint64_t sum = 0;                                                                 \
        for (size_t i = 0; i + ahead < count; i++) {                                      \
            if (locality)                                                                 \
                __builtin_prefetch(line_of(memory, lines, keys[i + ahead]), 0, locality); \
            uint64_t *line = line_of(memory, lines, keys[i]);                             \
            touch;                                                                        \
        }                                                                                 \
        return sum;                                                                       \
    }

/* Which prefetch is best, if any, depends on the size: the benchmark takes the fastest. */
TOUCH_LINES(read_plain, 0, sum += *line)
TOUCH_LINES(read_to_l2, 2, sum += *line)
TOUCH_LINES(read_to_l1, 3, sum += *line)
TOUCH_LINES(write_plain, 0, *line |= keys[i])
TOUCH_LINES(write_to_l2, 2, *line |= keys[i])
TOUCH_LINES(write_to_l1, 3, *line |= keys[i])
