/* Where notes and warnings go. The command line owns the sink; other code only writes to it. */
#pragma once

#include "base/alloc.h"

enum pl_log_level {
    PL_LOG_NOTE,
    PL_LOG_WARNING,
    PL_LOG_PROGRESS, /* Each replaces the one before; an empty one ends them. */
};

struct pl_log {
    /* May be called from any thread. `message` can hold untrusted names. */
    void (*write)(void *self, enum pl_log_level level, const char *message);
    void *self;
};

/* A NULL `log` discards the message. */
PL_PRINTF(3, 4) void pl_log(const struct pl_log *log, enum pl_log_level level, const char *format, ...);
