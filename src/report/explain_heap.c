#include "report/explain_heap.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/amount.h"

#define INDENT "   "
enum {
    ADVISED_DRAWS = 10000,
    FEW_ALLOCATIONS = 1000000, /* So many can all be recorded in a second or two. */
};

static void add_growth(struct pl_buffer *out, const struct pl_heap_shape *shape)
{
    pl_amount_add_bytes(out, shape->keeps ? shape->whole.left : shape->whole.at_peak);
    pl_buffer_add_text(out, shape->keeps ? " is still in use at the end"
                                         : " is in use at the peak, and most is freed by the end");
}

static void add_churn(struct pl_buffer *out, const struct pl_heap_shape *shape)
{
    pl_buffer_add_text(out, "it allocates ");
    pl_amount_add_bytes(out, shape->whole.allocated);
    pl_buffer_add_text(out, ", but holds at most ");
    pl_amount_add_bytes(out, shape->whole.at_peak);
}

void pl_explain_heap_verdict(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_verdict *verdict = explanation->verdict;
    const struct pl_heap_shape *shape = &verdict->heap;
    if (!shape->whole.allocations && !verdict->metric->sampled) {
        pl_buffer_add_text(out, "It allocates nothing through malloc or new.");
        return;
    }
    if (verdict->kind == PL_VERDICT_TOO_FEW_SAMPLES) {
        pl_buffer_add_text(out, "It allocates too little for its samples to be trusted. Record with");
        pl_explain_heap_options(out, explanation);
        pl_buffer_add_text(out, " instead.");
        return;
    }
    pl_buffer_add_text(out, !shape->grows   ? "Its memory churns: "
                            : shape->churns ? "Its memory both grows and churns: "
                                            : "Its memory grows: ");
    if (shape->grows)
        add_growth(out, shape);
    pl_buffer_add_text(out, shape->grows && shape->churns ? "; " : "");
    if (shape->churns)
        add_churn(out, shape);
    pl_buffer_add_byte(out, '.');
}

void pl_explain_heap_totals(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_heap_shape *shape = &explanation->verdict->heap;
    if (!shape->whole.at_peak)
        return;
    pl_buffer_add_text(out, "In use: ");
    pl_amount_add_bytes(out, shape->whole.at_peak);
    pl_buffer_add_text(out, " at the peak, ");
    if (shape->peak_ns)
        pl_buffer_printf(out, "near %.2f s, ", (double)shape->peak_ns / 1e9);
    pl_buffer_add_text(out, "and ");
    pl_amount_add_bytes(out, shape->whole.left);
    pl_buffer_add_text(out, shape->whole.left > shape->whole.at_peak ? " at the ends of its processes.\n"
                                                                     : " at the end.\n");
}

const char *pl_explain_heap_words(const struct pl_profile *profile, const struct pl_metric *metric)
{
    static const char *const words[][2] = {
        {PL_METRIC_ALLOC_SPACE, "the bytes allocated"},
        {PL_METRIC_ALLOC_OBJECTS, "the allocations"},
        {PL_METRIC_INUSE_SPACE, "the bytes in use at the end"},
        {PL_METRIC_INUSE_OBJECTS, "the blocks in use at the end"},
        {PL_METRIC_PEAK_SPACE, "the bytes in use at the peak"},
        {PL_METRIC_PEAK_OBJECTS, "the blocks in use at the peak"},
        {PL_METRIC_NET_SPACE, "the bytes gained"},
        {PL_METRIC_NET_OBJECTS, "the blocks gained"},
    };
    for (size_t i = 0; i < PL_COUNT(words); i++) {
        if (metric == pl_profile_find_metric(profile, words[i][0]))
            return words[i][1];
    }
    return "the samples";
}

static void add_blocks(struct pl_buffer *out, int64_t bytes, int64_t count, bool sampled)
{
    pl_amount_add_bytes(out, bytes);
    pl_buffer_add_text(out, sampled ? " in about " : " in ");
    pl_amount_add_count(out, count);
    pl_buffer_add_text(out, count == 1 ? " block" : " blocks");
}

void pl_explain_heap_evidence(struct pl_buffer *out, const struct pl_explanation *explanation,
                              const struct pl_finding *finding)
{
    const struct pl_heap_figures *figures = &finding->heap;
    bool sampled = explanation->verdict->metric->sampled, stays = figures->left >= figures->at_peak / 2;
    pl_buffer_add_text(out, finding->is_churn ? INDENT "This is churn: " : INDENT "This is growth: of ");
    add_blocks(out, figures->allocated, figures->allocations, sampled);
    if (finding->is_churn) {
        pl_buffer_add_text(out, " come and go.\n" INDENT
                                "Reuse a buffer, reserve room ahead, or allocate many objects at once.\n");
    } else if (stays) {
        pl_buffer_add_text(out, ", it leaves ");
        pl_amount_add_bytes(out, figures->left);
        pl_buffer_add_text(out, " unfreed.\n" INDENT
                                "If they aren't needed to the end, that is a leak, or a cache without a limit.\n");
    } else {
        pl_buffer_add_text(out, ", it holds ");
        pl_amount_add_bytes(out, figures->at_peak);
        pl_buffer_add_text(out, " at the peak, and frees that later.\n" INDENT
                                "Free them sooner, or work on a part at a time.\n");
    }
}

void pl_explain_heap_options(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_profile *profile = explanation->profile;
    const struct pl_heap_figures *whole = &explanation->verdict->heap.whole;
    const struct pl_findings *findings = explanation->findings;
    if (explanation->verdict->kind == PL_VERDICT_TOO_FEW_SAMPLES) {
        pl_buffer_printf(out, " --heap-interval %" PRId64,
                         whole->allocations < FEW_ALLOCATIONS ? 1
                                                              : PL_MAX(whole->allocated / ADVISED_DRAWS, INT64_C(1)));
    } else if (findings->list.count &&
               findings->list.items->metric != pl_profile_find_metric(profile, PL_METRIC_ALLOC_SPACE)) {
        pl_buffer_add_text(out, " --metric ");
        pl_text_add_shell_word(out, pl_profile_bytes(profile, findings->list.items->metric->name));
    }
}

void pl_explain_heap_json(struct pl_json *json, const struct pl_heap_figures *figures)
{
    pl_json_open(json, "heap", '{');
    pl_json_int(json, PL_METRIC_ALLOC_SPACE, figures->allocated);
    pl_json_int(json, PL_METRIC_ALLOC_OBJECTS, figures->allocations);
    pl_json_int(json, PL_METRIC_PEAK_SPACE, figures->at_peak);
    pl_json_int(json, PL_METRIC_INUSE_SPACE, figures->left);
    pl_json_int(json, PL_METRIC_INUSE_OBJECTS, figures->blocks_left);
    pl_json_close(json, '}');
}
