#include "format/pprof/frames.h"

#include "base/regex.h"
#include "format/pprof/mapping.h"
#include "format/pprof/pprof.h"
#include "model/builder.h"

enum {
    BATCH = 32
};

struct function {
    uint32_t name, line;
    uint32_t declared_in, file;
    bool dropped, is_truncation;
    uint32_t id, module; /* As it was last added to the profile. */
};

struct spelling {
    uint32_t name, shown;
};

struct resolver {
    struct pl_pprof_message *message;
    struct pl_profile *profile;
    struct pl_pprof_mapping *mappings; /* Row by row, as in the message. */
    struct function *functions;
};

static uint32_t line_number(uint64_t number)
{
    return number <= UINT32_MAX ? (uint32_t)number : 0; /* Some profilers write -1. */
}

/* pprof matches a name without its parameters, or the dot that PowerPC puts before it. */
static struct pl_bytes bare_name(struct pl_bytes name)
{
    const struct pl_bytes not_parameters[] = {PL_LITERAL("(anonymous namespace)"), PL_LITERAL("operator()")};
    name = pl_bytes_skip(name, pl_bytes_starts_with(name, PL_LITERAL(".")));
    size_t end = 0;
    for (size_t step = 1; end < name.size && step; end += step) {
        step = name.data[end] != '(';
        for (size_t i = 0; i < PL_COUNT(not_parameters); i++) {
            if (pl_bytes_starts_with(pl_bytes_skip(name, end), not_parameters[i]))
                step = not_parameters[i].size;
        }
    }
    return pl_bytes_take(name, end);
}

/* Unless there is an error, `dropped` is set for the functions that match drop_frames and not keep_frames. */
static struct pl_error *mark_dropped(struct resolver *resolver)
{
    struct pl_pprof_message *message = resolver->message;
    uint32_t drop_text = pl_pprof_message_string(message, message->numbers[PROFILE_DROP_FRAMES]);
    uint32_t keep_text = pl_pprof_message_string(message, message->numbers[PROFILE_KEEP_FRAMES]);
    if (!drop_text)
        return NULL;
    PL_AUTO(pl_regex) drop = NULL;
    PL_AUTO(pl_regex) keep = NULL;
    PL_TRY(pl_regex_compile_whole(pl_profile_bytes(resolver->profile, drop_text), &drop));
    if (keep_text)
        PL_TRY(pl_regex_compile_whole(pl_profile_bytes(resolver->profile, keep_text), &keep));
    bool gave_up = false;
    for (size_t i = 0; i < message->functions.count && !gave_up; i++) {
        struct function *function = &resolver->functions[i];
        struct pl_bytes name = bare_name(pl_profile_bytes(resolver->profile, function->name));
        function->dropped = function->name && pl_regex_matches(drop, name) && !(keep && pl_regex_matches(keep, name));
        gave_up = pl_regex_gave_up(drop) || (keep && pl_regex_gave_up(keep));
    }
    if (!gave_up)
        return NULL;
    for (size_t i = 0; i < message->functions.count; i++)
        resolver->functions[i].dropped = false;
    return pl_error_new(PL_ERR_UNSUPPORTED, "it backtracks too much");
}

/* Many producers leave symbols for the viewer to demangle. macOS adds an underscore. */
uint32_t pl_pprof_demangled(const struct pl_read *read, uint32_t name)
{
    const struct pl_read_options *options = read->options;
    const char *symbol = pl_profile_text(read->profile, name);
    symbol += symbol[0] == '_' && symbol[1] == '_';
    if (!options->demangle || symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
        return name;
    PL_AUTO_BUFFER text = {0};
    options->demangle(&text, symbol);
    bool is_unchanged = pl_bytes_starts_with(pl_bytes_text(symbol), pl_buffer_bytes(&text));
    return is_unchanged ? name : pl_profile_add_bytes(read->profile, pl_buffer_bytes(&text));
}

/* A line has no file of its own, so a function with code from several files is listed once for each. */
static void resolve_functions(struct resolver *resolver)
{
    struct pl_pprof_message *message = resolver->message;
    PL_TABLE(struct function) firsts = {0};
    PL_TABLE(struct spelling) spellings = {0}; /* Many functions may share a long one. */
    for (size_t i = 0; i < message->functions.count; i++) {
        const uint64_t *fields = message->functions.items[i].fields;
        uint32_t name = pl_pprof_message_string(message, fields[FUNCTION_NAME]);
        name = name ? name : pl_pprof_message_string(message, fields[FUNCTION_SYSTEM_NAME]);
        struct spelling spelling = {name};
        uint32_t known = PL_TABLE_INTERN_KEY(&spellings, spelling, sizeof(name));
        if (!spellings.items[known].shown)
            spellings.items[known].shown = pl_pprof_demangled(message->read, name);
        struct function function = {
            .name = spellings.items[known].shown,
            .line = line_number(fields[FUNCTION_START_LINE]),
            .file = pl_pprof_message_string(message, fields[FUNCTION_FILE]),
        };
        uint32_t first = PL_TABLE_INTERN_KEY(&firsts, function, offsetof(struct function, declared_in));
        function.declared_in = firsts.items[first].file;
        function.is_truncation = !strcmp(pl_profile_text(resolver->profile, function.name), PL_NAME_TRUNCATED);
        resolver->functions[i] = function;
    }
    PL_TABLE_FINI(&firsts);
    PL_TABLE_FINI(&spellings);

    PL_AUTO(pl_error) err = mark_dropped(resolver);
    if (err)
        pl_log(message->read->options->log, PL_LOG_WARNING,
               "%s: its pattern for frames to drop can't be used (%s); keeping every frame",
               pl_input_name(message->read->input), err->message);
}

static void resolve_mappings(struct resolver *resolver)
{
    struct pl_pprof_message *message = resolver->message;
    for (size_t i = 0; i < message->mappings.count; i++) {
        const uint64_t *fields = message->mappings.items[i].fields;
        struct pl_module module = {pl_pprof_message_string(message, fields[MAPPING_FILE]),
                                   pl_pprof_message_string(message, fields[MAPPING_BUILD_ID])};
        resolver->mappings[i] = pl_pprof_mapping_of(resolver->profile, module, fields[MAPPING_START],
                                                    fields[MAPPING_LIMIT], fields[MAPPING_OFFSET]);
    }
}

/* NULL if it has no name. */
static struct function *find_function(struct resolver *resolver, uint64_t id)
{
    uint32_t row = PL_PPROF_FIND(&resolver->message->functions, id);
    if (row == PL_NO_ID && id)
        pl_pprof_message_lacks(resolver->message, "function", id);
    return row != PL_NO_ID && resolver->functions[row].name ? &resolver->functions[row] : NULL;
}

static uint32_t add_function(struct pl_profile *profile, struct function *function, uint32_t module)
{
    if (!function->id || function->module != module)
        function->id = pl_profile_add_function(
            profile, (struct pl_function){function->name, module, function->declared_in, function->line});
    function->module = module;
    return function->id;
}

/* Adds its sites. The result has no frame yet: `*out` is the one to add. */
static struct pl_pprof_frame resolve_location(struct resolver *resolver, const struct pl_pprof_location *location,
                                              struct pl_frame *out)
{
    struct pl_profile *profile = resolver->profile;
    /* pprof too lets a location name a mapping that isn't there. */
    uint32_t row = PL_PPROF_FIND(&resolver->message->mappings, location->mapping);
    struct pl_pprof_mapping mapping = row == PL_NO_ID ? (struct pl_pprof_mapping){0} : resolver->mappings[row];
    struct pl_frame frame = {pl_pprof_elf_addr(mapping, location->address), mapping.module};
    struct pl_pprof_frame result = {.role = PL_PPROF_KEPT};

    for (size_t i = location->line_count; i--;) {
        struct pl_pprof_line line = resolver->message->lines.items[location->first_line + i];
        struct function *function = find_function(resolver, line.function);
        if (!function)
            continue;
        if (function->dropped && result.role == PL_PPROF_KEPT) {
            result.role = frame.site ? PL_PPROF_LAST : PL_PPROF_DROPPED;
            if (frame.site)
                break;
        }
        if (location->line_count == 1 && function->is_truncation)
            result.role = PL_PPROF_TRUNCATED;
        uint32_t id = add_function(profile, function, mapping.module);
        frame.site =
            pl_profile_add_site(profile, (struct pl_site){id, function->file, line_number(line.number), frame.site});
        result.calls++;
    }
    *out = frame.site ? frame : pl_pprof_nameless_frame(profile, mapping, location->address);
    return frame.site ? result : (struct pl_pprof_frame){.calls = 1};
}

/* Each lookup in a large index waits for memory, unless it was expected. So a batch of locations goes step by step. */
static void add_batch(struct resolver *resolver, const struct pl_pprof_location *locations, size_t count,
                      struct pl_pprof_frame *out)
{
    const struct pl_pprof_message *message = resolver->message;
    struct pl_profile *profile = resolver->profile;
    for (size_t i = 0; i < count; i++) {
        if (!locations[i].line_count)
            continue;
        struct pl_pprof_line outermost = message->lines.items[locations[i].first_line + locations[i].line_count - 1];
        uint32_t row = PL_PPROF_FIND(&message->functions, outermost.function);
        if (row != PL_NO_ID)
            PL_TABLE_EXPECT(&profile->sites,
                            (struct pl_site){resolver->functions[row].id, resolver->functions[row].file,
                                             line_number(outermost.number)});
    }
    struct pl_frame frames[BATCH];
    for (size_t i = 0; i < count; i++) {
        out[i] = resolve_location(resolver, &locations[i], &frames[i]);
        PL_TABLE_EXPECT(&profile->frames, frames[i]);
    }
    for (size_t i = 0; i < count; i++)
        out[i].frame = pl_profile_add_frame(profile, frames[i]);
}

struct pl_pprof_frame *pl_pprof_add_frames(struct pl_pprof_message *message)
{
    PL_AUTO_FREE struct pl_pprof_mapping *mappings = pl_alloc(message->mappings.count, sizeof(*mappings));
    PL_AUTO_FREE struct function *functions = pl_alloc(message->functions.count, sizeof(*functions));
    struct resolver resolver = {message, message->read->profile, mappings, functions};
    resolve_mappings(&resolver);
    resolve_functions(&resolver);
    struct pl_profile *profile = resolver.profile;
    pl_index_reserve(&profile->sites.index, message->lines.count);
    pl_index_reserve(&profile->frames.index, message->locations.count);
    struct pl_pprof_frame *frames = pl_alloc(message->locations.count, sizeof(*frames));
    for (size_t i = 0; i < message->locations.count; i += BATCH)
        add_batch(&resolver, &message->locations.items[i], PL_MIN(message->locations.count - i, (size_t)BATCH),
                  &frames[i]);
    return frames;
}
