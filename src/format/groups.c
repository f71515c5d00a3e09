#include "format/groups.h"

/* Rounding the running total, not each value, keeps the sum right. */
static void round_sums(struct pl_groups *groups, size_t metric)
{
    int64_t scale = 1, exact = 0, written = 0;
    for (uint32_t i = 0; i < groups->profile->metrics.items[metric].decimals; i++)
        scale *= 10;
    for (size_t i = metric; i < groups->sums.count && scale > 1; i += groups->profile->metrics.count) {
        exact += groups->sums.items[i];
        groups->sums.items[i] = exact / scale + exact % scale * 2 / scale - written;
        written += groups->sums.items[i];
    }
}

struct pl_groups *pl_groups_of(const struct pl_profile *profile)
{
    struct pl_groups *groups = PL_NEW(struct pl_groups);
    groups->profile = profile;
    const struct pl_samples *samples = &profile->samples;
    size_t width = profile->metrics.count;
    for (size_t i = 0; i < samples->count; i++) {
        struct pl_group group = {samples->stack[i], samples->thread[i], samples->labels[i],
                                 samples->end[i] != PL_END_ROOT};
        size_t row = PL_TABLE_INTERN(&groups->rows, group);
        PL_VEC_RESIZE(&groups->sums, groups->rows.count * width);
        for (size_t metric = 0; metric < width; metric++)
            groups->sums.items[row * width + metric] += profile->metrics.items[metric].values[i];
    }
    for (size_t metric = 0; metric < width; metric++)
        round_sums(groups, metric);
    return groups;
}

void pl_groups_free(struct pl_groups *groups)
{
    if (!groups)
        return;
    PL_TABLE_FINI(&groups->rows);
    free(groups->sums.items);
    free(groups);
}
