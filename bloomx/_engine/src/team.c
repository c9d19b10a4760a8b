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
    size_t zones, depth;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    uint32_t changes;
    size_t begun, end; /* parcels handed to producers; the parcel after the last */
    size_t produced[2 * BX_MAX_THREADS]; /* 1 + the number of the parcel in each place */
    size_t consumed[BX_MAX_THREADS];
    char busy[BX_MAX_THREADS];
} pipeline;

static void lock(pipeline *line) {
    for (int spins = 0; spins < 100; spins++, bx_spin())
        if (!pthread_mutex_trylock(&line->mutex)) return;
    pthread_mutex_lock(&line->mutex);
}

static void finish_task(pipeline *line, size_t parcel, int more) {
    if (!more && parcel < line->end) line->end = parcel + 1;
    BX_ADD(&line->changes, 1);
    pthread_cond_broadcast(&line->changed);
}

static size_t slowest_zone(const pipeline *line) {
    size_t least = SIZE_MAX;
    for (size_t zone = 0; zone < line->zones; zone++)
        if (line->consumed[zone] < least) least = line->consumed[zone];
    return least;
}

static int try_consume(pipeline *line, size_t member, size_t zone) {
    size_t parcel = line->consumed[zone];
    int is_ready = parcel < line->end && line->produced[parcel % line->depth] == parcel + 1;
    if (line->busy[zone] || !is_ready) return 0;
    line->busy[zone] = 1;
    pthread_mutex_unlock(&line->mutex);
    int more = line->consume(line->job, member, parcel, zone);
    lock(line);
    line->busy[zone] = 0;
    line->consumed[zone]++;
    finish_task(line, parcel, more);
    return 1;
}

static int try_produce(pipeline *line, size_t member) {
    size_t parcel = line->begun;
    if (parcel >= line->end || parcel >= slowest_zone(line) + line->depth) return 0;
    line->begun++;
    pthread_mutex_unlock(&line->mutex);
    int more = line->produce(line->job, member, parcel);
    lock(line);
    line->produced[parcel % line->depth] = parcel + 1;
    finish_task(line, parcel, more);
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
    while (slowest_zone(line) < line->end) {
        /* Its own zone first, whose cells are in this core's cache. */
        int worked = member < line->zones && try_consume(line, member, member);
        worked = worked || try_produce(line, member);
        for (size_t zone = 0; !worked && zone < line->zones; zone++)
            worked = try_consume(line, member, zone);
        if (!worked) await_change(line);
    }
    pthread_mutex_unlock(&line->mutex);
}

void bx_pipeline_run(int (*produce)(void *, size_t, size_t),
                     int (*consume)(void *, size_t, size_t, size_t), void *job, size_t members,
                     size_t zones, size_t depth) {
    pipeline line = {.produce = produce, .consume = consume, .job = job, .zones = zones,
                     .depth = depth, .end = SIZE_MAX};
    pthread_mutex_init(&line.mutex, NULL);
    pthread_cond_init(&line.changed, NULL);
    bx_team_run(take_tasks, &line, members);
    pthread_cond_destroy(&line.changed);
    pthread_mutex_destroy(&line.mutex);
}
