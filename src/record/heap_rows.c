#include "record/heap_rows.h"

#include "record/labels.h"

static const char *const names[PL_HEAP_MEASURES][2] = {
    [PL_HEAP_ALLOCATED] = {PL_METRIC_ALLOC_SPACE, PL_METRIC_ALLOC_OBJECTS},
    [PL_HEAP_LEFT] = {PL_METRIC_INUSE_SPACE, PL_METRIC_INUSE_OBJECTS},
    [PL_HEAP_AT_PEAK] = {PL_METRIC_PEAK_SPACE, PL_METRIC_PEAK_OBJECTS},
    [PL_HEAP_NET] = {PL_METRIC_NET_SPACE, PL_METRIC_NET_OBJECTS},
};

struct pl_error *pl_heap_rows_begin(struct pl_profile *profile, uint64_t interval, bool is_endless,
                                    struct pl_summary *summary)
{
    uint32_t index;
    *summary = (struct pl_summary){.lacks_cpu = true, .is_heap = true, .is_exact = interval == 1};
    for (size_t i = 0; i < (is_endless ? PL_HEAP_AT_PEAK : PL_HEAP_MEASURES); i++) {
        PL_TRY(pl_profile_add_metric(profile, names[i][0], PL_UNIT_BYTES, interval > 1, &index));
        PL_TRY(pl_profile_add_metric(profile, names[i][1], PL_UNIT_COUNT, interval > 1, &index));
    }
    return pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, interval > 1, &index);
}

void pl_heap_rows_add(struct pl_profile *profile, struct pl_sample sample, const struct pl_batch_heap_row *row,
                      uint64_t interval, struct pl_summary *summary)
{
    sample.labels = pl_labels_add_number(profile, sample.labels, PL_LABEL_HEAP_INTERVAL, interval);
    sample.labels = pl_labels_add_number(profile, sample.labels, PL_LABEL_SIZE_CLASS, UINT64_C(1) << row->size_bits);
    size_t at = pl_profile_add_sample(profile, sample);
    struct pl_metric *metric = profile->metrics.items;
    for (size_t i = 0; i < profile->metrics.count / 2; i++) {
        metric++->values[at] = row->amounts[i].bytes;
        metric++->values[at] = row->amounts[i].objects;
    }
    metric->values[at] = row->samples;
    summary->samples += row->samples;
    summary->truncated += sample.end != PL_END_ROOT ? row->samples : 0;
    summary->allocated_bytes += row->amounts[PL_HEAP_ALLOCATED].bytes;
    summary->allocations += row->amounts[PL_HEAP_ALLOCATED].objects;
}

void pl_heap_rows_void_levels(struct pl_profile *profile)
{
    const struct pl_metric *levels = &profile->metrics.items[(size_t)2 * PL_HEAP_LEFT];
    for (size_t i = 0; i < profile->samples.count; i++)
        levels[0].values[i] = levels[1].values[i] = 0;
}
