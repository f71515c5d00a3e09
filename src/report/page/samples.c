#include "report/page/samples.h"

#include "analysis/flow.h"
#include "analysis/heap.h"
#include "analysis/metric.h"
#include "analysis/ranking.h"

/* A thread under all its names. Each program that it ran counts apart, as in `top --by thread`. */
struct thread {
    uint32_t pid, tid, process_name;
    uint32_t name;
};

static void add_threads(struct pl_page *page, const struct pl_profile *profile)
{
    PL_TABLE(struct thread) threads = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct pl_thread *row = &profile->threads.items[profile->samples.thread[i]];
        /* Imported threads may have no id, and differ only in name. */
        struct thread key = {row->pid, row->tid, row->tid ? row->process_name : row->name};
        uint32_t id = PL_TABLE_INTERN_KEY(&threads, key, offsetof(struct thread, name));
        threads.items[id].name = row->name ? row->name : threads.items[id].name;
        pl_page_columns_add(&page->columns, id);
    }
    pl_page_columns_finish(&page->columns, "thread");
    pl_json_open(&page->json, "threads", '[');
    for (size_t i = 0; i < threads.count; i++) {
        pl_json_open(&page->json, NULL, '{');
        pl_page_add_printable(page, "name", pl_profile_bytes(profile, threads.items[i].name));
        pl_json_int(&page->json, "tid", threads.items[i].tid);
        pl_json_close(&page->json, '}');
    }
    pl_json_close(&page->json, ']');
    PL_TABLE_FINI(&threads);
}

/* Where stacks are estimates, the totals that `top` takes from the calls are better than theirs. */
static void add_counted_totals(struct pl_page *page, const struct pl_profile *profile, const struct pl_metric *metric,
                               const struct pl_page_calls *calls)
{
    PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, metric, PL_BY_FUNCTION, PL_SORT_SELF);
    pl_json_open(&page->json, "totals", '[');
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct pl_rank_row *row = &ranking->rows.items[i];
        if (!pl_page_calls_find(calls, row->function))
            continue;
        pl_json_open(&page->json, NULL, '[');
        pl_json_int(&page->json, NULL, pl_page_calls_find(calls, row->function));
        pl_json_int(&page->json, NULL, row->total);
        pl_json_bool(&page->json, NULL, row->at_most);
        pl_json_close(&page->json, ']');
    }
    pl_json_close(&page->json, ']');
}

static void add_metrics(struct pl_page *page, const struct pl_profile *profile, const struct pl_page_calls *calls)
{
    pl_json_open(&page->json, "metrics", '[');
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct pl_metric *metric = &profile->metrics.items[i];
        pl_json_open(&page->json, NULL, '{');
        pl_page_add_printable(page, "name", pl_profile_bytes(profile, metric->name));
        pl_page_add_printable(page, "unit", pl_profile_bytes(profile, metric->unit));
        pl_json_int(&page->json, "decimals", metric->decimals);
        pl_json_bool(&page->json, "sampled", metric->sampled);
        struct pl_draw_rule rule = pl_draw_rule_of(profile, metric);
        if (rule.counts)
            pl_json_int(&page->json, "counts", rule.counts - profile->metrics.items);
        pl_buffer_printf(pl_json_raw(&page->json, "waitPeriodNs"), "%.17g", rule.wait_period_ns);
        if (pl_flow_exists(metric))
            add_counted_totals(page, profile, metric, calls);
        pl_json_close(&page->json, '}');

        for (size_t j = 0; j < profile->samples.count; j++)
            pl_page_columns_add(&page->columns, metric->values[j]);
        PL_AUTO_FREE char *name = pl_sprintf("metric %zu", i);
        pl_page_columns_finish(&page->columns, name);
    }
    pl_json_close(&page->json, ']');
}

static void add_queueing(struct pl_page *page, const struct pl_profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        const char *reason = pl_profile_text(profile, pl_profile_label(profile, i, PL_LABEL_REASON));
        pl_page_columns_add(&page->columns, !strcmp(reason, PL_REASON_RUNNABLE));
    }
    pl_page_columns_finish(&page->columns, "queued");
}

void pl_page_add_samples(struct pl_page *page, const struct pl_profile *profile, const struct pl_page_calls *calls)
{
    const struct pl_samples *samples = &profile->samples;
    for (size_t i = 0; i < samples->count; i++)
        pl_page_columns_add(&page->columns, calls->step_of_sample[i]);
    pl_page_columns_finish(&page->columns, "step");
    for (size_t i = 0; i < samples->count; i++)
        pl_page_columns_add(&page->columns, (int64_t)(samples->time_ns[i] - (i ? samples->time_ns[i - 1] : 0)));
    pl_page_columns_finish(&page->columns, "time");
    if (pl_profile_has_waits(profile))
        add_queueing(page, profile);
    add_threads(page, profile);
    add_metrics(page, profile, calls);
    pl_json_int(&page->json, "heapInterval", (int64_t)PL_MIN(pl_heap_interval(profile), (uint64_t)INT64_MAX));
}
