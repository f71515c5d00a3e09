#include "analysis/summary.h"

#include "analysis/heap.h"
#include "analysis/metric.h"

static void count_threads(const struct pl_profile *profile, struct pl_summary *summary)
{
    PL_TABLE(uint32_t) processes = {0};
    PL_TABLE(uint64_t) threads = {0};
    for (size_t i = 1; i < profile->threads.count; i++) {
        const struct pl_thread *thread = &profile->threads.items[i];
        PL_TABLE_INTERN(&processes, thread->pid);
        PL_TABLE_INTERN(&threads, (uint64_t)thread->pid << 32 | thread->tid);
    }
    summary->processes = processes.count;
    summary->threads = threads.count;
    PL_TABLE_FINI(&processes);
    PL_TABLE_FINI(&threads);
}

static int64_t to_whole(int64_t value, uint32_t decimals)
{
    for (; decimals > 1; decimals--)
        value /= 10;
    return decimals ? value / 10 + (value % 10 >= 5) : value;
}

static void sum_waits(const struct pl_profile *profile, struct pl_summary *summary)
{
    const struct pl_metric *wait = pl_profile_find_metric(profile, PL_METRIC_WAIT);
    const struct pl_metric *idle = pl_profile_find_metric(profile, PL_METRIC_IDLE);
    for (size_t i = 0; wait && i < profile->samples.count; i++) {
        summary->wait_ns += wait->values[i];
        summary->truncated_wait_ns += profile->samples.end[i] != PL_END_ROOT ? wait->values[i] : 0;
        summary->idle_left_out_ns += idle && !wait->values[i] ? idle->values[i] : 0;
    }
}

struct pl_summary pl_summary_of(const struct pl_profile *profile)
{
    struct pl_summary summary = {.lacks_cpu = !pl_profile_find_metric(profile, PL_METRIC_CPU)};
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    const struct pl_metric *cpu = pl_profile_find_metric(profile, PL_METRIC_CPU);
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t count = counts ? counts->values[i] : 1, cpu_ns = cpu ? cpu->values[i] : 0;
        summary.samples += count;
        summary.ends[profile->samples.end[i]] += count;
        summary.unread +=
            count && profile->samples.labels[i] && pl_profile_label(profile, i, PL_LABEL_UNREAD) ? count : 0;
        summary.cpu_ns += cpu_ns;
        summary.not_sampled_ns += count || profile->samples.thread[i] ? 0 : cpu_ns;
    }
    uint32_t decimals = counts ? counts->decimals : 0;
    summary.truncated = to_whole(summary.samples - summary.ends[PL_END_ROOT], decimals);
    summary.samples = to_whole(summary.samples, decimals);
    summary.unread = to_whole(summary.unread, decimals);
    for (size_t i = 0; i < PL_END_KINDS; i++)
        summary.ends[i] = to_whole(summary.ends[i], decimals);
    summary.is_exact = true;
    for (size_t i = 0; i < profile->metrics.count; i++)
        summary.is_exact &= !profile->metrics.items[i].sampled;
    count_threads(profile, &summary);
    sum_waits(profile, &summary);
    struct pl_heap_metrics heap;
    summary.is_heap = pl_heap_metrics_find(profile, &heap);
    summary.may_be_scaled = !summary.is_heap && (pl_profile_find_metric(profile, PL_METRIC_INUSE_SPACE) ||
                                                 pl_profile_find_metric(profile, "space"));
    if (summary.is_heap) {
        summary.allocated_bytes = pl_metric_total(profile, heap.alloc_space);
        summary.allocations = pl_metric_total(profile, heap.alloc_objects);
    }
    return summary;
}
