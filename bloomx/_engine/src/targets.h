/* The instructions of each tier, as attributes for single functions. One binary holds all tiers,
 * and tiers/cpu.c says which of them this processor can run. */
#pragma once

#if defined(__x86_64__)
#define BX_TARGET_BITS __attribute__((target("bmi,bmi2,popcnt"))) /* part of both below */
#define BX_TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define BX_TARGET_AVX512 \
    __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx2,bmi,bmi2,popcnt")))
#else
#define BX_TARGET_BITS
#endif
