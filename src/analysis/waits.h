/* What a profile's threads waited for, and who kept them waiting. */
#pragma once

#include "analysis/origin.h"

struct pl_wait_activity {
    struct pl_own_call place;
    int64_t ns;
};

/* A thread that held what was waited for; strings are the profile's. */
struct pl_wait_holder {
    uint32_t tid, name;
    int64_t ns;
    PL_VEC(struct pl_wait_activity) activities; /* Parts of that, largest first. */
};

struct pl_wait_row {
    uint32_t reason, syscall;
    struct pl_own_call place;
    int64_t ns;
    size_t threads;
    PL_VEC(struct pl_wait_holder) holders; /* Largest first. */
};

struct pl_wait_reason {
    uint32_t name;
    int64_t ns;
};

struct pl_waits {
    int64_t total_ns;
    PL_VEC(struct pl_wait_reason) reasons; /* Both largest first. */
    PL_VEC(struct pl_wait_row) rows;
};

/* `metric` is "wait" or "idle". Without `origins` it has only the reasons. */
struct pl_waits *pl_waits_build(const struct pl_profile *profile, const struct pl_origins *origins,
                                const struct pl_metric *metric);
void pl_waits_free(struct pl_waits *waits); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_waits, pl_waits_free)

/* Of a wait whose reason is "lock": whether it is for another thread's signal, as on a condition variable. */
bool pl_waits_is_for_a_signal(const struct pl_profile *profile, size_t sample);

/* Puts a frame such as "[lock: futex]" on top of every wait. */
void pl_waits_add_reason_frames(struct pl_profile *profile);
