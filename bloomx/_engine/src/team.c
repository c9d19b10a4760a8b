#include "team.h"

#include <pthread.h>

#include "sync.h"

#define SPIN_NS 100000 /* about one task: waking a sleeper costs a good part of that */

typedef struct {
    pthread_t thread;
    void (*work)(void *, size_t);
    void *job;
    size_t number;
} teammate;

static void *serve(void *argument) {
    teammate *self = argument;
    self->work(self->job, self->number);
    return NULL;
}

void bx_team_run(void (*work)(void *, size_t), void *job, size_t members) {
    teammate team[BX_MAX_THREADS];
    size_t started = 1;
    for (; started < members && started < BX_MAX_THREADS; started++) {
        team[started] = (teammate){.work = work, .job = job, .number = started};
        if (pthread_create(&team[started].thread, NULL, serve, team + started)) break;
    }
    work(job, 0);
    while (--started) pthread_join(team[started].thread, NULL);
}

typedef struct {
    int (*produce)(void *, size_t, size_t);
    int (*consume)(void *, size_t, size_t, size_t);
    void *job;
    size_t lanes, depth;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    uint32_t changes;
    size_t begun, end; /* stages handed to producers; the stage after the last */
    size_t produced[2 * BX_MAX_THREADS]; /* 1 + the number of the stage in each place */
    size_t consumed[BX_MAX_THREADS];
    char busy[BX_MAX_THREADS];
} pipeline;

static void lock(pipeline *line) {
    for (int spins = 0; spins < 100; spins++, bx_spin())
        if (!pthread_mutex_trylock(&line->mutex)) return;
    pthread_mutex_lock(&line->mutex);
}

static void finish_task(pipeline *line, size_t stage, int more) {
    if (!more && stage < line->end) line->end = stage + 1;
    BX_ADD(&line->changes, 1);
    pthread_cond_broadcast(&line->changed);
}

static size_t slowest_lane(const pipeline *line) {
    size_t least = SIZE_MAX;
    for (size_t lane = 0; lane < line->lanes; lane++)
        if (line->consumed[lane] < least) least = line->consumed[lane];
    return least;
}

static int try_consume(pipeline *line, size_t member, size_t lane) {
    size_t stage = line->consumed[lane];
    if (line->busy[lane] || stage >= line->end || line->produced[stage % line->depth] != stage + 1)
        return 0;
    line->busy[lane] = 1;
    pthread_mutex_unlock(&line->mutex);
    int more = line->consume(line->job, member, stage, lane);
    lock(line);
    line->busy[lane] = 0;
    line->consumed[lane]++;
    finish_task(line, stage, more);
    return 1;
}

static int try_produce(pipeline *line, size_t member) {
    size_t stage = line->begun;
    if (stage >= line->end || stage >= slowest_lane(line) + line->depth) return 0;
    line->begun++;
    pthread_mutex_unlock(&line->mutex);
    int more = line->produce(line->job, member, stage);
    lock(line);
    line->produced[stage % line->depth] = stage + 1;
    finish_task(line, stage, more);
    return 1;
}

static void await_change(pipeline *line) {
    uint32_t seen = BX_LOAD(&line->changes);
    pthread_mutex_unlock(&line->mutex);
    for (int64_t until = bx_now_ns() + SPIN_NS;
         BX_LOAD(&line->changes) == seen && bx_now_ns() < until;)
        bx_spin();
    lock(line);
    while (BX_LOAD(&line->changes) == seen) pthread_cond_wait(&line->changed, &line->mutex);
}

static void take_tasks(void *shared, size_t member) {
    pipeline *line = shared;
    lock(line);
    while (slowest_lane(line) < line->end) {
        /* Its own lane first, whose cells are in this core's cache. */
        int worked = member < line->lanes && try_consume(line, member, member);
        worked = worked || try_produce(line, member);
        for (size_t lane = 0; !worked && lane < line->lanes; lane++)
            worked = try_consume(line, member, lane);
        if (!worked) await_change(line);
    }
    pthread_mutex_unlock(&line->mutex);
}

void bx_pipeline_run(int (*produce)(void *, size_t, size_t),
                     int (*consume)(void *, size_t, size_t, size_t), void *job, size_t members,
                     size_t lanes, size_t depth) {
    pipeline line = {.produce = produce, .consume = consume, .job = job, .lanes = lanes,
                     .depth = depth, .end = SIZE_MAX};
    pthread_mutex_init(&line.mutex, NULL);
    pthread_cond_init(&line.changed, NULL);
    bx_team_run(take_tasks, &line, members);
    pthread_cond_destroy(&line.changed);
    pthread_mutex_destroy(&line.mutex);
}
