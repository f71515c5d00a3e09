#include "format/tally.h"

enum {
    ROW_LIMIT = 1 << 18,
    SLOTS_AT_FIRST = 1 << 12
};

void pl_tally_fini(struct pl_tally *tally)
{
    PL_TABLE_FINI(&tally->keys);
    pl_ids_fini(&tally->last_of_stack);
}

static size_t find_row(struct pl_tally *tally, struct pl_sample sample, bool *is_new)
{
    struct pl_profile *profile = tally->profile;
    size_t known = tally->keys.count, first = profile->samples.count - known;
    struct pl_tally_key key = {tally->slot_ns ? sample.time_ns / tally->slot_ns : sample.time_ns, sample.thread,
                               sample.stack, sample.labels, sample.end};
    if (sample.stack >= tally->last_of_stack.count)
        PL_VEC_RESIZE(&tally->last_of_stack, (size_t)sample.stack + 1);
    uint32_t *id = &tally->last_of_stack.items[sample.stack];
    /* The first of a slot has no equal, so it is spared the index. At worst, a later equal gets a row of its own. */
    if (key.slot > tally->last_slot)
        *id = (uint32_t)PL_VEC_PUSH(&tally->keys, key);
    else if (*id >= known || memcmp(&tally->keys.items[*id], &key, sizeof(key)) != 0)
        *id = PL_TABLE_INTERN(&tally->keys, key);
    tally->last_slot = PL_MAX(tally->last_slot, key.slot);
    *is_new = *id == known;
    return first + *id;
}

/* Rows only move down, so this works in place. */
static struct pl_error *merge_rows(struct pl_tally *tally)
{
    struct pl_profile *profile = tally->profile;
    struct pl_samples *samples = &profile->samples;
    size_t end = samples->count, first = end - tally->keys.count;
    PL_TABLE_CLEAR(&tally->keys);
    tally->last_slot = 0;
    samples->count = first;
    for (size_t i = first; i < end; i++) {
        struct pl_sample sample = {samples->time_ns[i], samples->thread[i], samples->stack[i], samples->labels[i],
                                   samples->end[i]};
        int64_t values[PL_METRIC_LIMIT];
        size_t metrics = profile->metrics.count;
        for (size_t metric = 0; metric < metrics; metric++)
            values[metric] = profile->metrics.items[metric].values[i];
        bool is_new;
        size_t row = find_row(tally, sample, &is_new);
        if (is_new)
            pl_profile_add_sample(profile, sample);
        for (uint32_t metric = 0; metric < metrics; metric++)
            PL_TRY(pl_profile_add_value(profile, row, metric, values[metric], profile->metrics.items[metric].decimals));
    }
    return NULL;
}

static struct pl_error *widen_slots(struct pl_tally *tally)
{
    const struct pl_samples *samples = &tally->profile->samples;
    uint64_t earliest_ns = UINT64_MAX, latest_ns = 0;
    for (size_t i = samples->count - tally->keys.count; i < samples->count; i++) {
        earliest_ns = PL_MIN(earliest_ns, samples->time_ns[i]);
        latest_ns = PL_MAX(latest_ns, samples->time_ns[i]);
    }
    uint64_t span_ns = latest_ns - earliest_ns;
    if (tally->slot_ns < span_ns / 2) {
        tally->slot_ns = tally->slot_ns ? tally->slot_ns * 2 : span_ns / SLOTS_AT_FIRST + 1;
        PL_TRY(merge_rows(tally));
    }
    /* Where most stacks are distinct, merging gains little, and is tried less often. */
    tally->limit = PL_MAX((size_t)ROW_LIMIT, tally->keys.count * 3 / 2);
    return NULL;
}

struct pl_error *pl_tally_add(struct pl_tally *tally, struct pl_sample sample, size_t *row)
{
    if (tally->keys.count >= PL_MAX(tally->limit, (size_t)ROW_LIMIT))
        PL_TRY(widen_slots(tally));
    bool is_new;
    *row = find_row(tally, sample, &is_new);
    if (is_new)
        pl_profile_add_sample(tally->profile, sample);
    return NULL;
}
