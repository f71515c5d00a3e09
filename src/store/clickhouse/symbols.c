#include "store/clickhouse/symbols.h"

void pl_ch_symbols_fini(struct pl_ch_symbols *symbols)
{
    for (size_t kind = 0; kind < PL_CH_KINDS; kind++)
        PL_TABLE_FINI(&symbols->wanted[kind]);
}

void pl_ch_symbols_want(struct pl_ch_symbols *symbols, enum pl_ch_kind kind, uint64_t hash)
{
    if (hash || kind != PL_CH_STACK)
        PL_TABLE_INTERN_KEY(&symbols->wanted[kind], ((struct pl_ch_symbol){hash}), sizeof(hash));
}

/* NULL if it isn't wanted. */
static struct pl_ch_symbol *find(const struct pl_ch_symbols *symbols, enum pl_ch_kind kind, uint64_t hash)
{
    uint32_t id = PL_TABLE_FIND(&symbols->wanted[kind], &hash, sizeof(hash));
    return id == PL_NO_ID ? NULL : &symbols->wanted[kind].items[id];
}

uint32_t pl_ch_symbols_layout(const struct pl_ch_symbols *symbols, uint64_t hash)
{
    const struct pl_ch_symbol *symbol = find(symbols, PL_CH_LAYOUT, hash);
    return symbol ? symbol->layout : 0;
}

/* Rows of a hash and what it stands for. Every shard and day may have a copy. */
static struct pl_error *select_wanted(const struct pl_ch_symbols *symbols, enum pl_ch_kind kind, struct pl_cursor *rows)
{
    PL_AUTO_BUFFER hashes = {0};
    for (size_t i = 0; i < symbols->wanted[kind].count; i++)
        pl_buffer_add_uint(&hashes, symbols->wanted[kind].items[i].hash, sizeof(uint64_t));
    *rows = (struct pl_cursor){0};
    if (!hashes.size)
        return NULL;
    return pl_ch_select_among(symbols->server, pl_buffer_bytes(&hashes), rows,
                              "SELECT hash, any(%s) FROM $.%s PREWHERE kind = %d AND %s AND hash IN wanted "
                              "GROUP BY hash ORDER BY hash",
                              kind == PL_CH_STACK ? "frames" : "record", symbols->table, kind, symbols->condition);
}

static struct pl_error *add_record(struct pl_assembly *assembly, enum pl_ch_kind kind, struct pl_ch_symbol *symbol,
                                   struct pl_bytes record)
{
    symbol->is_found = true;
    if (kind == PL_CH_LAYOUT)
        return pl_assembly_add_layout(assembly, record, &symbol->layout);
    return (kind == PL_CH_FRAME ? pl_assembly_add_frame : pl_assembly_add_context)(assembly, symbol->hash, record);
}

static void add_stand_in(struct pl_buffer *record, enum pl_ch_kind kind)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    uint32_t frame = pl_profile_add_named_frame(profile, PL_LITERAL(PL_NAME_UNKNOWN), 0);
    PL_AUTO_FREE uint32_t *no_sources = pl_alloc(pl_strings_count(&profile->strings), sizeof(uint32_t));
    if (kind == PL_CH_FRAME)
        pl_record_add_frame(record, profile, frame, no_sources, NULL);
    else
        pl_record_add_context(record, profile, pl_profile_add_sample(profile, (struct pl_sample){0}), NULL);
}

static struct pl_error *fetch_records(struct pl_ch_symbols *symbols, enum pl_ch_kind kind)
{
    struct pl_cursor rows;
    PL_TRY(select_wanted(symbols, kind, &rows));
    while (pl_ch_has_row(&rows)) {
        struct pl_ch_symbol *symbol = find(symbols, kind, pl_ch_get_u64(&rows));
        struct pl_bytes record = pl_ch_get_string(&rows);
        rows.failed |= !symbol;
        if (symbol && !rows.failed)
            PL_TRY(add_record(symbols->assembly, kind, symbol, record));
    }
    PL_TRY(pl_ch_check_rows(symbols->server, &rows));

    PL_AUTO_BUFFER stand_in = {0};
    for (size_t i = 0; i < symbols->wanted[kind].count; i++) {
        struct pl_ch_symbol *symbol = &symbols->wanted[kind].items[i];
        if (symbol->is_found)
            continue;
        if (kind == PL_CH_LAYOUT)
            return pl_error_new(PL_ERR_CORRUPT,
                                "%s: the table symbols lacks the list of metrics of some flushes; try again in case "
                                "they were expiring, or select other days",
                                symbols->server->address);
        if (!stand_in.size)
            add_stand_in(&stand_in, kind);
        symbols->missing += symbol->hash != 0;
        PL_TRY(add_record(symbols->assembly, kind, symbol, pl_buffer_bytes(&stand_in)));
    }
    return NULL;
}

/* The stacks wait here for their frames. */
struct stacks {
    PL_VEC(uint64_t) words; /* For each: its hash, its depth and its frames. */
};

static void stacks_fini(struct stacks *stacks)
{
    free(stacks->words.items);
}

static void push_frame(struct pl_ch_symbols *symbols, struct stacks *stacks, uint64_t frame)
{
    PL_VEC_PUSH(&stacks->words, frame);
    pl_ch_symbols_want(symbols, PL_CH_FRAME, frame);
}

static struct pl_error *fetch_stacks(struct pl_ch_symbols *symbols, struct stacks *stacks)
{
    struct pl_cursor rows;
    PL_TRY(select_wanted(symbols, PL_CH_STACK, &rows));
    while (pl_ch_has_row(&rows)) {
        struct pl_ch_symbol *symbol = find(symbols, PL_CH_STACK, pl_ch_get_u64(&rows));
        uint64_t depth = pl_cursor_varint(&rows);
        rows.failed |= !symbol || depth > pl_cursor_left(&rows) / sizeof(uint64_t);
        if (!symbol || rows.failed)
            break;
        symbol->is_found = true;
        PL_VEC_PUSH(&stacks->words, symbol->hash);
        PL_VEC_PUSH(&stacks->words, depth);
        while (depth--)
            push_frame(symbols, stacks, pl_ch_get_u64(&rows));
    }
    PL_TRY(pl_ch_check_rows(symbols->server, &rows));

    for (size_t i = 0; i < symbols->wanted[PL_CH_STACK].count; i++) {
        if (!symbols->wanted[PL_CH_STACK].items[i].is_found) {
            symbols->missing++;
            PL_VEC_PUSH(&stacks->words, symbols->wanted[PL_CH_STACK].items[i].hash);
            PL_VEC_PUSH(&stacks->words, 1);
            push_frame(symbols, stacks, 0); /* No frame has this hash, so it gets the stand-in. */
        }
    }
    return NULL;
}

struct pl_error *pl_ch_symbols_fetch(struct pl_ch_symbols *symbols)
{
    __attribute__((cleanup(stacks_fini))) struct stacks stacks = {0};
    PL_TRY(fetch_records(symbols, PL_CH_LAYOUT));
    PL_TRY(fetch_records(symbols, PL_CH_CONTEXT));
    PL_TRY(fetch_stacks(symbols, &stacks));
    PL_TRY(fetch_records(symbols, PL_CH_FRAME));
    const uint64_t *words = stacks.words.items;
    for (size_t at = 0; at < stacks.words.count; at += 2 + words[at + 1])
        PL_TRY(pl_assembly_add_stack(symbols->assembly, words[at], &words[at + 2], words[at + 1]));
    return NULL;
}
