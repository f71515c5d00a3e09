#include "store/assembly.h"

#include <inttypes.h>

struct known {
    uint64_t hash;
    struct pl_sample sample; /* Of a context. */
    uint32_t id;             /* Of a frame or a stack. */
};

struct row {
    uint32_t thread, stack, labels, end;
    uint32_t sample;
};

struct pl_assembly {
    const struct pl_selection *selection;
    struct pl_profile *profile;
    pl_periods *periods;
    struct pl_strings layout_records; /* Layout i is string i + 1. */
    PL_VEC(struct pl_layout) layouts;
    PL_TABLE(struct known) frames, stacks, contexts;
    /* The profile's last samples are one period's. Most stacks have one among them, so only their others need hashing.
     */
    uint64_t period;
    size_t period_first_sample;
    pl_ids sample_of_stack; /* Plus one. */
    PL_TABLE(struct row) other_rows;
    uint64_t first_start_unix_ns, last_end_unix_ns;
};

struct pl_assembly *pl_assembly_new(const struct pl_selection *selection, struct pl_profile *profile,
                                    pl_periods *periods)
{
    struct pl_assembly *assembly = PL_NEW(struct pl_assembly);
    *assembly = (struct pl_assembly){selection, profile, periods, .first_start_unix_ns = UINT64_MAX};
    PL_TABLE_INTERN_KEY(&assembly->stacks, (struct known){0}, sizeof(uint64_t));
    return assembly;
}

void pl_assembly_free(struct pl_assembly *assembly)
{
    if (!assembly)
        return;
    pl_strings_fini(&assembly->layout_records);
    free(assembly->layouts.items);
    PL_TABLE_FINI(&assembly->frames);
    PL_TABLE_FINI(&assembly->stacks);
    PL_TABLE_FINI(&assembly->contexts);
    pl_ids_fini(&assembly->sample_of_stack);
    PL_TABLE_FINI(&assembly->other_rows);
    free(assembly);
}

struct pl_error *pl_assembly_add_layout(struct pl_assembly *assembly, struct pl_bytes record, uint32_t *layout)
{
    *layout = pl_strings_intern(&assembly->layout_records, record) - 1;
    if (*layout < assembly->layouts.count)
        return NULL;
    struct pl_layout read;
    PL_TRY(pl_record_read_layout(record, assembly->profile, &read));
    PL_VEC_PUSH(&assembly->layouts, read);
    return NULL;
}

const struct pl_layout *pl_assembly_layout(const struct pl_assembly *assembly, uint32_t layout)
{
    return &assembly->layouts.items[layout];
}

static bool is_selected(const struct pl_assembly *assembly, const struct pl_layout *layout)
{
    const struct pl_profile *profile = assembly->profile;
    const char *wanted = assembly->selection->metric;
    for (size_t i = 0; wanted && i < layout->metric_count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->metrics.items[layout->metrics[i].index].name), wanted))
            return true;
    }
    return !wanted;
}

static uint64_t start_of(const struct pl_selection *selection, uint64_t period)
{
    return selection->since_unix_ns + period * selection->step_ns;
}

static struct pl_period *period_at(pl_periods *periods, uint64_t start_unix_ns)
{
    size_t rank = PL_VEC_RANK(periods, start_unix_ns, start_unix_ns);
    if (rank && periods->items[rank - 1].start_unix_ns == start_unix_ns)
        return &periods->items[rank - 1];
    size_t later = PL_VEC_PUSH(periods, (struct pl_period){0}) - rank;
    memmove(&periods->items[rank + 1], &periods->items[rank], later * sizeof(*periods->items));
    periods->items[rank] = (struct pl_period){start_unix_ns};
    return &periods->items[rank];
}

void pl_assembly_add_flushes(struct pl_assembly *assembly, uint32_t layout, const struct pl_flush_sums *sums)
{
    const struct pl_layout *its = pl_assembly_layout(assembly, layout);
    if (!is_selected(assembly, its))
        return;
    struct pl_run *run = &assembly->profile->run;
    bool is_first = !assembly->periods->count;
    run->engine = is_first || run->engine == its->engine ? its->engine : 0;
    run->command = is_first || run->command == its->command ? its->command : 0;
    run->rate_hz = is_first || run->rate_hz == its->rate_hz ? its->rate_hz : 0;
    run->lost += sums->lost;
    assembly->first_start_unix_ns = PL_MIN(assembly->first_start_unix_ns, sums->first_start_unix_ns);
    assembly->last_end_unix_ns = PL_MAX(assembly->last_end_unix_ns, sums->last_end_unix_ns);

    uint64_t index = pl_selection_period(assembly->selection, sums->first_start_unix_ns);
    struct pl_period *period = period_at(assembly->periods, start_of(assembly->selection, index));
    period->flushes += sums->flushes;
    period->recorded_ns += sums->recorded_ns;
    period->level_flushes += its->has_levels ? sums->flushes : 0;
}

/* The index of an equal sample in that period, or else of the next to be added. */
static uint32_t find_sample(struct pl_assembly *assembly, uint64_t period, struct pl_sample sample)
{
    const struct pl_samples *samples = &assembly->profile->samples;
    if (period != assembly->period) {
        assembly->period = period;
        assembly->period_first_sample = samples->count;
        PL_TABLE_CLEAR(&assembly->other_rows);
    }
    PL_VEC_RESIZE(&assembly->sample_of_stack, assembly->profile->stacks.count);
    uint32_t next = (uint32_t)samples->count, *known = &assembly->sample_of_stack.items[sample.stack];
    if (*known <= assembly->period_first_sample) {
        *known = next + 1;
        return next;
    }
    uint32_t at = *known - 1;
    if (samples->thread[at] == sample.thread && samples->labels[at] == sample.labels && samples->end[at] == sample.end)
        return at;
    struct row row = {sample.thread, sample.stack, sample.labels, sample.end, next};
    at = PL_TABLE_INTERN_KEY(&assembly->other_rows, row, offsetof(struct row, sample));
    return assembly->other_rows.items[at].sample;
}

void pl_assembly_prefetch(const struct pl_assembly *assembly, uint32_t stack)
{
    if (stack < assembly->sample_of_stack.count)
        __builtin_prefetch(&assembly->sample_of_stack.items[stack]);
}

struct pl_error *pl_assembly_add_sample(struct pl_assembly *assembly, uint64_t period, uint32_t layout,
                                        struct pl_sample sample, const int64_t *values, size_t count)
{
    const struct pl_layout *its = pl_assembly_layout(assembly, layout);
    if (count != its->metric_count)
        return pl_error_new(PL_ERR_CORRUPT, "a row has %zu values for %zu metrics", count, its->metric_count);
    if (!is_selected(assembly, its))
        return NULL;
    uint32_t row = find_sample(assembly, period, sample);
    if (row == assembly->profile->samples.count) {
        sample.time_ns = start_of(assembly->selection, period);
        pl_profile_add_sample(assembly->profile, sample);
    }
    for (size_t i = 0; i < count; i++)
        PL_TRY(
            pl_profile_add_value(assembly->profile, row, its->metrics[i].index, values[i], its->metrics[i].decimals));
    return NULL;
}

struct pl_error *pl_assembly_add_frame(struct pl_assembly *assembly, uint64_t hash, struct pl_bytes record)
{
    struct known frame = {hash};
    PL_TRY(pl_record_read_frame(record, NULL, assembly->profile, &frame.id));
    PL_TABLE_INTERN_KEY(&assembly->frames, frame, sizeof(hash));
    return NULL;
}

static struct pl_error *missing(const char *what, uint64_t hash)
{
    return pl_error_new(PL_ERR_CORRUPT, "%s %" PRIu64 " is used, but is missing", what, hash);
}

struct pl_error *pl_assembly_add_stack(struct pl_assembly *assembly, uint64_t hash, const uint64_t *frames,
                                       size_t depth)
{
    struct known stack = {hash};
    for (size_t i = 0; i < depth; i++) {
        uint32_t frame = PL_TABLE_FIND(&assembly->frames, &frames[i], sizeof(hash));
        if (frame == PL_NO_ID)
            return missing("frame", frames[i]);
        stack.id = pl_profile_add_stack(assembly->profile, stack.id, assembly->frames.items[frame].id);
    }
    PL_TABLE_INTERN_KEY(&assembly->stacks, stack, sizeof(hash));
    return NULL;
}

struct pl_error *pl_assembly_add_context(struct pl_assembly *assembly, uint64_t hash, struct pl_bytes record)
{
    struct known context = {hash};
    PL_TRY(pl_record_read_context(record, NULL, assembly->profile, &context.sample));
    PL_TABLE_INTERN_KEY(&assembly->contexts, context, sizeof(hash));
    return NULL;
}

struct pl_error *pl_assembly_add_row(struct pl_assembly *assembly, uint64_t period, uint32_t layout, uint64_t stack,
                                     uint64_t context, const int64_t *values, size_t count)
{
    uint32_t stack_at = PL_TABLE_FIND(&assembly->stacks, &stack, sizeof(stack));
    uint32_t context_at = PL_TABLE_FIND(&assembly->contexts, &context, sizeof(context));
    if (stack_at == PL_NO_ID || context_at == PL_NO_ID)
        return stack_at == PL_NO_ID ? missing("stack", stack) : missing("context", context);
    struct pl_sample sample = assembly->contexts.items[context_at].sample;
    sample.stack = assembly->stacks.items[stack_at].id;
    return pl_assembly_add_sample(assembly, period, layout, sample, values, count);
}

struct pl_error *pl_assembly_finish(struct pl_assembly *assembly)
{
    struct pl_profile *profile = assembly->profile;
    if (!assembly->periods->count)
        return profile->samples.count ? pl_error_new(PL_ERR_CORRUPT, "there are samples, but no flushes") : NULL;
    struct pl_period *first = assembly->periods->items;
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.time_ns[i] -= PL_MIN(profile->samples.time_ns[i], first->start_unix_ns);
    if (!assembly->selection->step_ns)
        first->start_unix_ns = assembly->first_start_unix_ns;
    profile->run.start_unix_ns = first->start_unix_ns;
    profile->run.duration_ns = assembly->last_end_unix_ns - PL_MIN(assembly->last_end_unix_ns, first->start_unix_ns);
    return pl_profile_validate(profile);
}
