/* Who is in a cgroup, or on the machine, from moment to moment.
 *
 * No event tells of a move between cgroups, or of a thread that only sleeps, so the roster lists them again and again.
 * It also stands between an engine and the sink. There it learns of threads that live between two listings, keeps out
 * plateau's own, and sees to it that the sink hears once of each thread's coming and once of its going. */
#pragma once

#include "capture/engine.h"

struct pl_roster;

/* What the engine does for the roster. All but `release` may be NULL. */
struct pl_roster_engine {
    void (*catch_up)(void *self); /* Report all that has happened so far. */
    /* Sample this thread and those that it starts. Returns errno, or 0. */
    int (*take)(void *self, struct pl_thread_id thread);
    /* It has moved out. Called after each listing until it returns true; the first time, before the sink is told. */
    bool (*release)(void *self, struct pl_thread_id thread, bool is_first_call);
    /* For an engine that can't undo one `take` alone: undo them all. Those that remain are then taken again. */
    void (*release_all)(void *self);
    void *self;
};

static inline bool pl_roster_is_needed(const struct pl_engine_options *options)
{
    return options->cgroup || options->whole_machine;
}

/* For options with a `cgroup` or `whole_machine`, which it borrows. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_roster_open(const struct pl_engine_options *options, struct pl_roster **out);
void pl_roster_close(struct pl_roster *roster); /* Accepts NULL. */

/* The engine reports here, in place of the options' sink. */
const struct pl_sink *pl_roster_sink(const struct pl_roster *roster);
int pl_roster_cgroup(const struct pl_roster *roster); /* Its open folder; -1 for every process there is. */
/* The time that samples have brought with them, even those that came too late to be passed on. */
uint64_t pl_roster_sampled_ns(const struct pl_roster *roster);

/* Takes the threads that are there now. Returns 0, unless there were some and none could be taken: then errno for one
 * of them, whose process is `*refuser`, and the sink has heard nothing. */
int pl_roster_start(struct pl_roster *roster, struct pl_roster_engine engine, pid_t *refuser);

/* Lists them again, if the time has come. */
void pl_roster_work(struct pl_roster *roster);
uint64_t pl_roster_next_ns(const struct pl_roster *roster);
