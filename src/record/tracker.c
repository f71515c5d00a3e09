#include "record/tracker.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/pid_map.h"
#include "record/ages.h"
#include "record/jit.h"
#include "record/runtimes.h"
#include "record/stack_end.h"

/* A child that is traced while it runs exec gains no privileges, and can't be traced by its parent. One that has been
 * sampled this often has other plans. */
enum {
    SAMPLES_BEFORE_STOPPING_A_CHILD = 2
};

/* A renewal of the sites makes every runtime read its target afresh. It waits for the first count and old age, or for
 * the second count. */
enum {
    SITES_WORTH_RENEWING = 1 << 12,
    SITES_TO_RENEW_EARLY = 1 << 16
};

struct process {
    pid_t pid;
    char name[PL_THREAD_NAME_SIZE];
    size_t threads;
    struct pl_space space;
    struct pl_process_runtimes runtimes;
    struct pl_process_jit jit;
    bool stale; /* Its space must be read from the kernel before use. */

    bool needs_stops;
    uint64_t needs_stops_version; /* Of the space. */
    unsigned samples_until_stops;
};

/* What a walk found, besides the frames. */
struct walked {
    enum pl_stack_end end;
    uint32_t marks;
    bool needs_stop;
};

struct thread {
    pid_t tid;
    struct process *process;
    char name[PL_THREAD_NAME_SIZE];
    bool listed; /* In some batch, under its current name. */
    pl_unwound_frames inspected;
    struct walked inspected_as;
    struct pl_runtime_branches branches; /* Of that inspection. */
    bool needed_stop;

    /* In the current batch. */
    uint32_t row;
    pl_ids path;      /* The nodes of its last stack, root first. The next usually shares most of them. */
    pl_ids uncharged; /* Samples that await their time. */
};

struct pl_tracker {
    struct pl_sink sink;
    struct pl_wait_sink wait_sink;
    struct pl_modules *modules;
    struct pl_runtimes *runtimes;
    uint32_t sites_listed;
    uint64_t swept_ns, renewed_ns;
    pl_pid_map processes, threads;
    struct pl_unwinder unwinder;
    struct pl_batch *batch;
    pl_ids
        branch_nodes; /* In the batch. A place's `branches` is the index of the first, plus one; 0 follows the last. */
    pl_unwound_frames branch;
    pid_t uncounted; /* The last walk was of this blocked thread, which may have woken meanwhile. */
};

static uint32_t list_thread(struct pl_tracker *tracker, struct thread *thread)
{
    if (!thread->row)
        thread->row = (uint32_t)PL_VEC_PUSH(&tracker->batch->threads, (struct pl_batch_thread){0}) + 1;
    struct pl_batch_thread *row = &tracker->batch->threads.items[thread->row - 1];
    *row = (struct pl_batch_thread){.pid = thread->process->pid, .tid = thread->tid};
    memcpy(row->name, thread->name, sizeof(row->name));
    memcpy(row->process_name, thread->process->name, sizeof(row->process_name));
    thread->listed = true;
    return thread->row;
}

static void forget_program(struct pl_tracker *tracker, struct process *process)
{
    pl_process_runtimes_close(&process->runtimes);
    pl_process_jit_close(&process->jit, pl_runtimes_sites(tracker->runtimes));
    pl_space_clear(&process->space);
}

static void remove_thread(struct pl_tracker *tracker, struct thread *thread)
{
    if (!thread->listed)
        list_thread(tracker, thread);
    struct process *process = thread->process;
    pl_process_runtimes_thread_ends(&process->runtimes, thread->tid);
    if (!--process->threads) {
        forget_program(tracker, process);
        pl_pid_map_remove(&tracker->processes, process->pid);
        free(process);
    }
    pl_pid_map_remove(&tracker->threads, thread->tid);
    free(thread->inspected.items);
    pl_ids_fini(&thread->branches.sites);
    pl_ids_fini(&thread->branches.ends);
    pl_ids_fini(&thread->path);
    pl_ids_fini(&thread->uncharged);
    free(thread);
}

static struct thread *add_thread(struct pl_tracker *tracker, struct pl_thread_id id, const struct thread *parent)
{
    struct process *process = pl_pid_map_get(&tracker->processes, id.pid);
    if (!process) {
        process = PL_NEW(struct process);
        *process = (struct process){.pid = id.pid, .stale = !parent || parent->process->stale};
        if (parent) {
            pl_space_copy(&process->space, &parent->process->space);
            process->samples_until_stops = SAMPLES_BEFORE_STOPPING_A_CHILD;
            memcpy(process->name, parent->name, sizeof(process->name));
        } else {
            pl_proc_thread_name(id.pid, process->name);
        }
        pl_pid_map_add(&tracker->processes, id.pid, process);
    }
    struct thread *thread = PL_NEW(struct thread);
    *thread = (struct thread){.tid = id.tid, .process = process};
    if (parent)
        memcpy(thread->name, parent->name, sizeof(thread->name));
    else
        pl_proc_thread_name(id.tid, thread->name);
    process->threads++;
    pl_pid_map_add(&tracker->threads, id.tid, thread);
    return thread;
}

static struct thread *thread_for(struct pl_tracker *tracker, struct pl_thread_id id, const struct thread *parent)
{
    struct thread *thread = pl_pid_map_get(&tracker->threads, id.tid);
    if (thread && thread->process->pid == id.pid)
        return thread;
    if (thread) /* We missed its end, and the id is in use again. */
        remove_thread(tracker, thread);
    return add_thread(tracker, id, thread == parent ? NULL : parent);
}

static struct pl_space *space_of(struct pl_tracker *tracker, const struct thread *thread)
{
    struct process *process = thread->process;
    if (process->stale)
        pl_space_reload(&process->space, tracker->modules, thread->tid);
    process->stale = false;
    return &process->space;
}

static void on_created(void *self, struct pl_thread_id id, struct pl_thread_id parent)
{
    struct pl_tracker *tracker = self;
    space_of(tracker, thread_for(tracker, id, pl_pid_map_get(&tracker->threads, parent.tid)));
}

static void on_executed(void *self, pid_t pid)
{
    struct pl_tracker *tracker = self;
    struct thread *first = thread_for(tracker, (struct pl_thread_id){pid, pid}, NULL);
    struct process *process = first->process;
    for (size_t i = tracker->threads.count; i-- && process->threads > 1;) {
        struct thread *other = tracker->threads.items[i].object;
        if (other->process == process && other != first)
            remove_thread(tracker, other);
    }
    forget_program(tracker, process);
    process->stale = first->listed = first->needed_stop = false;
    process->samples_until_stops = first->row = 0;
}

static void on_named(void *self, struct pl_thread_id id, const char *name)
{
    struct pl_tracker *tracker = self;
    struct thread *thread = thread_for(tracker, id, NULL);
    if (!strcmp(thread->name, name))
        return;
    snprintf(thread->name, sizeof(thread->name), "%s", name);
    if (id.tid == id.pid)
        memcpy(thread->process->name, thread->name, sizeof(thread->name));
    thread->listed = false;
    if (thread->row)
        list_thread(tracker, thread);
}

static void on_mapped(void *self, struct pl_thread_id id, const struct pl_mapping *mapping)
{
    struct pl_tracker *tracker = self;
    pl_space_add(space_of(tracker, thread_for(tracker, id, NULL)), tracker->modules, id.tid, mapping);
}

static void on_ended(void *self, pid_t tid)
{
    struct pl_tracker *tracker = self;
    struct thread *thread = pl_pid_map_get(&tracker->threads, tid);
    if (thread)
        remove_thread(tracker, thread);
}

static struct walked walk_user_stack(struct pl_tracker *tracker, struct thread *thread,
                                     const struct pl_raw_sample *sample)
{
    struct pl_unwinder *unwinder = &tracker->unwinder;
    unwinder->frames.count = 0;
    if (sample->user == PL_USER_ABSENT) /* The kernel's frames are then all the stack there is. */
        return (struct walked){sample->kernel_chain.size ? PL_END_ROOT : PL_END_NO_MEMORY};

    struct process *process = thread->process;
    struct pl_space *space = space_of(tracker, thread);
    struct pl_unwind_input input = {.registers = &sample->registers,
                                    .in_syscall = sample->in_syscall,
                                    .lacks_registers = sample->user == PL_USER_BLOCKED,
                                    .code = &space->code,
                                    .stack = sample->stack,
                                    .memory = sample->memory,
                                    .frame_chain = sample->user_chain};
    struct pl_runtime_sample walk = {thread->tid, sample->time_ns, &input, .is_trial = sample->is_trial,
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
        return (struct walked){pl_stack_end_of(walk.result), walk.marks, walk.needs_stop};
    unwinder->frames.count = PL_MIN(unwinder->frames.count, (size_t)1);
    return (struct walked){PL_END_FOREIGN};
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

static uint32_t add_stack(struct pl_tracker *tracker, struct thread *thread, const pl_unwound_frames *frames,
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

static uint32_t row_of(struct pl_tracker *tracker, struct thread *thread)
{
    return thread->row ? thread->row : list_thread(tracker, thread);
}

static bool on_sampled(void *self, const struct pl_raw_sample *raw)
{
    struct pl_tracker *tracker = self;
    struct thread *thread = thread_for(tracker, raw->thread, NULL);
    struct walked walked = walk_user_stack(tracker, thread, raw);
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
    struct thread *thread = thread_for(tracker, raw->thread, NULL);
    struct walked walked = walk_user_stack(tracker, thread, raw);
    uint32_t row = row_of(tracker, thread);
    return (struct pl_tracked_stack){&tracker->batch->threads.items[row - 1], &tracker->unwinder.frames, walked.end,
                                     walked.marks};
}

static void on_charged(void *self, pid_t tid, uint64_t cpu_ns)
{
    struct pl_tracker *tracker = self;
    struct thread *thread = pl_pid_map_get(&tracker->threads, tid);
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

static void on_lost_track(void *self)
{
    struct pl_tracker *tracker = self;
    for (size_t i = 0; i < tracker->processes.count; i++)
        ((struct process *)tracker->processes.items[i].object)->stale = true;
}

static void on_inspect(void *self, const struct pl_raw_sample *raw)
{
    struct pl_tracker *tracker = self;
    struct thread *thread = pl_pid_map_get(&tracker->threads, raw->thread.tid);
    if (!thread)
        return;
    thread->branches.ends.count = 0;
    thread->inspected_as = walk_user_stack(tracker, thread, raw);
    const pl_unwound_frames *frames = &tracker->unwinder.frames;
    thread->inspected.count = 0;
    for (size_t i = 0; i < frames->count; i++)
        PL_VEC_PUSH(&thread->inspected, frames->items[i]);
}

static uint32_t add_branches(struct pl_tracker *tracker, struct thread *thread)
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
    struct thread *thread = pl_pid_map_get(&tracker->threads, tid);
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

static enum pl_stop_need advise(void *self, pid_t tid)
{
    struct pl_tracker *tracker = self;
    const struct thread *thread = pl_pid_map_get(&tracker->threads, tid);
    if (!thread)
        return PL_STOPS_NEEDLESS;
    struct process *process = thread->process;
    const struct pl_space *space = space_of(tracker, thread);
    if (process->needs_stops_version != space->version)
        process->needs_stops = pl_runtimes_need_stops(tracker->runtimes, space);
    process->needs_stops_version = space->version;
    if (!process->needs_stops)
        return PL_STOPS_NEEDLESS;
    return process->samples_until_stops ? PL_STOPS_NOT_YET : thread->needed_stop ? PL_STOPS_NEEDED : PL_STOPS_LIKELY;
}

struct pl_tracker *pl_tracker_new(bool may_write)
{
    struct pl_tracker *tracker = PL_NEW(struct pl_tracker);
    tracker->sink = (struct pl_sink){on_created, on_executed, on_named,        on_mapped,     on_ended,
                                     on_sampled, on_charged,  on_lost_samples, on_lost_track, tracker};
    tracker->wait_sink = (struct pl_wait_sink){on_inspect, on_place, on_waited, tracker};
    tracker->modules = pl_modules_new();
    tracker->runtimes = pl_runtimes_new(tracker->modules, may_write);
    tracker->batch = PL_NEW(struct pl_batch);
    tracker->swept_ns = tracker->renewed_ns = pl_now_ns();
    return tracker;
}

static void remove_all_threads(struct pl_tracker *tracker)
{
    while (tracker->threads.count)
        remove_thread(tracker, tracker->threads.items[tracker->threads.count - 1].object);
}

void pl_tracker_free(struct pl_tracker *tracker)
{
    if (!tracker)
        return;
    remove_all_threads(tracker);
    free(tracker->threads.items);
    free(tracker->processes.items);
    pl_unwinder_fini(&tracker->unwinder);
    pl_ids_fini(&tracker->branch_nodes);
    free(tracker->branch.items);
    pl_batch_free(tracker->batch);
    pl_runtimes_free(tracker->runtimes);
    pl_modules_free(tracker->modules);
    free(tracker);
}

const struct pl_sink *pl_tracker_sink(struct pl_tracker *tracker)
{
    return &tracker->sink;
}

struct pl_stop_advisor pl_tracker_advisor(struct pl_tracker *tracker)
{
    return (struct pl_stop_advisor){advise, tracker};
}

const struct pl_wait_sink *pl_tracker_wait_sink(struct pl_tracker *tracker)
{
    return &tracker->wait_sink;
}

static void list_sites(struct pl_tracker *tracker, struct pl_batch *batch)
{
    const struct pl_runtime_sites *sites = pl_runtimes_sites(tracker->runtimes);
    while (tracker->sites_listed < sites->sites.count)
        PL_VEC_PUSH(&batch->sites, sites->sites.items[tracker->sites_listed++]);
}

struct pl_batch *pl_tracker_take(struct pl_tracker *tracker, bool last)
{
    if (last)
        remove_all_threads(tracker);
    for (size_t i = 0; i < tracker->threads.count; i++) {
        struct thread *thread = tracker->threads.items[i].object;
        thread->row = 0;
        thread->path.count = thread->uncharged.count = 0;
    }
    tracker->branch_nodes.count = 0;
    struct pl_batch *batch = tracker->batch;
    pl_modules_take_new(tracker->modules, &batch->modules);
    list_sites(tracker, batch);
    tracker->batch = PL_NEW(struct pl_batch);
    return batch;
}

struct pl_frame_keeper {
    struct pl_tracker *tracker;
    const struct pl_runtime_sites *old_sites; /* NULL unless they are being renewed. */
};

struct pl_unwound_frame pl_frame_keep(const struct pl_frame_keeper *keeper, struct pl_unwound_frame frame)
{
    if (frame.module != PL_SITE_MODULE_ID)
        pl_modules_keep(keeper->tracker->modules, frame.module);
    else if (keeper->old_sites)
        frame.elf_addr = pl_runtime_sites_copy(pl_runtimes_sites(keeper->tracker->runtimes), keeper->old_sites,
                                               (uint32_t)frame.elf_addr);
    return frame;
}

/* A thread that stays blocked is placed in each batch by its last inspection. */
static void keep_inspection(const struct pl_frame_keeper *keeper, struct thread *thread)
{
    for (size_t i = 0; i < thread->inspected.count; i++)
        thread->inspected.items[i] = pl_frame_keep(keeper, thread->inspected.items[i]);
    pl_ids *sites = &thread->branches.sites;
    for (size_t i = 0; thread->branches.ends.count && i < sites->count; i++)
        sites->items[i] = (uint32_t)pl_frame_keep(keeper, pl_site_frame(sites->items[i])).elf_addr;
}

static void keep_mapped(struct pl_tracker *tracker, const struct process *process)
{
    for (size_t i = 0; i < process->space.code.count; i++)
        pl_modules_keep(tracker->modules, process->space.code.items[i].module);
    pl_process_runtimes_keep_modules(&process->runtimes, tracker->modules);
}

static void renew_sites_if_due(struct pl_tracker *tracker, struct pl_batch *batch, uint64_t flush_ns)
{
    uint64_t age = (pl_now_ns() - tracker->renewed_ns) / flush_ns;
    if (!(tracker->sites_listed >= SITES_WORTH_RENEWING && age >= PL_AGE_OLD) &&
        !(tracker->sites_listed >= SITES_TO_RENEW_EARLY && age >= PL_AGE_IDLE_TABLE))
        return;
    for (size_t i = 0; i < tracker->processes.count; i++) {
        struct process *process = tracker->processes.items[i].object;
        pl_process_runtimes_close(&process->runtimes);
        pl_process_jit_forget_sites(&process->jit);
    }
    batch->retired_sites = pl_runtimes_renew_sites(tracker->runtimes);
    tracker->sites_listed = 0;
    tracker->renewed_ns = pl_now_ns();
}

void pl_tracker_forget(struct pl_tracker *tracker, struct pl_batch *batch, uint64_t flush_ns,
                       void (*keep_others)(void *self, const struct pl_frame_keeper *keeper), void *self)
{
    uint64_t now_ns = pl_now_ns();
    for (size_t i = 0; i < tracker->processes.count; i++) /* A name that comes after the flush is of no use. */
        pl_process_jit_retry(&((struct process *)tracker->processes.items[i].object)->jit,
                             pl_runtimes_sites(tracker->runtimes), pl_excess(now_ns, 2 * flush_ns));
    list_sites(tracker, batch);
    if (now_ns - tracker->swept_ns < flush_ns && !pl_modules_are_crowded(tracker->modules))
        return;
    tracker->swept_ns = now_ns;

    renew_sites_if_due(tracker, batch, flush_ns);
    struct pl_frame_keeper keeper = {tracker, batch->retired_sites};
    for (size_t i = 0; i < tracker->processes.count; i++)
        keep_mapped(tracker, tracker->processes.items[i].object);
    for (size_t i = 0; i < tracker->threads.count; i++)
        keep_inspection(&keeper, tracker->threads.items[i].object);
    keep_others(self, &keeper);
    pl_modules_sweep(tracker->modules, pl_excess(now_ns, PL_AGE_UNMAPPED_MODULE * flush_ns), &batch->retired_modules);
    for (size_t i = 0; i < batch->retired_modules.count; i++)
        pl_runtimes_forget_module(tracker->runtimes, batch->retired_modules.items[i]->id);
}

void pl_tracker_warn(const struct pl_tracker *tracker, const struct pl_log *log)
{
    pl_runtimes_warn(tracker->runtimes, log);
}
