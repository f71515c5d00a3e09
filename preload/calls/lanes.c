#include "lanes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "../kernel.h"
#include "cache.h"

enum {
    LANES_TRIED = 16, /* So about one in this many is left idle. */
    FIRST_ROW_BITS = 6,
};

static long own_pid;

void pl_lanes_note_process(void)
{
    own_pid = PL_SYSCALL(getpid);
}

uint64_t pl_lanes_pid_namespace(void)
{
    struct stat status;
    status.st_ino = 0;
    PL_SYSCALL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status);
    return status.st_ino;
}

static bool has_ended(uint64_t owner, uint64_t pid_namespace)
{
    return owner && owner >> 32 == pid_namespace && PL_SYSCALL(tkill, (uint32_t)owner, 0) == -ESRCH;
}

bool pl_lanes_claim(struct pl_counts_area *area, uint32_t *lane)
{
    uint64_t pid_namespace = pl_lanes_pid_namespace(), self = 0;
    /* After vfork(), the parent's thread will go on with the lane that its child has claimed. */
    if (pid_namespace && (!own_pid || own_pid == PL_SYSCALL(getpid)))
        self = pid_namespace << 32 | (uint32_t)PL_SYSCALL(gettid);

    uint64_t count = pl_counts_in_use(&area->lane_count, PL_COUNTS_LANE_LIMIT);
    for (uint64_t tried = 0; tried < count && tried < LANES_TRIED; tried++) {
        *lane = (uint32_t)(area->next_lane++ % count);
        uint64_t owner = area->lanes[*lane].owner;
        if (has_ended(owner, pid_namespace) && atomic_compare_exchange_strong(&area->lanes[*lane].owner, &owner, self))
            return true;
    }
    uint64_t fresh = area->lane_count++;
    if (fresh >= PL_COUNTS_LANE_LIMIT)
        return false;
    *lane = (uint32_t)fresh;
    area->lanes[fresh].owner = self;
    return true;
}

static uint32_t rows_in(uint32_t table)
{
    return UINT32_C(1) << (FIRST_ROW_BITS + table);
}

/* The key's row in that table, or the empty one where it belongs. */
static struct pl_counts_row *find(struct pl_counts_area *area, const struct pl_counts_lane *lane, uint32_t table,
                                  const struct pl_counts_key *key)
{
    uint64_t hash = (key->from * PL_HASH_FACTOR + key->hook) * PL_HASH_FACTOR;
    for (uint64_t at = hash >> (64 - FIRST_ROW_BITS - table);; at++) {
        struct pl_counts_row *row = &area->rows[lane->first_rows[table] + (at & (rows_in(table) - 1))];
        if (!row->calls ||
            (row->key.from == key->from && row->key.hook == key->hook && row->key.function == key->function))
            return row;
    }
}

/* The process may be killed between any two steps, and the lane's next owner must find it sound. */
static bool add_table(struct pl_counts_area *area, volatile struct pl_counts_lane *lane)
{
    uint32_t table = lane->table_count;
    if (table == PL_COUNTS_TABLES)
        return false;
    uint64_t first = atomic_fetch_add(&area->row_count, rows_in(table));
    if (first + rows_in(table) > PL_COUNTS_ROW_LIMIT)
        return false;
    lane->first_rows[table] = (uint32_t)first;
    lane->table_count = table + 1;
    lane->in_last = 0;
    return true;
}

_Atomic uint64_t *pl_lanes_counter(struct pl_counts_area *area, uint32_t index, const struct pl_counts_key *key)
{
    struct pl_counts_lane *lane = &area->lanes[index];
    for (uint32_t table = lane->table_count; table--;) {
        struct pl_counts_row *row = find(area, lane, table, key);
        if (row->calls)
            return &row->calls;
    }
    bool has_room = lane->table_count && lane->in_last < rows_in(lane->table_count - 1) / 4 * 3;
    if (!has_room && !add_table(area, lane))
        return NULL;
    lane->in_last++;
    struct pl_counts_row *row = find(area, lane, lane->table_count - 1, key);
    row->key.from = key->from;
    row->key.hook = key->hook;
    row->key.function = key->function;
    return &row->calls;
}
