#include "sampling.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "../channel.h"
#include "../kernel.h"
#include "../mappings.h"
#include "../next.h"

#define LN_2 UINT64_C(2977044472) /* Times 2^32. */
enum {
    FRACTION_BITS = 24,
    NAME_EVERY = 64, /* Where every allocation is recorded. */
};

__thread struct pl_heap_thread pl_heap_thread;
static uint64_t interval;
static bool has_started;
/* In a page that any fork wipes: a child that no handler told us of mustn't write to its parent's area. */
static pid_t *process_id;
static pthread_key_t end_key;
static atomic_uint judged_version; /* Of the mappings, when the recorder last said whether to hold threads. */

static bool is_recording(void)
{
    return process_id && *process_id && pl_channel_is_open();
}

static void end_thread(void *unused)
{
    (void)unused;
    if (is_recording())
        pl_channel_note(PL_NOTE_ENDED);
    pl_heap_thread.is_known = false;
}

void pl_sampling_start(void)
{
    struct pl_heap_thread *thread = &pl_heap_thread;
    has_started = true;
    interval = pl_channel_invitation()->heap_interval;
    if (!process_id) {
        pid_t *page = pl_kernel_map(sizeof(pid_t), 0);
        if (!page || pthread_key_create(&end_key, end_thread))
            return;
        PL_SYSCALL(madvise, page, sizeof(pid_t), MADV_WIPEONFORK);
        process_id = page;
    }
    pl_chosen_reset(interval == 1);
    *thread = (struct pl_heap_thread){.stack = thread->stack};
    pl_sampling_begin_thread();
    *process_id = (pid_t)PL_SYSCALL(getpid);
}

void pl_sampling_begin_thread(void)
{
    pl_heap_thread.tid = (int)PL_SYSCALL(gettid);
}

void pl_sampling_refuse(void)
{
    has_started = true;
}

/* -ln(u) for a uniform u, times 2^FRACTION_BITS. Floating point would raise flags that the program may test, or trap.
 */
static uint64_t draw_exponential(struct pl_random *random)
{
    uint64_t bits = pl_random_next(random) | 1;
    int zeros = __builtin_clzll(bits);
    uint64_t fraction = bits << zeros >> 32, log2 = 0; /* From 1 to 2, times 2^31. */
    for (int i = 0; i < FRACTION_BITS; i++) {          /* To square it doubles its logarithm. */
        fraction = fraction * fraction >> 31;
        log2 = log2 << 1 | fraction >> 32;
        fraction >>= fraction >> 32;
    }
    return (((uint64_t)(zeros + 1) << FRACTION_BITS) - log2) * LN_2 >> 32;
}

/* Gaps have no memory, so a block of S bytes is chosen with chance 1 - e^(-S/interval), whatever came before it. */
static uint64_t draw_gap(struct pl_heap_thread *thread)
{
    return (draw_exponential(&thread->random) * interval >> FRACTION_BITS) + 1;
}

static struct pl_note_head *begin_note(struct pl_writer *writer, enum pl_note_kind kind)
{
    struct pl_heap_thread *thread = &pl_heap_thread;
    if (!thread->tid)
        pl_sampling_begin_thread();
    struct pl_note_head *head = pl_writer_begin_bare(writer, kind);
    if (head) {
        head->pid = *process_id;
        head->tid = thread->tid;
    }
    return head;
}

/* The context is of the caller, whose frame stays as it is until the recorder has read a thread that is held. */
__attribute__((noinline)) static void report(const ucontext_t *context, void *block, size_t size)
{
    struct pl_heap_thread *thread = &pl_heap_thread;
    unsigned version = pl_mappings_version();
    pl_mappings_report();
    struct pl_writer writer;
    struct pl_note_head *note = begin_note(&writer, PL_NOTE_ALLOCATED);
    if (!note)
        return;
    if (interval > 1 || thread->samples++ % NAME_EVERY == 0)
        PL_SYSCALL(prctl, PR_GET_NAME, note->name);
    struct pl_allocation_head *allocation = (struct pl_allocation_head *)(note + 1);
    struct pl_sample_head *sample = (struct pl_sample_head *)(allocation + 1);
    writer.first->size += sizeof(*allocation) + sizeof(*sample);
    bool is_held = version != judged_version || pl_channel_holds();
    *allocation = (struct pl_allocation_head){(uint64_t)block, size, is_held};
    *sample = (struct pl_sample_head){0};
    pl_copy(sample->registers, &context->uc_mcontext, sizeof(sample->registers));
    sample->segments[0] = pl_stack_copy(&writer, pl_context_sp(context), thread->stack);
    pl_writer_finish(&writer);
    if (is_held && pl_channel_flush())
        judged_version = version;
}

static void sample(void *block, size_t size)
{
    struct pl_heap_thread *thread = &pl_heap_thread;
    thread->is_busy = true;
    if (!thread->is_known)
        thread->is_known = !pthread_setspecific(end_key, thread);
    ucontext_t context;
    if (pl_chosen_add(block) && !getcontext(&context))
        report(&context, block, size);
    thread->is_busy = false;
}

void pl_sampling_at_gap_end(void *block, size_t size)
{
    struct pl_heap_thread *thread = &pl_heap_thread;
    if (thread->is_busy || !is_recording()) {
        if (has_started && !thread->is_busy) /* It is over for good. */
            thread->gap = UINT64_MAX;
        return;
    }
    if (interval > 1 && !thread->has_gap) { /* The first allocation has the same chance as any. */
        thread->random.state = pl_kernel_clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)PL_SYSCALL(gettid) << 40;
        thread->has_gap = true;
        thread->gap = draw_gap(thread);
        if (pl_sampling_passes(size))
            return;
    }
    sample(block, size);
    thread->gap = interval > 1 ? draw_gap(thread) : 0;
}

static void note_block(enum pl_note_kind kind, void *block)
{
    struct pl_writer writer;
    if (!begin_note(&writer, kind))
        return;
    pl_writer_add(&writer, &block, sizeof(block));
    pl_writer_finish(&writer);
}

bool pl_sampling_at_likely_free(void *block)
{
    if (!block || !pl_chosen_remove(block) || !is_recording())
        return false;
    note_block(PL_NOTE_FREED, block);
    return true;
}

void pl_sampling_keep(void *block)
{
    if (pl_chosen_add(block))
        note_block(PL_NOTE_KEPT, block);
}
