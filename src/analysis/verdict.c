#include "analysis/verdict.h"

#include "analysis/metric.h"
#include "analysis/waits.h"

#define WAITING_BELOW 0.3
#define CPU_BOUND_FROM 0.7
#define FILLS_THE_RUN 0.9
enum {
    FEW_DRAWS = 100,
    ADVISED_DRAWS = 1000, /* They give every share to within 3 points. */
    USUAL_RATE_HZ = 100,
};

static enum pl_wait_role role_of(const struct pl_profile *profile, size_t sample)
{
    const char *reason = pl_profile_text(profile, pl_profile_label(profile, sample, PL_LABEL_REASON));
    if (!strcmp(reason, PL_REASON_RUNNABLE))
        return PL_ROLE_QUEUE;
    if (!strcmp(reason, PL_REASON_CHILD))
        return PL_ROLE_JOIN;
    bool is_hand_off =
        !strcmp(reason, "pipe") || (!strcmp(reason, PL_REASON_LOCK) && pl_waits_is_for_a_signal(profile, sample));
    return is_hand_off ? PL_ROLE_HAND_OFF : PL_ROLE_OWN;
}

/* A wait for another thread or process only repeats what that one does, if it is in the profile; and it must be, if the
 * rest fills the run. */
static void weigh_waits(const struct pl_profile *profile, double cpu_ns, struct pl_verdict *verdict)
{
    const struct pl_metric *wait = pl_profile_find_metric(profile, PL_METRIC_WAIT);
    double ns[PL_ROLES] = {0}, duration_ns = (double)profile->run.duration_ns, blocked_ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (wait->values[i])
            ns[role_of(profile, i)] += (double)wait->values[i];
    }
    double runnable_ns = ns[PL_ROLE_QUEUE], rest_ns = cpu_ns + runnable_ns + ns[PL_ROLE_OWN];
    verdict->ignores[PL_ROLE_QUEUE] = cpu_ns >= WAITING_BELOW * duration_ns || runnable_ns <= cpu_ns;
    verdict->ignores[PL_ROLE_HAND_OFF] = rest_ns >= FILLS_THE_RUN * duration_ns;
    verdict->ignores[PL_ROLE_JOIN] = rest_ns + ns[PL_ROLE_HAND_OFF] >= WAITING_BELOW * duration_ns;
    for (size_t role = 0; role < PL_ROLES; role++)
        blocked_ns += verdict->ignores[role] ? 0 : ns[role];
    if (!profile->run.filtered) /* While all threads are idle, the program is waiting too. */
        blocked_ns = PL_MAX(blocked_ns, duration_ns - cpu_ns - runnable_ns);
    double queued_ns = verdict->ignores[PL_ROLE_QUEUE] ? 0 : runnable_ns;
    verdict->only_queues = queued_ns > 0 && cpu_ns >= CPU_BOUND_FROM * (cpu_ns + blocked_ns - queued_ns);
    verdict->running = cpu_ns + blocked_ns > 0 ? cpu_ns / (cpu_ns + blocked_ns) : -1;
    verdict->runnable = runnable_ns > 0 ? runnable_ns / (cpu_ns + runnable_ns) : 0;
}

static struct pl_verdict heap_verdict_of(const struct pl_profile *profile, const struct pl_heap_metrics *heap,
                                         const struct pl_metric *metric)
{
    struct pl_heap_shape shape = pl_heap_shape_of(profile, heap);
    const struct pl_metric *apt = !shape.grows ? heap->alloc_space : shape.keeps ? heap->inuse_space : heap->peak_space;
    struct pl_verdict verdict = {
        .kind = !shape.grows   ? PL_VERDICT_CHURN
                : shape.churns ? PL_VERDICT_CHURN_AND_GROWTH
                               : PL_VERDICT_GROWTH,
        .metric = metric ? metric : apt,
        .running = -1,
        .is_heap = true,
        .heap = shape,
        .churn_metric = !metric && shape.grows && shape.churns ? heap->alloc_space : NULL,
    };
    verdict.draws = pl_metric_draws(profile, verdict.metric);
    if (heap->alloc_space->sampled && pl_metric_draws(profile, heap->alloc_space) < FEW_DRAWS)
        verdict.kind = PL_VERDICT_TOO_FEW_SAMPLES;
    return verdict;
}

struct pl_verdict pl_verdict_of(const struct pl_profile *profile, const struct pl_metric *metric,
                                const struct pl_metric *fallback)
{
    struct pl_heap_metrics heap;
    if (pl_heap_metrics_find(profile, &heap) && pl_heap_draws(profile, metric ? metric : fallback) >= 0)
        return heap_verdict_of(profile, &heap, metric);
    const struct pl_run *run = &profile->run;
    const struct pl_metric *cpu = pl_profile_find_metric(profile, PL_METRIC_CPU);
    struct pl_verdict verdict = {.running = -1, .metric = fallback};
    if (pl_profile_has_waits(profile))
        weigh_waits(profile, (double)pl_metric_total(profile, cpu), &verdict);
    else if (cpu && run->duration_ns && !run->filtered)
        verdict.running = PL_MIN((double)pl_metric_total(profile, cpu) / (double)run->duration_ns, 1);

    if (verdict.running >= 0 && verdict.running < CPU_BOUND_FROM)
        verdict.kind = verdict.running < WAITING_BELOW ? PL_VERDICT_WAITING : PL_VERDICT_MIXED;
    if (metric) {
        verdict.metric = metric;
    } else if (pl_profile_has_waits(profile) && fallback != pl_profile_find_metric(profile, PL_METRIC_SAMPLES)) {
        const struct pl_metric *apt =
            verdict.kind == PL_VERDICT_CPU_BOUND ? cpu : pl_profile_find_metric(profile, PL_METRIC_WALL);
        verdict.metric = apt ? apt : fallback;
    }

    verdict.draws = pl_metric_draws(profile, verdict.metric);
    /* A long run with next to no CPU time shows that it waits, even if it doesn't show where. */
    double due = (double)run->duration_ns / 1e9 * (run->rate_hz ? run->rate_hz : USUAL_RATE_HZ);
    if (verdict.metric->sampled && verdict.draws < FEW_DRAWS - 0.5 &&
        (verdict.kind != PL_VERDICT_WAITING || due < FEW_DRAWS)) {
        verdict.kind = PL_VERDICT_TOO_FEW_SAMPLES;
        verdict.advised_ns = verdict.draws >= FEW_DRAWS / 10.0
                                 ? (uint64_t)((double)run->duration_ns * ADVISED_DRAWS / verdict.draws)
                             : run->rate_hz ? UINT64_C(1000000000) * ADVISED_DRAWS / run->rate_hz
                                            : 0;
    }
    return verdict;
}

bool pl_verdict_ignores(const struct pl_verdict *verdict, const struct pl_profile *profile, size_t sample)
{
    return verdict->ignores[role_of(profile, sample)];
}
