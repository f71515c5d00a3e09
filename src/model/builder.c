#include "model/builder.h"

#include <inttypes.h>

#include "base/text.h"

uint32_t pl_profile_add_bytes(struct pl_profile *profile, struct pl_bytes text)
{
    return pl_strings_intern(&profile->strings, text);
}

uint32_t pl_profile_add_text(struct pl_profile *profile, const char *text)
{
    return text ? pl_profile_add_bytes(profile, pl_bytes_text(text)) : 0;
}

uint32_t pl_profile_add_module(struct pl_profile *profile, struct pl_module module)
{
    return PL_TABLE_INTERN(&profile->modules, module);
}

uint32_t pl_profile_add_function(struct pl_profile *profile, struct pl_function function)
{
    return PL_TABLE_INTERN(&profile->functions, function);
}

uint32_t pl_profile_add_site(struct pl_profile *profile, struct pl_site site)
{
    return PL_TABLE_INTERN(&profile->sites, site);
}

uint32_t pl_profile_add_frame(struct pl_profile *profile, struct pl_frame frame)
{
    return PL_TABLE_INTERN(&profile->frames, frame);
}

/* A new stack's frames become consecutive rows. A row that follows its parent is found there, so it is left out of the
 * index, which saves most of the index's memory and cache misses. */
uint32_t pl_profile_add_stack(struct pl_profile *profile, uint32_t parent, uint32_t frame)
{
    struct pl_stack stack = {parent, frame};
    size_t next = (size_t)parent + 1;
    if (next == profile->stacks.count)
        return (uint32_t)PL_VEC_PUSH(&profile->stacks, stack);
    if (next < profile->stacks.count && !memcmp(&profile->stacks.items[next], &stack, sizeof(stack)))
        return (uint32_t)next;
    return PL_TABLE_INTERN(&profile->stacks, stack);
}

uint32_t pl_profile_add_thread(struct pl_profile *profile, struct pl_thread thread)
{
    return PL_TABLE_INTERN(&profile->threads, thread);
}

uint32_t pl_profile_add_label(struct pl_profile *profile, struct pl_label label)
{
    return PL_TABLE_INTERN(&profile->labels, label);
}

uint32_t pl_profile_add_source(struct pl_profile *profile, struct pl_source source)
{
    return PL_TABLE_INTERN(&profile->sources, source);
}

static uint32_t add_bare_site(struct pl_profile *profile, struct pl_bytes name, uint32_t module)
{
    struct pl_function function = {.name = pl_profile_add_bytes(profile, name), .module = module};
    return pl_profile_add_site(profile, (struct pl_site){.function = pl_profile_add_function(profile, function)});
}

uint32_t pl_profile_add_named_frame(struct pl_profile *profile, struct pl_bytes name, uint32_t module)
{
    return pl_profile_add_frame(profile, (struct pl_frame){0, module, add_bare_site(profile, name, module)});
}

uint32_t pl_profile_add_unnamed_frame(struct pl_profile *profile, uint32_t module, uint64_t elf_addr)
{
    return (uint32_t)PL_VEC_PUSH(&profile->frames, (struct pl_frame){elf_addr, module, 0});
}

uint32_t pl_profile_add_nameless_site(struct pl_profile *profile, uint32_t module, uint64_t elf_addr)
{
    if (!module)
        return add_bare_site(profile, PL_LITERAL(PL_NAME_UNKNOWN), 0);
    PL_AUTO_BUFFER name = {0};
    pl_buffer_add(&name, pl_text_basename(pl_profile_bytes(profile, profile->modules.items[module].path)));
    pl_buffer_printf(&name, "+0x%" PRIx64, elf_addr);
    return add_bare_site(profile, pl_buffer_bytes(&name), module);
}

struct pl_error *pl_profile_add_metric(struct pl_profile *profile, const char *name, const char *unit, bool sampled,
                                       uint32_t *index)
{
    uint32_t unit_id = pl_profile_add_text(profile, unit);
    const struct pl_metric *known = pl_profile_find_metric(profile, name);
    if (known && known->unit != unit_id)
        return pl_error_new(PL_ERR_UNSUPPORTED, "\"%s\" is in %s here and in %s before, so the two can't be added",
                            name, unit, pl_profile_text(profile, known->unit));
    if (known) {
        *index = (uint32_t)(known - profile->metrics.items);
        return NULL;
    }
    if (profile->metrics.count == PL_METRIC_LIMIT)
        return pl_error_new(PL_ERR_UNSUPPORTED, "more than %d metrics, the limit", PL_METRIC_LIMIT);

    struct pl_metric metric = {.name = pl_profile_add_text(profile, name), .unit = unit_id, .sampled = sampled};
    metric.values = pl_alloc(profile->samples.capacity, sizeof(*metric.values));
    PL_VEC_RESIZE(&metric.edge_values, profile->edges.count);
    *index = (uint32_t)PL_VEC_PUSH(&profile->metrics, metric);
    return NULL;
}

static bool multiply_by_ten(int64_t *values, size_t count)
{
    bool overflowed = false;
    for (size_t i = 0; i < count; i++)
        overflowed |= __builtin_mul_overflow(values[i], 10, &values[i]);
    return !overflowed;
}

static struct pl_error *add_scaled(struct pl_profile *profile, struct pl_metric *metric, int64_t *sum, int64_t value,
                                   uint32_t decimals)
{
    bool fits = true;
    for (; metric->decimals < decimals; metric->decimals++) {
        fits &= multiply_by_ten(metric->values, profile->samples.count);
        fits &= multiply_by_ten(metric->edge_values.items, metric->edge_values.count);
    }
    for (; decimals < metric->decimals; decimals++)
        fits &= multiply_by_ten(&value, 1);
    if (!fits || __builtin_add_overflow(*sum, value, sum))
        return pl_error_new(PL_ERR_CORRUPT, "a value of \"%s\" passes 2^63, the limit",
                            pl_profile_text(profile, metric->name));
    return NULL;
}

struct pl_error *pl_profile_add_value(struct pl_profile *profile, size_t sample, uint32_t metric, int64_t value,
                                      uint32_t decimals)
{
    struct pl_metric *column = &profile->metrics.items[metric];
    return add_scaled(profile, column, &column->values[sample], value, decimals);
}

struct pl_error *pl_profile_add_edge_value(struct pl_profile *profile, size_t edge, uint32_t metric, int64_t value,
                                           uint32_t decimals)
{
    struct pl_metric *column = &profile->metrics.items[metric];
    return add_scaled(profile, column, &column->edge_values.items[edge], value, decimals);
}

static void grow_samples(struct pl_profile *profile)
{
    struct pl_samples *samples = &profile->samples;
    size_t capacity = samples->capacity = PL_MAX(samples->capacity * 2, (size_t)1024);
    samples->time_ns = pl_realloc(samples->time_ns, capacity, sizeof(*samples->time_ns));
    samples->thread = pl_realloc(samples->thread, capacity, sizeof(*samples->thread));
    samples->stack = pl_realloc(samples->stack, capacity, sizeof(*samples->stack));
    samples->labels = pl_realloc(samples->labels, capacity, sizeof(*samples->labels));
    samples->end = pl_realloc(samples->end, capacity, sizeof(*samples->end));
    for (size_t i = 0; i < profile->metrics.count; i++) {
        struct pl_metric *metric = &profile->metrics.items[i];
        metric->values = pl_realloc(metric->values, capacity, sizeof(*metric->values));
    }
}

size_t pl_profile_add_sample(struct pl_profile *profile, struct pl_sample sample)
{
    struct pl_samples *samples = &profile->samples;
    if (samples->count == samples->capacity)
        grow_samples(profile);
    size_t at = samples->count++;
    samples->time_ns[at] = sample.time_ns;
    samples->thread[at] = sample.thread;
    samples->stack[at] = sample.stack;
    samples->labels[at] = sample.labels;
    samples->end[at] = (uint8_t)sample.end;
    for (size_t i = 0; i < profile->metrics.count; i++)
        profile->metrics.items[i].values[at] = 0;
    return at;
}

size_t pl_profile_add_edge(struct pl_profile *profile, struct pl_edge edge)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        PL_VEC_PUSH(&profile->metrics.items[i].edge_values, 0);
    return PL_VEC_PUSH(&profile->edges, edge);
}

void pl_profile_forget_samples(struct pl_profile *profile)
{
    profile->samples.count = 0;
}

void pl_profile_forget_stacks(struct pl_profile *profile)
{
    PL_TABLE_CLEAR(&profile->stacks);
    PL_VEC_RESIZE(&profile->stacks, 1);
}
