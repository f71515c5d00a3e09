#include "capture/perf/ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/perf/records.h"

int pl_perf_rings_add(struct pl_perf_rings *rings, int fd, size_t size, bool holds_samples)
{
    void *control = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return errno;
    PL_VEC_PUSH(&rings->rings, (struct pl_perf_ring){fd, control, size, .holds_samples = holds_samples});
    return 0;
}

void pl_perf_rings_fini(struct pl_perf_rings *rings)
{
    for (size_t i = 0; i < rings->rings.count; i++)
        munmap(rings->rings.items[i].control, (size_t)getpagesize() + rings->rings.items[i].size);
    free(rings->rings.items);
    pl_buffer_fini(&rings->unwrapped);
    *rings = (struct pl_perf_rings){0};
}

static struct pl_bytes data_of(const struct pl_perf_ring *ring)
{
    return pl_bytes_of((const char *)ring->control + getpagesize(), ring->size);
}

/* Records are whole words long, so a word never wraps. */
static uint64_t word_at(const struct pl_perf_ring *ring, uint64_t offset)
{
    return pl_bytes_uint_at(data_of(ring), (ring->tail + offset) & (ring->size - 1), 8);
}

static struct perf_event_header header_at_tail(const struct pl_perf_ring *ring)
{
    uint64_t word = word_at(ring, 0);
    struct perf_event_header header;
    memcpy(&header, &word, sizeof(header));
    return header;
}

static void note_next_time(struct pl_perf_ring *ring)
{
    ring->next_time_ns =
        ring->tail < ring->head ? word_at(ring, pl_perf_time_offset(header_at_tail(ring))) : UINT64_MAX;
}

static void read_one(struct pl_perf_rings *rings, struct pl_perf_ring *ring, pl_perf_record_visitor *visit, void *self)
{
    size_t size = header_at_tail(ring).size;
    struct pl_bytes record = pl_bytes_take(pl_bytes_skip(data_of(ring), ring->tail & (ring->size - 1)), size);
    if (record.size < size) {
        rings->unwrapped.size = 0;
        pl_buffer_add(&rings->unwrapped, record);
        pl_buffer_add(&rings->unwrapped, pl_bytes_take(data_of(ring), size - record.size));
        record = pl_buffer_bytes(&rings->unwrapped);
    }
    visit(self, record, ring->holds_samples);
    ring->tail = size ? ring->tail + size : ring->head;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    note_next_time(ring);
}

void pl_perf_rings_drain(struct pl_perf_rings *rings, pl_perf_record_visitor *visit, void *self)
{
    /* Whatever led to a record, such as the mapping of its code, was written before it, but perhaps to a ring that
     * we had already looked at. A second look finds it. */
    struct pl_perf_ring *first = rings->rings.items, *end = first + rings->rings.count;
    for (struct pl_perf_ring *ring = first; ring < end; ring++)
        ring->due = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (struct pl_perf_ring *ring = first; ring < end; ring++) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        note_next_time(ring);
    }
    for (;;) {
        struct pl_perf_ring *oldest = NULL;
        bool any_due = false;
        for (struct pl_perf_ring *ring = first; ring < end; ring++) {
            any_due |= ring->tail < ring->due;
            if (ring->tail < ring->head && (!oldest || ring->next_time_ns < oldest->next_time_ns))
                oldest = ring;
        }
        if (!any_due || !oldest)
            return;
        read_one(rings, oldest, visit, self);
    }
}
