/* A traced thread's life, and the accounting of its CPU time. */
#include "capture/trace/tracee.h"

#include "base/clock.h"
#include "os/proc.h"

struct pl_tracee *pl_tracee_add(struct pl_tracer *tracer, struct pl_thread_id id)
{
    struct pl_tracee *tracee = PL_NEW(struct pl_tracee);
    *tracee = (struct pl_tracee){.id = id, .changed_ns = pl_now_ns()};
    tracee->until_ns[PL_TRACER_ALL_TIME] = tracer->host ? 0 : PL_NEVER;
    pl_thread_probe_init(&tracee->probe, id.tid);
    pl_pid_map_add(&tracer->tracees, id.tid, tracee);
    return tracee;
}

void pl_tracee_begin_sampling(struct pl_tracee *tracee)
{
    pl_thread_probe_usage(&tracee->probe, &tracee->usage);
    tracee->charged_ns = tracee->cpu_at_sample_ns = tracee->usage.cpu_ns;
    tracee->is_sampled = true;
}

void pl_tracee_report_name(struct pl_tracer *tracer, const struct pl_tracee *tracee)
{
    char name[PL_THREAD_NAME_SIZE];
    if (!tracer->host && pl_proc_thread_name(tracee->id.tid, name))
        tracer->sink->named(tracer->sink->self, tracee->id, name);
}

/* Takes the CPU time that the thread has used since it was last charged. */
static uint64_t take_used(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    uint64_t used_ns = tracee->is_sampled ? pl_excess(tracee->usage.cpu_ns, tracee->charged_ns) : 0;
    tracee->charged_ns += used_ns;
    tracer->accounted_ns += used_ns;
    return used_ns;
}

static void charge(struct pl_tracer *tracer, struct pl_tracee *tracee, uint64_t cpu_ns)
{
    tracee->uncharged_samples = 0;
    tracer->sink->charged(tracer->sink->self, tracee->id.tid, cpu_ns);
}

/* Samples share a stretch of time equally. Giving each the time since the one before would favour whatever runs
 * late in a burst. */
void pl_tracee_charge(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    /* Some of the hidden time may be from when the thread wasn't traced, and those samples can't speak for that. */
    uint64_t most_ns = 2 * pl_tracer_period_ns(tracer) * tracee->uncharged_samples;
    if (tracee->uncharged_samples)
        charge(tracer, tracee,
               tracer->host && !tracee->is_sampled
                   ? tracer->host->claim_hidden(tracer->host->self, tracee->id.tid, most_ns)
                   : take_used(tracer, tracee));
}

void pl_tracee_remove(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    pl_thread_probe_usage(&tracee->probe, &tracee->usage);
    if (!tracee->is_sampled)
        pl_tracee_charge(tracer, tracee);
    /* Many short-lived threads are never sampled. Those that are stand for the others, each sample for up to the
     * period in which it was drawn. */
    uint64_t used_ns = take_used(tracer, tracee), due_ns = tracee->uncharged_samples * tracer->period_ns;
    tracer->spare_ns += used_ns;
    if (tracee->uncharged_samples) {
        uint64_t share_ns = PL_MAX(used_ns, PL_MIN(due_ns, tracer->spare_ns));
        tracer->spare_ns -= share_ns;
        charge(tracer, tracee, share_ns);
    }
    pl_pid_map_remove(&tracer->tracees, tracee->id.tid);
    pl_thread_probe_fini(&tracee->probe);
    free(tracee);
}

void pl_tracee_remove_replaced(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    pl_thread_probe_fini(&tracee->probe);
    /* The id no longer leads to this thread's clock, and may not have at the last look. */
    tracee->probe.tid = 0;
    tracee->usage.cpu_ns = tracee->cpu_at_sample_ns;
    pl_tracee_remove(tracer, tracee);
}
