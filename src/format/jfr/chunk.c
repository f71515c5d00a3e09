/* A chunk's header, its metadata and its constant pools. */
#include "format/jfr/chunk.h"

#include <inttypes.h>

enum {
    METADATA_EVENT,
    CONSTANTS_EVENT
};

enum {
    ELEMENT_NESTING_LIMIT = 32
};

struct pl_error *pl_jfr_chunk_init(struct pl_jfr_chunk *chunk, struct pl_bytes header)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(header, strlen("FLR") + 1));
    *chunk = (struct pl_jfr_chunk){0};
    uint64_t major = pl_jfr_read_integer(chunk, &in, 2), minor = pl_jfr_read_integer(chunk, &in, 2);
    chunk->size = pl_jfr_read_integer(chunk, &in, 8);
    pl_cursor_bytes(&in, 16); /* Where the constants and the metadata are, which a cut would make wrong. */
    chunk->start_unix_ns = pl_jfr_read_integer(chunk, &in, 8);
    chunk->duration_ns = pl_jfr_read_integer(chunk, &in, 8);
    chunk->start_ticks = pl_jfr_read_integer(chunk, &in, 8);
    chunk->ticks_per_second = pl_jfr_read_integer(chunk, &in, 8);
    chunk->has_varints = pl_jfr_read_integer(chunk, &in, 4) & 1;
    if (major != 1 && major != 2)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "JFR version %" PRIu64 ".%" PRIu64 " can't be read; record with OpenJDK 8u262 or later",
                            major, minor);
    return chunk->ticks_per_second ? NULL : pl_error_new(PL_ERR_CORRUPT, "the chunk's clock has no frequency");
}

void pl_jfr_chunk_fini(struct pl_jfr_chunk *chunk)
{
    pl_strings_fini(&chunk->names);
    PL_TABLE_FINI(&chunk->types);
    free(chunk->fields.items);
    PL_TABLE_FINI(&chunk->constants);
}

bool pl_jfr_next_event(const struct pl_jfr_chunk *chunk, size_t *offset, uint64_t *type_id, struct pl_jfr_value *event)
{
    struct pl_cursor in = {chunk->bytes, PL_MIN(*offset, chunk->bytes.size)};
    uint64_t left = pl_cursor_left(&in), size = pl_jfr_read_integer(chunk, &in, 4);
    *type_id = pl_jfr_read_integer(chunk, &in, 8);
    if (in.failed || size > left || size < in.offset - *offset)
        return false;
    *event = (struct pl_jfr_value){pl_jfr_type(chunk, *type_id), in.offset};
    *offset += size;
    return true;
}

/* The metadata is a tree of elements with attributes, whose names and values come from a table of strings. */
struct metadata {
    struct pl_jfr_chunk *chunk;
    struct pl_cursor in;
    pl_ids strings;
};

struct element {
    uint32_t tag, name, id, type, value;
    bool is_pooled, is_array;
};

static const char *text_of(const struct metadata *metadata, uint32_t string)
{
    return pl_strings_text(&metadata->chunk->names, string);
}

static uint32_t read_name(struct metadata *metadata)
{
    uint64_t index = pl_jfr_read_integer(metadata->chunk, &metadata->in, 4);
    metadata->in.failed |= index >= metadata->strings.count;
    return index < metadata->strings.count ? metadata->strings.items[index] : 0;
}

static struct element read_attributes(struct metadata *metadata)
{
    struct element element = {read_name(metadata)};
    for (uint64_t left = pl_jfr_read_integer(metadata->chunk, &metadata->in, 4); left && !metadata->in.failed; left--) {
        const char *key = text_of(metadata, read_name(metadata));
        uint32_t value = read_name(metadata);
        element.name = strcmp(key, "name") ? element.name : value;
        element.id = strcmp(key, "id") ? element.id : value;
        element.type = strcmp(key, "class") ? element.type : value;
        element.value = strcmp(key, "value") ? element.value : value;
        element.is_pooled |= !strcmp(key, "constantPool") && !strcmp(text_of(metadata, value), "true");
        element.is_array |= !strcmp(key, "dimension") && strcmp(text_of(metadata, value), "0") != 0;
    }
    return element;
}

static enum pl_jfr_kind kind_of(const char *name)
{
    static const struct {
        const char *name;
        enum pl_jfr_kind kind;
    } kinds[] = {{"java.lang.String", PL_JFR_STRING},
                 {"boolean", PL_JFR_BYTE},
                 {"byte", PL_JFR_BYTE},
                 {"char", PL_JFR_SHORT},
                 {"short", PL_JFR_SHORT},
                 {"int", PL_JFR_INT},
                 {"long", PL_JFR_LONG},
                 {"float", PL_JFR_FLOAT},
                 {"double", PL_JFR_DOUBLE}};
    for (size_t i = 0; i < PL_COUNT(kinds); i++) {
        if (!strcmp(kinds[i].name, name))
            return kinds[i].kind;
    }
    return PL_JFR_STRUCT;
}

static void read_element(struct metadata *metadata, const char *parent, unsigned depth)
{
    struct pl_jfr_chunk *chunk = metadata->chunk;
    struct element element = read_attributes(metadata);
    const char *tag = text_of(metadata, element.tag), *value = text_of(metadata, element.value);
    uint32_t first_field = (uint32_t)chunk->fields.count;
    if (!strcmp(tag, "field"))
        PL_VEC_PUSH(&chunk->fields, (struct pl_jfr_field){strtoull(text_of(metadata, element.type), NULL, 10),
                                                          element.name, 0, element.is_pooled, element.is_array});
    else if (!strcmp(parent, "field") && pl_bytes_ends_with(pl_bytes_text(value), PL_LITERAL("SECONDS")))
        chunk->fields.items[first_field - 1].unit = element.value;

    metadata->in.failed |= depth > ELEMENT_NESTING_LIMIT;
    for (uint64_t left = pl_jfr_read_integer(chunk, &metadata->in, 4); left && !metadata->in.failed; left--)
        read_element(metadata, tag, depth + 1);
    if (!strcmp(tag, "class")) {
        struct pl_jfr_type type = {strtoull(text_of(metadata, element.id), NULL, 10), element.name, first_field,
                                   (uint32_t)chunk->fields.count - first_field,
                                   kind_of(text_of(metadata, element.name))};
        PL_TABLE_INTERN_KEY(&chunk->types, type, sizeof(type.id));
    }
}

static struct pl_error *read_metadata(struct pl_jfr_chunk *chunk, size_t offset)
{
    struct metadata metadata = {chunk, {chunk->bytes, offset}};
    for (int i = 0; i < 3; i++) /* Its time, duration and id. */
        pl_jfr_read_integer(chunk, &metadata.in, 8);
    PL_AUTO_BUFFER text = {0};
    for (uint64_t left = pl_jfr_read_integer(chunk, &metadata.in, 4), key; left && !metadata.in.failed; left--) {
        text.size = 0;
        pl_jfr_read_string(chunk, &metadata.in, &text, &key);
        PL_VEC_PUSH(&metadata.strings, pl_strings_intern(&chunk->names, pl_buffer_bytes(&text)));
    }
    read_element(&metadata, "", 0);
    pl_ids_fini(&metadata.strings);
    return metadata.in.failed ? pl_error_new(PL_ERR_CORRUPT, "the metadata at offset %zu in it is damaged", offset)
                              : NULL;
}

static struct pl_error *read_constants(struct pl_jfr_chunk *chunk, size_t offset, size_t end)
{
    struct pl_cursor in = {pl_bytes_take(chunk->bytes, end), offset};
    for (int i = 0; i < 3; i++) /* Its time, its duration, and the distance to the one before. */
        pl_jfr_read_integer(chunk, &in, 8);
    pl_cursor_uint(&in, 1);
    for (uint64_t pools = pl_jfr_read_integer(chunk, &in, 4); pools && !in.failed; pools--) {
        uint64_t type_id = pl_jfr_read_integer(chunk, &in, 8);
        const struct pl_jfr_type *type = pl_jfr_type(chunk, type_id);
        for (uint64_t left = pl_jfr_read_integer(chunk, &in, 4); left && !in.failed; left--) {
            uint64_t key = pl_jfr_read_integer(chunk, &in, 8);
            PL_TABLE_INTERN_KEY(&chunk->constants, ((struct pl_jfr_constant){type_id, key, in.offset}),
                                offsetof(struct pl_jfr_constant, offset));
            pl_jfr_skip(chunk, &in, type);
        }
    }
    return in.failed ? pl_error_new(PL_ERR_CORRUPT, "the constants at offset %zu in it are damaged", offset) : NULL;
}

struct pl_error *pl_jfr_chunk_index(struct pl_jfr_chunk *chunk, struct pl_bytes bytes)
{
    chunk->bytes = bytes;
    pl_strings_intern(&chunk->names, PL_LITERAL(""));
    size_t offset = PL_JFR_HEADER_SIZE, metadata_offset = 0;
    uint64_t type_id;
    struct pl_jfr_value event;
    while (pl_jfr_next_event(chunk, &offset, &type_id, &event)) /* Each has all the types of those before it. */
        metadata_offset = type_id == METADATA_EVENT ? event.offset : metadata_offset;
    bool is_whole = bytes.size == chunk->size;
    if (is_whole && (offset < bytes.size || !metadata_offset))
        return pl_error_new(PL_ERR_CORRUPT,
                            offset < bytes.size ? "the event at offset %zu in it has an impossible size"
                                                : "no metadata in its %zu bytes",
                            offset);
    if (!metadata_offset)
        return NULL;
    PL_TRY(read_metadata(chunk, metadata_offset));
    for (offset = PL_JFR_HEADER_SIZE; pl_jfr_next_event(chunk, &offset, &type_id, &event);) {
        struct pl_error *err = type_id == CONSTANTS_EVENT ? read_constants(chunk, event.offset, offset) : NULL;
        if (err && is_whole)
            return err;
        pl_error_free(err); /* Their types may have been in the part that is missing. */
    }
    return NULL;
}
