/* The kernel's records. The sink reads all that it is given. */
#include "base/hash.h"
#include "capture/perf/records.h"
#include "fuzz.h"

static void on_created(void *self, struct pl_thread_id thread, struct pl_thread_id parent)
{
    *(uint64_t *)self += (uint64_t)thread.tid + (uint64_t)parent.tid;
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
    *(uint64_t *)self += pl_hash_bytes(mapping->build_id);
}

static bool on_sampled(void *self, const struct pl_raw_sample *sample)
{
    PL_AUTO_BUFFER all = copy_of(sample->stack.data, sample->stack.size);
    pl_buffer_add(&all, sample->kernel_chain);
    pl_buffer_add(&all, sample->user_chain);
    *(uint64_t *)self += all.size;
    return true;
}

static void on_lost(void *self, uint64_t count)
{
    *(uint64_t *)self += count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t sum = 0;
    struct pl_sink sink = {on_created, on_id, on_named, on_mapped, on_id, on_sampled, NULL, on_lost, NULL, &sum};
    pl_perf_record_report(pl_bytes_of(data, size), true, &sink);
    return 0;
}
