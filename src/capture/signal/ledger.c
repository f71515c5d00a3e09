#include "capture/signal/ledger.h"

#include "base/alloc.h"

enum {
    YOUNG_SAMPLES = 16,
    /* A thread that ran for longer unseen was missed by more than chance, and others can't stand for it. */
    UNSEEN_PERIOD_LIMIT = 8,
};

bool pl_account_is_young(const struct pl_account *account)
{
    return account->samples + account->uncharged < YOUNG_SAMPLES;
}

static int64_t young_part(const struct pl_account *account)
{
    return pl_account_is_young(account) ? account->uncharged : 0;
}

static void contribute(struct pl_ledger *ledger, struct pl_account *account, int64_t cpu_ns)
{
    ledger->spare_ns += cpu_ns;
    account->pooled_ns += cpu_ns;
    account->accounted_ns += cpu_ns;
}

void pl_ledger_pool(struct pl_ledger *ledger, struct pl_account *account)
{
    int64_t rest_ns = account->clock_ns - account->accounted_ns - account->uncharged * ledger->period_ns;
    if (!pl_account_is_young(account) || llabs(rest_ns) > UNSEEN_PERIOD_LIMIT * ledger->period_ns)
        return;
    contribute(ledger, account, rest_ns);
}

uint64_t pl_ledger_add_sample(struct pl_ledger *ledger, struct pl_account *account, int64_t span_ns)
{
    /* The exact time since the sample before would be no measure: it favours whatever runs late in a burst. */
    int64_t own_ns = span_ns < ledger->period_ns * 3 / 2 ? 0 : span_ns;
    ledger->young -= young_part(account);
    account->uncharged += !own_ns;
    account->accounted_ns += own_ns;
    ledger->young += young_part(account);
    pl_ledger_pool(ledger, account);
    return (uint64_t)own_ns;
}

uint64_t pl_ledger_charge(struct pl_ledger *ledger, struct pl_account *account)
{
    int64_t count = account->uncharged, due_ns = count * ledger->period_ns, cpu_ns = 0;
    if (young_part(account)) {
        int64_t each_ns = ledger->period_ns + ledger->spare_ns / ledger->young;
        cpu_ns = count * PL_MAX(ledger->period_ns / 4, PL_MIN(each_ns, 2 * ledger->period_ns));
        contribute(ledger, account, due_ns - cpu_ns);
        ledger->young -= count;
    } else if (count) {
        contribute(ledger, account, -account->pooled_ns); /* It has come of age. */
        /* A long gap is spread over several charges, so that a few samples don't decide where it goes. */
        cpu_ns = PL_MAX(due_ns / 4, PL_MIN(account->clock_ns - account->accounted_ns, 2 * due_ns));
    }
    account->accounted_ns += cpu_ns;
    account->samples += count;
    account->uncharged = 0;
    return (uint64_t)cpu_ns;
}
