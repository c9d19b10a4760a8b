/* Atomics, the lock of a filter, and the gate that makes it safe to fork. */
#pragma once

#include <time.h>

#include "common.h"

#define BX_LOAD(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define BX_STORE(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define BX_ADD(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define BX_SWAP(at, value) __atomic_exchange_n(at, value, __ATOMIC_ACQ_REL)
/* Stores the value if `*at` is `*expected`, and otherwise brings that up to date. */
#define BX_REPLACE(at, expected, value) \
    __atomic_compare_exchange_n(at, expected, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)

static inline int64_t bx_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

BX_INLINE void bx_spin(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* One turn of a wait: spins at first, then sleeps, longer in the end. */
static inline void bx_pause(unsigned *turns) {
    if (*turns < 1000) ++*turns;
    struct timespec nap = {0, *turns < 1000 ? 20000 : 1000000};
    if (*turns < 300)
        bx_spin();
    else
        nanosleep(&nap, NULL);
}

static inline void bx_await(const uint32_t *at, uint32_t value) {
    for (unsigned turns = 0; BX_LOAD(at) != value;) bx_pause(&turns);
}

/* A reader-writer lock that serves tickets in order (see below on who draws one). Zeros: free.
 *
 * Where there is a GIL, tickets are drawn with it held. Whoever holds it and finds the lock free
 * may therefore work without taking it, which keeps single keys free of atomic operations. */
typedef struct {
    uint32_t tickets, reader_turn, writer_turn;
    uint32_t slices[2]; /* of batches, holding or queued: those that read, those that write */
    uint64_t heir;      /* the thread that is to go next, or 0 */
    int64_t until;      /* when the heir's claim lapses; without one, when the next may be made */
} bx_lock;

BX_INLINE int bx_lock_is_free(const bx_lock *lock, int write) {
    return BX_LOAD(write ? &lock->writer_turn : &lock->reader_turn) == BX_LOAD(&lock->tickets);
}

BX_INLINE uint32_t bx_lock_ticket(bx_lock *lock) { return BX_ADD(&lock->tickets, 1); }

BX_INLINE int bx_lock_is_due(const bx_lock *lock, uint32_t ticket, int write) {
    return BX_LOAD(write ? &lock->writer_turn : &lock->reader_turn) == ticket;
}

static inline void bx_lock_enter(bx_lock *lock, uint32_t ticket, int write) {
    bx_await(write ? &lock->writer_turn : &lock->reader_turn, ticket);
    if (!write) BX_ADD(&lock->reader_turn, 1);
}

BX_INLINE int bx_lock_try_enter(bx_lock *lock, int write) {
    uint32_t ticket = BX_LOAD(write ? &lock->writer_turn : &lock->reader_turn);
    if (!BX_REPLACE(&lock->tickets, &ticket, ticket + 1)) return 0;
    if (!write) BX_ADD(&lock->reader_turn, 1);
    return 1;
}

static inline void bx_lock_leave(bx_lock *lock, int write) {
    if (write) BX_ADD(&lock->reader_turn, 1);
    BX_ADD(&lock->writer_turn, 1);
}

/* A queue whose members come straight back never drains: each waits for a sleeper to wake, and
 * meanwhile the others line up again. So a thread draws a ticket only if the lock is free, or to
 * get in between the slices of a batch. Otherwise it watches, and whoever runs keeps running.
 *
 * So that no watcher starves, one at a time may become the heir, as often as threads take turns
 * with the GIL anyway. A claim lapses unless it is renewed, so a fork or an exit leaves none. */
#define BX_WATCH_NS 5000000
#define BX_CLAIM_NS (20 * BX_WATCH_NS)

BX_INLINE int bx_lock_has_chance(const bx_lock *lock, int write, uint64_t thread) {
    if (BX_LOAD(&lock->slices[1]) || (write && BX_LOAD(&lock->slices[0]))) return 1;
    uint64_t heir = BX_LOAD(&lock->heir);
    return bx_lock_is_free(lock, write) &&
           (!heir || heir == thread || bx_now_ns() > BX_LOAD(&lock->until));
}

/* Returns when there is a chance, or else after a while, so that Ctrl-C can be heard. `round`
 * counts the calls of one wait. After the first only the heir looks often: a hold may be long. */
static inline void bx_lock_watch(const bx_lock *lock, int write, uint64_t thread, unsigned round) {
    int64_t end = bx_now_ns() + BX_WATCH_NS;
    struct timespec nap = {0, BX_WATCH_NS * (round < 10 ? 1 : 4)};
    if (BX_LOAD(&lock->heir) == thread) nap.tv_nsec = BX_WATCH_NS / 20;
    for (unsigned turns = 0; !bx_lock_has_chance(lock, write, thread) && bx_now_ns() < end;)
        if (round) nanosleep(&nap, NULL);
        else bx_pause(&turns);
}

static inline void bx_lock_claim(bx_lock *lock, uint64_t thread) {
    int64_t now = bx_now_ns();
    if (BX_LOAD(&lock->heir) != thread && now <= BX_LOAD(&lock->until)) return;
    BX_STORE(&lock->until, now + BX_CLAIM_NS);
    BX_STORE(&lock->heir, thread);
}

/* Ends this thread's claim, or one that has lapsed. */
BX_INLINE void bx_lock_unclaim(bx_lock *lock, uint64_t thread) {
    uint64_t heir = BX_LOAD(&lock->heir);
    if (!heir || (heir != thread && bx_now_ns() <= BX_LOAD(&lock->until))) return;
    BX_STORE(&lock->until, bx_now_ns() + BX_WATCH_NS);
    BX_STORE(&lock->heir, 0);
}

BX_INLINE void bx_lock_count_slice(bx_lock *lock, int write, int change) {
    BX_ADD(&lock->slices[write != 0], change);
}

/* Every holder of a lock is inside the process's one gate. A fork closes the gate and waits for
 * them, so that the child inherits no held lock and no half-made change. */
int bx_gate_try_enter(void);
void bx_gate_enter(void);
void bx_gate_leave(void);
int bx_gate_is_entered(void); /* by this thread */
void bx_gate_close(void);
void bx_gate_open(void);
void bx_gate_open_in_child(void);
