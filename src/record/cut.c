#include "record/cut.h"

#include "analysis/rewrite.h"
#include "model/copy.h"

enum {
    HELD_BACK_LIMIT = 100000
};

struct row {
    uint32_t thread, stack, labels, end;
};

/* For each stack. The caller frees it. */
static bool *find_unnamed(const struct pl_profile *profile)
{
    bool *is_unnamed = pl_alloc(profile->stacks.count, sizeof(*is_unnamed));
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct pl_stack stack = profile->stacks.items[i];
        is_unnamed[i] = is_unnamed[stack.parent] || !profile->frames.items[stack.frame].site;
    }
    return is_unnamed;
}

static uint32_t copy_names(struct pl_copier *copier, uint32_t thread)
{
    struct pl_thread names = {.name = pl_copy_string(copier, copier->from->threads.items[thread].name)};
    names.process_name = pl_copy_string(copier, copier->from->threads.items[thread].process_name);
    return thread ? pl_profile_add_thread(copier->to, names) : 0;
}

static bool has_values(const struct pl_profile *profile, size_t sample)
{
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (profile->metrics.items[i].values[sample])
            return true;
    }
    return false;
}

static void condense(const struct pl_profile *from, const bool *is_unnamed, struct pl_profile *to)
{
    PL_AUTO_COPIER copier;
    pl_copier_init(&copier, from, to);
    PL_TABLE(struct row) rows = {0};
    for (size_t i = 0; i < from->samples.count; i++) {
        if (is_unnamed[from->samples.stack[i]] || !has_values(from, i))
            continue;
        struct row row = {copy_names(&copier, from->samples.thread[i]), .end = from->samples.end[i]};
        row.stack = pl_copy_stack(&copier, from->samples.stack[i]);
        row.labels = pl_copy_labels(&copier, from->samples.labels[i], PL_LABEL_HOLDER_TID);
        uint32_t at = PL_TABLE_INTERN(&rows, row);
        if (at == to->samples.count)
            pl_profile_add_sample(to, (struct pl_sample){0, row.thread, row.stack, row.labels, row.end});
        for (size_t metric = 0; metric < from->metrics.count; metric++)
            to->metrics.items[metric].values[at] += from->metrics.items[metric].values[i];
    }
    PL_TABLE_FINI(&rows);
    pl_copy_sources(&copier);
}

static void keep_unnamed_samples(struct pl_profile *profile, const bool *is_unnamed)
{
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    PL_AUTO_FREE bool *dropped = pl_alloc(profile->samples.count, sizeof(*dropped));
    for (size_t i = 0, unnamed = 0; i < profile->samples.count; i++) {
        if (!is_unnamed[profile->samples.stack[i]]) {
            dropped[i] = true;
        } else if (++unnamed > HELD_BACK_LIMIT) {
            dropped[i] = true;
            profile->run.lost += counts ? (uint64_t)counts->values[i] : 0;
        }
    }
    pl_rewrite_drop_samples(profile, dropped);
}

static void keep_used_stacks(struct pl_profile *profile)
{
    size_t count = profile->stacks.count;
    PL_AUTO_FREE struct pl_stack *old = pl_alloc(count, sizeof(*old));
    memcpy(old, profile->stacks.items, count * sizeof(*old));
    PL_AUTO_FREE uint32_t *new_ids = pl_alloc(count, sizeof(*new_ids));
    for (size_t i = 0; i < profile->samples.count; i++) {
        for (uint32_t at = profile->samples.stack[i]; at && !new_ids[at]; at = old[at].parent)
            new_ids[at] = PL_NO_ID;
    }
    pl_profile_forget_stacks(profile);
    for (size_t i = 1; i < count; i++) {
        if (new_ids[i])
            new_ids[i] = pl_profile_add_stack(profile, new_ids[old[i].parent], old[i].frame);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.stack[i] = new_ids[profile->samples.stack[i]];
}

struct pl_profile *pl_cut_take(struct pl_profile *from)
{
    struct pl_profile *cut = pl_profile_new();
    PL_AUTO_FREE bool *is_unnamed = find_unnamed(from);
    condense(from, is_unnamed, cut);
    keep_unnamed_samples(from, is_unnamed);
    keep_used_stacks(from);
    return cut;
}
