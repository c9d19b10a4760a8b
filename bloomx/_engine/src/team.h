/* Work on several threads. They live for one call, so a fork finds no pool to break. */
#pragma once

#include <stddef.h>

#define BX_MAX_THREADS 32

/* Runs `work` once for each member, the caller being member 0. A member whose thread cannot be
 * started is left out, so the others must be able to do its share. */
void bx_team_run(void (*work)(void *job, size_t member), void *job, size_t members);

/* Parcels 0, 1, 2, ... are produced side by side, at most `depth` (up to 2 * BX_MAX_THREADS) of
 * them ahead. Every parcel is consumed once for each zone, in order. When a call returns 0, its
 * parcel is the last; `consume` may do so only if there is one zone.
 *
 * Any member takes any task that is due, so the others go on when one of them gets no CPU. */
void bx_pipeline_run(int (*produce)(void *job, size_t member, size_t parcel),
                     int (*consume)(void *job, size_t member, size_t parcel, size_t zone),
                     void *job, size_t members, size_t zones, size_t depth);
