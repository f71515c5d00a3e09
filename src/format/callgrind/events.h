/* A callgrind file's events as metrics, with what its "event:" lines say of them (section 3.1.7.2). */
#pragma once

#include "model/profile.h"

/* It starts the long name of an event that we had from samples. */
#define PL_CALLGRIND_SAMPLED " : sampled "

struct pl_callgrind_event {
    uint32_t name, formula; /* Strings. */
    const char *unit;
    bool sampled;
};

/* A zeroed one is ready, once `profile` is set. */
struct pl_callgrind_events {
    struct pl_profile *profile;
    struct pl_callgrind_event described[PL_METRIC_LIMIT];
    size_t count;
};

/* Takes what follows "event:", which is NAME [= FORMULA] [: LONG NAME]. */
void pl_callgrind_events_describe(struct pl_callgrind_events *events, struct pl_bytes text);

/* The format has no units. One is taken from the end of the name or the long name: "(bytes)" or "(nanoseconds)". */
PL_MUST_USE struct pl_error *pl_callgrind_events_add(struct pl_callgrind_events *events, struct pl_bytes name,
                                                     uint32_t *metric);

/* Works out the events that have a formula, such as "Ir + 10 * Dr", for the samples and edges from these on. A formula
 * that needs an event which wasn't recorded is ignored. */
PL_MUST_USE struct pl_error *pl_callgrind_events_derive(struct pl_callgrind_events *events, size_t first_sample,
                                                        size_t first_edge);
