/* Everything starts from the frames of the event loop, and each step is checked by the type that it arrives at. See
 * Modules/_asynciomodule.c. */
#include "runtime/python/tasks.h"

enum {
    /* Words after an object's header. */
    FUTURE_LOOP = 0,
    FUTURE_FIRST_CALLBACK = 1,
    FUTURE_MORE_CALLBACKS = 3,
    TASK_WORDS = 24,
    HANDLE_CALLBACK = 1,
    BUILTIN_DEFINITION = 0,
    BOUND_SELF = 1,
    PARTIAL_FUNCTION = 0,
    PARTIAL_ARGUMENTS = 1,

    PRIVATE_STATE_SIZE = 320,
    FEW = 8,
    DEPTH_LIMIT = 64,
    LISTED_LIMIT = 8 << 10,
    CHOSEN_LIMIT = 64,
};

void pl_py_tasks_fini(struct pl_py_tasks *tasks)
{
    free(tasks->listed.items);
    free(tasks->chosen.items);
    free(tasks->awaiters.items);
}

static uint64_t if_kind(struct pl_py_heap *heap, uint64_t object, enum pl_py_kind kind)
{
    return pl_py_kind_of(heap, object) == kind ? object : 0;
}

static uint64_t if_plain_future(struct pl_py_heap *heap, uint64_t object)
{
    enum pl_py_kind kind = pl_py_kind_of(heap, object);
    return kind == PL_PY_FUTURE || kind == PL_PY_GATHERING ? object : 0;
}

/* As opposed to the task's other methods, such as `cancel`. */
static bool is_wakeup(struct pl_py_heap *heap, uint64_t builtin)
{
    static const char wanted[] = "task_wakeup";
    char name[sizeof(wanted)];
    uint64_t name_addr = pl_py_word(heap, pl_py_member(heap, builtin, BUILTIN_DEFINITION), 0);
    return pl_py_snapshot_read(heap->snapshot, name_addr, name, sizeof(name)) && !memcmp(name, wanted, sizeof(name));
}

/* The task that a callback resumes. */
static uint64_t task_of(struct pl_py_heap *heap, uint64_t callback)
{
    enum pl_py_kind kind = pl_py_kind_of(heap, callback);
    if (kind == PL_PY_BUILTIN ? !is_wakeup(heap, callback) : kind != PL_PY_TASK_WRAPPER)
        return 0;
    return if_kind(heap, pl_py_member(heap, callback, kind == PL_PY_BUILTIN ? BOUND_SELF : 0), PL_PY_TASK);
}

/* The task or future that a callback passes a result on to. The program's own callbacks may hold futures for any
 * reason. */
static uint64_t receiver_of(struct pl_py_codes *codes, uint64_t callback)
{
    struct pl_py_heap *heap = codes->heap;
    const struct pl_py_layout *layout = heap->layout;
    uint64_t found = 0, cells;
    switch (pl_py_kind_of(heap, callback)) {
    case PL_PY_FUNCTION: /* gather, wait and shield */
        if (pl_py_codes_role(codes, callback) != PL_PY_RELAY)
            return 0;
        cells = pl_py_word(heap, callback, layout->function_closure);
        for (uint32_t i = 0; !found && i < FEW && i < pl_py_member(heap, cells, 0); i++)
            found = if_plain_future(heap, pl_py_member(heap, pl_py_word(heap, cells, layout->tuple_items + 8 * i), 0));
        return found;
    case PL_PY_PARTIAL: /* wait_for, before 3.12 */
        if (pl_py_codes_role(codes, pl_py_member(heap, callback, PARTIAL_FUNCTION)) != PL_PY_RELAY)
            return 0;
        return if_plain_future(heap,
                               pl_py_word(heap, pl_py_member(heap, callback, PARTIAL_ARGUMENTS), layout->tuple_items));
    case PL_PY_METHOD:
        return pl_py_attribute_of_kind(heap, if_kind(heap, pl_py_member(heap, callback, BOUND_SELF), PL_PY_TASK_GROUP),
                                       PL_PY_TASK);
    default:
        return task_of(heap, callback);
    }
}

/* Of several, the first that began to wait. */
static uint64_t awaiter_of(struct pl_py_codes *codes, uint64_t future)
{
    struct pl_py_heap *heap = codes->heap;
    for (size_t hops = 0; future && hops < FEW; hops++) {
        uint64_t more = pl_py_member(heap, future, FUTURE_MORE_CALLBACKS);
        uint64_t pairs = pl_py_word(heap, more, heap->layout->list_items);
        future = receiver_of(codes, pl_py_member(heap, future, FUTURE_FIRST_CALLBACK));
        for (uint32_t i = 0; !future && i < FEW && i < pl_py_member(heap, more, 0); i++)
            future = receiver_of(codes, pl_py_word(heap, pl_py_word(heap, pairs, 8 * i), heap->layout->tuple_items));
        if (pl_py_kind_of(heap, future) == PL_PY_TASK)
            return future;
    }
    return 0;
}

static uint64_t coroutine_of(struct pl_py_tasks *tasks, uint64_t task)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    /* It follows the future that the task waits for. An earlier field, the result, could be a coroutine too. */
    for (uint32_t i = FUTURE_MORE_CALLBACKS; !tasks->coroutine_offset && i < TASK_WORDS; i++) {
        uint64_t before = pl_py_member(heap, task, i - 1);
        if (if_kind(heap, pl_py_member(heap, task, i), PL_PY_COROUTINE) &&
            (if_plain_future(heap, before) || if_kind(heap, before, PL_PY_TASK)))
            tasks->coroutine_offset = heap->layout->object_head + 8 * i;
    }
    return tasks->coroutine_offset ? pl_py_word(heap, task, tasks->coroutine_offset) : 0;
}

static uint64_t frame_of(struct pl_py_heap *heap, uint64_t coroutine)
{
    if (pl_py_kind_of(heap, coroutine) == PL_PY_COROUTINE_WRAPPER)
        coroutine = pl_py_member(heap, coroutine, 0);
    enum pl_py_kind kind = pl_py_kind_of(heap, coroutine);
    if (kind != PL_PY_COROUTINE && kind != PL_PY_GENERATOR)
        return 0;
    return heap->layout->minor >= 11 ? coroutine + heap->layout->generator_frame
                                     : pl_py_word(heap, coroutine, heap->layout->generator_frame);
}

/* What a suspended frame awaits is on top of its values; since 3.15, under one more. */
static uint64_t awaited_by(struct pl_py_heap *heap, uint64_t frame)
{
    const struct pl_py_layout *layout = heap->layout;
    uint64_t top = pl_py_word(heap, frame, layout->frame_top);
    if (layout->frame_top == PL_PY_ABSENT)
        top = (layout->minor == 10 ? pl_py_word(heap, frame, layout->frame_values) : frame + layout->frame_locals) +
              8 * pl_py_uint(heap, frame, layout->frame_depth, 4);
    return pl_py_reference(heap, top - (layout->minor >= 15 ? 16 : 8), 0);
}

/* Innermost first. Returns false if there are none. */
static bool add_frames(struct pl_py_tasks *tasks, uint64_t task, pl_ids *sites)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    uint32_t found[DEPTH_LIMIT];
    size_t count = 0;
    for (uint64_t frame = frame_of(heap, coroutine_of(tasks, task));
         frame && count < DEPTH_LIMIT && (found[count] = pl_py_codes_locate(tasks->codes, frame).site); count++)
        frame = frame_of(heap, awaited_by(heap, frame));
    for (size_t i = count; i--;)
        PL_VEC_PUSH(sites, found[i]);
    return count;
}

static bool contains(const pl_py_addresses *list, uint64_t task)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == task)
            return true;
    }
    return false;
}

/* Appends them, the nearest first. */
static void list_awaiters(struct pl_py_codes *codes, uint64_t task, pl_py_addresses *out)
{
    uint64_t awaiter = task;
    for (size_t i = 0; i < DEPTH_LIMIT && (awaiter = awaiter_of(codes, awaiter)) && awaiter != task; i++)
        PL_VEC_PUSH(out, awaiter);
}

static void add_awaiters(struct pl_py_tasks *tasks, uint64_t task, pl_ids *sites)
{
    tasks->awaiters.count = 0;
    list_awaiters(tasks->codes, task, &tasks->awaiters);
    for (size_t i = 0; i < tasks->awaiters.count && add_frames(tasks, tasks->awaiters.items[i], sites);)
        i++;
}

void pl_py_tasks_add_awaiters(struct pl_py_tasks *tasks, uint64_t frame, pl_ids *sites)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    uint64_t handle = pl_py_reference(heap, frame, heap->layout->frame_locals);
    add_awaiters(tasks, task_of(heap, pl_py_member(heap, handle, HANDLE_CALLBACK)), sites);
}

/* Since 3.14: the first ring that follows the running loop, in the private part of the thread's state. */
static uint64_t find_ring(struct pl_py_heap *heap, const struct pl_py_state *state, uint64_t loop)
{
    uint64_t start = state->proc_addr + heap->layout->thread_size;
    bool is_past_loop = false;
    for (uint64_t at = start; at - start < PRIVATE_STATE_SIZE; at += 8) {
        uint64_t word = pl_py_word(heap, at, 0);
        if (is_past_loop && pl_py_word(heap, word, 8) == at)
            return at;
        is_past_loop |= word == loop;
    }
    return 0;
}

static void list_linked(struct pl_py_tasks *tasks, const struct pl_py_state *state, uint64_t loop)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    uint64_t head = find_ring(heap, state, loop);
    for (uint64_t link = pl_py_word(heap, head, 0); link && link != head && tasks->listed.count < LISTED_LIMIT;
         link = pl_py_word(heap, link, 0)) {
        for (uint32_t i = 1; !tasks->link_offset && i < TASK_WORDS; i++) {
            uint32_t offset = heap->layout->object_head + 8 * i;
            tasks->link_offset = if_kind(heap, link - offset, PL_PY_TASK) ? offset : 0;
        }
        if (!tasks->link_offset)
            return;
        PL_VEC_PUSH(&tasks->listed, link - tasks->link_offset);
    }
}

static void list_registered(struct pl_py_tasks *tasks, uint64_t frame)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    const struct pl_py_layout *layout = heap->layout;
    if (!if_kind(heap, tasks->registry, PL_PY_SET)) {
        uint64_t module = pl_py_global(heap, pl_py_word(heap, frame, layout->frame_globals), "tasks");
        uint64_t weak_set =
            pl_py_global(heap, pl_py_member(heap, module, 0), layout->minor >= 12 ? "_scheduled_tasks" : "_all_tasks");
        tasks->registry = pl_py_attribute_of_kind(heap, weak_set, PL_PY_SET);
    }
    uint64_t table = pl_py_word(heap, tasks->registry, layout->set_table);
    uint64_t mask = pl_py_word(heap, tasks->registry, layout->set_mask);
    for (uint32_t i = 0; i <= mask && i < 4 * LISTED_LIMIT && tasks->listed.count < LISTED_LIMIT; i++) {
        uint64_t task = pl_py_member(heap, pl_py_word(heap, table, 16 * i), 0);
        if (task)
            PL_VEC_PUSH(&tasks->listed, task);
    }
}

static bool waits_for_an_event(struct pl_py_tasks *tasks, uint64_t task, uint64_t loop)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    if (!if_kind(heap, task, PL_PY_TASK) || pl_py_member(heap, task, FUTURE_LOOP) != loop || !coroutine_of(tasks, task))
        return false;
    uint64_t future = pl_py_word(heap, task, tasks->coroutine_offset - 8);
    return future && !if_kind(heap, future, PL_PY_TASK) && !if_kind(heap, future, PL_PY_GATHERING);
}

static void choose(struct pl_py_tasks *tasks, uint64_t loop)
{
    pl_py_addresses *listed = &tasks->listed;
    tasks->chosen.count = 0;
    while (listed->count && tasks->chosen.count < CHOSEN_LIMIT) {
        uint64_t *drawn = &listed->items[pl_random_between(&tasks->random, 0, listed->count)];
        if (waits_for_an_event(tasks, *drawn, loop))
            PL_VEC_PUSH(&tasks->chosen, *drawn);
        *drawn = listed->items[--listed->count];
    }
}

void pl_py_tasks_add_suspended(struct pl_py_tasks *tasks, const struct pl_py_state *state, uint64_t frame,
                               struct pl_runtime_branches *branches)
{
    struct pl_py_heap *heap = tasks->codes->heap;
    uint64_t loop = pl_py_reference(heap, frame, heap->layout->frame_locals);
    tasks->listed.count = 0;
    if (heap->layout->thread_size != PL_PY_ABSENT)
        list_linked(tasks, state, loop);
    else
        list_registered(tasks, frame);
    choose(tasks, loop);

    /* A task in wait() or in a task group has a plain future too, but is seen in its children's branches. */
    pl_py_addresses *parents = &tasks->listed;
    parents->count = 0;
    for (size_t i = 0; i < tasks->chosen.count; i++)
        list_awaiters(tasks->codes, tasks->chosen.items[i], parents);
    for (size_t i = 0; i < tasks->chosen.count; i++) {
        uint64_t task = tasks->chosen.items[i];
        if (contains(parents, task) || !add_frames(tasks, task, &branches->sites))
            continue;
        add_awaiters(tasks, task, &branches->sites);
        PL_VEC_PUSH(&branches->ends, (uint32_t)branches->sites.count);
    }
}
