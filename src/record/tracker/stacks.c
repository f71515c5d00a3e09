/* Unwinds samples and waits, and adds their stacks to the current batch. */
#include "record/tracker/state.h"

static struct pl_walked walk_user_stack(struct pl_tracker *tracker, struct pl_tracked_thread *thread,
                                        const struct pl_raw_sample *sample)
{
    struct pl_unwinder *unwinder = &tracker->unwinder;
    unwinder->frames.count = 0;
    if (sample->user == PL_USER_ABSENT) /* The kernel's frames are then all the stack there is. */
        return (struct pl_walked){sample->kernel_chain.size ? PL_END_ROOT : PL_END_NO_MEMORY};

    struct pl_tracked_process *process = thread->process;
    struct pl_space *space = pl_tracker_space(tracker, thread);
    struct pl_unwind_input input = {.registers = &sample->registers,
                                    .in_syscall = sample->in_syscall,
                                    .lacks_registers = sample->user == PL_USER_BLOCKED,
                                    .code = &space->code,
                                    .stack = sample->stack,
                                    .memory = sample->memory,
                                    .frame_chain = sample->user_chain};
    struct pl_runtime_sample walk = {thread->tid, sample->time_ns, &input,
                                     .branches = sample->user == PL_USER_BLOCKED ? &thread->branches : NULL};
    size_t known_sites = pl_runtimes_sites(tracker->runtimes)->sites.count;
    for (bool may_be_stale = sample->check_mappings;; may_be_stale = false) {
        pl_runtimes_update(tracker->runtimes, &process->runtimes, process->pid, space);
        pl_process_runtimes_unwind(&process->runtimes, unwinder, &walk);
        if (!may_be_stale || pl_space_confirm(space, thread->tid, unwinder))
            break;
        pl_space_reload(space, tracker->modules, thread->tid);
    }
    thread->needed_stop |= walk.needs_stop;
    thread->copy_end = walk.prefers_copy && !walk.needs_stop ? unwinder->root_sp : 0;
    tracker->uncounted = sample->user == PL_USER_BLOCKED ? thread->tid : 0;
    if (!sample->is_trial && !tracker->uncounted)
        pl_process_runtimes_count(&process->runtimes);
    struct pl_jit_naming naming = {
        pl_runtimes_sites(tracker->runtimes), tracker->modules, space, process->pid, thread->tid, sample->time_ns};
    if (!sample->is_trial && pl_process_jit_name(&process->jit, &naming, &unwinder->frames))
        process->stale |= sample->check_mappings;
    pl_modules_note_author(tracker->modules, naming.sites, known_sites, thread->tid);
    pl_modules_drop_our_frames(tracker->modules, &unwinder->frames);
    if (sample->user != PL_USER_FOREIGN)
        return (struct pl_walked){pl_stack_end_of(walk.result), walk.marks, walk.needs_stop};
    unwinder->frames.count = PL_MIN(unwinder->frames.count, (size_t)1);
    return (struct pl_walked){PL_END_FOREIGN};
}

/* Makes the frame at `depth` of the thread's path this one. */
static void extend_path(struct pl_batch *batch, pl_ids *path, size_t depth, uint32_t module, uint64_t elf_addr)
{
    if (depth < path->count) {
        const struct pl_batch_node *known = &batch->nodes.items[path->items[depth] - 1];
        if (known->elf_addr == elf_addr && known->module == module)
            return;
    }
    path->count = depth;
    struct pl_batch_node node = {elf_addr, module, depth ? path->items[depth - 1] : 0};
    PL_VEC_PUSH(&batch->nodes, node);
    PL_VEC_PUSH(path, (uint32_t)batch->nodes.count);
}

static uint32_t add_stack(struct pl_tracker *tracker, struct pl_tracked_thread *thread, const pl_unwound_frames *frames,
                          struct pl_bytes kernel_chain)
{
    size_t depth = 0;
    for (size_t i = frames->count; i--;) {
        const struct pl_unwound_frame *frame = &frames->items[i];
        extend_path(tracker->batch, &thread->path, depth++, frame->module, frame->elf_addr);
    }
    for (size_t i = kernel_chain.size / 8; i--;) /* All but the innermost are return addresses. */
        extend_path(tracker->batch, &thread->path, depth++, PL_KERNEL_MODULE_ID,
                    pl_bytes_uint_at(kernel_chain, i * 8, 8) - (i > 0));
    return depth ? thread->path.items[depth - 1] : 0;
}

static uint32_t row_of(struct pl_tracker *tracker, struct pl_tracked_thread *thread)
{
    return thread->row ? thread->row : pl_tracker_list_thread(tracker, thread);
}

static bool on_sampled(void *self, const struct pl_raw_sample *raw)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *thread = pl_tracker_thread(tracker, raw->thread, NULL);
    struct pl_walked walked = walk_user_stack(tracker, thread, raw);
    thread->process->samples_until_stops -= thread->process->samples_until_stops > 0;
    if (!raw->is_trial) {
        struct pl_batch_sample sample = {raw->time_ns,
                                         raw->cpu_ns,
                                         row_of(tracker, thread),
                                         add_stack(tracker, thread, &tracker->unwinder.frames, raw->kernel_chain),
                                         walked.end,
                                         walked.marks};
        uint32_t index = (uint32_t)PL_VEC_PUSH(&tracker->batch->samples, sample);
        for (uint32_t i = 0; !raw->cpu_ns && i <= raw->repeats; i++)
            PL_VEC_PUSH(&thread->uncharged, index);
    }
    return (walked.end != PL_END_NO_MEMORY && !walked.needs_stop) || raw->user == PL_USER_ABSENT;
}

struct pl_tracked_stack pl_tracker_unwind(struct pl_tracker *tracker, const struct pl_raw_sample *raw)
{
    struct pl_tracked_thread *thread = pl_tracker_thread(tracker, raw->thread, NULL);
    struct pl_walked walked = walk_user_stack(tracker, thread, raw);
    uint32_t row = row_of(tracker, thread);
    return (struct pl_tracked_stack){&tracker->batch->threads.items[row - 1], &tracker->unwinder.frames, walked.end,
                                     walked.marks};
}

static void on_charged(void *self, pid_t tid, uint64_t cpu_ns)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *thread = pl_pid_map_get(&tracker->threads, tid);
    if (!thread)
        return;
    /* No sample is left with nothing, which would hide it from reports. */
    for (size_t i = 0, count = thread->uncharged.count; i < count; i++)
        tracker->batch->samples.items[thread->uncharged.items[i]].cpu_ns += PL_MAX(cpu_ns / count, UINT64_C(1));
    thread->uncharged.count = 0;
}

static void on_lost_samples(void *self, uint64_t count)
{
    ((struct pl_tracker *)self)->batch->lost += count;
}

static void on_inspect(void *self, const struct pl_raw_sample *raw)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *thread = pl_pid_map_get(&tracker->threads, raw->thread.tid);
    if (!thread)
        return;
    thread->branches.ends.count = 0;
    thread->inspected_as = walk_user_stack(tracker, thread, raw);
    const pl_unwound_frames *frames = &tracker->unwinder.frames;
    thread->inspected.count = 0;
    for (size_t i = 0; i < frames->count; i++)
        PL_VEC_PUSH(&thread->inspected, frames->items[i]);
}

static uint32_t add_branches(struct pl_tracker *tracker, struct pl_tracked_thread *thread)
{
    const pl_unwound_frames *trunk = &thread->inspected;
    const struct pl_runtime_branches *branches = &thread->branches;
    if (!branches->ends.count)
        return 0;
    uint32_t first = (uint32_t)tracker->branch_nodes.count + 1;
    for (size_t i = 0, site = 0; i < branches->ends.count; i++) {
        tracker->branch.count = 0;
        for (size_t j = 0; j < trunk->count; j++) {
            while (trunk->items[j].module == PL_SITE_MODULE_ID && site < branches->ends.items[i])
                PL_VEC_PUSH(&tracker->branch, pl_site_frame(branches->sites.items[site++]));
            PL_VEC_PUSH(&tracker->branch, trunk->items[j]);
        }
        PL_VEC_PUSH(&tracker->branch_nodes, add_stack(tracker, thread, &tracker->branch, (struct pl_bytes){0}));
    }
    PL_VEC_PUSH(&tracker->branch_nodes, 0);
    return first;
}

static struct pl_place on_place(void *self, pid_t tid, enum pl_place_kind kind)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *thread = pl_pid_map_get(&tracker->threads, tid);
    if (!thread)
        return (struct pl_place){0};
    if (kind == PL_PLACE_SAMPLED) {
        const struct pl_batch_sample *sample = &tracker->batch->samples.items[tracker->batch->samples.count - 1];
        return (struct pl_place){sample->thread, sample->node, sample->end, sample->marks};
    }
    if (kind == PL_PLACE_NOWHERE)
        return (struct pl_place){.thread = row_of(tracker, thread)};
    if (tracker->uncounted == tid)
        pl_process_runtimes_count(&thread->process->runtimes);
    tracker->uncounted = 0;
    return (struct pl_place){row_of(tracker, thread),
                             add_stack(tracker, thread, &thread->inspected, (struct pl_bytes){0}),
                             thread->inspected_as.end, thread->inspected_as.marks, add_branches(tracker, thread)};
}

static void on_waited(void *self, const struct pl_raw_wait *wait)
{
    struct pl_tracker *tracker = self;
    if (!wait->place.branches) {
        PL_VEC_PUSH(&tracker->batch->waits, *wait);
        return;
    }
    const uint32_t *nodes = &tracker->branch_nodes.items[wait->place.branches - 1];
    size_t count = 1;
    while (nodes[count])
        count++;
    struct pl_raw_wait part = *wait;
    for (size_t i = 0; i < count; i++) {
        part.place.node = nodes[i];
        part.length_ns = (wait->length_ns + i) / count; /* These add up to the whole. */
        PL_VEC_PUSH(&tracker->batch->waits, part);
    }
}

void pl_tracker_hook_stacks(struct pl_sink *sink, struct pl_wait_sink *wait_sink)
{
    sink->sampled = on_sampled;
    sink->charged = on_charged;
    sink->lost_samples = on_lost_samples;
    wait_sink->inspect = on_inspect;
    wait_sink->place = on_place;
    wait_sink->waited = on_waited;
}
