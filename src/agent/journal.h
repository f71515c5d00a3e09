/* A log for a recording that lasts for weeks. What would be said of every short-lived program mustn't flood the
 * journal, so it passes on only so many lines an hour, counts the rest, and leaves out progress. Any thread may write
 * to it. */
#pragma once

#include <pthread.h>

#include "base/log.h"

struct pl_journal {
    struct pl_log log; /* Write here. */
    const struct pl_log *out;
    pthread_mutex_t lock;
    uint64_t hour_began_ns, lines; /* In that hour. */
};

/* `journal` must not move afterwards. */
void pl_journal_init(struct pl_journal *journal, const struct pl_log *out);
void pl_journal_fini(struct pl_journal *journal); /* Accepts a zeroed one. */
