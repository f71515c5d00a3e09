/* A process's area of shared memory, all the way to the sink. The input is a list of blocks, each with its links. */
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "capture/signal/family.h"
#include "capture/signal/note.h"
#include "fuzz.h"

static void on_created(void *self, struct pl_thread_id thread, struct pl_thread_id parent)
{
    if (thread.pid <= 0 || thread.tid <= 0 || parent.tid < 0)
        abort();
    *(uint64_t *)self += 1;
}

static void on_id(void *self, pid_t id)
{
    *(uint64_t *)self += (uint64_t)id;
}

static void on_named(void *self, struct pl_thread_id thread, const char *name)
{
    *(uint64_t *)self += (uint64_t)thread.tid + strlen(name);
}

static void on_mapped(void *self, struct pl_thread_id thread, const struct pl_mapping *mapping)
{
    on_named(self, thread, mapping->path);
}

static bool on_sampled(void *self, const struct pl_raw_sample *sample)
{
    uint8_t part[256];
    if (sample->stack.size)
        *(uint64_t *)self += pl_hash_bytes(sample->stack);
    for (size_t reg = 0; sample->memory && reg < PL_REG_COUNT; reg++)
        *(uint64_t *)self += pl_memory_read(sample->memory, sample->registers.value[reg], part, sizeof(part));
    return true;
}

static void on_charged(void *self, pid_t tid, uint64_t cpu_ns)
{
    *(uint64_t *)self += (uint64_t)tid + cpu_ns;
}

static void on_lost(void *self, uint64_t count)
{
    *(uint64_t *)self += count;
}

static void on_allocated(void *self, const struct pl_raw_sample *sample, uint64_t proc_addr, uint64_t size)
{
    if (!proc_addr || size >> 48)
        abort();
    on_sampled(self, sample);
}

static void on_block(void *self, struct pl_thread_id thread, uint64_t proc_addr)
{
    if (!proc_addr)
        abort();
    on_id(self, thread.tid);
}

static void on_left(void *self, pid_t pid, bool goes_on)
{
    on_id(self, pid + goes_on);
}

static enum pl_stop_need needs_no_stops(void *self, pid_t tid)
{
    on_id(self, tid);
    return PL_STOPS_NEEDLESS;
}

static union pl_area *build_area(struct pl_cursor *in)
{
    union pl_area *area = mmap(NULL, sizeof(*area), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        abort();
    area->newest = (unsigned)pl_cursor_uint(in, 2);
    for (struct pl_block *block = &area->blocks[1]; !in->failed && block < &area->blocks[64]; block++) {
        block->next = (uint32_t)pl_cursor_uint(in, 2);
        block->earlier = (uint32_t)pl_cursor_uint(in, 2);
        block->size = pl_cursor_uint(in, 2);
        struct pl_bytes bytes = pl_cursor_bytes(in, PL_MIN(block->size, sizeof(block->data)));
        if (bytes.size)
            memcpy(block->data, bytes.data, bytes.size);
    }
    return area;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t sum = 0;
    struct pl_sink sink = {on_created, on_id, on_named, on_mapped, on_id, on_sampled, on_charged, on_lost, NULL, &sum};
    struct pl_family *family = pl_family_new(4000000, &sink, NULL);
    struct pl_heap_sink heap = {on_allocated, on_block, on_block, on_left, &sum};
    struct pl_stop_advisor advisor = {needs_no_stops, &sum};
    if (size % 2)
        pl_family_follow_heap(family, &heap, &advisor);

    /* No process has this id. The hello's says whether it is in a namespace; the second hello is that of an exec. */
    struct pl_arrival arrival = {.pid = PL_ID_LIMIT - 1};
    for (int i = 0; i < 2; i++) {
        struct pl_cursor in = pl_cursor_over(pl_bytes_of(data, size));
        arrival.hello = (struct pl_hello){.pid = (int32_t)pl_cursor_uint(&in, 4), .is_fork = !i};
        arrival.area = build_area(&in);
        pl_family_admit(family, &arrival);
    }
    pl_family_settle(family, true);
    pl_family_free(family);
    return 0;
}
