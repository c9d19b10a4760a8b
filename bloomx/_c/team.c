#include <pthread.h>

#include "sync.h"

typedef struct {
    pthread_t thread;
    bx_work work;
    void *job;
    bx_team *team;
    size_t number;
} member;

static void *serve(void *argument) {
    member *self = argument;
    /* The size is known only when the last thread has started, or has failed to. */
    for (unsigned turns = 0; !BX_LOAD(&self->team->size);) bx_pause(&turns);
    self->work(self->job, self->team, self->number);
    return NULL;
}

void bx_team_run(bx_work work, void *job, size_t size) {
    member members[BX_MAX_THREADS];
    bx_team team = {0, 0, 0};
    size_t started = 1;
    for (; started < size && started < BX_MAX_THREADS; started++) {
        members[started] = (member){.work = work, .job = job, .team = &team, .number = started};
        if (pthread_create(&members[started].thread, NULL, serve, members + started)) break;
    }
    BX_STORE(&team.size, (uint32_t)started);
    work(job, &team, 0);
    while (--started) pthread_join(members[started].thread, NULL);
}

void bx_team_meet(bx_team *team) {
    uint32_t round = BX_LOAD(&team->rounds);
    if (BX_ADD(&team->arrived, 1) + 1 < team->size) {
        bx_await(&team->rounds, round + 1);
        return;
    }
    BX_STORE(&team->arrived, 0);
    BX_STORE(&team->rounds, round + 1);
}
