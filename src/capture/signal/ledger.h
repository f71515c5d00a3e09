/* How much CPU time each sample stands for.
 *
 * A tick finds a thread with a chance in proportion to its running time, so one period a sample is about right. The
 * scheduler acts at ticks too, and on a busy machine that is off by a fifth; the threads' exact clocks correct it.
 * A young thread has too few samples for its own time, often none, so young threads stand for each other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_ledger {
    int64_t period_ns; /* A tick, or longer. */
    int64_t spare_ns;  /* What young threads used, less what their samples stand for. */
    int64_t young;     /* Their uncharged samples. */
};

struct pl_account {
    int64_t clock_ns;     /* The thread's, as last heard. */
    int64_t accounted_ns; /* How far along that clock its samples and the ledger reach. */
    int64_t pooled_ns;    /* What it has put into the spare time, less what it has drawn. */
    int64_t samples;      /* Up to its last charge. */
    int64_t uncharged;
};

bool pl_account_is_young(const struct pl_account *account);

/* Returns the sample's own time, or 0 if it takes its share at the next charge. */
uint64_t pl_ledger_add_sample(struct pl_ledger *ledger, struct pl_account *account, int64_t span_ns);

/* Call when the clock has moved on. If the thread is young, what its samples don't cover is shared. */
void pl_ledger_pool(struct pl_ledger *ledger, struct pl_account *account);

/* Returns the time for the uncharged samples to share: 0 if there are none. */
uint64_t pl_ledger_charge(struct pl_ledger *ledger, struct pl_account *account);
