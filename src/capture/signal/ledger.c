#include "capture/signal/ledger.h"

#include "base/alloc.h"
#include "base/clock.h"

enum {
    /* A thread that ran for longer unseen was missed by more than chance, and others can't stand for it. */
    UNSEEN_PERIOD_LIMIT = 4,
    CORRECTION_ONE_IN = 4,
};

uint64_t pl_ledger_add_sample(const struct pl_ledger *ledger, struct pl_account *account, uint32_t ticks)
{
    /* The time since the sample before would be no measure: it favours whatever runs late in a burst. */
    uint64_t own_ns = ticks * ledger->tick_ns;
    if (own_ns <= ledger->period_ns) {
        account->uncharged++;
        return 0;
    }
    own_ns = PL_MIN(own_ns, pl_excess(account->clock_ns, account->charged_ns) + ledger->period_ns);
    account->charged_ns += own_ns;
    return own_ns;
}

uint64_t pl_ledger_charge(const struct pl_ledger *ledger, struct pl_account *account)
{
    if (!account->uncharged)
        return 0;
    /* Up to a period's difference only says where between two ticks the thread began. */
    uint64_t due_ns = account->uncharged * ledger->period_ns;
    uint64_t least_ns = pl_excess(account->clock_ns, account->charged_ns + ledger->period_ns);
    uint64_t most_ns = pl_excess(account->clock_ns + ledger->period_ns, account->charged_ns);
    uint64_t cpu_ns = PL_MAX(PL_MIN(due_ns, most_ns), PL_MAX(least_ns, due_ns / CORRECTION_ONE_IN));
    account->uncharged = 0;
    account->charged_ns += cpu_ns;
    return cpu_ns;
}

uint64_t pl_ledger_close(struct pl_ledger *ledger, struct pl_account *account)
{
    int64_t cpu_ns = (int64_t)pl_ledger_charge(ledger, account);
    if (!account->is_final)
        return (uint64_t)cpu_ns;
    /* Most threads that live for less than a tick are never sampled. Those that are stand for the others. */
    uint64_t limit_ns = UNSEEN_PERIOD_LIMIT * ledger->period_ns;
    ledger->spare_ns += (int64_t)PL_MIN(pl_excess(account->clock_ns, account->charged_ns), limit_ns);
    ledger->spare_ns -= (int64_t)PL_MIN(pl_excess(account->charged_ns, account->clock_ns), limit_ns);
    int64_t most_ns = cpu_ns / CORRECTION_ONE_IN, share_ns = PL_MAX(-most_ns, PL_MIN(ledger->spare_ns, most_ns));
    ledger->spare_ns -= share_ns;
    return (uint64_t)(cpu_ns + share_ns);
}
