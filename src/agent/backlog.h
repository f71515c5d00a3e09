/* The flushes that destinations have yet to take, and the count of what became of the others.
 *
 * A flush starts in memory, and goes to the spool only if it isn't delivered promptly. Both are bounded, and the oldest
 * flushes make way. A flush is finished once every destination has it, or has it waiting in the spool. For one thread
 * at a time. */
#pragma once

#include "agent/spool.h"
#include "store/store.h"

struct pl_backlog_options {
    struct pl_spool *spool;
    uint64_t spool_size;
    const struct pl_log *log;
    bool verbose; /* A line for each flush. */
};

struct pl_backlog;

/* Borrows what the options point at. */
struct pl_backlog *pl_backlog_new(const struct pl_backlog_options *options);
void pl_backlog_free(struct pl_backlog *backlog); /* Accepts NULL. */

/* A queue is known by its number, from 0. `key` tells its files in the spool, and `name` is borrowed. */
void pl_backlog_add_queue(struct pl_backlog *backlog, uint64_t key, const char *name);
/* After the last queue: takes up what an earlier agent has left in the spool. */
void pl_backlog_recover(struct pl_backlog *backlog);

/* Puts a flush at the end of every queue. Takes the contents of `parcel`, which is that flush, packed. */
void pl_backlog_add(struct pl_backlog *backlog, const struct pl_flush *flush, struct pl_buffer *parcel);
size_t pl_backlog_length(const struct pl_backlog *backlog, size_t queue);
/* Moves to the spool those of the queue's flushes that were added by then. What doesn't fit on the disk stays. */
void pl_backlog_spill(struct pl_backlog *backlog, size_t queue, uint64_t added_by_ns);

/* Gives the first in a queue, which then stays there until one of the next three is called, also after an error. */
PL_MUST_USE struct pl_error *pl_backlog_begin(struct pl_backlog *backlog, size_t queue, struct pl_buffer *parcel,
                                              struct pl_delivery *delivery);
void pl_backlog_delivered(struct pl_backlog *backlog, size_t queue, const struct pl_delivery *delivery);
void pl_backlog_postpone(struct pl_backlog *backlog, size_t queue, const struct pl_delivery *delivery);
void pl_backlog_give_up(struct pl_backlog *backlog, size_t queue, const char *why);

/* Spills all, drops what can't be spilled, and logs each queue's totals. Only pl_backlog_free() may follow. */
void pl_backlog_finish(struct pl_backlog *backlog);
