#include "store/sqlite/symbols.h"

#include <inttypes.h>

#include "store/sqlite/stack_blocks.h"

struct block {
    uint32_t in_profile[PL_BLOCK_STACKS]; /* Or 0. */
    struct pl_stack_block stored;
};

struct known {
    uint64_t id;
    union {
        uint32_t in_profile;
        struct pl_sample sample;
        struct block *block;
    };
};

typedef PL_TABLE(struct known) known_table;

struct pl_stored_symbols {
    struct pl_database *database;
    struct pl_profile *profile;
    struct pl_text_numbers numbers;
    known_table texts, frames, contexts, blocks;
    struct known last_block;
    PL_VEC(uint64_t) path;
};

static struct known *find(const known_table *table, uint64_t id)
{
    uint32_t at = PL_TABLE_FIND(table, &id, sizeof(id));
    return at == PL_NO_ID ? NULL : &table->items[at];
}

static struct known *keep(known_table *table, struct known known)
{
    uint32_t at = PL_TABLE_INTERN_KEY(table, known, sizeof(known.id));
    return &table->items[at];
}

static void report_missing(struct pl_stored_symbols *symbols, const char *what, uint64_t id)
{
    pl_database_fail(symbols->database, pl_error_new(PL_ERR_CORRUPT, "%s %" PRIu64 " is missing", what, id));
}

/* The one column of the row with this id. */
static struct pl_bytes fetch(struct pl_stored_symbols *symbols, struct pl_rows *rows, const char *what, uint64_t id)
{
    if (pl_rows_next(rows))
        return pl_rows_bytes(rows, 0);
    report_missing(symbols, what, id);
    return PL_LITERAL("");
}

static bool text_of(void *self, uint64_t id, struct pl_bytes *text)
{
    struct pl_stored_symbols *symbols = self;
    struct known *known = find(&symbols->texts, id);
    if (!known) {
        struct pl_rows *rows = PL_SELECT(symbols->database, "SELECT text, hash FROM texts WHERE id = ?", PL_NUMBER(id));
        struct pl_bytes stored = fetch(symbols, rows, "text", id);
        if (pl_database_has_failed(symbols->database) ||
            (uint32_t)pl_hash_bytes(stored) != (uint32_t)pl_rows_number(rows, 1))
            return false;
        known = keep(&symbols->texts, (struct known){id, {pl_profile_add_bytes(symbols->profile, stored)}});
    }
    *text = pl_profile_bytes(symbols->profile, known->in_profile);
    return true;
}

struct pl_stored_symbols *pl_stored_symbols_new(struct pl_database *database, struct pl_profile *profile)
{
    struct pl_stored_symbols *symbols = PL_NEW(struct pl_stored_symbols);
    *symbols = (struct pl_stored_symbols){database, profile, {.text_of = text_of, .self = symbols}};
    return symbols;
}

void pl_stored_symbols_free(struct pl_stored_symbols *symbols)
{
    if (!symbols)
        return;
    for (size_t i = 0; i < symbols->blocks.count; i++)
        free(symbols->blocks.items[i].block);
    PL_TABLE_FINI(&symbols->texts);
    PL_TABLE_FINI(&symbols->frames);
    PL_TABLE_FINI(&symbols->contexts);
    PL_TABLE_FINI(&symbols->blocks);
    free(symbols->path.items);
    free(symbols);
}

static uint32_t frame_of(struct pl_stored_symbols *symbols, uint64_t id)
{
    const struct known *known = find(&symbols->frames, id);
    if (known)
        return known->in_profile;
    struct pl_rows *rows = PL_SELECT(symbols->database, "SELECT record FROM frames WHERE id = ?", PL_NUMBER(id));
    struct known frame = {id};
    pl_database_fail(symbols->database, pl_record_read_frame(fetch(symbols, rows, "frame", id), &symbols->numbers,
                                                             symbols->profile, &frame.in_profile));
    return keep(&symbols->frames, frame)->in_profile;
}

struct pl_sample pl_stored_context(struct pl_stored_symbols *symbols, uint64_t id)
{
    const struct known *known = find(&symbols->contexts, id);
    if (known)
        return known->sample;
    struct pl_rows *rows = PL_SELECT(symbols->database, "SELECT record FROM contexts WHERE id = ?", PL_NUMBER(id));
    struct known context = {id, .sample = {0}};
    pl_database_fail(symbols->database, pl_record_read_context(fetch(symbols, rows, "context", id), &symbols->numbers,
                                                               symbols->profile, &context.sample));
    return keep(&symbols->contexts, context)->sample;
}

static struct block *fetch_block(struct pl_stored_symbols *symbols, uint64_t first)
{
    struct block *block = PL_NEW(struct block);
    pl_stack_block_load(symbols->database, first, &block->stored);
    return block;
}

static struct block *block_of(struct pl_stored_symbols *symbols, uint64_t id)
{
    uint64_t first = id - id % PL_BLOCK_STACKS;
    if (!symbols->last_block.block || symbols->last_block.id != first) {
        const struct known *known = find(&symbols->blocks, first);
        symbols->last_block =
            *(known ? known : keep(&symbols->blocks, (struct known){first, .block = fetch_block(symbols, first)}));
    }
    return symbols->last_block.block;
}

uint32_t pl_stored_stack(struct pl_stored_symbols *symbols, uint64_t id)
{
    uint32_t stack = 0;
    symbols->path.count = 0;
    while (id && !(stack = block_of(symbols, id)->in_profile[id % PL_BLOCK_STACKS])) {
        struct pl_stored_stack stored = block_of(symbols, id)->stored.stacks[id % PL_BLOCK_STACKS];
        if (!stored.frame) {
            report_missing(symbols, "stack", id);
            return 0;
        }
        PL_VEC_PUSH(&symbols->path, id);
        id = stored.parent;
    }
    while (symbols->path.count) {
        id = symbols->path.items[--symbols->path.count];
        struct block *block = block_of(symbols, id);
        stack = pl_profile_add_stack(symbols->profile, stack,
                                     frame_of(symbols, block->stored.stacks[id % PL_BLOCK_STACKS].frame));
        block->in_profile[id % PL_BLOCK_STACKS] = stack;
    }
    return stack;
}
