/* What the perf engine can sample on in place of CPU time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pl_countable {
    const char *name;  /* Also its metric's. */
    const char *alias; /* perf's other name for it, or NULL. */
    uint64_t config;   /* As perf_event_open() numbers it. */
    bool is_hardware;
    bool is_kernels_own; /* It never happens in user mode. */
};

enum {
    PL_COUNTABLE_COUNT = 6
};

extern const struct pl_countable pl_countables[PL_COUNTABLE_COUNT];

const struct pl_countable *pl_countable_find(const char *name); /* By either name. NULL if there is none. */
