#include "format/pprof/message.h"

#include <inttypes.h>

#include "codec/protobuf.h"
#include "model/builder.h"

enum {
    FIELD_SIZE_LIMIT = 64 << 20,
    ROW_LIMIT = 1 << 24, /* Of each table. */
    LABEL_LIMIT = 1 << 10,
    RECORDS_THAT_CONVINCE = 8
};

static bool has_right_wire(const struct pl_proto_field *field)
{
    if (field->number >= PROFILE_FIELDS)
        return true;
    if (field->number == PROFILE_COMMENT)
        return field->wire == PL_PROTO_VARINT || field->wire == PL_PROTO_BYTES;
    bool is_bytes = field->number <= PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE;
    return field->wire == (is_bytes ? PL_PROTO_BYTES : PL_PROTO_VARINT);
}

/* Whether a message isn't empty, and has only fields below `count`. */
static bool keeps_within(struct pl_bytes message, uint32_t count)
{
    struct pl_cursor in = pl_cursor_over(message);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        if (field.number >= count)
            return false;
    }
    return message.size && !in.failed;
}

/* There is no signature. A sample type is as good as one; where those come late, the head must be all good fields. */
bool pl_pprof_matches(struct pl_bytes head)
{
    size_t records = 0, strings = 0;
    struct pl_cursor in = pl_cursor_over(head);
    struct pl_proto_field field = {0};
    while (pl_proto_next(&in, &field)) {
        if (field.number >= PROFILE_FIELDS || !has_right_wire(&field))
            return false;
        struct pl_pprof_type type;
        if (field.number == PROFILE_SAMPLE_TYPE)
            return keeps_within(field.bytes, TYPE_FIELDS) && pl_proto_numbers(field.bytes, type.fields, TYPE_FIELDS);
        if (field.number == PROFILE_STRING && !strings++ && field.bytes.size)
            return false;
        if (field.number < PROFILE_STRING && !keeps_within(field.bytes, PROFILE_FIELDS))
            return false;
        records += field.number <= PROFILE_STRING;
    }
    bool reached_end = !pl_cursor_left(&in) || (field.wire == PL_PROTO_BYTES && field.value > pl_cursor_left(&in));
    return records >= RECORDS_THAT_CONVINCE && reached_end;
}

static struct pl_error *damaged(const char *what)
{
    return pl_error_new(PL_ERR_CORRUPT, "%s is damaged; get the file again, and copy it as binary", what);
}

static struct pl_error *joined(const char *sign)
{
    return pl_error_new(PL_ERR_CORRUPT, "%s; if profiles were joined with cat, name them one by one instead", sign);
}

static struct pl_error *check_room(size_t count, size_t limit, const char *what)
{
    return count < limit ? NULL : pl_error_new(PL_ERR_UNSUPPORTED, "more than %zu %s, the limit", limit, what);
}

static bool is_list(const struct pl_proto_field *field)
{
    return field->wire == PL_PROTO_BYTES || field->wire == PL_PROTO_VARINT;
}

static struct pl_error *read_sample(struct pl_pprof_message *message, struct pl_bytes bytes)
{
    struct pl_held *held = &message->samples;
    int64_t values[PL_METRIC_LIMIT];
    size_t width = 0, labels = 0;
    pl_held_begin(held);
    message->labels.size = 0;
    struct pl_cursor in = pl_cursor_over(bytes);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        if (field.number == SAMPLE_LOCATION && is_list(&field)) {
            pl_buffer_add(&held->key, field.bytes);
        } else if (field.number == SAMPLE_VALUE && is_list(&field)) {
            struct pl_cursor list = pl_cursor_over(field.bytes);
            while (pl_cursor_left(&list)) {
                PL_TRY(check_room(width, PL_METRIC_LIMIT, "values in a sample"));
                values[width] = (int64_t)pl_proto_varint(&list);
                message->has_negatives |= values[width++] < 0;
            }
            in.failed = list.failed;
        } else if (field.number == SAMPLE_LABEL && field.wire == PL_PROTO_BYTES) {
            PL_TRY(check_room(labels++, LABEL_LIMIT, "labels on a sample"));
            pl_proto_add_bytes(&message->labels, SAMPLE_LABEL, field.bytes);
        } else {
            in.failed = field.number < SAMPLE_FIELDS;
        }
    }
    if (in.failed)
        return damaged("a sample");
    if (pl_held_count(held) && width != held->width)
        return joined("samples differ in their number of values");
    held->width = width;
    return pl_held_add(held, labels ? pl_strings_intern(&message->label_sets, pl_buffer_bytes(&message->labels)) : 0,
                       values);
}

/* Adds `row`, whose first eight bytes are `id`, and returns from the function. */
#define RETURN_ADDED(table, row, id, what) \
    do { \
        PL_TRY(check_room((table)->count, ROW_LIMIT, what)); \
        if (PL_PPROF_FIND(table, id) != PL_NO_ID) \
            return joined("two " what " have one id"); \
        if ((id) == (table)->count + 1) \
            PL_VEC_PUSH(table, row); \
        else \
            PL_TABLE_INTERN_KEY(table, row, sizeof(id)); \
        return NULL; \
    } while (0)

static struct pl_error *read_location(struct pl_pprof_message *message, struct pl_bytes bytes)
{
    uint64_t fields[LOCATION_LINE] = {0}, line[LINE_FIELDS];
    size_t first = message->lines.count;
    struct pl_cursor in = pl_cursor_over(bytes);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        if (field.number < LOCATION_LINE && field.wire == PL_PROTO_VARINT) {
            fields[field.number] = field.value;
        } else if (field.number == LOCATION_LINE && field.wire == PL_PROTO_BYTES) {
            PL_TRY(check_room(message->lines.count, ROW_LIMIT, "lines"));
            in.failed = !pl_proto_numbers(field.bytes, line, LINE_FIELDS);
            PL_VEC_PUSH(&message->lines, (struct pl_pprof_line){line[LINE_FUNCTION], line[LINE_NUMBER]});
        } else {
            in.failed = field.number < LOCATION_FIELDS;
        }
    }
    if (in.failed)
        return damaged("a location");
    struct pl_pprof_location location = {fields[LOCATION_ID], fields[LOCATION_MAPPING], fields[LOCATION_ADDRESS],
                                         (uint32_t)first, (uint32_t)(message->lines.count - first)};
    RETURN_ADDED(&message->locations, location, location.id, "locations");
}

static struct pl_error *read_mapping(struct pl_pprof_message *message, struct pl_bytes bytes)
{
    struct pl_pprof_mapping_row mapping;
    if (!pl_proto_numbers(bytes, mapping.fields, PL_COUNT(mapping.fields)))
        return damaged("a mapping");
    mapping.fields[0] = mapping.fields[MAPPING_ID];
    RETURN_ADDED(&message->mappings, mapping, mapping.fields[0], "mappings");
}

static struct pl_error *read_function(struct pl_pprof_message *message, struct pl_bytes bytes)
{
    struct pl_pprof_function function;
    if (!pl_proto_numbers(bytes, function.fields, FUNCTION_FIELDS))
        return damaged("a function");
    function.fields[0] = function.fields[FUNCTION_ID];
    RETURN_ADDED(&message->functions, function, function.fields[0], "functions");
}

static struct pl_error *read_type(struct pl_bytes bytes, struct pl_pprof_type *type)
{
    return pl_proto_numbers(bytes, type->fields, TYPE_FIELDS) ? NULL : damaged("a sample type");
}

static struct pl_error *read_field(struct pl_pprof_message *message, const struct pl_proto_field *field)
{
    if (!has_right_wire(field))
        return damaged("a field");
    struct pl_cursor list = pl_cursor_over(field->bytes);
    switch (field->number) {
    case PROFILE_SAMPLE:
        return read_sample(message, field->bytes);
    case PROFILE_MAPPING:
        return read_mapping(message, field->bytes);
    case PROFILE_LOCATION:
        return read_location(message, field->bytes);
    case PROFILE_FUNCTION:
        return read_function(message, field->bytes);
    case PROFILE_STRING:
        PL_VEC_PUSH(&message->strings, pl_profile_add_bytes(message->read->profile, field->bytes));
        return check_room(message->strings.count - 1, ROW_LIMIT, "strings");
    case PROFILE_SAMPLE_TYPE:
        PL_TRY(check_room(message->types.count, PL_METRIC_LIMIT, "sample types"));
        PL_VEC_RESIZE(&message->types, message->types.count + 1);
        return read_type(field->bytes, &message->types.items[message->types.count - 1]);
    case PROFILE_PERIOD_TYPE:
        return read_type(field->bytes, &message->period_type);
    case PROFILE_COMMENT:
        if (!message->numbers[PROFILE_COMMENT])
            message->numbers[PROFILE_COMMENT] = pl_proto_varint(&list);
        return NULL;
    default:
        if (field->number < PROFILE_FIELDS)
            message->numbers[field->number] = field->value;
        return NULL;
    }
}

static struct pl_error *check_whole(const struct pl_pprof_message *message)
{
    if (!message->types.count)
        return pl_error_new(PL_ERR_CORRUPT, "this pprof file has no sample types; was it cut short?");
    if (pl_held_count(&message->samples) && message->samples.width != message->types.count && !message->read->run.cut)
        return joined("the samples don't have one value for each sample type");
    if (message->strings.count && message->strings.items[0])
        return damaged("the string table");
    return NULL;
}

struct pl_error *pl_pprof_message_read(struct pl_pprof_message *message)
{
    struct pl_input *input = message->read->input;
    for (;;) {
        uint64_t offset = pl_input_offset(input);
        struct pl_proto_field field;
        struct pl_error *err;
        enum pl_proto_outcome outcome = pl_proto_read(input, FIELD_SIZE_LIMIT, &field);
        if (outcome == PL_PROTO_END || outcome == PL_PROTO_CUT) {
            message->read->run.cut = outcome == PL_PROTO_CUT || pl_input_is_cut(input);
            PL_TRY(pl_held_finish(&message->samples));
            return check_whole(message);
        }
        if (outcome == PL_PROTO_TOO_LONG)
            err = pl_error_new(PL_ERR_CORRUPT, "a field is longer than %d MiB, the limit", FIELD_SIZE_LIMIT >> 20);
        else
            err = outcome == PL_PROTO_FIELD ? read_field(message, &field) : damaged("a field");
        if (err)
            return pl_error_wrap(err, "offset %" PRIu64, offset);
    }
}

void pl_pprof_message_fini(struct pl_pprof_message *message)
{
    pl_ids_fini(&message->strings);
    free(message->types.items);
    PL_TABLE_FINI(&message->mappings);
    PL_TABLE_FINI(&message->functions);
    PL_TABLE_FINI(&message->locations);
    free(message->lines.items);
    pl_held_fini(&message->samples);
    pl_strings_fini(&message->label_sets);
    pl_buffer_fini(&message->labels);
    pl_error_free(message->dangling);
}

void pl_pprof_message_lacks(struct pl_pprof_message *message, const char *what, uint64_t id)
{
    if (!message->dangling && !message->read->run.cut)
        message->dangling = pl_error_new(
            PL_ERR_CORRUPT, "%s %" PRIu64 " is used but isn't in the file, which is cut or damaged; get it again", what,
            id);
}

uint32_t pl_pprof_message_string(struct pl_pprof_message *message, uint64_t index)
{
    if (index < message->strings.count)
        return message->strings.items[index];
    if (index)
        pl_pprof_message_lacks(message, "string", index);
    return 0;
}
