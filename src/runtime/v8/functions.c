#include "runtime/v8/functions.h"

#include "base/script_name.h"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_FIRST_COLUMN = 32,
    SCRIPT_ID = 64,
    SCRIPT_SOURCE_URL = 112,
    DEBUG_INFO_SCRIPT = 24,
    SOURCE_LIMIT = 64 << 20,
    LINES_LIMIT = 4 << 20,

    SCOPE_LOCALS = 24,
    SCOPE_NAMED_LOCALS_LIMIT = 75, /* From there on, one table holds their names. */
    SCOPE_TYPE = 0xf,
    SCOPE_HAS_CLASS = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

struct pl_v8_script {
    /* The key. Each worker numbers its scripts anew, and a script's address changes. */
    pid_t tid;
    uint32_t id, file, length;
    int32_t first_line, first_column;

    pl_ids line_starts; /* Empty if the source can't be had. */
};

void pl_v8_functions_fini(struct pl_v8_functions *functions)
{
    for (size_t i = 0; i < functions->scripts.count; i++)
        pl_ids_fini(&functions->scripts.items[i].line_starts);
    PL_TABLE_FINI(&functions->scripts);
    pl_strings_fini(&functions->strings);
    *functions = (struct pl_v8_functions){0};
}

static uint32_t keep(struct pl_v8_functions *functions, const struct pl_buffer *text)
{
    functions->size += text->size;
    return pl_strings_intern(&functions->strings, pl_buffer_bytes(text));
}

struct line_count {
    pl_ids *starts;
    uint32_t position;
};

static void count_lines(void *self, struct pl_bytes units, size_t width)
{
    struct line_count *count = self;
    for (size_t at = 0; at < units.size && count->starts->count < LINES_LIMIT; at++) {
        const uint8_t *found = memchr(units.data + at, '\n', units.size - at);
        if (!found)
            break;
        at = (size_t)(found - units.data);
        if (at % width == 0 && pl_bytes_uint_at(units, at, width) == '\n')
            PL_VEC_PUSH(count->starts, count->position + (uint32_t)(at / width) + 1);
    }
    count->position += (uint32_t)(units.size / width);
}

/* V8 finds the ends of lines only when it needs them, so they are taken from the source. */
static bool read_lines(struct pl_v8_heap *heap, uint64_t object, uint64_t source, struct pl_v8_script *script)
{
    if (!script->length || script->length > SOURCE_LIMIT)
        return true;
    PL_AUTO_IDS starts = {0};
    PL_VEC_PUSH(&starts, 0);
    struct line_count count = {&starts};
    bool is_read = pl_v8_string_visit(heap, source, script->length, (struct pl_v8_string_sink){count_lines, &count});
    pl_v8_heap_refresh(heap);
    if (!is_read || pl_v8_field(heap, object, SCRIPT_SOURCE) != source)
        return false;
    if (starts.count < LINES_LIMIT) {
        script->line_starts = starts;
        starts.items = NULL;
    }
    return true;
}

/* Yields PL_NO_ID on failure. */
static uint32_t read_script(struct pl_v8_functions *functions, struct pl_v8_heap *heap, uint64_t object, uint64_t *id)
{
    uint64_t words[SCRIPT_SOURCE_URL / PL_V8_WORD + 1];
    PL_AUTO_BUFFER url = {0};
    if (!pl_v8_read(heap, pl_v8_address(object), words, sizeof(words)) ||
        !pl_v8_string_text(heap, words[SCRIPT_NAME / PL_V8_WORD], &url) ||
        (!url.size && !pl_v8_string_text(heap, words[SCRIPT_SOURCE_URL / PL_V8_WORD], &url)))
        return PL_NO_ID;
    PL_AUTO_BUFFER path = {0};
    pl_script_add_path(&path, pl_buffer_bytes(&url));
    uint64_t source = words[SCRIPT_SOURCE / PL_V8_WORD];
    int64_t length = pl_v8_string_length(heap, source);
    *id = words[SCRIPT_ID / PL_V8_WORD];
    struct pl_v8_script script = {
        .tid = functions->tid,
        .id = (uint32_t)pl_v8_small_integer(*id),
        .file = keep(functions, &path),
        .length = (uint32_t)PL_MAX(length, 0),
        .first_line = pl_v8_small_integer(words[SCRIPT_FIRST_LINE / PL_V8_WORD]),
        .first_column = pl_v8_small_integer(words[SCRIPT_FIRST_COLUMN / PL_V8_WORD]),
    };
    size_t key_size = offsetof(struct pl_v8_script, first_column) + sizeof(script.first_column);
    uint32_t known = PL_TABLE_FIND(&functions->scripts, &script, key_size);
    if (known != PL_NO_ID || !read_lines(heap, object, source, &script))
        return known;
    functions->size += sizeof(script) + script.line_starts.capacity * sizeof(uint32_t);
    return PL_TABLE_INTERN_KEY(&functions->scripts, script, key_size);
}

struct place {
    uint32_t line, column; /* From 1, or 0 if unknown. */
};

static struct place place_of(const struct pl_v8_script *script, int64_t position)
{
    const pl_ids *starts = &script->line_starts;
    if (!starts->count || position < 0 || position > script->length)
        return (struct place){0};
    size_t low = 0;
    for (size_t high = starts->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(starts->items[middle] <= position ? &low : &high) = middle;
    }
    int64_t line = (int64_t)low + 1 + script->first_line;
    int64_t column = position - starts->items[low] + 1 + (low ? 0 : script->first_column);
    return (struct place){(uint32_t)PL_MAX(line, 0), (uint32_t)PL_MAX(column, 0)};
}

/* A scope's fields are there or not as its flags say. No function's scope is a module's but the module's own, which
 * has no name and starts at 0; so its extra field is never needed. */
static bool read_scope(struct pl_v8_heap *heap, uint64_t scope, struct pl_buffer *name, int64_t *start)
{
    const struct pl_v8_layout *layout = heap->layout;
    if (pl_v8_type(heap, scope) != layout->type.scope)
        return false;
    uint32_t flags = (uint32_t)pl_v8_field(heap, scope, layout->scope_flags);
    *start = 0;
    if ((flags & SCOPE_TYPE) == layout->module_scope)
        return true;
    uint64_t locals = pl_v8_field(heap, scope, SCOPE_LOCALS) >> 32;
    uint64_t words = locals + (locals < SCOPE_NAMED_LOCALS_LIMIT ? locals : 1) + !!(flags & SCOPE_HAS_CLASS);
    uint64_t at = layout->scope_variables + words * PL_V8_WORD;
    if (flags & SCOPE_HAS_NAME) {
        if (!pl_v8_string_text(heap, pl_v8_field(heap, scope, at), name))
            return false;
        at += 2 * (uint64_t)PL_V8_WORD;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        if (!name->size && !pl_v8_string_text(heap, pl_v8_field(heap, scope, at), name))
            return false;
        at += PL_V8_WORD;
    }
    *start = pl_v8_small_integer(pl_v8_field(heap, scope, layout->scope_start ? layout->scope_start : at));
    return true;
}

bool pl_v8_functions_read(struct pl_v8_functions *functions, struct pl_v8_heap *heap, uint64_t shared,
                          struct pl_v8_function *out, struct pl_v8_seal *seal)
{
    const struct pl_v8_layout *layout = heap->layout;
    PL_AUTO_BUFFER name = {0};
    int64_t start;
    if (pl_v8_type(heap, shared) != layout->type.shared ||
        !read_scope(heap, pl_v8_field(heap, shared, layout->shared_name), &name, &start))
        return false;
    uint64_t field = pl_v8_field(heap, shared, layout->shared_script), object = field, id = 0;
    uint32_t type = pl_v8_type(heap, object);
    if (type == layout->type.debug_info)
        type = pl_v8_type(heap, object = pl_v8_field(heap, object, DEBUG_INFO_SCRIPT));
    uint32_t index = type == layout->type.script ? read_script(functions, heap, object, &id) : PL_NO_ID;
    if (index == PL_NO_ID)
        return false;

    const struct pl_v8_script *script = &functions->scripts.items[index];
    struct place place = place_of(script, start);
    if (!name.size)
        pl_script_add_anonymous_name(&name, pl_strings_get(&functions->strings, script->file), place.line,
                                     place.column);
    *out = (struct pl_v8_function){keep(functions, &name), index, place.line};
    if (seal)
        *seal = (struct pl_v8_seal){shared, field, object, id};
    return true;
}

bool pl_v8_seal_holds(struct pl_v8_heap *heap, struct pl_v8_seal seal)
{
    return pl_v8_field(heap, seal.shared, heap->layout->shared_script) == seal.script_field &&
           pl_v8_field(heap, seal.script, SCRIPT_ID) == seal.id;
}

uint32_t pl_v8_functions_site(const struct pl_v8_functions *functions, const struct pl_runtime_host *host,
                              struct pl_v8_function function, int64_t position, uint32_t inlined_into)
{
    const struct pl_v8_script *script = &functions->scripts.items[function.script];
    return pl_runtime_site(host, (struct pl_site_description){
                                     .language = PL_LANGUAGE_JAVASCRIPT,
                                     .name = pl_strings_get(&functions->strings, function.name),
                                     .file = pl_strings_get(&functions->strings, script->file),
                                     .declared_line = function.line,
                                     .line = position < 0 ? function.line : place_of(script, position).line,
                                     .inlined_into = inlined_into,
                                 });
}
