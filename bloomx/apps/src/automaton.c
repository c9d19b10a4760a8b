#include "automaton.h"

#include <stdlib.h>

enum { REPORTS = 1, LEADS_ON = 2, BRANCHES = 4, ONE_BYTE_REPEATED = 8 };
enum { LONGEST_PERIOD = 64, COMPARED = 256 };

/* The slot that has this edge, or the free one where it belongs. */
BX_INLINE bx_edge *edge_of(const bx_automaton *automaton, uint32_t state, uint8_t byte) {
    const uint64_t hash = bx_fmix64(((uint64_t)state << 8 | byte) ^ automaton->seed);
    bx_edge *edge = automaton->edges + bx_scale(hash, automaton->num_slots);
    while (((edge->from ^ state) | (edge->byte ^ byte)) && edge->to)
        if (++edge == automaton->edges + automaton->num_slots) edge = automaton->edges;
    return edge;
}

/* The state that is longer by this byte, or 0. */
BX_INLINE uint32_t child_of(const bx_automaton *automaton, uint32_t state, uint8_t byte) {
    const uint8_t flags = automaton->flags[state];
    if (automaton->labels[state] == byte && flags & LEADS_ON) return state + 1;
    return flags & BRANCHES ? edge_of(automaton, state, byte)->to : 0;
}

int bx_plan_automaton(bx_automaton *automaton, const bx_signature *signatures, size_t count,
                      size_t bytes, uint64_t seed) {
    automaton->signatures = signatures, automaton->count = count, automaton->seed = seed;
    automaton->num_states = 1, automaton->num_slots = 3 * count + 1;
    automaton->states = calloc(bytes + 1, sizeof(bx_state));
    automaton->labels = calloc(bytes + 9, 1), automaton->flags = calloc(bytes + 9, 1);
    automaton->edges = calloc(automaton->num_slots, sizeof(bx_edge));
    automaton->shorter = calloc(count + 1, sizeof(uint32_t));
    return automaton->states && automaton->labels && automaton->flags && automaton->edges &&
           automaton->shorter;
}

void bx_add_signature(bx_automaton *automaton, size_t index) {
    const bx_signature signature = automaton->signatures[index];
    const uint8_t *byte = signature.data;
    uint32_t state = 0, first = (uint32_t)automaton->num_states;
    /* No earlier signature is longer or equal, so at least the last byte is new. */
    for (uint32_t child; (child = child_of(automaton, state, *byte)); byte++) state = child;
    *edge_of(automaton, state, *byte) = (bx_edge){state, first, *byte};
    automaton->flags[state] |= BRANCHES;
    const size_t rest = (size_t)(signature.data + signature.size - ++byte);
    memcpy(automaton->labels + first, byte, rest);
    memset(automaton->flags + first, LEADS_ON, rest);
    automaton->states[first + rest].ending = (uint32_t)index + 1;
    automaton->num_states += rest + 1;
}

uint32_t bx_link_state(bx_automaton *automaton, size_t index, size_t depth, uint32_t parent) {
    const uint8_t byte = automaton->signatures[index].data[depth - 1];
    const uint32_t child = child_of(automaton, parent, byte);
    bx_state *states = automaton->states, *state = states + child;
    if (state->depth) return child;
    state->depth = (uint32_t)depth;
    const int repeats = byte == automaton->signatures[index].data[0] &&
                        (!parent || automaton->flags[parent] & ONE_BYTE_REPEATED);
    if (repeats) automaton->flags[child] |= ONE_BYTE_REPEATED;
    while (parent && !state->fallback) {
        parent = states[parent].fallback;
        state->fallback = child_of(automaton, parent, byte);
    }
    *(state->ending ? automaton->shorter + state->ending - 1 : &state->ending) =
        states[state->fallback].ending;
    if (state->ending) automaton->flags[child] |= REPORTS;
    return child;
}

void bx_free_automaton(bx_automaton *automaton) {
    free(automaton->states), free(automaton->labels), free(automaton->flags);
    free(automaton->edges), free(automaton->shorter);
}

/* Notes the signatures that end at `at`. */
BX_INLINE int report(const bx_automaton *automaton, bx_scan *scan, uint32_t state, size_t at) {
    for (uint32_t one = automaton->states[state].ending; one; one = automaton->shorter[one - 1]) {
        if (scan->count == scan->room) {
            bx_match *more = realloc(scan->matches, (2 * scan->room + 32) * sizeof(bx_match));
            if (!more) return 0;
            scan->matches = more, scan->room = 2 * scan->room + 32;
        }
        const int64_t start = (int64_t)at - (int64_t)automaton->signatures[one - 1].size;
        scan->matches[scan->count++] = (bx_match){start, one - 1};
    }
    return 1;
}

/* How many of eight bytes lead from each state to the next, up to the first that reports. The last
 * state of a chain does, so none is passed. */
BX_INLINE size_t chain_steps(const bx_automaton *automaton, uint32_t state, const uint8_t *data) {
    const uint64_t reports = bx_load64(automaton->flags + state) & 0x0101010101010100u * REPORTS;
    const uint64_t stops = (bx_load64(automaton->labels + state) ^ bx_load64(data)) | reports;
    return stops ? (size_t)__builtin_ctzll(stops) / 8 : 8;
}

/* The first marked offset from `from` on, or `count`. */
BX_INLINE int64_t next_mark(const uint8_t *marks, int64_t from, int64_t count) {
    if (from < count && marks[from]) return from;
    const uint8_t *mark = from < count ? memchr(marks + from, 1, (size_t)(count - from)) : NULL;
    return mark ? mark - marks : count;
}

/* Through the next `count` bytes, or until there are enough matches. */
static int walk(const bx_automaton *automaton, bx_scan *scan, const uint8_t *marks, int64_t count,
                size_t enough) {
    const uint8_t *data = scan->data + scan->at;
    uint32_t state = scan->state;
    int64_t mark = state ? -1 : next_mark(marks, 0, count), at = state ? 0 : mark;
    int64_t start = at - automaton->states[state].depth;
    while (at < count) {
        const uint32_t child = child_of(automaton, state, data[at]);
        if (!child) {
            /* The marks of earlier blocks are gone, so any offset there counts as marked. */
            if (mark <= start) mark = start < -1 ? start + 1 : next_mark(marks, start + 1, count);
            if (mark >= at) {
                state = 0, start = at = mark;
            } else if ((automaton->flags[state] & (ONE_BYTE_REPEATED | REPORTS)) ==
                           ONE_BYTE_REPEATED && at && data[at] == data[at - 1]) {
                /* More of its byte only leads back to this state. */
                do at++, start++;
                while (at < count && data[at] == data[at - 1]);
            } else {
                state = automaton->states[state].fallback;
                start = at - automaton->states[state].depth;
            }
            continue;
        }
        state = child, at++;
        for (size_t steps = 8; steps == 8 && at + 8 <= count; state += steps, at += steps) {
            if (automaton->flags[state] & REPORTS) break;
            steps = chain_steps(automaton, state, data + at);
        }
        if (automaton->flags[state] & REPORTS) {
            if (!report(automaton, scan, state, scan->at + (size_t)at)) return 0;
            if (scan->count >= enough) break;
        }
    }
    scan->state = state, scan->at += (size_t)at;
    return 1;
}

/* How many of `size` bytes, or somewhat fewer, repeat a short pattern. */
static size_t repeating(const uint8_t *data, size_t size) {
    if (size < 2 * BX_SIEVE_BLOCK) return 0;
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        if (bx_load64(data) != bx_load64(data + period)) continue;
        size_t end = 0;
        const uint8_t *later = data + period;
        while (end + period + COMPARED <= size && !memcmp(data + end, later + end, COMPARED))
            end += COMPARED;
        if (end) return end;
    }
    return 0;
}

int bx_advance(int tier, const bx_automaton *automaton, const bx_sieve *sieve, bx_scan *scan,
               size_t stop, size_t enough) {
    uint8_t marks[BX_SIEVE_BLOCK];
    const size_t longest = automaton->count ? automaton->signatures[automaton->count - 1].size : 0;
    size_t quiet_from = 0, repeats_to = 0;
    while (scan->at < stop && scan->count < enough) {
        /* Padding can keep the automaton busy. But if one period has no match, no later one has. */
        if (scan->at >= repeats_to) {
            quiet_from = scan->at;
            repeats_to = scan->at + repeating(scan->data + scan->at, stop - scan->at);
        } else if (scan->at >= quiet_from + LONGEST_PERIOD + longest &&
                   scan->at + longest < repeats_to) {
            scan->at = repeats_to - longest, scan->state = 0;
        }
        const size_t at = scan->at, count = stop - at < sizeof marks ? stop - at : sizeof marks;
        const size_t before = scan->count;
        bx_mark_starts(tier, sieve, scan->data + at, scan->size - at, count, scan->goes_on, marks);
        if (!walk(automaton, scan, marks, (int64_t)count, enough)) return 0;
        if (scan->count > before) quiet_from = scan->at;
    }
    return 1;
}

static int compare(const void *one, const void *other) {
    const bx_match *a = one, *b = other;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    return (a->signature > b->signature) - (a->signature < b->signature);
}

/* They come in the order of their ends, so insertion has little to move unless many are nested. */
void bx_sort_matches(bx_match *matches, size_t count) {
    size_t moves = 0;
    for (size_t i = 1; i < count && moves <= 32 * count; i++) {
        const bx_match match = matches[i];
        size_t to = i;
        for (; to && compare(&match, matches + to - 1) < 0; to--) matches[to] = matches[to - 1];
        matches[to] = match, moves += i - to;
    }
    if (moves > 32 * count) qsort(matches, count, sizeof *matches, compare);
}
