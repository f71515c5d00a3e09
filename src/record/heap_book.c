#include "record/heap_book.h"

#include <math.h>

#include "base/clock.h"
#include "base/pid_map.h"
#include "base/random.h"
#include "record/heap_blocks.h"

/* A process can claim any size. Past this sum its allocations are ignored, so that no total overflows. */
#define BYTES_LIMIT (INT64_C(1) << 60)

struct process {
    struct pl_heap_blocks blocks;
    /* What each thread has freed last, in case realloc() then fails. Threads are known only by the low bits of their
     * ids. */
    struct pl_heap_block last_freed[64];
};

struct pl_heap_book {
    struct pl_heap_sink sink;
    struct pl_tracker *tracker;
    struct pl_heap_sites *sites;
    uint64_t interval;
    struct pl_random random;
    int64_t weighed;
    pl_pid_map processes;
    /* Of processes that have ended. They count as in use until another allocates, so the last one's count to the end.
     */
    PL_VEC(struct pl_heap_blocks) orphans;
};

static struct pl_heap_amount amount_of(const struct pl_heap_block *block, int sign)
{
    return (struct pl_heap_amount){sign * block->bytes, sign * (int64_t)block->objects};
}

static void release_all(struct pl_heap_book *book, struct pl_heap_blocks *blocks)
{
    for (size_t i = 0; i < blocks->capacity; i++) {
        if (blocks->slots[i].proc_addr)
            pl_heap_sites_change(book->sites, blocks->slots[i].site, amount_of(&blocks->slots[i], -1));
    }
    free(blocks->slots);
}

/* Up or down by lot, so that the mean is kept. */
static int64_t round_fairly(struct pl_heap_book *book, double value)
{
    return (int64_t)(value + (double)(pl_random_next(&book->random) >> 11) / 0x1p53);
}

/* A block stands for as many as it takes, on average, for one of its size to be chosen. */
static struct pl_heap_block weigh(struct pl_heap_book *book, uint64_t proc_addr, uint64_t size)
{
    if (book->interval == 1)
        return (struct pl_heap_block){proc_addr, (int64_t)size, 1};
    double blocks = -1 / expm1(-(double)PL_MAX(size, UINT64_C(1)) / (double)book->interval);
    return (struct pl_heap_block){proc_addr, round_fairly(book, blocks * (double)size),
                                  (uint32_t)round_fairly(book, blocks)};
}

static bool release(struct pl_heap_book *book, struct process *process, uint64_t proc_addr, struct pl_heap_block *out)
{
    if (!pl_heap_blocks_remove(&process->blocks, proc_addr, out))
        return false;
    pl_heap_sites_change(book->sites, out->site, amount_of(out, -1));
    return true;
}

static void on_allocated(void *self, const struct pl_raw_sample *sample, uint64_t proc_addr, uint64_t size)
{
    struct pl_heap_book *book = self;
    while (book->orphans.count)
        release_all(book, &book->orphans.items[--book->orphans.count]);
    struct process *process = pl_pid_map_get(&book->processes, sample->thread.pid);
    if (!process)
        pl_pid_map_add(&book->processes, sample->thread.pid, process = PL_NEW(struct process));
    release(book, process, proc_addr, &(struct pl_heap_block){0}); /* It was freed by a way that we don't see. */
    struct pl_heap_block block = weigh(book, proc_addr, size);
    if (book->weighed > BYTES_LIMIT)
        return;
    book->weighed += block.bytes + block.objects;
    struct pl_tracked_stack stack = pl_tracker_unwind(book->tracker, sample);
    block.site = pl_heap_sites_find(book->sites, &stack, size);
    pl_heap_blocks_add(&process->blocks, block);
    pl_heap_sites_allocate(book->sites, block.site, amount_of(&block, 1), sample->time_ns);
}

static struct pl_heap_block *last_freed_by(struct process *process, pid_t tid)
{
    return &process->last_freed[(size_t)tid % PL_COUNT(process->last_freed)];
}

static void on_freed(void *self, struct pl_thread_id thread, uint64_t proc_addr)
{
    struct pl_heap_book *book = self;
    struct process *process = pl_pid_map_get(&book->processes, thread.pid);
    if (process && !release(book, process, proc_addr, last_freed_by(process, thread.tid)))
        last_freed_by(process, thread.tid)->proc_addr = 0;
}

static void on_kept(void *self, struct pl_thread_id thread, uint64_t proc_addr)
{
    struct pl_heap_book *book = self;
    struct process *process = pl_pid_map_get(&book->processes, thread.pid);
    struct pl_heap_block *block = process ? last_freed_by(process, thread.tid) : NULL;
    if (!block || block->proc_addr != proc_addr)
        return;
    release(book, process, proc_addr, &(struct pl_heap_block){0});
    pl_heap_blocks_add(&process->blocks, *block);
    pl_heap_sites_change(book->sites, block->site, amount_of(block, 1));
    block->proc_addr = 0;
}

static void on_left(void *self, pid_t pid, bool goes_on)
{
    struct pl_heap_book *book = self;
    PL_AUTO_FREE struct process *process = pl_pid_map_remove(&book->processes, pid);
    if (!process)
        return;
    const struct pl_heap_block *slots = process->blocks.slots;
    for (size_t i = 0; !goes_on && i < process->blocks.capacity; i++) {
        if (slots[i].proc_addr)
            pl_heap_sites_leave(book->sites, slots[i].site, amount_of(&slots[i], 1));
    }
    if (goes_on)
        release_all(book, &process->blocks);
    else
        PL_VEC_PUSH(&book->orphans, process->blocks);
}

struct pl_heap_book *pl_heap_book_new(struct pl_tracker *tracker, uint64_t interval)
{
    struct pl_heap_book *book = PL_NEW(struct pl_heap_book);
    *book = (struct pl_heap_book){
        {on_allocated, on_freed, on_kept, on_left, book}, tracker, pl_heap_sites_new(), interval, {pl_now_ns()}};
    return book;
}

void pl_heap_book_free(struct pl_heap_book *book)
{
    if (!book)
        return;
    while (book->processes.count)
        on_left(book, book->processes.items[0].id, false);
    for (size_t i = 0; i < book->orphans.count; i++)
        free(book->orphans.items[i].slots);
    free(book->orphans.items);
    free(book->processes.items);
    pl_heap_sites_free(book->sites);
    free(book);
}

const struct pl_heap_sink *pl_heap_book_sink(struct pl_heap_book *book)
{
    return &book->sink;
}

static void pin_last_freed(struct pl_heap_book *book)
{
    for (size_t i = 0; i < book->processes.count; i++) {
        const struct process *process = book->processes.items[i].object;
        for (size_t j = 0; j < PL_COUNT(process->last_freed); j++) {
            if (process->last_freed[j].proc_addr)
                pl_heap_sites_pin(book->sites, process->last_freed[j].site);
        }
    }
}

void pl_heap_book_add_rows(struct pl_heap_book *book, struct pl_batch *batch, enum pl_heap_report report)
{
    pin_last_freed(book);
    pl_heap_sites_add_rows(book->sites, batch, report);
}

void pl_heap_book_forget(struct pl_heap_book *book, const struct pl_frame_keeper *keeper)
{
    pin_last_freed(book);
    pl_heap_sites_forget(book->sites, keeper);
}
