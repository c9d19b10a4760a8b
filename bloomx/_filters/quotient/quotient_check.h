/* Whether some multiset gives a table's bytes, judged a word of slots at a time. */
#pragma once

#include "quotient.h"

#define EACH_BYTE 0x0101010101010101u

typedef struct {
    uint64_t tops;         /* the top bit of each of the remainders that are compared at once */
    unsigned fields;       /* their number: at most 8 */
    uint64_t tops_of[256]; /* those of them that a byte of flags picks */
    uint64_t before[256];  /* byte i: how many of a byte's bits below i are set */
} checker;

static void prepare_checker(checker *c, unsigned width) {
    c->fields = (unsigned)bx_min(BX_FIELD_BITS / width, 8);
    c->tops = bx_field_starts(width, c->fields) << (width - 1);
    c->tops_of[0] = c->before[0] = 0;
    for (unsigned byte = 1; byte < 256; byte++) {
        const unsigned bit = (unsigned)__builtin_ctz(byte), rest = byte & (byte - 1);
        const uint64_t top = bit < c->fields ? (uint64_t)1 << (width * (bit + 1) - 1) : 0;
        c->tops_of[byte] = c->tops_of[rest] | top;
        c->before[byte] = c->before[rest] + (EACH_BYTE << 8 << 8 * bit);
    }
}

/* The slots of a window before which runs are owed. It holds up to the first slot that pays a run
 * while none is owed, and that is enough to show the fault. */
BX_INLINE uint64_t slots_in_debt(const checker *c, uint64_t owed, uint64_t owing, uint64_t paying) {
    /* A byte for each slot, whose top bit says that the debt is not zero. */
    uint64_t debt = 127 + bx_min(owed, 64), slots = 0;
#pragma GCC unroll 7
    for (unsigned at = 0; at < BX_FIELD_BITS; at += 8) {
        const uint8_t up = (uint8_t)(owing >> at), down = (uint8_t)(paying >> at);
        const uint64_t debts = debt * EACH_BYTE + c->before[up] - c->before[down];
        slots |= (debts & EACH_BYTE << 7) * 0x0002040810204081u >> 56 << at;
        debt = (debts >> 56) + (up >> 7) - (down >> 7);
    }
    return slots;
}

/* Not zero if a continuation is less than the remainder before it, or an empty slot has one. */
BX_INLINE uint64_t misplaced_remainders(const checker *c, const bx_quotient *t, uint64_t slot,
                                        uint64_t continued, uint64_t empty, int may_wrap) {
    const bx_ring ring = t->remainders;
    const uint64_t tops = c->tops, step = c->fields * t->width;
    uint64_t faults = 0, at = slot * t->width;
    for (unsigned done = 0; done < BX_FIELD_BITS; done += c->fields) {
        const uint64_t ours = may_wrap ? bx_ring_window(ring, at) : bx_peek(ring.bytes, at);
        const uint64_t last = may_wrap ? bx_ring_window(ring, bx_ring_back(ring, at, t->width))
                                       : bx_peek(ring.bytes, at - t->width);
        /* The top bit of each field answers for it. */
        const uint64_t rest_holds = (ours | tops) - (last & ~tops);
        const uint64_t is_in_order = rest_holds ^ ((ours ^ last) & (ours ^ rest_holds));
        const uint64_t is_set = ours | ((ours | tops) - (tops >> (t->width - 1)));
        faults |= ~is_in_order & c->tops_of[(uint8_t)continued];
        faults |= is_set & c->tops_of[(uint8_t)empty];
        continued >>= c->fields, empty >>= c->fields;
        at = may_wrap ? bx_ring_ahead(ring, at, step) : at + step;
    }
    return faults;
}

/* A run is owed from its home until its head. So a slot that continues no run is shifted exactly
 * if one is owed before it, and a slot that does is shifted and follows one in use. */
BX_INLINE uint64_t check_all(const checker *c, bx_quotient t) {
    const uint64_t size = t.occupied.size;
    uint64_t slot = bx_ring_span(t.shifted, 0, 1), count = 0, owed = 0, follows_used = 0;
    for (uint64_t left = size; left;) {
        const unsigned length = (unsigned)bx_min(left, BX_FIELD_BITS);
        const uint64_t all = bx_low_bits(length);
        const uint64_t occupied = bx_ring_window(t.occupied, slot) & all;
        const uint64_t continued = bx_ring_window(t.continued, slot) & all;
        const uint64_t shifted = bx_ring_window(t.shifted, slot) & all;
        const uint64_t used = occupied | shifted, heads = used & ~continued;
        const uint64_t owing = occupied & ~heads, paying = heads & ~occupied;
        uint64_t faults = continued & ~(shifted & (used << 1 | follows_used));
        faults |= (slots_in_debt(c, owed, owing, paying) ^ shifted) & ~continued & all;
        if (slot && slot + BX_FIELD_BITS < size)
            faults |= misplaced_remainders(c, &t, slot, continued, ~used & all, 0);
        else faults |= misplaced_remainders(c, &t, slot, continued, ~used & all, 1);
        if (faults) return BX_QUOTIENT_DAMAGED;
        owed += (uint64_t)(__builtin_popcountll(owing) - __builtin_popcountll(paying));
        count += (uint64_t)__builtin_popcountll(used);
        follows_used = used >> (length - 1);
        slot = bx_ring_ahead(t.occupied, slot, length);
        left -= length;
    }
    return owed || count == size ? BX_QUOTIENT_DAMAGED : count;
}

BX_TARGET_BITS static uint64_t check_bmi2(const checker *c, const bx_quotient *table) {
    return check_all(c, *table);
}

uint64_t bx_quotient_check(const bx_quotient *table) {
    checker c;
    prepare_checker(&c, table->width);
    return table->tier >= BX_AVX2 ? check_bmi2(&c, table) : check_all(&c, *table);
}
