/* How much CPU time each sample stands for.
 *
 * A tick finds a thread with a chance in proportion to its running time, so one period a sample is right on average.
 * The thread's exact clock then corrects that, so that totals are the kernel's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_ledger {
    uint64_t tick_ns;
    uint64_t period_ns; /* A tick, or longer. */
    int64_t spare_ns;   /* What ended threads used, less what their samples stand for. */
};

struct pl_account {
    uint64_t clock_ns;   /* The thread's, as last heard. */
    uint64_t charged_ns; /* How far along that clock its samples reach. */
    uint32_t uncharged;
    bool is_final; /* The clock was read as the thread ended. */
};

/* Returns the sample's own time, or 0 if it takes its share at the next charge. */
uint64_t pl_ledger_add_sample(const struct pl_ledger *ledger, struct pl_account *account, uint32_t ticks);

/* These return the time for the uncharged samples to share: 0 if there are none. */
uint64_t pl_ledger_charge(const struct pl_ledger *ledger, struct pl_account *account);
uint64_t pl_ledger_close(struct pl_ledger *ledger, struct pl_account *account);
