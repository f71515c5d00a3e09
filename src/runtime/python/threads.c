#include "runtime/python/threads.h"

#include <linux/futex.h>

enum {
    STATE_LIMIT = 8 << 10,
    HANDLER_LIMIT = 64,
    /* In the C library's record of a thread, which starts with its own address. */
    GLIBC_SELF = 16,
    GLIBC_TID = 720,
    MUSL_TID = 48,
};

/* Python's own copy of the id came with 3.11, and isn't renewed at once after a fork. The kernel renews glibc's. */
static pid_t tid_of(struct pl_py_heap *heap, const struct pl_py_state *state)
{
    uint64_t tid = 0;
    if (pl_py_word(heap, state->pthread, GLIBC_SELF) == state->pthread)
        tid = pl_py_uint(heap, state->pthread, GLIBC_TID, 4);
    if (!tid)
        tid = pl_py_word(heap, state->proc_addr, heap->layout->thread_tid);
    if (!tid && pl_py_word(heap, state->pthread, 0) == state->pthread)
        tid = pl_py_uint(heap, state->pthread, MUSL_TID, 4);
    return (pid_t)tid;
}

bool pl_py_states_list(struct pl_py_heap *heap, uint64_t runtime, pl_py_states *out)
{
    const struct pl_py_layout *layout = heap->layout;
    uint64_t interpreter;
    out->count = 0;
    if (!pl_py_snapshot_read(heap->snapshot, runtime + layout->runtime_interpreters, &interpreter, sizeof(interpreter)))
        return false;
    for (size_t steps = 0; interpreter && steps++ < STATE_LIMIT;) {
        struct pl_py_state state = {pl_py_word(heap, interpreter, layout->interpreter_threads),
                                    .interpreter = interpreter};
        for (; state.proc_addr && steps++ < STATE_LIMIT;
             state.proc_addr = pl_py_word(heap, state.proc_addr, layout->thread_next)) {
            state.pthread = pl_py_word(heap, state.proc_addr, layout->thread_pthread);
            state.tid = tid_of(heap, &state);
            PL_VEC_PUSH(out, state);
        }
        interpreter = pl_py_word(heap, interpreter, layout->interpreter_next);
    }
    return true;
}

/* A thread's successor often gets both its pthread and its state's memory. */
bool pl_py_state_is_current(struct pl_py_heap *heap, const struct pl_py_state *state)
{
    return pl_py_word(heap, state->proc_addr, heap->layout->thread_pthread) == state->pthread &&
           pl_py_word(heap, state->proc_addr, heap->layout->thread_interpreter) == state->interpreter &&
           tid_of(heap, state) == state->tid;
}

/* The thread stands still, but perhaps halfway through linking a frame in or out. */
bool pl_py_state_frames(struct pl_py_codes *codes, const struct pl_py_state *state, pl_py_frames *frames)
{
    struct pl_py_heap *heap = codes->heap;
    const struct pl_py_layout *layout = heap->layout;
    uint64_t frame = pl_py_word(heap, state->proc_addr, layout->thread_frame);
    if (layout->cframe_frame != PL_PY_ABSENT)
        frame = pl_py_word(heap, frame, layout->cframe_frame);

    size_t first = frames->count;
    for (uint64_t steps = 1, milestone = 0; frame && frames->count < PL_PY_FRAME_LIMIT; steps++) {
        uint64_t previous;
        if (frame == milestone ||
            !pl_py_snapshot_read(heap->snapshot, frame + layout->frame_previous, &previous, sizeof(previous)))
            return false;
        struct pl_py_frame *last = frames->count > first ? &frames->items[frames->count - 1] : NULL;
        if (pl_py_uint(heap, frame, layout->frame_owner, 1) < layout->least_entry_owner) {
            struct pl_py_position position = pl_py_codes_locate(codes, frame);
            bool is_entry = layout->minor < 11 || pl_py_uint(heap, frame, layout->frame_is_entry, 1);
            if (position.site)
                PL_VEC_PUSH(frames, (struct pl_py_frame){frame, position, is_entry});
            else if (position.role != PL_PY_SHIM)
                return false;
        } else if (last && !last->is_entry) {
            last->is_entry = true;
            last->on_stack = frame;
        }
        milestone = steps & (steps - 1) ? milestone : frame; /* Brent's way of finding a cycle. */
        frame = previous;
    }
    if (frames->count == PL_PY_FRAME_LIMIT)
        frames->items[frames->count - 1].is_entry = true;
    return frames->count == first || frames->items[frames->count - 1].is_entry;
}

static bool has_exception(struct pl_py_heap *heap, const struct pl_py_state *state)
{
    const struct pl_py_layout *layout = heap->layout;
    uint64_t handler = pl_py_word(heap, state->proc_addr, layout->thread_handled);
    for (size_t i = 0; handler && i < HANDLER_LIMIT; i++) { /* Each running generator adds one. */
        uint64_t value = pl_py_word(heap, handler, layout->handled_value);
        if (value && pl_py_kind_of(heap, value) != PL_PY_NONE)
            return true;
        handler = pl_py_word(heap, handler, layout->handled_previous);
    }
    return pl_py_word(heap, state->proc_addr, layout->thread_raised);
}

/* The function that waits has no name in a stripped file, but the futex is inside the GIL. */
static bool waits_within(const struct pl_unwind_input *input, uint64_t proc_addr, uint64_t size)
{
    int operation = (int)input->registers->value[PL_REG_SECOND_ARGUMENT] & FUTEX_CMD_MASK;
    return proc_addr && input->in_syscall && input->registers->value[PL_REG_FIRST_ARGUMENT] - proc_addr < size &&
           (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

/* Only since 3.15 does the collector say which thread runs it. Without the GIL, the others sleep for most of that time.
 */
static bool is_the_collector(struct pl_py_heap *heap, uint64_t gc, const pl_py_frames *frames,
                             const struct pl_unwind_input *input, bool holds_gil)
{
    uint64_t starter = pl_py_word(heap, gc, heap->layout->gc_frame);
    for (size_t i = 0; starter && i < frames->count; i++) {
        if (frames->items[i].proc_addr == starter)
            return true;
    }
    return !starter && (holds_gil || (heap->layout->is_free_threaded && !input->in_syscall));
}

uint32_t pl_py_state_marks(struct pl_py_heap *heap, uint64_t runtime, const struct pl_py_state *state,
                           const pl_py_frames *frames, const struct pl_unwind_input *input)
{
    const struct pl_py_layout *layout = heap->layout;
    uint64_t gil = layout->runtime_gil != PL_PY_ABSENT ? runtime + layout->runtime_gil
                                                       : pl_py_word(heap, state->interpreter, layout->interpreter_gil);
    bool holds = pl_py_uint(heap, gil, layout->gil_locked, 4) == 1 &&
                 pl_py_word(heap, gil, layout->gil_holder) == state->proc_addr;
    uint64_t gc = state->interpreter + layout->interpreter_gc;
    bool collects = pl_py_uint(heap, gc, layout->gc_collecting, 4) && is_the_collector(heap, gc, frames, input, holds);
    uint32_t marks = (collects ? PL_MARK_COLLECTS : 0) | (has_exception(heap, state) ? PL_MARK_HANDLES_EXCEPTION : 0);
    return marks | (waits_within(input, gil, layout->gil_size) ? PL_MARK_AWAITS_GIL : holds ? PL_MARK_HOLDS_GIL : 0);
}
