/* Whether a program mostly runs or mostly waits; or whether its memory churns or grows. */
#pragma once

#include "analysis/heap.h"

enum pl_verdict_kind {
    PL_VERDICT_CPU_BOUND,
    PL_VERDICT_WAITING,
    PL_VERDICT_MIXED,
    PL_VERDICT_TOO_FEW_SAMPLES,
    PL_VERDICT_CHURN,
    PL_VERDICT_GROWTH,
    PL_VERDICT_CHURN_AND_GROWTH,
};

enum pl_wait_role {
    PL_ROLE_OWN,      /* Also what is no wait at all. */
    PL_ROLE_QUEUE,    /* For a CPU. */
    PL_ROLE_HAND_OFF, /* For data or a signal, perhaps from another of the profile's threads. */
    PL_ROLE_JOIN,
    PL_ROLES
};

struct pl_verdict {
    enum pl_verdict_kind kind;
    const struct pl_metric *metric; /* What to look for causes in. */
    double running;                 /* The share of time spent on a CPU; negative if the profile doesn't tell. */
    double runnable;                /* Time spent waiting for a CPU, as a share of that and the time on one. */
    bool ignores[PL_ROLES];         /* Waits that only repeat or stretch what the rest shows. */
    bool only_queues;               /* It would be CPU-bound, if it got a CPU. */
    double draws;
    uint64_t advised_ns; /* With too few samples: how long to record instead; 0 if unknown. */

    bool is_heap;
    struct pl_heap_shape heap;
    const struct pl_metric *churn_metric; /* Where to look for churn too, if `metric` is for growth; or NULL. */
};

/* `metric` is the one that the user asked for, or NULL; `fallback` is the profile's usual one. */
struct pl_verdict pl_verdict_of(const struct pl_profile *profile, const struct pl_metric *metric,
                                const struct pl_metric *fallback);

/* Whether the verdict leaves this sample out. */
bool pl_verdict_ignores(const struct pl_verdict *verdict, const struct pl_profile *profile, size_t sample);
