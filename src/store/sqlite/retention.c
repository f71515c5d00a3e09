#include "store/sqlite/retention.h"

#include "base/clock.h"
#include "store/record.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/stack_blocks.h"

/* A collection reads every flush, so it waits until this part of them has gone. */
enum {
    COLLECT_ONE_IN = 8,
    SCRATCH_RECORDS = 1024,
};

/* A set of ids: a bit for each, in runs that exist only where some are. */
struct id_run {
    uint64_t first, bits[7];
};
enum {
    RUN_SIZE = 7 * 64
};
typedef PL_TABLE(struct id_run) id_set;

static void add_id(id_set *set, uint64_t id)
{
    uint32_t at = PL_TABLE_INTERN_KEY(set, (struct id_run){id - id % RUN_SIZE}, sizeof(id));
    set->items[at].bits[id % RUN_SIZE / 64] |= UINT64_C(1) << id % 64;
}

static bool has_id(const id_set *set, uint64_t id)
{
    uint64_t first = id - id % RUN_SIZE;
    uint32_t at = PL_TABLE_FIND(set, &first, sizeof(first));
    return at != PL_NO_ID && set->items[at].bits[id % RUN_SIZE / 64] >> id % 64 & 1;
}

struct used {
    id_set stacks, contexts, frames, texts;
};

/* A damaged flush can't be read anyway, so it keeps nothing alive, and doesn't stop the collection. */
static void mark_samples(struct pl_database *database, struct used *used)
{
    PL_AUTO_STORED_SAMPLES samples = {0};
    for (struct pl_rows *rows = PL_SELECT(database, "SELECT data FROM samples"); pl_rows_next(rows);) {
        pl_error_free(pl_stored_samples_unpack(pl_rows_bytes(rows, 0), &samples));
        for (size_t i = 0; i < samples.rows.count; i++) {
            add_id(&used->stacks, samples.rows.items[i].stack);
            if (!i || samples.rows.items[i].context != samples.rows.items[i - 1].context)
                add_id(&used->contexts, samples.rows.items[i].context);
        }
    }
}

/* Children come before their parents. Returns whether the block has changed. */
static bool sweep_block(struct pl_database *database, struct pl_stack_block *block, struct used *used)
{
    bool has_changed = false;
    for (size_t i = PL_BLOCK_STACKS; i--;) {
        struct pl_stored_stack *stack = &block->stacks[i];
        if (stack->frame && has_id(&used->stacks, block->first + i)) {
            add_id(&used->stacks, stack->parent);
            add_id(&used->frames, stack->frame);
        } else if (stack->frame) {
            if (pl_stack_is_branch(block->first + i, stack->parent))
                PL_CHANGE(database, "DELETE FROM branches WHERE parent = ? AND frame = ?", PL_NUMBER(stack->parent),
                          PL_NUMBER(stack->frame));
            stack->frame = 0;
            has_changed = true;
        }
    }
    return has_changed;
}

static void sweep_stacks(struct pl_database *database, struct used *used)
{
    for (uint64_t below = INT64_MAX; below && below <= INT64_MAX;) {
        struct pl_stack_block block;
        pl_stack_block_load(
            database, PL_ASK(database, "SELECT max(first) FROM stacks WHERE first < ?", PL_NUMBER(below)), &block);
        if (sweep_block(database, &block, used))
            pl_stack_block_save(database, &block);
        below = block.first;
    }
}

static bool mark_text(void *texts, uint64_t id, struct pl_bytes *text)
{
    add_id(texts, id);
    *text = PL_LITERAL("");
    return true;
}

/* Reading a record tells which texts it uses. SQLite lets the current row be deleted. */
static void sweep_records(struct pl_database *database, bool of_frames, struct used *used)
{
    const struct pl_text_numbers numbers = {.text_of = mark_text, .self = &used->texts};
    struct pl_rows *rows = of_frames ? PL_SELECT(database, "SELECT id, record FROM frames ORDER BY id")
                                     : PL_SELECT(database, "SELECT id, record FROM contexts ORDER BY id");
    PL_AUTO(pl_profile) scratch = NULL;
    for (size_t count = 0; pl_rows_next(rows); count++) {
        if (count % SCRATCH_RECORDS == 0) {
            pl_profile_free(scratch);
            scratch = pl_profile_new();
        }
        uint64_t id = pl_rows_number(rows, 0);
        struct pl_sample read;
        if (has_id(of_frames ? &used->frames : &used->contexts, id))
            pl_error_free(of_frames ? pl_record_read_frame(pl_rows_bytes(rows, 1), &numbers, scratch, &read.stack)
                                    : pl_record_read_context(pl_rows_bytes(rows, 1), &numbers, scratch, &read));
        else if (of_frames)
            PL_CHANGE(database, "DELETE FROM frames WHERE id = ?", PL_NUMBER(id));
        else
            PL_CHANGE(database, "DELETE FROM contexts WHERE id = ?", PL_NUMBER(id));
    }
}

static void collect(struct pl_database *database)
{
    struct used used = {0};
    mark_samples(database, &used);
    sweep_stacks(database, &used);
    sweep_records(database, true, &used);
    sweep_records(database, false, &used);
    for (struct pl_rows *rows = PL_SELECT(database, "SELECT id FROM texts ORDER BY id"); pl_rows_next(rows);) {
        if (!has_id(&used.texts, pl_rows_number(rows, 0)))
            PL_CHANGE(database, "DELETE FROM texts WHERE id = ?", PL_NUMBER(pl_rows_number(rows, 0)));
    }
    pl_database_run(database, "DELETE FROM series WHERE id NOT IN (SELECT series FROM flushes);"
                              "UPDATE upkeep SET collections = collections + 1, uncollected = 0;"
                              "PRAGMA incremental_vacuum");
    PL_TABLE_FINI(&used.stacks);
    PL_TABLE_FINI(&used.contexts);
    PL_TABLE_FINI(&used.frames);
    PL_TABLE_FINI(&used.texts);
}

static uint64_t count_flushes(struct pl_database *database)
{
    return PL_ASK(database, "SELECT count(*) FROM flushes");
}

/* At most `count` of those that began before then. */
static uint64_t drop_oldest(struct pl_database *database, uint64_t before_ns, uint64_t count)
{
#define OLDEST \
    "(SELECT id FROM flushes WHERE start_ns < ? AND id < (SELECT max(id) FROM flushes) ORDER BY start_ns, id LIMIT ?)"
    PL_CHANGE(database, "DELETE FROM samples WHERE flush IN " OLDEST, PL_NUMBER(before_ns), PL_NUMBER(count));
    return PL_CHANGE(database, "DELETE FROM flushes WHERE id IN " OLDEST, PL_NUMBER(before_ns), PL_NUMBER(count));
}

static uint64_t size_of(struct pl_database *database)
{
    return PL_ASK(database, "PRAGMA page_count") * PL_ASK(database, "PRAGMA page_size");
}

static void limit_age(struct pl_database *database, uint64_t before_ns)
{
    uint64_t dropped = drop_oldest(database, before_ns, INT64_MAX);
    if (!dropped)
        return;
    PL_CHANGE(database, "UPDATE upkeep SET uncollected = uncollected + ?", PL_NUMBER(dropped));
    if (PL_ASK(database, "SELECT uncollected FROM upkeep") * COLLECT_ONE_IN >= count_flushes(database))
        collect(database);
}

/* Stacks that newer flushes share stay, so it may take several rounds. */
static bool limit_size(struct pl_database *database, uint64_t limit)
{
    for (uint64_t size; (size = size_of(database)) > limit;) {
        double excess = 1 - (double)limit / (double)size + 1.0 / COLLECT_ONE_IN;
        uint64_t count = (uint64_t)((double)count_flushes(database) * PL_MIN(excess, 0.5)) + 1;
        if (!drop_oldest(database, INT64_MAX, count))
            return false;
        collect(database);
    }
    return true;
}

bool pl_retention_apply(struct pl_database *database, const struct pl_store_options *options, uint64_t now_unix_ns)
{
    if (options->keep_ns)
        limit_age(database, pl_excess(now_unix_ns, options->keep_ns));
    return !options->keep_size || limit_size(database, options->keep_size);
}
