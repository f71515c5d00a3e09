#include "runtime/python/weave.h"

enum {
    UNLINKED_CALLS_LIMIT = 2
};

size_t pl_py_count_entries(const pl_py_frames *frames)
{
    size_t entries = 0;
    for (size_t i = 0; i < frames->count; i++)
        entries += frames->items[i].is_entry;
    return entries;
}

/* Moves `*step` on to the machine frame that holds the address. */
static size_t place_by_address(const struct pl_py_native *native, uint64_t on_stack, size_t *step)
{
    for (; *step + 1 < native->steps.count; ++*step) {
        const struct pl_py_step *here = &native->steps.items[*step];
        if (on_stack >= here[0].sp && on_stack < here[1].sp)
            return here->index;
    }
    return native->count;
}

static size_t place_by_count(const struct pl_py_native *native, size_t evaluator)
{
    const pl_ids *evaluators = &native->evaluators;
    if (evaluator < evaluators->count)
        return evaluators->items[evaluator];
    return native->is_whole && evaluators->count ? evaluators->items[evaluators->count - 1] : native->count;
}

void pl_py_weave(const struct pl_py_native *native, const pl_py_frames *frames, bool *has_strays, pl_ids *out)
{
    /* One evaluator too many is the innermost, which has yet to link its frame in, or has unlinked it. But it
     * calls next to nothing then. */
    bool has_spare = native->is_whole && native->evaluators.count == pl_py_count_entries(frames) + 1;
    *has_strays |= has_spare && native->evaluators.items[0] > UNLINKED_CALLS_LIMIT;
    size_t evaluator = has_spare && !*has_strays;
    size_t step = 0, place = 0;
    out->count = 0;
    for (size_t i = 0; i < frames->count; i++) {
        const struct pl_py_frame *frame = &frames->items[i];
        if (!frame->is_entry)
            continue;
        size_t found =
            frame->on_stack ? place_by_address(native, frame->on_stack, &step) : place_by_count(native, evaluator);
        evaluator++;
        place = PL_MIN(PL_MAX(place, found), native->count);
        while (out->count <= i)
            PL_VEC_PUSH(out, (uint32_t)place);
    }
}
