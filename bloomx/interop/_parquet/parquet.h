/* Parquet's split-block Bloom filters, and the hashes that a column's writer gave its values. */
#pragma once

#include "_engine/src/kernels.h"

#define BX_PARQUET_MAX_DECIMAL_BYTES 32

/* What stands in place of a hash. A real hash this small becomes BX_PARQUET_MAYBE. */
enum {
    BX_PARQUET_MAYBE,     /* the filter cannot rule the key out */
    BX_PARQUET_UNRELATED, /* likewise, because the key is not of the column's type */
    BX_PARQUET_NEVER      /* the column cannot hold the key */
};

/* How a column stores values. _parquet_kernel.pyx names them in this order. */
enum {
    BX_PARQUET_OPAQUE,
    BX_PARQUET_BYTES,         /* of `width` bytes, or of any size if that is 0 */
    BX_PARQUET_INTEGER,       /* little-endian, 4 or 8 bytes, signed or not */
    BX_PARQUET_FLOAT,         /* 2, 4 or 8 bytes */
    BX_PARQUET_TICKS,         /* an integer of `scale` nanoseconds each */
    BX_PARQUET_INT96,         /* nanoseconds of the day, then the Julian day */
    BX_PARQUET_DECIMAL,       /* an integer: the value times 10 to the `scale` */
    BX_PARQUET_FIXED_DECIMAL  /* the same, big-endian */
};

typedef struct {
    int storage;
    size_t width;
    int64_t scale;
    int64_t least_sure; /* fewer ticks may have been stored by another calendar */
} bx_parquet_column;

/* The hash of each key as a value of the column, or one of the three stand-ins. */
void bx_parquet_hash(const bx_parquet_column *column, const bx_keys *keys, uint64_t *hashes);

/* Sets found[i] to 1 where the filter may hold hash i, and leaves the others as they are. */
void bx_parquet_probe(const bx_kernels *tier, const uint8_t *start, size_t block_count,
                      const uint64_t *hashes, size_t count, uint8_t *found);

/* Whether inserts could have made these blocks: each sets a bit in all eight words of one. */
int bx_parquet_is_sound(const uint8_t *blocks, size_t block_count);
