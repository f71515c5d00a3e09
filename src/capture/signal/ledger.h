/* How much CPU time each sample stands for.
 *
 * A tick finds a thread with a chance in proportion to its running time, so one period a sample is about right. The
 * scheduler acts at ticks too, and on a busy machine that is off by a fifth; the threads' exact clocks correct it.
 * A young thread has too few samples for its own time, often none, so young threads stand for each other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_ledger {
    uint64_t period_ns; /* A tick, or longer. */
    int64_t spare_ns;   /* What young threads used, less what their samples stand for. */
    uint64_t young;     /* Their uncharged samples. */
};

struct pl_account {
    uint64_t clock_ns;     /* The thread's, as last heard. */
    uint64_t accounted_ns; /* How far along that clock its samples and the ledger reach. */
    uint64_t samples;      /* Up to its last charge. */
    uint64_t uncharged;
};

bool pl_account_is_young(const struct pl_account *account);

/* Returns the sample's own time, or 0 if it takes its share at the next charge. */
uint64_t pl_ledger_add_sample(struct pl_ledger *ledger, struct pl_account *account, uint64_t span_ns);

/* Shares what its samples don't cover. For a young thread whose clock was read just now, not at a sample. */
void pl_ledger_pool(struct pl_ledger *ledger, struct pl_account *account);

/* Returns the time for the uncharged samples to share: 0 if there are none. */
uint64_t pl_ledger_charge(struct pl_ledger *ledger, struct pl_account *account);
