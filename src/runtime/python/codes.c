#include "runtime/python/codes.h"

enum {
    SPENDING_LIMIT = 32 << 20
};

static void forget_all(struct pl_py_codes *codes)
{
    for (size_t i = 0; i < codes->known.count; i++) {
        pl_buffer_fini(&codes->known.items[i].text);
        free(codes->known.items[i].lines.items);
    }
    PL_TABLE_CLEAR(&codes->known);
    codes->spent = 0;
}

void pl_py_codes_fini(struct pl_py_codes *codes)
{
    forget_all(codes);
    PL_TABLE_FINI(&codes->known);
    pl_buffer_fini(&codes->text);
}

static struct pl_bytes name_of(const struct pl_py_code *code)
{
    return pl_bytes_of(code->text.data, code->name_size);
}

static struct pl_bytes file_of(const struct pl_py_code *code)
{
    return pl_bytes_take(pl_bytes_skip(pl_buffer_bytes(&code->text), code->name_size), code->file_size);
}

static enum pl_py_role role_of(const struct pl_py_code *code)
{
    static const struct {
        enum pl_py_role role;
        const char *name_end, *file_end;
    } roles[] = {
        {PL_PY_LOOP_TURN, "_run_once", "/asyncio/base_events.py"},
        {PL_PY_LOOP_SELECT, "select", "/selectors.py"},
        {PL_PY_LOOP_CALLBACK, "_run", "/asyncio/events.py"},
        {PL_PY_ORDINARY, "_outer_done_callback", "/asyncio/tasks.py"}, /* It leads back into a shield. */
        {PL_PY_RELAY, "_done_callback", "/asyncio/tasks.py"},
        {PL_PY_RELAY, "_on_completion", "/asyncio/tasks.py"},
        {PL_PY_RELAY, "_release_waiter", "/asyncio/tasks.py"},
        {PL_PY_RELAY, "task_done", "/asyncio/staggered.py"},
    };
    for (size_t i = 0; i < PL_COUNT(roles); i++) {
        if (pl_bytes_ends_with(name_of(code), pl_bytes_text(roles[i].name_end)) &&
            pl_bytes_ends_with(file_of(code), pl_bytes_text(roles[i].file_end)))
            return roles[i].role;
    }
    return pl_bytes_equal(file_of(code), PL_LITERAL("__init__")) ? PL_PY_SHIM : PL_PY_ORDINARY;
}

/* Reads all but its lines, with its text in `codes`. A version saves reading the table to tell reloaded code from the
 * old, but each new interpreter counts afresh, and scripts that are given as strings all have one name. */
static bool read_identity(struct pl_py_codes *codes, struct pl_py_code *code)
{
    struct pl_py_heap *heap = codes->heap;
    const struct pl_py_layout *layout = heap->layout;
    struct pl_buffer *text = &codes->text;
    text->size = 0;
    code->table = pl_py_word(heap, code->proc_addr, layout->code_lines);
    code->first_line = (uint32_t)pl_py_uint(heap, code->proc_addr, layout->code_first_line, 4);
    code->version = (uint32_t)pl_py_uint(heap, code->proc_addr, layout->code_version, 4);
    if (pl_py_kind_of(heap, code->proc_addr) != PL_PY_CODE ||
        !pl_py_read_str(heap, pl_py_word(heap, code->proc_addr, layout->code_name), text))
        return false;
    code->name_size = text->size;
    if (!pl_py_read_str(heap, pl_py_word(heap, code->proc_addr, layout->code_file), text))
        return false;
    code->file_size = text->size - code->name_size;
    struct pl_bytes file = pl_bytes_skip(pl_buffer_bytes(text), code->name_size);
    bool is_generated =
        pl_bytes_starts_with(file, PL_LITERAL("<")) && !pl_bytes_starts_with(file, PL_LITERAL("<frozen "));
    return (code->version && !is_generated) || pl_py_read_bytes(heap, code->table, text);
}

/* A freed code object's address is soon another's, and so are those of its strings. Only their contents can tell. */
static struct pl_py_code *find_code(struct pl_py_codes *codes, uint64_t proc_addr)
{
    struct pl_py_code seen = {proc_addr, codes->heap->snapshot->serial};
    uint32_t id = PL_TABLE_FIND(&codes->known, &proc_addr, sizeof(proc_addr));
    struct pl_py_code *code = id == PL_NO_ID ? NULL : &codes->known.items[id];
    if (code && code->checked_in == seen.checked_in)
        return code;
    if (!read_identity(codes, &seen))
        return NULL;
    if (code && code->table == seen.table && code->first_line == seen.first_line && code->version == seen.version &&
        code->name_size == seen.name_size &&
        pl_bytes_equal(pl_buffer_bytes(&code->text), pl_buffer_bytes(&codes->text))) {
        code->checked_in = seen.checked_in;
        return code;
    }

    PL_AUTO_BUFFER table = {0};
    if (!pl_py_read_bytes(codes->heap, seen.table, &table))
        return NULL;
    if (codes->spent > SPENDING_LIMIT)
        forget_all(codes);
    id = PL_TABLE_INTERN_KEY(&codes->known, seen, sizeof(proc_addr));
    code = &codes->known.items[id];
    seen.text = code->text;
    seen.lines = code->lines;
    *code = seen;
    code->text.size = 0;
    pl_buffer_add(&code->text, pl_buffer_bytes(&codes->text));
    pl_py_lines_decode(codes->heap->layout->minor, pl_buffer_bytes(&table), code->first_line, &code->lines);
    code->role = role_of(code);
    codes->spent += sizeof(*code) + code->text.size + code->lines.count * sizeof(struct pl_py_line);
    return code;
}

enum pl_py_role pl_py_codes_role(struct pl_py_codes *codes, uint64_t function)
{
    struct pl_py_heap *heap = codes->heap;
    if (pl_py_kind_of(heap, function) != PL_PY_FUNCTION)
        return PL_PY_ORDINARY;
    const struct pl_py_code *code = find_code(codes, pl_py_word(heap, function, heap->layout->function_code));
    return code ? code->role : PL_PY_ORDINARY;
}

/* In bytes from the start of the bytecode. A frame that has yet to start is just before it. */
static bool find_offset(struct pl_py_heap *heap, uint64_t frame, uint64_t code, int64_t *offset)
{
    const struct pl_py_layout *layout = heap->layout;
    if (layout->code_instructions == PL_PY_ABSENT) {
        *offset =
            (int32_t)pl_py_uint(heap, frame, layout->frame_instruction, 4) * (int64_t)(layout->minor >= 10 ? 2 : 1);
        return *offset >= -2;
    }
    /* Without the GIL, each thread specialises a copy of its own. They are listed after their count. */
    uint64_t copy = pl_py_uint(heap, frame, layout->frame_copy, 4);
    uint64_t start = copy ? pl_py_word(heap, pl_py_word(heap, code, layout->code_copies) + 8 * copy, 8)
                          : code + layout->code_instructions;
    *offset = (int64_t)(pl_py_word(heap, frame, layout->frame_instruction) - start);
    return *offset >= -2 && *offset / 2 <= (int64_t)pl_py_member(heap, code, 0);
}

struct pl_py_position pl_py_codes_locate(struct pl_py_codes *codes, uint64_t frame)
{
    struct pl_py_code *code = find_code(codes, pl_py_reference(codes->heap, frame, codes->heap->layout->frame_code));
    int64_t offset;
    if (code && code->role == PL_PY_SHIM)
        return (struct pl_py_position){.role = PL_PY_SHIM};
    if (!code || !find_offset(codes->heap, frame, code->proc_addr, &offset))
        return (struct pl_py_position){0};
    struct pl_py_line *line = &code->lines.items[PL_VEC_RANK(&code->lines, offset, (uint64_t)PL_MAX(offset, 0)) - 1];
    if (!line->site)
        line->site =
            pl_runtime_site(codes->host, (struct pl_site_description){PL_LANGUAGE_PYTHON, name_of(code), file_of(code),
                                                                      code->first_line, line->line,
                                                                      .is_bare = codes->heap->layout->minor < 11});
    return (struct pl_py_position){line->site, code->role};
}
