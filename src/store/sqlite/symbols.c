#include "store/sqlite/symbols.h"

#include <inttypes.h>

#include "store/sqlite/stack_blocks.h"

enum {
    RECENT_SIZE = 1 << 16
};

struct known {
    uint64_t id;
    union {
        uint32_t in_profile;
        struct pl_sample sample;
        size_t first_place; /* Of a block. */
    };
};

typedef PL_TABLE(struct known) known_table;

/* A cache in front of a table. The store gives ids in turn, so their low bits tell most apart without hashing. */
struct recent {
    uint64_t key_plus_one;
    size_t value;
};

struct pl_stored_symbols {
    struct pl_database *database;
    struct pl_profile *profile;
    struct pl_text_numbers numbers;
    known_table texts, frames, contexts, blocks;
    /* Each stack of the blocks that have been loaded has a place in these. */
    PL_VEC(struct pl_stored_stack) stored;
    pl_ids in_profile; /* Or 0. */
    PL_VEC(size_t) path;
    bool has_equal_frames;
    struct recent recent_blocks[RECENT_SIZE], recent_frames[RECENT_SIZE];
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
    symbols->database = database;
    symbols->profile = profile;
    symbols->numbers = (struct pl_text_numbers){.text_of = text_of, .self = symbols};
    return symbols;
}

void pl_stored_symbols_free(struct pl_stored_symbols *symbols)
{
    if (!symbols)
        return;
    PL_TABLE_FINI(&symbols->texts);
    PL_TABLE_FINI(&symbols->frames);
    PL_TABLE_FINI(&symbols->contexts);
    PL_TABLE_FINI(&symbols->blocks);
    free(symbols->stored.items);
    pl_ids_fini(&symbols->in_profile);
    free(symbols->path.items);
    free(symbols);
}

/* The store holds each stack once, so the profile needn't look for an equal one, nor keep an index to do so. But frames
 * that differ only in their source's digest are one in the profile, and from then on it must. */
static void note_equal_frames(struct pl_stored_symbols *symbols)
{
    struct pl_profile *profile = symbols->profile;
    for (uint32_t i = 1; !symbols->has_equal_frames && i < profile->stacks.count; i++) {
        if (pl_stack_is_branch(i, profile->stacks.items[i].parent))
            pl_index_add(&profile->stacks.index, pl_hash_key(&profile->stacks.items[i], sizeof(struct pl_stack)), i);
    }
    symbols->has_equal_frames = true;
}

static uint32_t add_stack(struct pl_stored_symbols *symbols, uint32_t parent, uint32_t frame)
{
    if (symbols->has_equal_frames)
        return pl_profile_add_stack(symbols->profile, parent, frame);
    return (uint32_t)PL_VEC_PUSH(&symbols->profile->stacks, (struct pl_stack){parent, frame});
}

static size_t frame_of(struct pl_stored_symbols *symbols, uint64_t id)
{
    const struct known *known = find(&symbols->frames, id);
    if (known)
        return known->in_profile;
    struct pl_rows *rows = PL_SELECT(symbols->database, "SELECT record FROM frames WHERE id = ?", PL_NUMBER(id));
    struct known frame = {id};
    size_t count = symbols->profile->frames.count;
    pl_database_fail(symbols->database, pl_record_read_frame(fetch(symbols, rows, "frame", id), &symbols->numbers,
                                                             symbols->profile, &frame.in_profile));
    if (frame.in_profile < count)
        note_equal_frames(symbols);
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

static size_t first_place_of(struct pl_stored_symbols *symbols, uint64_t block_number)
{
    const struct known *known = find(&symbols->blocks, block_number);
    if (known)
        return known->first_place;
    struct pl_stack_block block;
    pl_stack_block_load(symbols->database, block_number * PL_BLOCK_STACKS, &block);
    size_t place = symbols->stored.count;
    PL_VEC_RESIZE(&symbols->stored, place + PL_BLOCK_STACKS);
    PL_VEC_RESIZE(&symbols->in_profile, place + PL_BLOCK_STACKS);
    memcpy(symbols->stored.items + place, block.stacks, sizeof(block.stacks));
    return keep(&symbols->blocks, (struct known){block_number, .first_place = place})->first_place;
}

static inline size_t recall(struct pl_stored_symbols *symbols, struct recent *table, uint64_t key,
                            size_t (*look_up)(struct pl_stored_symbols *symbols, uint64_t key))
{
    struct recent *recent = &table[key % RECENT_SIZE];
    if (recent->key_plus_one != key + 1 || !recent->key_plus_one)
        *recent = (struct recent){key + 1, look_up(symbols, key)};
    return recent->value;
}

static inline size_t place_of(struct pl_stored_symbols *symbols, uint64_t id)
{
    return recall(symbols, symbols->recent_blocks, id / PL_BLOCK_STACKS, first_place_of) + id % PL_BLOCK_STACKS;
}

void pl_stored_stack_prefetch(struct pl_stored_symbols *symbols, uint64_t id)
{
    size_t place = place_of(symbols, id);
    __builtin_prefetch(&symbols->in_profile.items[place]);
    __builtin_prefetch(&symbols->stored.items[place]);
}

uint32_t pl_stored_stack(struct pl_stored_symbols *symbols, uint64_t id)
{
    uint32_t stack = 0;
    symbols->path.count = 0;
    while (id) {
        size_t place = place_of(symbols, id);
        stack = symbols->in_profile.items[place];
        if (stack)
            break;
        if (!symbols->stored.items[place].frame) {
            report_missing(symbols, "stack", id);
            return 0;
        }
        PL_VEC_PUSH(&symbols->path, place);
        id = symbols->stored.items[place].parent;
    }
    while (symbols->path.count) {
        size_t place = symbols->path.items[--symbols->path.count];
        size_t frame = recall(symbols, symbols->recent_frames, symbols->stored.items[place].frame, frame_of);
        stack = symbols->in_profile.items[place] = add_stack(symbols, stack, (uint32_t)frame);
    }
    return stack;
}
