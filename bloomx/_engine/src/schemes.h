/* The rules that turn a key into probes. The default lives in the tiers' kernels; the others
 * exist for bit-exact agreement with other programs. */
#pragma once

#include "keys.h"

#define BX_MAX_HASHES 1024

enum { BX_MURMUR2_64A, BX_MURMUR2_32, BX_MURMUR3_32, BX_GUAVA, BX_SPARK_V1, BX_SPARK_V2 };

/* Guava's funnels. */
enum { BX_ANY_KEYS, BX_LONG_KEYS, BX_INT_KEYS, BX_STRING_KEYS, BX_BYTES_KEYS };

typedef struct {
    int scheme, key_type;
    uint32_t count;
    uint64_t seed;
    const uint64_t *seeds; /* of the default scheme, one for each probe */
    uint64_t range;        /* positions lie below it; 0 asks for the hashes themselves */
    uint64_t step;         /* probe i is moved up by i times this */
} bx_probes;

BX_INLINE uint64_t bx_place(const bx_probes *probes, size_t probe, uint64_t hash) {
    return probes->range ? bx_scale(hash, probes->range) + probe * probes->step : hash;
}

/* Probe first+j of key i goes to out[j * keys->count + i]. */
void bx_foreign_probes(const bx_keys *keys, const bx_probes *probes, size_t first, size_t count,
                       uint64_t *out);

/* How many leading keys a JVM could have hashed as these schemes do. */
size_t bx_jvm_accepted(const bx_keys *keys, int key_type);
