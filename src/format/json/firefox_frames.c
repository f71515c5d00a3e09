#include "format/json/firefox_frames.h"

#include <ctype.h>

#include "base/text.h"

/* In the newest versions a bit in the row's flags, not null, says whether a cell has a value. */
enum {
    FRAME_IS_INLINED = 1,
    FRAME_HAS_ADDRESS = 2,
    FRAME_HAS_CATEGORY = 4,
    FRAME_HAS_LINE = 16,
    FUNC_HAS_RESOURCE = 4,
    FUNC_HAS_SOURCE = 8,
    FUNC_HAS_LINE = 16,
    FUNC_HAS_COLUMN = 32,
};

struct place {
    struct pl_bytes name, file, module, build_id;
    uint64_t address;
    uint32_t line, column; /* Of the function. */
    bool has_address;
};

static double flagged_cell(const struct pl_fx_scope *scope, enum pl_fx_column column, double row, uint32_t flag)
{
    double flags = pl_fx_cell(scope->tables, column < PL_FX_FUNC_NAME ? PL_FX_FRAME_FLAGS : PL_FX_FUNC_FLAGS, row);
    return isnan(flags) || (pl_document_uint(flags) & flag) ? pl_fx_cell(scope->tables, column, row) : NAN;
}

static struct pl_bytes text_at(const struct pl_fx_scope *scope, double index)
{
    return pl_strings_get(&scope->file->strings, pl_fx_string(scope->strings, index));
}

static void set_lib(const struct pl_fx_scope *scope, const struct pl_fx_lib *lib, struct place *place)
{
    place->module = pl_strings_get(&scope->file->strings, lib->path);
    place->build_id = pl_strings_get(&scope->file->strings, lib->build_id);
}

/* `name` must have a NUL after it, as those in a pool do. */
static bool parse_address(struct pl_bytes name, uint64_t *address)
{
    if (name.size < 3 || !pl_bytes_starts_with(name, PL_LITERAL("0x")))
        return false;
    char *end;
    *address = strtoull((const char *)name.data, &end, 16);
    return end == (const char *)name.data + name.size;
}

/* Takes `opener` and digits off the end of `*text`, if they are there. */
static bool cut_number(struct pl_bytes *text, const char *opener, uint32_t *number)
{
    size_t size = text->size;
    uint32_t value = 0;
    for (uint32_t power = 1; size && isdigit(text->data[size - 1]); power *= 10)
        value += power * (uint32_t)(text->data[--size] - '0');
    if (size == text->size || !pl_bytes_ends_with(pl_bytes_take(*text, size), pl_bytes_text(opener)))
        return false;
    text->size = size - strlen(opener);
    *number = value;
    return true;
}

/* Splits "BEFORE" `opener` "INSIDE)" at the last `opener`. */
static bool split_brackets(struct pl_bytes text, struct pl_bytes opener, struct pl_bytes *before,
                           struct pl_bytes *inside)
{
    for (size_t at = pl_bytes_ends_with(text, PL_LITERAL(")")) ? text.size : 0; at--;) {
        if (pl_bytes_starts_with(pl_bytes_skip(text, at), opener)) {
            *before = pl_bytes_take(text, at);
            *inside = pl_bytes_skip(pl_bytes_take(text, text.size - 1), at + opener.size);
            return true;
        }
    }
    return false;
}

/* "NAME (in LIBRARY)", perhaps followed by " + OFFSET" or " (FILE:LINE)". */
static bool parse_native(struct pl_bytes text, struct place *place)
{
    struct pl_bytes before, inside, source = {0};
    uint32_t number;
    if (!cut_number(&text, " + ", &number) && split_brackets(text, PL_LITERAL(") ("), &before, &inside) &&
        cut_number(&inside, ":", &number)) {
        text.size = before.size + 1;
        source = inside;
    }
    if (!split_brackets(text, PL_LITERAL(" (in "), &before, &inside))
        return false;
    *place = (struct place){.name = before, .file = source, .module = inside};
    return true;
}

/* "NAME (URL:LINE:COLUMN)[SOURCE]". Only the URL and the line are always there. */
static void parse_script(struct pl_bytes text, struct place *place)
{
    struct pl_bytes name = {0}, url = pl_bytes_take(text, text.size - 1);
    uint32_t source, line, column = 0;
    if (pl_bytes_ends_with(text, PL_LITERAL("]")) && cut_number(&url, "[", &source))
        text = url;
    if (!split_brackets(text, PL_LITERAL(" ("), &name, &url))
        url = text;
    if (!cut_number(&url, ":", &line) || !url.size)
        return;
    uint32_t last = line;
    if (cut_number(&url, ":", &line))
        column = last;
    /* A loader's URL is followed by an arrow and the script's. */
    for (const uint8_t *arrow; url.size && (arrow = memmem(url.data, url.size - 1, " -> ", 4));)
        url = pl_bytes_skip(url, (size_t)(arrow + 4 - url.data));
    if (name.size || !url.size || !memchr(url.data, ' ', url.size)) /* A label may end in a number too. */
        *place = (struct place){.name = name, .file = url, .line = line, .column = column};
}

static struct place gecko_place(const struct pl_fx_scope *scope, struct pl_bytes location)
{
    struct place place = {.name = location};
    uint64_t address;
    if (parse_address(location, &address)) {
        size_t rank = PL_VEC_RANK(scope->libs, start, address);
        const struct pl_fx_lib *lib = rank ? &scope->libs->items[rank - 1] : NULL;
        if (lib && address < lib->end) {
            set_lib(scope, lib, &place);
            place.address = address - lib->start + lib->offset;
            place.has_address = true;
        }
    } else if (location.size && !parse_native(location, &place)) {
        parse_script(location, &place);
    }
    return place;
}

static struct place processed_place(const struct pl_fx_scope *scope, double row, double func)
{
    const struct pl_fx_tables *tables = scope->tables;
    double file = pl_fx_cell(tables, PL_FX_FUNC_FILE, func);
    if (isnan(file))
        file = pl_fx_cell(&scope->process->shared, PL_FX_SOURCE_FILE,
                          flagged_cell(scope, PL_FX_FUNC_SOURCE, func, FUNC_HAS_SOURCE));
    double address = flagged_cell(scope, PL_FX_FRAME_ADDRESS, row, FRAME_HAS_ADDRESS);
    struct place place = {
        .name = text_at(scope, pl_fx_cell(tables, PL_FX_FUNC_NAME, func)),
        .file = text_at(scope, file),
        .line = pl_document_uint(flagged_cell(scope, PL_FX_FUNC_LINE, func, FUNC_HAS_LINE)),
        .column = pl_document_uint(flagged_cell(scope, PL_FX_FUNC_COLUMN, func, FUNC_HAS_COLUMN)),
        .has_address = address >= 0 && address < 0x1p64,
    };
    place.address = place.has_address ? (uint64_t)address : 0;

    double resource = flagged_cell(scope, PL_FX_FUNC_RESOURCE, func, FUNC_HAS_RESOURCE);
    double lib = flagged_cell(scope, PL_FX_FRAME_LIB, row, FRAME_HAS_ADDRESS);
    lib = lib >= 0 ? lib : pl_fx_cell(tables, PL_FX_RESOURCE_LIB, resource);
    if (lib >= 0 && lib < (double)scope->libs->count)
        set_lib(scope, &scope->libs->items[(size_t)lib], &place);
    else if (pl_fx_cell(tables, PL_FX_RESOURCE_TYPE, resource) == PL_FX_RESOURCE_IS_LIBRARY)
        place.module = text_at(scope, pl_fx_cell(tables, PL_FX_RESOURCE_NAME, resource));
    return place;
}

static uint32_t add_module(struct pl_profile *profile, const struct place *place, bool in_kernel)
{
    struct pl_bytes name = pl_text_basename(place->module);
    in_kernel |= pl_bytes_starts_with(name, PL_LITERAL("[kernel")) ||
                 pl_bytes_starts_with(name, PL_LITERAL("vmlinux")) || pl_bytes_ends_with(name, PL_LITERAL(".ko"));
    if (!place->module.size && !in_kernel)
        return 0;
    PL_AUTO_BUFFER build_id = {0};
    for (size_t i = 0; i < place->build_id.size; i++)
        pl_buffer_add_byte(&build_id, (uint8_t)tolower(place->build_id.data[i]));
    struct pl_module module = {
        .path = pl_profile_add_bytes(profile, place->module.size ? place->module : PL_LITERAL(PL_NAME_KERNEL)),
        .build_id = pl_profile_add_bytes(profile, pl_buffer_bytes(&build_id)),
        .kind = in_kernel ? PL_MODULE_KERNEL : PL_MODULE_USER,
    };
    return pl_profile_add_module(profile, module);
}

static uint32_t add_site(struct pl_profile *profile, const struct place *place, uint32_t module, uint32_t line)
{
    uint32_t file = pl_document_add_script(profile, place->file);
    uint32_t name = pl_document_is_anonymous(place->name)
                        ? pl_document_anonymous_name(profile, file, place->line, place->column)
                        : pl_profile_add_bytes(profile, place->name);
    uint32_t function = pl_profile_add_function(profile, (struct pl_function){name, module, file, place->line});
    return pl_profile_add_site(profile, (struct pl_site){function, file, line});
}

struct pl_fx_frame pl_fx_frame_add(const struct pl_fx_scope *scope, double row)
{
    struct pl_profile *profile = scope->profile;
    const struct pl_fx_tables *tables = scope->tables;
    double func = pl_fx_cell(tables, PL_FX_FRAME_FUNC, row);
    double name =
        isnan(func) ? pl_fx_cell(tables, PL_FX_FRAME_LOCATION, row) : pl_fx_cell(tables, PL_FX_FUNC_NAME, func);
    if (!(name >= 0 && name < (double)scope->strings->count))
        return (struct pl_fx_frame){0};
    struct place place = isnan(func) ? gecko_place(scope, text_at(scope, name)) : processed_place(scope, row, func);

    double category = flagged_cell(scope, PL_FX_FRAME_CATEGORY, row, FRAME_HAS_CATEGORY);
    uint64_t spelled;
    struct pl_fx_frame frame = {
        .category = pl_fx_add_string(scope, pl_fx_string(&scope->process->categories, category)),
        .inlined = pl_fx_cell(tables, PL_FX_FRAME_INLINE_DEPTH, row) > 0 ||
                   (pl_document_uint(pl_fx_cell(tables, PL_FX_FRAME_FLAGS, row)) & FRAME_IS_INLINED),
        .nameless = place.has_address && place.module.size && parse_address(text_at(scope, name), &spelled),
    };
    frame.text_size = text_at(scope, name).size + place.file.size + place.module.size + place.build_id.size +
                      pl_profile_bytes(profile, frame.category).size;
    uint32_t module = add_module(profile, &place, !strcmp(pl_profile_text(profile, frame.category), "Kernel"));
    uint32_t line = pl_document_uint(flagged_cell(scope, PL_FX_FRAME_LINE, row, FRAME_HAS_LINE));
    uint32_t site = frame.nameless ? pl_profile_add_nameless_site(profile, module, place.address)
                                   : add_site(profile, &place, module, line);
    frame.frame = pl_profile_add_frame(profile, (struct pl_frame){place.address, module, site});
    return frame;
}
