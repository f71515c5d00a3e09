#include "analysis/filter.h"

#include "analysis/metric.h"
#include "analysis/pattern.h"
#include "analysis/rewrite.h"
#include "base/clock.h"

void pl_filter_fini(struct pl_filter *filter)
{
    free(filter->focus.items);
    free(filter->ignore.items);
    free(filter->hide.items);
    free(filter->threads.items);
    free(filter->labels.items);
}

static struct pl_error *mark_functions(const struct pl_profile *profile, const pl_texts *texts, bool *marks)
{
    for (size_t i = 0; i < texts->count; i++) {
        PL_AUTO(pl_pattern) pattern = NULL;
        PL_TRY(pl_pattern_compile(profile, texts->items[i], &pattern));
        for (uint32_t function = 1; function < profile->functions.count; function++)
            marks[function] |= pl_pattern_matches_function(pattern, profile, function);
    }
    return NULL;
}

static bool has_text(const pl_texts *texts, const char *text)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (!strcmp(texts->items[i], text))
            return true;
    }
    return false;
}

/* Drops the samples that have such a function, if `when` is true, or else those that have none. */
static struct pl_error *drop_by_stack(const struct pl_profile *profile, const pl_texts *texts, bool when, bool *dropped)
{
    if (!texts->count)
        return NULL;
    PL_AUTO_FREE bool *of_function = pl_alloc(profile->functions.count, sizeof(bool));
    PL_AUTO_FREE bool *of_site = pl_alloc(profile->sites.count, sizeof(bool));
    PL_AUTO_FREE bool *of_stack = pl_alloc(profile->stacks.count, sizeof(bool));
    PL_TRY(mark_functions(profile, texts, of_function));
    for (size_t i = 1; i < profile->sites.count; i++)
        of_site[i] = of_function[profile->sites.items[i].function] || of_site[profile->sites.items[i].inlined_into];
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct pl_stack *stack = &profile->stacks.items[i];
        of_stack[i] = of_stack[stack->parent] || of_site[profile->frames.items[stack->frame].site];
    }
    bool names_truncated = has_text(texts, PL_NAME_TRUNCATED);
    for (size_t i = 0; i < profile->samples.count; i++)
        dropped[i] |= (of_stack[profile->samples.stack[i]] || (names_truncated && profile->samples.end[i])) == when;
    return NULL;
}

static struct pl_error *drop_by_thread(const struct pl_profile *profile, const pl_texts *texts, bool *dropped)
{
    if (texts->count && profile->threads.count < 2)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the profile doesn't tell threads apart, so --thread can't apply");
    PL_AUTO_FREE bool *wanted = pl_alloc(profile->threads.count, sizeof(bool));
    for (size_t i = 0; i < texts->count; i++) {
        char *end;
        unsigned long id = strtoul(texts->items[i], &end, 10);
        PL_AUTO(pl_pattern) pattern = NULL;
        PL_TRY(pl_pattern_compile(profile, texts->items[i], &pattern));
        for (size_t j = 1; j < profile->threads.count; j++) {
            const struct pl_thread *thread = &profile->threads.items[j];
            wanted[j] |=
                id && !*end ? thread->tid == id : pl_pattern_matches(pattern, pl_profile_bytes(profile, thread->name));
        }
    }
    for (size_t i = 0; texts->count && i < profile->samples.count; i++)
        dropped[i] |= !wanted[profile->samples.thread[i]];
    return NULL;
}

/* Marks the sets that have this label. */
static struct pl_error *mark_labels(const struct pl_profile *profile, const char *text, bool *marks)
{
    struct pl_bytes key = pl_bytes_of(text, strcspn(text, "="));
    const char *value = text[key.size] ? text + key.size + 1 : NULL;
    PL_AUTO_FREE char *whole = pl_sprintf("^(?:%s)$", value ? value : "(?s).*");
    PL_AUTO(pl_pattern) pattern = NULL;
    pl_error_free(pl_pattern_compile(profile, whole, &pattern)); /* It may still be a value as it stands. */
    for (size_t i = 1; i < profile->labels.count; i++) {
        const struct pl_label *label = &profile->labels.items[i];
        struct pl_bytes its_value = pl_profile_bytes(profile, label->value);
        marks[i] |= marks[label->rest] || (pl_bytes_equal(pl_profile_bytes(profile, label->key), key) &&
                                           ((pattern && pl_pattern_matches(pattern, its_value)) ||
                                            (value && pl_bytes_equal(its_value, pl_bytes_text(value)))));
    }
    return key.size ? NULL : pl_error_new(PL_ERR_USAGE, "--label takes KEY or KEY=VALUE, not \"%s\"", text);
}

static struct pl_error *drop_by_label(const struct pl_profile *profile, const pl_texts *texts, bool *dropped)
{
    for (size_t i = 0; i < texts->count; i++) {
        PL_AUTO_FREE bool *wanted = pl_alloc(profile->labels.count, sizeof(bool));
        size_t key_size = strcspn(texts->items[i], "=");
        for (size_t j = 0; j < texts->count; j++) {
            if (strcspn(texts->items[j], "=") == key_size && !strncmp(texts->items[i], texts->items[j], key_size))
                PL_TRY(mark_labels(profile, texts->items[j], wanted));
        }
        for (size_t j = 0; j < profile->samples.count; j++)
            dropped[j] |= !wanted[profile->samples.labels[j]];
    }
    return NULL;
}

/* A wait lasts from its sample's time, and may be partly inside. */
static void clip_wait(struct pl_profile *profile, size_t sample, uint64_t length_ns, uint64_t since_ns,
                      uint64_t until_ns)
{
    uint64_t *start_ns = &profile->samples.time_ns[sample];
    uint64_t inside_ns = pl_excess(PL_MIN(*start_ns + length_ns, until_ns), PL_MAX(*start_ns, since_ns));
    *start_ns = PL_MAX(*start_ns, since_ns);
    for (size_t i = 0; i < profile->metrics.count; i++) {
        int64_t *value = &profile->metrics.items[i].values[sample];
        *value = (int64_t)((__int128)*value * inside_ns / length_ns);
    }
}

static struct pl_error *drop_by_time(struct pl_profile *profile, uint64_t since_ns, uint64_t until_ns, bool *dropped)
{
    const struct pl_metric *wait = pl_profile_find_metric(profile, PL_METRIC_WAIT);
    const struct pl_metric *idle = pl_profile_find_metric(profile, PL_METRIC_IDLE);
    bool has_times = !profile->samples.count;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint64_t time_ns = profile->samples.time_ns[i];
        int64_t length_ns = !pl_profile_has_waits(profile) ? 0 : PL_MAX(wait->values[i], idle ? idle->values[i] : 0);
        has_times |= time_ns != 0;
        dropped[i] |= time_ns >= until_ns || time_ns + (uint64_t)PL_MAX(length_ns, 1) <= since_ns;
        if (length_ns > 0)
            clip_wait(profile, i, (uint64_t)length_ns, since_ns, until_ns);
    }
    profile->run.whole = false;
    profile->run.duration_ns = pl_excess(PL_MIN(profile->run.duration_ns, until_ns), since_ns);
    return has_times ? NULL
                     : pl_error_new(PL_ERR_UNSUPPORTED,
                                    "the profile's samples have no times, so --since and --until can't apply");
}

static struct pl_error *select_samples(const struct pl_filter *filter, struct pl_profile *profile)
{
    bool by_time = filter->since_ns || filter->until_ns;
    if (!by_time && !filter->focus.count && !filter->ignore.count && !filter->threads.count && !filter->labels.count)
        return NULL;
    for (size_t i = 0; i < profile->metrics.count; i++)
        profile->metrics.items[i].unfiltered_total += pl_metric_total(profile, &profile->metrics.items[i]);
    profile->run.filtered = true;

    PL_AUTO_FREE bool *dropped = pl_alloc(profile->samples.count, sizeof(bool));
    PL_TRY(drop_by_stack(profile, &filter->focus, false, dropped));
    PL_TRY(drop_by_stack(profile, &filter->ignore, true, dropped));
    PL_TRY(drop_by_thread(profile, &filter->threads, dropped));
    PL_TRY(drop_by_label(profile, &filter->labels, dropped));
    if (by_time)
        PL_TRY(drop_by_time(profile, filter->since_ns, filter->until_ns ? filter->until_ns : PL_NEVER, dropped));
    pl_rewrite_drop_samples(profile, dropped);
    return NULL;
}

struct pl_error *pl_filter_apply(const struct pl_filter *filter, struct pl_profile *profile)
{
    PL_TRY(select_samples(filter, profile));
    if (filter->hide.count) {
        PL_AUTO_FREE bool *hidden = pl_alloc(profile->functions.count, sizeof(bool));
        PL_TRY(mark_functions(profile, &filter->hide, hidden));
        pl_rewrite_hide(profile, hidden);
    }
    if (filter->fold_recursion)
        pl_rewrite_fold_recursion(profile);
    return NULL;
}
