/* The lock, the fork gate and the pipeline around plain memory, for ThreadSanitizer to watch. */
#include <stdio.h>

#include "_engine/src/sync.h"
#include "_engine/src/team.h"

#define MEMBERS 4
#define DEPTH (2 * MEMBERS)
#define ROUNDS 500

static uint32_t faults;

static void expect(int truth) {
    if (!truth) BX_ADD(&faults, 1);
}

static struct {
    bx_lock lock;
    long first, second;
} pair;

static void contend(void *job, size_t member) {
    (void)job;
    for (int round = 0; round < ROUNDS; round++) {
        if (member == 0) { /* as a fork does */
            bx_gate_close();
            expect(pair.first == pair.second && bx_lock_is_free(&pair.lock, 1));
            bx_gate_open();
            continue;
        }
        int write = round % 2;
        bx_gate_enter();
        bx_lock_enter(&pair.lock, bx_lock_ticket(&pair.lock), write);
        expect(pair.first == pair.second);
        if (write) pair.first++, pair.second++;
        bx_lock_leave(&pair.lock, write);
        bx_gate_leave();
    }
}

typedef struct {
    size_t last_produced, last_consumed, ring[DEPTH], next[MEMBERS], tasks[MEMBERS];
} line;

static int produce(void *job, size_t member, size_t parcel) {
    line *self = job;
    self->tasks[member]++;
    self->ring[parcel % DEPTH] = parcel;
    return parcel < self->last_produced;
}

static int consume(void *job, size_t member, size_t parcel, size_t zone) {
    line *self = job;
    self->tasks[member]++;
    expect(self->ring[parcel % DEPTH] == parcel && self->next[zone]++ == parcel);
    return parcel < self->last_consumed;
}

int main(void) {
    bx_team_run(contend, NULL, MEMBERS);
    expect(pair.first == (MEMBERS - 1) * ROUNDS / 2);
    for (size_t round = 0; round < 200; round++) {
        size_t zones = 1 + round % MEMBERS;
        line job = {.last_produced = round, .last_consumed = zones == 1 ? 77 : SIZE_MAX};
        bx_pipeline_run(produce, consume, &job, 1 + round / MEMBERS % MEMBERS, zones, DEPTH);
        for (size_t zone = 0; zone < zones; zone++)
            expect(job.next[zone] == 1 + (round < job.last_consumed ? round : job.last_consumed));
    }
    printf("%u faults\n", faults);
    return faults != 0;
}
