#include "format/otlp/dictionary.h"

#include <inttypes.h>

#include "format/otlp/schema.h"
#include "format/pprof/pprof.h"

enum {
    ROW_LIMIT = 1 << 24, /* Of each table. */
};

#define REMEDY "plateau reads the profiles of OTLP 1.10 and 1.11, and no other version or signal"

void pl_otlp_dictionary_fini(struct pl_otlp_dictionary *dictionary)
{
    pl_error_free(dictionary->error);
    free(dictionary->strings.items);
    free(dictionary->frames.items);
    free(dictionary->attributes.items);
    free(dictionary->mappings.items);
    free(dictionary->functions.items);
    free(dictionary->stacks.items);
    free(dictionary->indexes.items);
}

void pl_otlp_refuse(struct pl_otlp_dictionary *dictionary, const char *what)
{
    if (!dictionary->error)
        dictionary->error = pl_error_new(PL_ERR_CORRUPT, "%s is missing or damaged; " REMEDY, what);
}

bool pl_otlp_has_row(struct pl_otlp_dictionary *dictionary, const char *table, uint64_t index, size_t count)
{
    if (index && index >= count && !dictionary->error)
        dictionary->error =
            pl_error_new(PL_ERR_CORRUPT, "it refers to row %" PRIu64 " of its %zu %s; " REMEDY, index, count, table);
    return index < count;
}

bool pl_otlp_next(struct pl_otlp_dictionary *dictionary, struct pl_cursor *in, uint32_t number, struct pl_bytes *out)
{
    for (struct pl_proto_field field; !dictionary->error && pl_proto_next(in, &field);) {
        *out = field.bytes;
        if (field.number == number && field.wire == PL_PROTO_BYTES)
            return true;
        in->failed = field.number == number;
    }
    if (in->failed)
        pl_otlp_refuse(dictionary, "a message");
    return false;
}

void pl_otlp_list(struct pl_otlp_dictionary *dictionary, struct pl_bytes message, uint32_t number,
                  enum pl_proto_wire wire, pl_otlp_numbers *out)
{
    out->count = 0;
    struct pl_cursor in = pl_cursor_over(message);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        if (field.number != number)
            continue;
        struct pl_cursor items = pl_cursor_over(field.bytes);
        items.failed = field.wire != PL_PROTO_BYTES && field.wire != wire;
        while (pl_cursor_left(&items) && !items.failed) {
            PL_VEC_PUSH(out, wire == PL_PROTO_VARINT ? pl_proto_varint(&items) : pl_cursor_uint(&items, 8));
            items.failed |= out->count > ROW_LIMIT;
        }
        in.failed = items.failed;
    }
    if (in.failed) {
        out->count = 0;
        pl_otlp_refuse(dictionary, "a list of numbers");
    }
}

uint32_t pl_otlp_value(struct pl_otlp_dictionary *dictionary, struct pl_bytes message, uint32_t unit)
{
    struct pl_profile *profile = dictionary->read->profile;
    struct pl_proto_field fields[VALUE_FIELDS];
    if (!pl_proto_fields(message, fields, VALUE_FIELDS))
        pl_otlp_refuse(dictionary, "an attribute's value");
    if (fields[VALUE_TEXT].number)
        return pl_profile_add_bytes(profile, fields[VALUE_TEXT].bytes);
    if (fields[VALUE_BOOL].number)
        return pl_profile_add_text(profile, fields[VALUE_BOOL].value ? "true" : "false");
    if (!fields[VALUE_INT].number && !fields[VALUE_DOUBLE].number)
        return PL_OTLP_ROW(dictionary, strings, fields[VALUE_TEXT_INDEX].value);

    PL_AUTO_BUFFER text = {0};
    double real;
    memcpy(&real, &fields[VALUE_DOUBLE].value, sizeof(real));
    if (fields[VALUE_INT].number)
        pl_buffer_printf(&text, "%" PRId64, (int64_t)fields[VALUE_INT].value);
    else
        pl_buffer_printf(&text, "%.15g", real);
    if (unit)
        pl_buffer_printf(&text, " %.64s", pl_profile_text(profile, unit));
    return pl_profile_add_bytes(profile, pl_buffer_bytes(&text));
}

static void add_string(struct pl_otlp_dictionary *dictionary, struct pl_bytes row)
{
    PL_VEC_PUSH(&dictionary->strings, pl_profile_add_bytes(dictionary->read->profile, row));
}

static void add_attribute(struct pl_otlp_dictionary *dictionary, struct pl_bytes row)
{
    struct pl_proto_field fields[ATTRIBUTE_FIELDS];
    if (!pl_proto_fields(row, fields, ATTRIBUTE_FIELDS))
        pl_otlp_refuse(dictionary, "an attribute");
    struct pl_label attribute = {.key = PL_OTLP_ROW(dictionary, strings, fields[ATTRIBUTE_KEY].value)};
    attribute.value = pl_otlp_value(dictionary, fields[ATTRIBUTE_VALUE].bytes,
                                    PL_OTLP_ROW(dictionary, strings, fields[ATTRIBUTE_UNIT].value));
    PL_VEC_PUSH(&dictionary->attributes, attribute);
}

/* The value of the attribute with this key, of those that field `number` lists; or 0. */
static uint32_t find_attribute(struct pl_otlp_dictionary *dictionary, struct pl_bytes row, uint32_t number,
                               const char *key)
{
    pl_otlp_list(dictionary, row, number, PL_PROTO_VARINT, &dictionary->indexes);
    for (size_t i = 0; i < dictionary->indexes.count; i++) {
        struct pl_label attribute = PL_OTLP_ROW(dictionary, attributes, dictionary->indexes.items[i]);
        if (!strcmp(pl_profile_text(dictionary->read->profile, attribute.key), key))
            return attribute.value;
    }
    return 0;
}

static void add_mapping(struct pl_otlp_dictionary *dictionary, struct pl_bytes row)
{
    uint64_t fields[MAPPING_ATTRIBUTES];
    if (!pl_proto_numbers(row, fields, MAPPING_ATTRIBUTES))
        pl_otlp_refuse(dictionary, "a mapping");
    struct pl_module module = {PL_OTLP_ROW(dictionary, strings, fields[MAPPING_FILE])};
    module.build_id = find_attribute(dictionary, row, MAPPING_ATTRIBUTES, PL_OTLP_BUILD_ID);
    PL_VEC_PUSH(&dictionary->mappings,
                (struct pl_otlp_mapping){module, fields[MAPPING_START], fields[MAPPING_LIMIT], fields[MAPPING_OFFSET]});
}

static uint32_t line_of(uint64_t number)
{
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

static void add_function(struct pl_otlp_dictionary *dictionary, struct pl_bytes row)
{
    uint64_t fields[FUNCTION_FIELDS];
    if (!pl_proto_numbers(row, fields, FUNCTION_FIELDS))
        pl_otlp_refuse(dictionary, "a function");
    uint64_t name = fields[FUNCTION_NAME] ? fields[FUNCTION_NAME] : fields[FUNCTION_SYSTEM_NAME];
    struct pl_otlp_function function = {PL_OTLP_ROW(dictionary, strings, name), line_of(fields[FUNCTION_START_LINE])};
    function.file = function.declared_in = PL_OTLP_ROW(dictionary, strings, fields[FUNCTION_FILE]);
    PL_VEC_PUSH(&dictionary->functions, function);
}

/* As in pprof, rows with one name and first line are one function, with code from several files. */
static void join_functions(struct pl_otlp_dictionary *dictionary)
{
    PL_TABLE(struct pl_otlp_function) firsts = {0};
    PL_AUTO_IDS spellings = {0}; /* By string: many functions may share a long one. */
    PL_VEC_RESIZE(&spellings, pl_strings_count(&dictionary->read->profile->strings));
    for (size_t i = 0; i < dictionary->functions.count; i++) {
        struct pl_otlp_function *function = &dictionary->functions.items[i];
        uint32_t *spelling = &spellings.items[function->name];
        function->name = *spelling = *spelling ? *spelling : pl_pprof_demangled(dictionary->read, function->name);
        uint32_t first = PL_TABLE_INTERN_KEY(&firsts, *function, offsetof(struct pl_otlp_function, declared_in));
        function->declared_in = firsts.items[first].file;
    }
    PL_TABLE_FINI(&firsts);
}

/* It is a location that says whether its code is the kernel's. */
static struct pl_pprof_mapping mapping_for(struct pl_otlp_dictionary *dictionary, struct pl_bytes location,
                                           uint64_t index)
{
    struct pl_profile *profile = dictionary->read->profile;
    struct pl_otlp_mapping row = PL_OTLP_ROW(dictionary, mappings, index);
    uint32_t type = find_attribute(dictionary, location, LOCATION_ATTRIBUTES, PL_OTLP_FRAME_TYPE);
    if (strcmp(pl_profile_text(profile, type), PL_OTLP_FRAME_KERNEL) != 0)
        return pl_pprof_mapping_of(profile, row.module, row.start, row.limit, row.file_offset);
    row.module.kind = PL_MODULE_KERNEL;
    return (struct pl_pprof_mapping){.module = pl_profile_add_module(profile, row.module)};
}

/* Lines come innermost first, and a site needs the one that it is inlined into. */
static uint32_t add_sites(struct pl_otlp_dictionary *dictionary, struct pl_bytes location, uint32_t module)
{
    struct pl_profile *profile = dictionary->read->profile;
    PL_VEC(struct pl_site) sites = {0};
    struct pl_cursor in = pl_cursor_over(location);
    for (struct pl_bytes line; pl_otlp_next(dictionary, &in, LOCATION_LINE, &line);) {
        uint64_t fields[LINE_FIELDS];
        if (!pl_proto_numbers(line, fields, LINE_FIELDS))
            pl_otlp_refuse(dictionary, "a line");
        struct pl_otlp_function row = PL_OTLP_ROW(dictionary, functions, fields[LINE_FUNCTION]);
        if (!row.name)
            continue;
        struct pl_function function = {row.name, module, row.declared_in, row.line};
        PL_VEC_PUSH(&sites, (struct pl_site){pl_profile_add_function(profile, function), row.file,
                                             line_of(fields[LINE_NUMBER])});
    }
    uint32_t site = 0;
    for (size_t i = sites.count; i--;) {
        sites.items[i].inlined_into = site;
        site = pl_profile_add_site(profile, sites.items[i]);
    }
    free(sites.items);
    return site;
}

/* The empty location has no frame until a stack needs one. */
static void add_location(struct pl_otlp_dictionary *dictionary, struct pl_bytes row)
{
    struct pl_profile *profile = dictionary->read->profile;
    uint64_t fields[LOCATION_LINE];
    if (!pl_proto_numbers(row, fields, LOCATION_LINE))
        pl_otlp_refuse(dictionary, "a location");
    struct pl_pprof_mapping mapping = mapping_for(dictionary, row, fields[LOCATION_MAPPING]);
    struct pl_frame frame = {pl_pprof_elf_addr(mapping, fields[LOCATION_ADDRESS]), mapping.module,
                             add_sites(dictionary, row, mapping.module)};
    PL_VEC_PUSH(&dictionary->frames, frame.site ? pl_profile_add_frame(profile, frame)
                                     : row.size
                                         ? pl_pprof_add_nameless_frame(profile, mapping, fields[LOCATION_ADDRESS])
                                         : 0);
}

static bool is_truncation(const struct pl_profile *profile, uint32_t frame)
{
    struct pl_site site = profile->sites.items[profile->frames.items[frame].site];
    return !site.inlined_into &&
           !strcmp(pl_profile_text(profile, profile->functions.items[site.function].name), PL_NAME_TRUNCATED);
}

static void add_stack(struct pl_otlp_dictionary *dictionary, struct pl_bytes row)
{
    struct pl_profile *profile = dictionary->read->profile;
    struct pl_otlp_stack stack = {0};
    pl_otlp_list(dictionary, row, STACK_LOCATIONS, PL_PROTO_VARINT, &dictionary->indexes);
    if (dictionary->indexes.count > PL_FORMAT_DEPTH_LIMIT)
        dictionary->error =
            pl_error_new(PL_ERR_UNSUPPORTED, "a stack has more than %d frames, the limit", PL_FORMAT_DEPTH_LIMIT);
    for (size_t i = dictionary->indexes.count; i-- && !dictionary->error;) {
        uint32_t frame = PL_OTLP_ROW(dictionary, frames, dictionary->indexes.items[i]);
        frame = frame ? frame : pl_profile_add_named_frame(profile, PL_LITERAL(PL_NAME_UNKNOWN), 0);
        if (!stack.stack && is_truncation(profile, frame))
            stack.truncated = true;
        else
            stack.stack = pl_profile_add_stack(profile, stack.stack, frame);
    }
    PL_VEC_PUSH(&dictionary->stacks, stack);
}

static void read_table(struct pl_otlp_dictionary *dictionary, struct pl_bytes message, uint32_t table,
                       void (*add)(struct pl_otlp_dictionary *dictionary, struct pl_bytes row))
{
    struct pl_cursor in = pl_cursor_over(message);
    size_t count = 0;
    for (struct pl_bytes row; pl_otlp_next(dictionary, &in, table, &row);) {
        if (++count > ROW_LIMIT)
            dictionary->error = pl_error_new(PL_ERR_UNSUPPORTED, "a table has more than %d rows, the limit", ROW_LIMIT);
        else
            add(dictionary, row);
    }
}

void pl_otlp_dictionary_read(struct pl_otlp_dictionary *dictionary, struct pl_bytes message)
{
    read_table(dictionary, message, TABLE_STRING, add_string);
    read_table(dictionary, message, TABLE_ATTRIBUTE, add_attribute);
    read_table(dictionary, message, TABLE_MAPPING, add_mapping);
    read_table(dictionary, message, TABLE_FUNCTION, add_function);
    join_functions(dictionary);
    read_table(dictionary, message, TABLE_LOCATION, add_location);
    read_table(dictionary, message, TABLE_STACK, add_stack);
}
