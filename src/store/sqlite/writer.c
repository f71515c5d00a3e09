#include "store/sqlite/writer.h"

#include "store/parts.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/stack_blocks.h"

enum {
    MEMO_SIZE = 1 << 16
};

/* Added to a hash, so that equal bytes of different kinds differ. */
enum part_kind {
    TEXT,
    FRAME,
    STACK,
    CONTEXT
};

struct memo {
    uint64_t key, id; /* The id is 0 until it is known. */
};

struct pl_store_writer {
    uint64_t collections; /* After another, by any agent, remembered ids may be gone. */
    struct memo memos[MEMO_SIZE];
};

struct job {
    struct pl_store_writer *writer;
    struct pl_database *database;
    const struct pl_parts *parts;
    struct pl_text_numbers numbers;
    struct pl_buffer record;
    pl_ids path;
    struct pl_stack_block last, other; /* The last is saved when it is full, and at the end. */
    uint64_t first_new_stack, next_stack;
};

struct pl_store_writer *pl_store_writer_new(void)
{
    return PL_NEW(struct pl_store_writer);
}

void pl_store_writer_forget(struct pl_store_writer *writer)
{
    memset(writer->memos, 0, sizeof(writer->memos));
}

static uint64_t recall(const struct job *job, enum part_kind kind, uint64_t hash)
{
    const struct memo *memo = &job->writer->memos[(hash + kind) % MEMO_SIZE];
    return memo->key == hash + kind ? memo->id : 0;
}

static uint64_t remember(const struct job *job, enum part_kind kind, uint64_t hash, uint64_t id)
{
    job->writer->memos[(hash + kind) % MEMO_SIZE] = (struct memo){hash + kind, id};
    return id;
}

static uint64_t text_id(void *self, struct pl_bytes text)
{
    const struct job *job = self;
    uint64_t hash = pl_hash_bytes(text), id = recall(job, TEXT, hash);
    struct pl_value key = PL_NUMBER((int32_t)hash);
    id = id ? id : PL_ASK(job->database, "SELECT id FROM texts WHERE hash = ? AND text = ?", key, PL_BLOB(text));
    id = id ? id : PL_INSERT(job->database, "INSERT INTO texts (hash, text) VALUES (?, ?)", key, PL_BLOB(text));
    return remember(job, TEXT, hash, id);
}

static uint64_t frame_id(struct job *job, uint32_t frame)
{
    uint64_t hash = job->parts->frame_hashes[frame], id = recall(job, FRAME, hash);
    if (id)
        return id;
    job->record.size = 0;
    pl_record_add_frame(&job->record, job->parts->profile, frame, job->parts->source_of_file, &job->numbers);
    struct pl_value record = PL_BLOB(pl_buffer_bytes(&job->record));
    id = PL_ASK(job->database, "SELECT id FROM frames WHERE record = ?", record);
    id = id ? id : PL_INSERT(job->database, "INSERT INTO frames (record) VALUES (?)", record);
    return remember(job, FRAME, hash, id);
}

static uint64_t context_id(struct job *job, struct pl_part context)
{
    uint64_t id = recall(job, CONTEXT, context.hash);
    if (id)
        return id;
    job->record.size = 0;
    pl_record_add_context(&job->record, job->parts->profile, context.id, &job->numbers);
    struct pl_value record = PL_BLOB(pl_buffer_bytes(&job->record));
    id = PL_ASK(job->database, "SELECT id FROM contexts WHERE record = ?", record);
    id = id ? id : PL_INSERT(job->database, "INSERT INTO contexts (record) VALUES (?)", record);
    return remember(job, CONTEXT, context.hash, id);
}

static void begin_stacks(struct job *job)
{
    pl_stack_block_load(job->database, PL_ASK(job->database, "SELECT max(first) FROM stacks"), &job->last);
    job->next_stack = job->last.first + 1;
    for (size_t i = 0; i < PL_BLOCK_STACKS; i++)
        job->next_stack = job->last.stacks[i].frame ? job->last.first + i + 1 : job->next_stack;
    job->first_new_stack = job->next_stack;
    job->other.first = UINT64_MAX;
}

static uint64_t find_stack(struct job *job, struct pl_stored_stack stack)
{
    uint64_t after = stack.parent + 1;
    if (after == job->next_stack)
        return 0;
    struct pl_stack_block *block = after >= job->last.first ? &job->last : &job->other;
    if (block == &job->other && block->first != after - after % PL_BLOCK_STACKS)
        pl_stack_block_load(job->database, after, block);
    if (!memcmp(&block->stacks[after % PL_BLOCK_STACKS], &stack, sizeof(stack)))
        return after;
    return PL_ASK(job->database, "SELECT id FROM branches WHERE parent = ? AND frame = ?", PL_NUMBER(stack.parent),
                  PL_NUMBER(stack.frame));
}

static uint64_t add_stack(struct job *job, struct pl_stored_stack stack)
{
    uint64_t id = job->next_stack++;
    if (id % PL_BLOCK_STACKS == 0) {
        pl_stack_block_save(job->database, &job->last);
        job->last = (struct pl_stack_block){id};
    }
    job->last.stacks[id % PL_BLOCK_STACKS] = stack;
    if (pl_stack_is_branch(id, stack.parent))
        PL_CHANGE(job->database, "INSERT INTO branches VALUES (?, ?, ?)", PL_NUMBER(stack.parent),
                  PL_NUMBER(stack.frame), PL_NUMBER(id));
    return id;
}

static uint64_t stack_id(struct job *job, uint32_t stack)
{
    const struct pl_stack *stacks = job->parts->profile->stacks.items;
    uint64_t id = 0;
    for (; stack && !(id = recall(job, STACK, job->parts->stack_hashes[stack])); stack = stacks[stack].parent)
        PL_VEC_PUSH(&job->path, stack);
    while (job->path.count) {
        stack = job->path.items[--job->path.count];
        struct pl_stored_stack stored = {id, frame_id(job, stacks[stack].frame)};
        id = find_stack(job, stored);
        id = id ? id : add_stack(job, stored);
        remember(job, STACK, job->parts->stack_hashes[stack], id);
    }
    return id;
}

static uint64_t series_id(const struct job *job, struct pl_tags tags)
{
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 0; i < tags.count; i++)
        pl_buffer_printf(&text, "%s%c%s%c", tags.items[i].key, 0, tags.items[i].value, 0);
    struct pl_value labels = PL_BLOB(pl_buffer_bytes(&text)), layout = PL_BLOB(pl_buffer_bytes(&job->parts->layout));
    uint64_t id = PL_ASK(job->database, "SELECT id FROM series WHERE labels = ? AND layout = ?", labels, layout);
    return id ? id : PL_INSERT(job->database, "INSERT INTO series (labels, layout) VALUES (?, ?)", labels, layout);
}

static void pack_rows(struct job *job, struct pl_buffer *out)
{
    const struct pl_parts *parts = job->parts;
    struct pl_stored_samples samples = {.width = parts->profile->metrics.count, .tuples = {parts->values.items}};
    begin_stacks(job);
    for (uint32_t i = 0; i < parts->rows.count; i++) {
        struct pl_stored_row row = {context_id(job, parts->contexts.items[parts->rows.items[i].context]), .tuple = i};
        row.stack = stack_id(job, parts->stacks.items[parts->rows.items[i].stack].id);
        PL_VEC_PUSH(&samples.rows, row);
    }
    if (job->next_stack != job->first_new_stack)
        pl_stack_block_save(job->database, &job->last);
    pl_stored_samples_pack(&samples, out);
    free(samples.rows.items);
}

void pl_store_writer_add(struct pl_store_writer *writer, struct pl_database *database, const struct pl_flush *flush)
{
    if (PL_ASK(database, "SELECT 1 FROM flushes WHERE token = ?", PL_NUMBER(flush->id)))
        return;
    uint64_t collections = PL_ASK(database, "SELECT collections FROM upkeep");
    if (collections != writer->collections)
        pl_store_writer_forget(writer);
    writer->collections = collections;

    PL_AUTO(pl_parts) parts = pl_parts_of(flush->profile);
    struct job job = {writer, database, parts, {.number_of = text_id, .self = &job}};
    PL_AUTO_BUFFER data = {0};
    pack_rows(&job, &data);
    const struct pl_run *run = &flush->profile->run;
    uint64_t series = series_id(&job, flush->tags);
    uint64_t id =
        PL_INSERT(database, "INSERT INTO flushes (token, series, start_ns, duration_ns, lost) VALUES (?, ?, ?, ?, ?)",
                  PL_NUMBER(flush->id), PL_NUMBER(series), PL_NUMBER(run->start_unix_ns), PL_NUMBER(run->duration_ns),
                  PL_NUMBER(run->lost));
    PL_INSERT(database, "INSERT INTO samples VALUES (?, ?)", PL_NUMBER(id), PL_BLOB(pl_buffer_bytes(&data)));
    pl_buffer_fini(&job.record);
    free(job.path.items);
}
