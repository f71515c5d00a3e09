#include "capture/signal/ledger.h"

#include "base/alloc.h"
#include "base/clock.h"

enum {
    YOUNG_SAMPLES = 16,
    /* A thread that ran for longer unseen was missed by more than chance, and others can't stand for it. */
    UNSEEN_PERIOD_LIMIT = 8,
};

bool pl_account_is_young(const struct pl_account *account)
{
    return account->samples + account->uncharged < YOUNG_SAMPLES;
}

static uint64_t young_part(const struct pl_account *account)
{
    return pl_account_is_young(account) ? account->uncharged : 0;
}

uint64_t pl_ledger_add_sample(struct pl_ledger *ledger, struct pl_account *account, uint64_t span_ns)
{
    /* The exact time since the sample before would be no measure: it favours whatever runs late in a burst. */
    if (span_ns < ledger->period_ns + ledger->period_ns / 2) {
        ledger->young -= young_part(account);
        account->uncharged++;
        ledger->young += young_part(account);
        return 0;
    }
    uint64_t own_ns = PL_MIN(span_ns, pl_excess(account->clock_ns, account->accounted_ns) + ledger->period_ns);
    account->accounted_ns += own_ns;
    return own_ns;
}

void pl_ledger_pool(struct pl_ledger *ledger, struct pl_account *account)
{
    int64_t rest_ns = (int64_t)(account->clock_ns - account->accounted_ns - account->uncharged * ledger->period_ns);
    if ((uint64_t)llabs(rest_ns) > UNSEEN_PERIOD_LIMIT * ledger->period_ns)
        return;
    ledger->spare_ns += rest_ns;
    account->accounted_ns += (uint64_t)rest_ns; /* This may wrap below zero, until the charge. */
}

uint64_t pl_ledger_charge(struct pl_ledger *ledger, struct pl_account *account)
{
    uint64_t count = account->uncharged, cpu_ns = count * ledger->period_ns;
    if (young_part(account)) {
        int64_t most_ns = (int64_t)ledger->period_ns / 2, even_ns = ledger->spare_ns / (int64_t)ledger->young;
        int64_t share_ns = (int64_t)count * PL_MAX(-most_ns, PL_MIN(even_ns, most_ns));
        ledger->spare_ns -= share_ns;
        ledger->young -= count;
        account->accounted_ns += cpu_ns;
        cpu_ns += (uint64_t)share_ns;
    } else if (count) {
        int64_t used_ns = (int64_t)(account->clock_ns - account->accounted_ns);
        cpu_ns = (uint64_t)PL_MAX(used_ns, (int64_t)cpu_ns / 4);
        account->accounted_ns += cpu_ns;
    }
    account->samples += count;
    account->uncharged = 0;
    return cpu_ns;
}
