#include "format/pprof/gperftools.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAPPING_LIMIT = 1 << 20,
    VARIABLE_LIMIT = 16,
    MAPPING_LINE_LIMIT = 8 << 10
};

/* A line such as "build=/usr/bin/server" says what "$build" means at the start of later paths. */
struct variables {
    struct {
        uint32_t name, value;
    } items[VARIABLE_LIMIT];
    size_t count;
};

void pl_gperftools_fini(struct pl_gperftools *file)
{
    pl_held_fini(&file->samples);
    free(file->mappings.items);
    PL_TABLE_FINI(&file->frames);
    free(file->stack.items);
}

struct pl_error *pl_gperftools_add_metric(struct pl_gperftools *file, const char *name, const char *unit, bool sampled)
{
    return pl_profile_add_metric(file->read->profile, name, unit, sampled, &file->metrics[file->samples.width++]);
}

static void skip_blanks(struct pl_bytes *line)
{
    while (line->size && isblank(*line->data))
        *line = pl_bytes_skip(*line, 1);
}

struct pl_bytes pl_gperftools_trim(struct pl_bytes line)
{
    skip_blanks(&line);
    while (line.size && isspace(line.data[line.size - 1]))
        line.size--;
    return line;
}

bool pl_gperftools_take_text(struct pl_bytes *line, const char *text)
{
    skip_blanks(line);
    if (!pl_bytes_starts_with(*line, pl_bytes_text(text)))
        return false;
    *line = pl_bytes_skip(*line, strlen(text));
    return true;
}

bool pl_gperftools_take_number(struct pl_bytes *line, unsigned base, uint64_t *number)
{
    skip_blanks(line);
    size_t start = base == 16 && pl_bytes_starts_with(*line, PL_LITERAL("0x")) ? 2 : 0, end = start;
    uint64_t value = 0;
    for (; end < line->size && (base == 16 ? isxdigit(line->data[end]) : isdigit(line->data[end])); end++) {
        unsigned digit = line->data[end] <= '9' ? line->data[end] - '0' : (line->data[end] | 0x20) - 'a' + 10;
        if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
            return false;
    }
    if (end == start)
        return false;
    *number = value;
    *line = pl_bytes_skip(*line, end);
    return true;
}

static struct pl_bytes take_word(struct pl_bytes *line)
{
    skip_blanks(line);
    size_t size = 0;
    while (size < line->size && !isblank(line->data[size]))
        size++;
    struct pl_bytes word = pl_bytes_take(*line, size);
    *line = pl_bytes_skip(*line, size);
    return word;
}

static bool is_permissions(struct pl_bytes word)
{
    for (size_t i = 0; i < word.size; i++) {
        if (!word.data[i] || !strchr("rwxps-", word.data[i]))
            return false;
    }
    return word.size == 4;
}

static uint32_t expand_path(struct pl_profile *profile, const struct variables *variables, struct pl_bytes path)
{
    for (size_t i = variables->count; i-- && pl_bytes_starts_with(path, PL_LITERAL("$"));) {
        struct pl_bytes name = pl_profile_bytes(profile, variables->items[i].name);
        if (!pl_bytes_starts_with(pl_bytes_skip(path, 1), name))
            continue;
        PL_AUTO_BUFFER expanded = {0};
        pl_buffer_add(&expanded, pl_profile_bytes(profile, variables->items[i].value));
        pl_buffer_add(&expanded, pl_bytes_skip(path, 1 + name.size));
        return pl_profile_add_bytes(profile, pl_buffer_bytes(&expanded));
    }
    return pl_profile_add_bytes(profile, path);
}

/* A line of /proc/PID/maps, or the short form "START-END: PATH (@OFFSET) BUILD_ID", whose last two are optional. */
static bool read_mapping(struct pl_gperftools *file, const struct variables *variables, struct pl_bytes line)
{
    struct pl_profile *profile = file->read->profile;
    uint64_t start, limit, offset = 0, unused;
    if (!pl_gperftools_take_number(&line, 16, &start) || !pl_gperftools_take_text(&line, "-") ||
        !pl_gperftools_take_number(&line, 16, &limit))
        return false;
    pl_gperftools_take_text(&line, ":");
    struct pl_bytes path = take_word(&line), build_id = {0};
    bool has_permissions = is_permissions(path);
    if (has_permissions && path.data[2] != 'x')
        return true;
    if (has_permissions && pl_gperftools_take_number(&line, 16, &offset)) {
        take_word(&line); /* The device, and then the inode. */
        pl_gperftools_take_number(&line, 10, &unused);
        path = pl_gperftools_trim(line);
    } else {
        path = has_permissions ? take_word(&line) : path;
        if (pl_gperftools_take_text(&line, "(@") && pl_gperftools_take_number(&line, 16, &offset))
            pl_gperftools_take_text(&line, ")");
        build_id = take_word(&line);
    }
    struct pl_module module = {.path = expand_path(profile, variables, path)};
    module.build_id = build_id.size && isxdigit(*build_id.data) ? pl_profile_add_bytes(profile, build_id) : 0;
    PL_VEC_PUSH(&file->mappings, pl_pprof_mapping_of(profile, module, start, limit, offset));
    return true;
}

static bool read_variable(struct pl_profile *profile, struct variables *variables, struct pl_bytes line)
{
    const uint8_t *equals = memchr(line.data, '=', line.size);
    if (!equals || variables->count == VARIABLE_LIMIT)
        return false;
    size_t size = (size_t)(equals - line.data), at = variables->count++;
    variables->items[at].name = pl_profile_add_bytes(profile, pl_gperftools_trim(pl_bytes_take(line, size)));
    variables->items[at].value = pl_profile_add_bytes(profile, pl_gperftools_trim(pl_bytes_skip(line, size + 1)));
    return true;
}

static int by_start(const void *left, const void *right)
{
    return PL_ORDER(((const struct pl_pprof_mapping *)left)->start, ((const struct pl_pprof_mapping *)right)->start);
}

struct pl_error *pl_gperftools_read_mappings(struct pl_gperftools *file, struct pl_lines *lines)
{
    struct variables variables = {0};
    for (struct pl_bytes line; pl_lines_next(lines, &line);) {
        line = pl_gperftools_trim(line);
        if (!line.size || *line.data == '#' || pl_bytes_starts_with(line, PL_LITERAL("---")) ||
            pl_bytes_equal(line, PL_LITERAL("MAPPED_LIBRARIES:")))
            continue;
        if (line.size > MAPPING_LINE_LIMIT ||
            (!read_mapping(file, &variables, line) && !read_variable(file->read->profile, &variables, line)))
            pl_read_skip_line(file->read, lines->number);
        if (file->mappings.count > MAPPING_LIMIT)
            return pl_error_new(PL_ERR_UNSUPPORTED, "more than %d mappings, the limit", MAPPING_LIMIT);
    }
    PL_VEC_SORT(&file->mappings, by_start);
    if (lines->too_long)
        return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 " is longer than %zu MiB, the limit", lines->number + 1,
                            PL_LINE_LIMIT >> 20);
    return NULL;
}

struct pl_pprof_mapping pl_gperftools_mapping_at(const struct pl_gperftools *file, uint64_t proc_addr)
{
    size_t rank = PL_VEC_RANK(&file->mappings, start, proc_addr);
    return rank && proc_addr < file->mappings.items[rank - 1].limit ? file->mappings.items[rank - 1]
                                                                    : (struct pl_pprof_mapping){0};
}

static uint32_t frame_at(struct pl_gperftools *file, uint64_t proc_addr)
{
    uint32_t id = PL_TABLE_INTERN_KEY(&file->frames, (struct pl_gperftools_frame){proc_addr}, sizeof(proc_addr));
    struct pl_gperftools_frame *known = &file->frames.items[id];
    if (!known->frame)
        known->frame =
            pl_pprof_add_nameless_frame(file->read->profile, pl_gperftools_mapping_at(file, proc_addr), proc_addr);
    return (uint32_t)known->frame;
}

struct pl_error *pl_gperftools_add_sample(struct pl_gperftools *file, struct pl_held_sample held)
{
    struct pl_profile *profile = file->read->profile;
    struct pl_sample sample = {0};
    for (size_t i = file->stack.count; i--;)
        sample.stack = pl_profile_add_stack(profile, sample.stack, frame_at(file, file->stack.items[i]));
    if (held.tag) {
        PL_AUTO_FREE char *size = pl_sprintf("%" PRIu64, held.tag);
        struct pl_label label = {.key = pl_profile_add_text(profile, "bytes")};
        label.value = pl_profile_add_text(profile, size);
        sample.labels = pl_profile_add_label(profile, label);
    }
    size_t row = pl_profile_add_sample(profile, sample);
    for (size_t i = 0; i < file->samples.width; i++)
        PL_TRY(pl_profile_add_value(profile, row, file->metrics[i], held.values[i], 0));
    return pl_held_check_calls(profile->stacks.count);
}
