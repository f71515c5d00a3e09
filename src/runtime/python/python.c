#include "runtime/python/python.h"

#include "base/clock.h"
#include "base/pid_map.h"
#include "os/proc.h"
#include "runtime/python/tasks.h"
#include "runtime/python/weave.h"

/* After listing the threads' states was of no help, as under greenlets, it isn't tried again for this long. */
#define RELIST_AFTER_NS (50 * PL_MS)
/* Reading suspended tasks may run this far ahead of its share of our time. */
#define TASKS_BURST_NS (100 * PL_MS)
enum {
    TASKS_TIME_ONE_IN = 10
};

/* Besides the image, buffers for the sample at hand, whichever process it is of. */
struct facts {
    struct pl_py_image image;
    struct pl_py_snapshot snapshot;
    struct pl_py_native native;
    pl_py_frames frames;
    pl_ids places, awaiters;
    pl_unwound_frames woven;
};

struct thread {
    pid_t inner_tid;
    pl_py_addresses likely;
    uint64_t relist_ns;
    bool has_strays;
};

struct process {
    struct facts *facts;
    const struct pl_runtime_host *host;
    uint64_t runtime;
    struct pl_py_heap heap;
    struct pl_py_codes codes;
    struct pl_py_tasks tasks;
    uint64_t tasks_paid_ns; /* When the time spent on them will have been earned. */
    pl_py_states states;
    pl_pid_map threads;
};

void *pl_python_facts_new(const struct pl_py_image *image)
{
    struct facts *facts = PL_NEW(struct facts);
    facts->image = *image;
    return facts;
}

static void *recognize(const struct pl_elf *elf, const char *path)
{
    struct pl_py_image image;
    return pl_py_image_init(&image, elf, path) ? pl_python_facts_new(&image) : NULL;
}

static void forget(void *self)
{
    struct facts *facts = self;
    pl_py_image_fini(&facts->image);
    pl_py_snapshot_fini(&facts->snapshot);
    free(facts->native.steps.items);
    pl_ids_fini(&facts->native.evaluators);
    free(facts->frames.items);
    pl_ids_fini(&facts->places);
    pl_ids_fini(&facts->awaiters);
    free(facts->woven.items);
    free(facts);
}

static void *open_process(void *shared, const struct pl_runtime_host *host)
{
    struct facts *facts = shared;
    struct process *process = PL_NEW(struct process);
    *process = (struct process){
        .facts = facts,
        .host = host,
        .runtime = facts->image.runtime_elf_addr + host->bias,
        .heap = {&facts->image.layout, &facts->snapshot},
        .codes = {&process->heap, host},
        .tasks = {&process->codes, .random = {pl_now_ns()}},
    };
    return process;
}

static void thread_ends(void *self, pid_t tid)
{
    struct thread *thread = pl_pid_map_remove(&((struct process *)self)->threads, tid);
    if (thread)
        free(thread->likely.items);
    free(thread);
}

static void close_process(void *self)
{
    struct process *process = self;
    while (process->threads.count)
        thread_ends(process, process->threads.items[process->threads.count - 1].id);
    free(process->threads.items);
    free(process->states.items);
    pl_py_tasks_fini(&process->tasks);
    pl_py_codes_fini(&process->codes);
    pl_py_heap_fini(&process->heap);
    free(process);
}

static struct thread *thread_for(struct process *process, pid_t tid)
{
    struct thread *thread = pl_pid_map_get(&process->threads, tid);
    if (!thread) {
        thread = PL_NEW(struct thread);
        thread->inner_tid = pl_proc_inner_id(tid);
        pl_pid_map_add(&process->threads, tid, thread);
    }
    return thread;
}

static void begin(void *self, struct pl_runtime_sample *sample)
{
    (void)sample;
    ((struct process *)self)->facts->native.steps.count = 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): other runtimes set `result`.
static bool visit(void *self, struct pl_runtime_sample *sample, struct pl_walk *walk, enum pl_walk_result *result)
{
    (void)result;
    struct pl_py_step step = {.index = sample->frames->count};
    if (sample->is_still && pl_walk_register(walk, PL_REG_SP, &step.sp))
        PL_VEC_PUSH(&((struct process *)self)->facts->native.steps, step);
    return false;
}

static void find_evaluators(const struct process *process, const struct pl_runtime_sample *sample)
{
    struct pl_py_native *native = &process->facts->native;
    native->count = sample->frames->count;
    native->is_whole = sample->result == PL_WALK_ROOT;
    native->evaluators.count = 0;
    for (uint32_t i = 0; i < native->count; i++) {
        const struct pl_unwound_frame *frame = &sample->frames->items[i];
        if (frame->module == process->host->module &&
            pl_extents_find_unsorted(&process->facts->image.evaluator, frame->elf_addr))
            PL_VEC_PUSH(&native->evaluators, i);
    }
}

/* Reads the frames of all the thread's states. Returns the state with the innermost, or NULL if they are torn. */
static const struct pl_py_state *read_frames(struct process *process, const struct thread *thread)
{
    pl_py_frames *frames = &process->facts->frames;
    const struct pl_py_state *innermost = NULL;
    frames->count = 0;
    for (size_t i = 0; i < process->states.count; i++) {
        const struct pl_py_state *state = &process->states.items[i];
        if (state->tid != thread->inner_tid || !pl_py_state_is_current(&process->heap, state))
            continue;
        innermost = frames->count ? innermost : state;
        if (!pl_py_state_frames(&process->codes, state, frames))
            return NULL;
    }
    return innermost;
}

static bool lacks_frames(const struct facts *facts, const struct pl_py_state *state)
{
    return !state || (pl_py_count_entries(&facts->frames) < facts->native.evaluators.count &&
                      facts->frames.count < PL_PY_FRAME_LIMIT);
}

/* Returns NULL if it has no frames to trust. */
static const struct pl_py_state *read_thread(struct process *process, struct thread *thread,
                                             struct pl_runtime_sample *sample)
{
    const struct facts *facts = process->facts;
    const struct pl_py_state *state = read_frames(process, thread);
    bool evaluates = facts->native.evaluators.count;
    bool may_lack = (evaluates || !facts->native.is_whole) && lacks_frames(facts, state);
    if ((evaluates && !state) || (may_lack && pl_now_ns() >= thread->relist_ns)) {
        if (!pl_py_states_list(&process->heap, process->runtime, &process->states)) {
            sample->trouble = evaluates ? "the process's memory can't be read" : NULL;
            return NULL;
        }
        state = read_frames(process, thread);
        if (lacks_frames(facts, state))
            thread->relist_ns = pl_now_ns() + RELIST_AFTER_NS;
    }
    /* The only evaluator has no frame for a moment as it starts and ends. */
    if (facts->native.evaluators.count > (state ? 1 : 0) && (!state || !facts->frames.count)) {
        sample->trouble = "they were changing when read, or the interpreter's layout isn't its version's usual one";
        return NULL;
    }
    return state;
}

static void add_suspended_tasks(struct process *process, const struct pl_py_state *state,
                                struct pl_runtime_sample *sample)
{
    const struct facts *facts = process->facts;
    const struct pl_py_frame *frames = facts->frames.items;
    uint64_t began_ns = pl_now_ns();
    if (sample->marks & PL_MARK_AWAITS_GIL || facts->frames.count < 2 || frames[0].position.role != PL_PY_LOOP_SELECT ||
        frames[1].position.role != PL_PY_LOOP_TURN || process->tasks_paid_ns > began_ns + TASKS_BURST_NS)
        return;
    pl_py_tasks_add_suspended(&process->tasks, state, frames[1].proc_addr, sample->branches);
    process->tasks_paid_ns = PL_MAX(process->tasks_paid_ns, began_ns) + (pl_now_ns() - began_ns) * TASKS_TIME_ONE_IN;
}

/* The function that waits has no name in a stripped file. This goes inside the interpreter's innermost frame. */
static size_t name_the_gil(struct process *process, const struct pl_runtime_sample *sample)
{
    struct facts *facts = process->facts;
    size_t taken = 0, most = facts->places.count ? facts->places.items[0] : 0;
    while (taken < most && sample->frames->items[taken].module != process->host->module)
        PL_VEC_PUSH(&facts->woven, sample->frames->items[taken++]);
    struct pl_site_description gil = {PL_LANGUAGE_PYTHON, PL_LITERAL("[waiting for the GIL]")};
    if (facts->places.count)
        PL_VEC_PUSH(&facts->woven, pl_site_frame(pl_runtime_site(process->host, gil)));
    return taken;
}

static void add_frames(struct process *process, struct thread *thread, struct pl_runtime_sample *sample)
{
    struct facts *facts = process->facts;
    pl_py_weave(&facts->native, &facts->frames, &thread->has_strays, &facts->places);
    facts->woven.count = 0;
    size_t taken = sample->marks & PL_MARK_AWAITS_GIL ? name_the_gil(process, sample) : 0;
    for (size_t i = 0; i < facts->frames.count; i++) {
        const struct pl_py_frame *frame = &facts->frames.items[i];
        while (taken < facts->places.items[i])
            PL_VEC_PUSH(&facts->woven, sample->frames->items[taken++]);
        facts->awaiters.count = 0;
        if (frame->position.role == PL_PY_LOOP_CALLBACK && i)
            pl_py_tasks_add_awaiters(&process->tasks, frame->proc_addr, &facts->awaiters);
        for (size_t j = 0; j < facts->awaiters.count; j++)
            PL_VEC_PUSH(&facts->woven, pl_site_frame(facts->awaiters.items[j]));
        PL_VEC_PUSH(&facts->woven, pl_site_frame(frame->position.site));
    }
    if (facts->frames.count == PL_PY_FRAME_LIMIT)
        sample->result = PL_WALK_TOO_DEEP;
    while (taken < sample->frames->count && facts->frames.count < PL_PY_FRAME_LIMIT)
        PL_VEC_PUSH(&facts->woven, sample->frames->items[taken++]);
    pl_unwound_frames spare = *sample->frames;
    *sample->frames = facts->woven;
    facts->woven = spare;
}

static void end(void *self, struct pl_runtime_sample *sample)
{
    struct process *process = self;
    struct facts *facts = process->facts;
    find_evaluators(process, sample);
    bool evaluates = facts->native.evaluators.count;
    sample->needs_stop |= evaluates && !facts->image.trouble;
    if (facts->image.trouble || !sample->is_still) {
        if (evaluates)
            sample->trouble = facts->image.trouble
                                  ? facts->image.trouble
                                  : "they can be read only from a thread that is waiting, or that ptrace has stopped";
        return;
    }

    struct thread *thread = thread_for(process, sample->tid);
    pl_py_snapshot_begin(&facts->snapshot, &process->host->memory, &thread->likely);
    const struct pl_py_state *state = read_thread(process, thread, sample);
    if (state) {
        sample->marks |= pl_py_state_marks(&process->heap, process->runtime, state, &facts->frames, sample->input);
        add_frames(process, thread, sample);
    }
    pl_py_snapshot_list_used(&facts->snapshot, &thread->likely);
    if (state && sample->branches)
        add_suspended_tasks(process, state, sample);
}

const struct pl_runtime_type pl_runtime_python = {
    .name = "Python",
    .recognize = recognize,
    .forget = forget,
    .open = open_process,
    .close = close_process,
    .begin = begin,
    .visit = visit,
    .end = end,
    .thread_ends = thread_ends,
    .has_frames_on_heap = true,
};
