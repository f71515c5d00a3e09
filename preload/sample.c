#include "sample.h"

#include "channel.h"
#include "go.h"
#include "kernel.h"
#include "mappings.h"

enum {
    FRAME_CHAIN_LIMIT = 256,
    GO_FRAME_SIZE = 2 << 10, /* The unwinder may look this far below the frame pointer of a goroutine. */
};

struct copy {
    struct pl_writer writer;
    struct pl_sample_head *head;
    size_t segment_count;
    struct pl_stack_bounds known;
};

static void add_stack(struct copy *copy, uint64_t sp, struct pl_stack_bounds bounds)
{
    copy->head->segments[copy->segment_count++] = pl_stack_copy(&copy->writer, sp, bounds);
}

/* The context that the kernel saved on entering the alternate stack: it names that stack, and is the highest. */
static const ucontext_t *find_entry(const stack_t *alternate, uint64_t sp)
{
    uint64_t top = (uint64_t)alternate->ss_sp + alternate->ss_size;
    for (uint64_t at = (top - PL_KERNEL_CONTEXT_SIZE) & -UINT64_C(16); at >= sp; at -= 16) {
        const ucontext_t *context = (const ucontext_t *)at;
        if (context->uc_stack.ss_sp == alternate->ss_sp && context->uc_stack.ss_size == alternate->ss_size &&
            pl_context_is_plausible(context, top - at))
            return context;
    }
    return NULL;
}

/* Go runs its scheduler on another stack than the goroutine's. Returns where frame pointers lead out of the last
 * segment, or 0. */
static uint64_t find_goroutine(const struct copy *copy, uint64_t fp)
{
    size_t offset = sizeof(struct pl_note_head) + sizeof(struct pl_sample_head);
    const struct pl_segment *last = copy->head->segments;
    for (; last < &copy->head->segments[copy->segment_count - 1]; last++)
        offset += last->size;
    for (int depth = 0; depth < FRAME_CHAIN_LIMIT; depth++) {
        if (fp < last->proc_addr || fp - last->proc_addr + sizeof(struct pl_frame_record) > last->size)
            return fp;
        pl_writer_peek(&copy->writer, offset + (fp - last->proc_addr), &fp, sizeof(fp));
    }
    return 0;
}

static void add_stacks(struct copy *copy, const ucontext_t *context)
{
    const stack_t *alternate = &context->uc_stack;
    struct pl_stack_bounds bounds = {(uint64_t)alternate->ss_sp, (uint64_t)alternate->ss_sp + alternate->ss_size};
    if (pl_stack_holds(bounds, pl_context_sp(context))) {
        add_stack(copy, pl_context_sp(context), bounds);
        context = find_entry(alternate, pl_context_sp(context));
        if (!context)
            return;
    }
    add_stack(copy, pl_context_sp(context) - (pl_go_is_present() ? PL_LIVE_BELOW_SP : 0), copy->known);
    uint64_t fp = pl_go_is_present() ? find_goroutine(copy, pl_context_fp(context)) : 0;
    if (fp > GO_FRAME_SIZE)
        add_stack(copy, fp - GO_FRAME_SIZE, copy->known);
}

void pl_sample_take(struct pl_thread *thread, uint64_t span_ns, const ucontext_t *context)
{
    pl_mappings_report();
    struct copy copy = {.known = thread->stack};
    struct pl_note_head *note = pl_writer_begin(&copy.writer, PL_NOTE_SAMPLE);
    if (!note)
        return;
    note->span_us = (uint32_t)(span_ns / 1000);
    copy.head = (struct pl_sample_head *)(note + 1);
    copy.writer.first->size += sizeof(*copy.head);
    pl_copy(copy.head->registers, &context->uc_mcontext, sizeof(gregset_t));
    copy.head->in_syscall = pl_context_is_surely_in_syscall(context);
    add_stacks(&copy, context);
    for (size_t i = copy.segment_count; i < PL_SEGMENT_LIMIT; i++)
        copy.head->segments[i] = (struct pl_segment){0};
    pl_writer_finish(&copy.writer);
    thread->is_known = true;
}
