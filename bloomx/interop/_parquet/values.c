/* From a bloomx key to the bytes that a Parquet column stores for the same value.
 *
 * A wrong "no" loses rows, so NEVER is only for a value that the column cannot hold. Wherever
 * writers or readers could differ on what a key means, the answer is MAYBE.
 */
#include <math.h>

#include "parquet.h"
#include "_engine/src/xxh64.h"

#define MAYBE BX_PARQUET_MAYBE
#define UNRELATED BX_PARQUET_UNRELATED
#define NEVER BX_PARQUET_NEVER

#define DAY_NS 86400000000000
#define JULIAN_DAY_OF_1970 2440588
#define MAX_PADDED_BYTES 256
#define LIMBS 17 /* holds every finite double */

typedef struct {
    const uint8_t *data;
    size_t size;
    uint8_t tag;
} key;

typedef struct {
    int negative;
    size_t count;
    uint64_t limbs[LIMBS]; /* the magnitude, lowest first */
} number;

static uint64_t hash_of(const void *data, size_t size) {
    uint64_t hash = bx_xxh64((const uint8_t *)data, size, 0);
    return hash > NEVER ? hash : MAYBE;
}

static double fraction_of(key k) {
    double value;
    memcpy(&value, k.data, 8);
    return value;
}

static void set_small(number *n, int64_t value) {
    n->negative = value < 0;
    n->count = 1;
    n->limbs[0] = value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static void negate(uint64_t *limbs, size_t count) {
    uint64_t carry = 1;
    for (size_t i = 0; i < count; i++) {
        limbs[i] = ~limbs[i] + carry;
        carry &= limbs[i] == 0;
    }
}

/* Reads a BX_INT or BX_WIDE_INT. These two return 0 if the number outgrows its limbs. */
static int read_integer(key k, number *n) {
    if (k.size > sizeof n->limbs) return 0;
    n->count = k.size / 8;
    memcpy(n->limbs, k.data, k.size);
    n->negative = k.data[k.size - 1] >> 7 && (k.tag == BX_INT || k.size > 8);
    if (n->negative) negate(n->limbs, n->count);
    while (n->count > 1 && n->limbs[n->count - 1] == 0) n->count--;
    return 1;
}

static int append_digit(number *n, uint64_t digit) {
    for (size_t i = 0; i < n->count; i++) {
        bx_u128 product = (bx_u128)n->limbs[i] * 10 + digit;
        n->limbs[i] = (uint64_t)product;
        digit = (uint64_t)(product >> 64);
    }
    if (digit == 0) return 1;
    if (n->count == LIMBS) return 0;
    n->limbs[n->count++] = digit;
    return 1;
}

static uint64_t hash_bytes(size_t width, key k) {
    if (k.tag == BX_UUID) return width == 16 ? hash_of(k.data, 16) : UNRELATED;
    if (k.tag != BX_TEXT && k.tag != BX_BYTES) return UNRELATED;
    if (width == 0 || k.size == width) return hash_of(k.data, k.size);
    if (k.size > width) return UNRELATED; /* such as the text of a UUID */
    if (width > MAX_PADDED_BYTES) return MAYBE;
    uint8_t padded[MAX_PADDED_BYTES] = {0}; /* NumPy's S drops trailing zeros */
    if (k.size) memcpy(padded, k.data, k.size);
    return hash_of(padded, width);
}

/* Signed and unsigned columns store the same low bytes, so one range serves both. */
static uint64_t hash_low_bytes(size_t width, bx_i128 value) {
    bx_i128 half = (bx_i128)1 << (8 * width - 1);
    return value >= -half && value < 2 * half ? hash_of(&value, width) : NEVER;
}

static uint64_t hash_integer(size_t width, key k) {
    if (k.tag == BX_INT) return hash_low_bytes(width, (int64_t)bx_load64(k.data));
    if (k.tag == BX_WIDE_INT) return k.size == 8 ? hash_low_bytes(width, bx_load64(k.data)) : NEVER;
    return k.tag == BX_FRACTION ? NEVER : UNRELATED;
}

static uint16_t nearest_half(double value) {
    double size = fabs(value);
    unsigned sign = value < 0 ? 0x8000 : 0;
    if (size >= 65520) return (uint16_t)(sign | 0x7C00);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rint(ldexp(size, 10 - exponent))));
}

/* An integer as a double, or NaN if that would round it: writers round in different ways. */
static double exact_double(key k) {
    number n;
    if (!read_integer(k, &n)) return NAN;
    size_t top = n.count - 1, low = 0;
    if (n.limbs[top] == 0) return 0;
    while (n.limbs[low] == 0) low++;
    int span = 64 * (int)(n.count - low) - __builtin_clzll(n.limbs[top]) -
               __builtin_ctzll(n.limbs[low]);
    if (span > 53) return NAN;
    double size = 0;
    for (size_t i = n.count; i--;) size = size * 0x1p64 + (double)n.limbs[i];
    return n.negative ? -size : size;
}

/* The key is rounded to the column's precision, as it was when written. A filter that holds
 * one zero does not hold the other, though the two are equal. */
static uint64_t hash_float(size_t width, key k) {
    if (k.tag != BX_FRACTION && k.tag != BX_INT && k.tag != BX_WIDE_INT) return UNRELATED;
    double value = k.tag == BX_FRACTION ? fraction_of(k) : exact_double(k);
    if (isnan(value)) return MAYBE;
    if (width == 8) return value == 0 ? MAYBE : hash_of(&value, 8);
    if (width == 4) {
        float single = (float)value;
        return single == 0 ? MAYBE : hash_of(&single, 4);
    }
    uint16_t half = nearest_half(value);
    return half & 0x7FFF ? hash_of(&half, 2) : MAYBE;
}

static bx_i128 nanoseconds_of(key k) {
    if (k.size == 8) return (int64_t)bx_load64(k.data);
    return (bx_i128)((bx_u128)bx_load64(k.data + 8) << 64 | bx_load64(k.data));
}

static uint64_t hash_ticks(const bx_parquet_column *column, key k) {
    size_t width = column->width;
    int64_t tick_ns = column->scale;
    /* A plain number could count nanoseconds, stored ticks or the writer's own unit. */
    if (k.tag != BX_TIME) return tick_ns == 1 ? hash_integer(width, k) : UNRELATED;
    if (k.size > 16) return MAYBE;
    bx_i128 time = nanoseconds_of(k);
    /* Keys are taken modulo 2^64, so the years 2262 to 2554 look like those before 1970. Any
     * tick above a nanosecond is a multiple of 5, and so divides at most one of the two. */
    if (k.size == 8 && time < 0 && time % tick_ns) time += (bx_i128)1 << 64;
    bx_i128 ticks = time / tick_ns;
    if (column->least_sure > INT64_MIN && ticks < column->least_sure) return MAYBE;
    return ticks * tick_ns == time ? hash_low_bytes(width, ticks) : MAYBE;
}

static uint64_t hash_int96(key k) {
    if (k.tag != BX_TIME) return UNRELATED;
    if (k.size > 16) return MAYBE;
    bx_i128 time = nanoseconds_of(k), day = time / DAY_NS + JULIAN_DAY_OF_1970;
    /* Writers differ in how they split a time before 1970, and in their calendars. */
    if (time < 0 || day > INT32_MAX) return MAYBE;
    bx_i128 stored = day << 64 | time % DAY_NS;
    return hash_of(&stored, 12);
}

/* The hash of n times 10 to the `shift`, as the column's unscaled integer. */
static uint64_t hash_unscaled(const bx_parquet_column *column, number *n, int64_t shift) {
    enum { WORDS = BX_PARQUET_MAX_DECIMAL_BYTES / 8 + 1 };
    int is_zero = n->count == 1 && n->limbs[0] == 0;
    for (; shift > 0 && !is_zero && n->count < WORDS; shift--) append_digit(n, 0);
    if (n->count >= WORDS) return NEVER;
    uint64_t words[WORDS] = {0};
    memcpy(words, n->limbs, 8 * n->count);
    if (n->negative) negate(words, WORDS);
    const uint8_t *bytes = (const uint8_t *)words;
    size_t width = column->width;
    for (size_t i = width; i < sizeof words; i++)
        if (bytes[i] != (bytes[width - 1] >> 7 ? 0xFF : 0)) return NEVER;
    if (column->storage == BX_PARQUET_DECIMAL) return hash_of(bytes, width);
    uint8_t reversed[BX_PARQUET_MAX_DECIMAL_BYTES];
    for (size_t i = 0; i < width; i++) reversed[i] = bytes[width - 1 - i];
    return hash_of(reversed, width);
}

static int skip_sign(const uint8_t **at, const uint8_t *end) {
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static int64_t skip_digits(const uint8_t **at, const uint8_t *end) {
    const uint8_t *start = *at;
    while (*at < end && **at >= '0' && **at <= '9') ++*at;
    return *at - start;
}

/* Text such as "-12.50" or "1E+3", which is how fractions reach a decimal column. */
static uint64_t hash_decimal_text(const bx_parquet_column *column, key k) {
    if (k.size == 0) return UNRELATED;
    const uint8_t *at = k.data, *end = at + k.size;
    number n;
    set_small(&n, 0);
    n.negative = skip_sign(&at, end);
    const uint8_t *digits = at;
    int64_t whole = skip_digits(&at, end), places = 0, exponent = 0;
    if (at < end && *at == '.') {
        at++;
        places = skip_digits(&at, end);
    }
    if (at < end && (*at == 'e' || *at == 'E')) {
        at++;
        int sign = skip_sign(&at, end) ? -1 : 1;
        int64_t length = skip_digits(&at, end);
        if (length == 0 || length > 18) return UNRELATED;
        for (; length; length--) exponent = 10 * exponent + sign * (at[-length] - '0');
    }
    if (at < end || whole + places == 0) return UNRELATED;
    int64_t kept = whole + exponent + column->scale; /* the digits that the column has room for */
    for (int64_t i = 0; i < whole + places; i++) {
        unsigned digit = digits[i + (i >= whole)] - '0';
        if (i < kept ? !append_digit(&n, digit) : digit != 0) return NEVER;
    }
    return hash_unscaled(column, &n, kept - whole - places);
}

static uint64_t hash_decimal(const bx_parquet_column *column, key k) {
    number n;
    if (k.tag == BX_TEXT) return hash_decimal_text(column, k);
    if (k.tag == BX_INT || k.tag == BX_WIDE_INT)
        return read_integer(k, &n) ? hash_unscaled(column, &n, column->scale) : NEVER;
    if (k.tag != BX_FRACTION) return UNRELATED;
    /* A float stands for a decimal only if exactly one of the column's values rounds to it. */
    if (column->scale > 22) return MAYBE; /* larger powers of ten are not doubles */
    double power = 1, value = fraction_of(k);
    for (int64_t i = 0; i < column->scale; i++) power *= 10;
    double unscaled = rint(value * power);
    if (!(fabs(unscaled) < 0x1p50) || unscaled / power != value) return MAYBE;
    set_small(&n, (int64_t)unscaled);
    return hash_unscaled(column, &n, 0);
}

static uint64_t hash_key(const bx_parquet_column *column, key k) {
    if (k.tag == BX_MISSING) return MAYBE; /* nulls are not inserted, and NaN has many forms */
    switch (column->storage) {
    case BX_PARQUET_BYTES: return hash_bytes(column->width, k);
    case BX_PARQUET_INTEGER: return hash_integer(column->width, k);
    case BX_PARQUET_FLOAT: return hash_float(column->width, k);
    case BX_PARQUET_TICKS: return hash_ticks(column, k);
    case BX_PARQUET_INT96: return hash_int96(k);
    case BX_PARQUET_DECIMAL:
    case BX_PARQUET_FIXED_DECIMAL: return hash_decimal(column, k);
    default: return MAYBE;
    }
}

void bx_parquet_hash(const bx_parquet_column *column, const bx_keys *keys, uint64_t *hashes) {
    for (size_t i = 0; i < keys->count; i++) {
        key k = {bx_key_data(keys, i), bx_key_size(keys, i), bx_plain_tag(keys->tags[i])};
        hashes[i] = hash_key(column, k);
    }
}
