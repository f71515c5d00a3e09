#include "capture/signal/area.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define READ_ONCE(field) (*(volatile __typeof__(field) *)&(field))

union pl_area *pl_area_map(int fd)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) || status.st_size != sizeof(union pl_area) ||
        fstatfs(fd, &system) || system.f_type != TMPFS_MAGIC) /* Huge pages can run out, and fault too. */
        return NULL;
    void *area = mmap(NULL, sizeof(union pl_area), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return area == MAP_FAILED ? NULL : area;
}

static void wake_writers(union pl_area *area)
{
    if (area->waiters)
        syscall(SYS_futex, &area->drains_done, FUTEX_WAKE, INT_MAX);
}

void pl_area_close(union pl_area *area)
{
    if (!area)
        return;
    area->closed = true;
    wake_writers(area);
    munmap(area, sizeof(*area));
}

/* Each block is read once at most, so links that go in circles end, and a drain's work is bounded. */
static bool is_new(uint64_t *seen, uint32_t block)
{
    uint64_t bit = UINT64_C(1) << block % PL_BLOCKS_IN_WORD;
    if (!block || block >= PL_BLOCK_COUNT || seen[block / PL_BLOCKS_IN_WORD] & bit)
        return false;
    seen[block / PL_BLOCKS_IN_WORD] |= bit;
    return true;
}

/* Appends the block's bytes, frees it, and returns the next. */
static uint32_t take_block(union pl_area *area, uint32_t index, struct pl_buffer *record)
{
    struct pl_block *block = &area->blocks[index];
    uint32_t next = READ_ONCE(block->next);
    pl_buffer_add(record, pl_bytes_take(pl_bytes_of(block->data, sizeof(block->data)), READ_ONCE(block->size)));
    atomic_fetch_and(&area->used[index / PL_BLOCKS_IN_WORD], ~(UINT64_C(1) << index % PL_BLOCKS_IN_WORD));
    return next;
}

static void take_records(union pl_area *area, struct pl_buffer *scratch, pl_record_visitor *visit, void *self)
{
    if (!area->newest)
        return;
    uint64_t seen[PL_BLOCK_COUNT / PL_BLOCKS_IN_WORD] = {0};
    uint32_t firsts[PL_BLOCK_COUNT];
    size_t count = 0;
    for (uint32_t at = atomic_exchange(&area->newest, 0); is_new(seen, at); at = READ_ONCE(area->blocks[at].earlier))
        firsts[count++] = at;
    while (count--) {
        scratch->size = 0;
        for (uint32_t at = firsts[count]; is_new(seen, at = take_block(area, at, scratch));)
            continue;
        visit(self, pl_buffer_bytes(scratch));
    }
}

void pl_area_drain(union pl_area *area, struct pl_buffer *scratch, pl_record_visitor *visit, void *self)
{
    area->knocked = false;
    unsigned drain = ++area->drains_begun;
    take_records(area, scratch, visit, self);
    area->drains_done = drain;
    wake_writers(area);
}
