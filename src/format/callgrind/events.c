#include "format/callgrind/events.h"

#include <ctype.h>

#include "base/buffer.h"
#include "model/builder.h"

struct formula {
    struct {
        uint32_t metric;
        int64_t factor;
    } terms[PL_METRIC_LIMIT];
    size_t count;
};

static const char *unit_of(struct pl_bytes name)
{
    if (pl_bytes_ends_with(name, PL_LITERAL("(" PL_UNIT_NANOSECONDS ")")))
        return PL_UNIT_NANOSECONDS;
    return pl_bytes_ends_with(name, PL_LITERAL("(" PL_UNIT_BYTES ")")) ? PL_UNIT_BYTES : PL_UNIT_COUNT;
}

static struct pl_callgrind_event *find(struct pl_callgrind_events *events, uint32_t name)
{
    for (size_t i = 0; i < events->count; i++) {
        if (events->described[i].name == name)
            return &events->described[i];
    }
    return NULL;
}

void pl_callgrind_events_describe(struct pl_callgrind_events *events, struct pl_bytes text)
{
    PL_AUTO_BUFFER copy = {0};
    pl_buffer_add(&copy, text);
    const char *name = pl_buffer_text(&copy), *rest = name + strcspn(name, " \t=:");
    struct pl_callgrind_event event = {pl_profile_add_bytes(events->profile, pl_bytes_of(name, (size_t)(rest - name))),
                                       .unit = unit_of(text), .sampled = strstr(rest, PL_CALLGRIND_SAMPLED) == rest};
    rest += strspn(rest, " \t");
    if (*rest++ == '=')
        event.formula = pl_profile_add_bytes(events->profile, pl_bytes_of(rest, strcspn(rest, ":")));
    if (!find(events, event.name) && events->count < PL_METRIC_LIMIT)
        events->described[events->count++] = event;
}

struct pl_error *pl_callgrind_events_add(struct pl_callgrind_events *events, struct pl_bytes name, uint32_t *metric)
{
    uint32_t string = pl_profile_add_bytes(events->profile, name);
    struct pl_callgrind_event *event = find(events, string);
    if (event)
        event->formula = 0; /* What was recorded stands. */
    const char *unit = event && strcmp(event->unit, PL_UNIT_COUNT) != 0 ? event->unit : unit_of(name);
    return pl_profile_add_metric(events->profile, pl_profile_text(events->profile, string), unit,
                                 event && event->sampled, metric);
}

static bool parse_formula(const struct pl_profile *profile, const char *text, struct formula *formula)
{
    for (formula->count = 0; *(text += strspn(text, " \t+")) && formula->count < PL_METRIC_LIMIT; formula->count++) {
        char *after = (char *)text;
        formula->terms[formula->count].factor = isdigit((uint8_t)*text) ? strtoll(text, &after, 10) : 1;
        text = after + strspn(after, " \t*");
        PL_AUTO_FREE char *name = pl_strndup(text, strcspn(text, " \t+"));
        const struct pl_metric *metric = pl_profile_find_metric(profile, name);
        if (!metric || metric->decimals)
            return false;
        formula->terms[formula->count].metric = (uint32_t)(metric - profile->metrics.items);
        text += strlen(name);
    }
    return formula->count && !*text;
}

static struct pl_error *apply(struct pl_profile *profile, const struct formula *formula, uint32_t metric, size_t row,
                              bool is_edge)
{
    for (size_t i = 0; i < formula->count; i++) {
        const struct pl_metric *source = &profile->metrics.items[formula->terms[i].metric];
        int64_t value = (is_edge ? source->edge_values.items : source->values)[row];
        if (__builtin_mul_overflow(value, formula->terms[i].factor, &value))
            return pl_error_new(PL_ERR_CORRUPT, "a derived cost passes 2^63, the limit");
        PL_TRY((is_edge ? pl_profile_add_edge_value : pl_profile_add_value)(profile, row, metric, value, 0));
    }
    return NULL;
}

struct pl_error *pl_callgrind_events_derive(struct pl_callgrind_events *events, size_t first_sample, size_t first_edge)
{
    struct pl_profile *profile = events->profile;
    for (size_t i = 0; i < events->count; i++) {
        struct formula formula;
        uint32_t metric;
        if (!parse_formula(profile, pl_profile_text(profile, events->described[i].formula), &formula))
            continue;
        PL_TRY(pl_callgrind_events_add(events, pl_profile_bytes(profile, events->described[i].name), &metric));
        for (size_t row = first_sample; row < profile->samples.count; row++)
            PL_TRY(apply(profile, &formula, metric, row, false));
        for (size_t row = first_edge; row < profile->edges.count; row++)
            PL_TRY(apply(profile, &formula, metric, row, true));
    }
    return NULL;
}
