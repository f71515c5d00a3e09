/* Takes the sample of a thread that has stopped.
 *
 * Most stacks are quickest to read in place. Where naming the frames would keep the thread still for long, its stack is
 * copied, and read just after it goes on. */
#include "base/clock.h"
#include "capture/trace/tracee.h"
#include "os/remote.h"

/* Well within the time for which a runtime's code is taken to outlast a frame that ran it. */
#define COPY_KEEPS_NS (4 * PL_MS)
enum {
    COPY_LIMIT = 1 << 20,
    TOLERATED_FAILURE_ONE_IN = 400
};

static bool was_in_kernel(const struct pl_tracee *tracee, const pl_thread_state *state)
{
    struct pl_memory memory = pl_remote_memory(&tracee->id.tid);
    return pl_arch_syscall_number(state) >= 0 || pl_arch_came_from_fault(state, &memory);
}

static bool report(struct pl_tracer *tracer, struct pl_tracee *tracee, const struct pl_raw_sample *sample)
{
    tracee->uncharged_samples += 1 + sample->repeats;
    return tracer->sink->sampled(tracer->sink->self, sample);
}

/* A host asks for stops only where its own copies won't do. */
static bool postpone(struct pl_tracer *tracer, const struct pl_tracee *tracee, const struct pl_raw_sample *sample)
{
    if (tracer->host || sample->user != PL_USER_NATIVE || tracee->copy_debt >= TOLERATED_FAILURE_ONE_IN)
        return false;
    const struct pl_stop_advisor *advisor = &tracer->options->advisor;
    uint64_t sp = sample->registers.value[PL_REG_SP];
    uint64_t size = pl_excess(advisor->copy_end(advisor->self, tracee->id.tid), sp);
    if (!size || size > COPY_LIMIT)
        return false;
    uint8_t *copy = pl_buffer_room(&tracer->copy, size);
    if (pl_memory_read(sample->memory, sp, copy, size) != size)
        return false;
    tracer->postponed = *sample;
    tracer->postponed.stack = pl_bytes_of(copy, size);
    tracer->postponed.memory = NULL;
    return true;
}

void pl_tracee_sample(struct pl_tracer *tracer, struct pl_tracee *tracee, const pl_thread_state *state, bool native,
                      uint64_t cpu_ns)
{
    struct pl_memory memory = pl_remote_memory(&tracee->id.tid);
    struct pl_raw_sample sample = {
        .thread = tracee->id,
        .time_ns = pl_now_ns(),
        .user = native ? PL_USER_NATIVE : PL_USER_FOREIGN,
        .memory = &memory,
        .check_mappings = !tracer->host,
    };
    pl_arch_registers_from_state(state, &sample.registers);
    sample.in_syscall = pl_arch_syscall_number(state) >= 0 && pl_arch_entered_by_syscall(&sample.registers);
    pl_watch_note_stopped(tracer->options->watch, &sample);
    if (!tracee->is_sampled && (!tracee->until_ns[PL_TRACER_SYSTEM_TIME] || !was_in_kernel(tracee, state)))
        return;
    /* A thread stops only once its system call is over, and no tick finds it until then. */
    uint64_t period_ns = pl_tracer_period_ns(tracer);
    if (sample.in_syscall && tracee->looked_ns) {
        uint64_t used_ns = pl_excess(cpu_ns, tracee->usage.cpu_ns), passed_ns = sample.time_ns - tracee->looked_ns;
        sample.repeats = (uint32_t)(PL_MIN(used_ns, passed_ns) / period_ns);
    }
    tracee->copy_debt -= tracee->copy_debt > 0;
    if (!postpone(tracer, tracee, &sample))
        report(tracer, tracee, &sample);
}

void pl_tracee_finish_sample(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    struct pl_raw_sample *sample = &tracer->postponed;
    if (!sample->stack.size)
        return;
    bool is_late = pl_now_ns() - sample->time_ns > COPY_KEEPS_NS;
    if (is_late)
        tracer->sink->lost_samples(tracer->sink->self, 1);
    if (is_late || !report(tracer, tracee, sample))
        tracee->copy_debt += TOLERATED_FAILURE_ONE_IN;
    sample->stack.size = 0;
}
