#include "report/function_label.h"

#include "base/text.h"
#include "model/call_tree.h"
#include "report/columns.h"
#include "report/short_name.h"

enum {
    NAME_WIDTH_LEAST = 20
};

struct pl_function_labels {
    const struct pl_profile *profile;
    bool *needs_folders;
};

static const struct pl_function *row_of(const struct pl_profile *profile, uint32_t function)
{
    return &profile->functions.items[pl_call_tree_is_function(function) ? function : 0];
}

static struct pl_bytes path_of(const struct pl_profile *profile, const struct pl_function *function)
{
    return pl_profile_bytes(profile, function->file ? function->file : profile->modules.items[function->module].path);
}

struct pl_function_labels *pl_function_labels_new(const struct pl_profile *profile)
{
    struct pl_function_labels *labels = PL_NEW(struct pl_function_labels);
    *labels = (struct pl_function_labels){profile, pl_alloc(profile->functions.count, sizeof(bool))};
    /* If two hashes collide, a path is merely longer than it need be. */
    struct look {
        uint32_t name, line, basename_hash;
        uint32_t first;
    };
    PL_TABLE(struct look) looks = {0};
    PL_VEC_RESERVE(&looks, profile->functions.count);
    for (uint32_t i = 1; i < profile->functions.count; i++) {
        const struct pl_function *function = &profile->functions.items[i];
        struct pl_bytes basename = pl_text_basename(path_of(profile, function));
        struct look look = {function->name, function->line, (uint32_t)pl_hash_bytes(basename), i};
        uint32_t id = PL_TABLE_INTERN_KEY(&looks, look, offsetof(struct look, first)), first = looks.items[id].first;
        if (!pl_bytes_equal(path_of(profile, function), path_of(profile, row_of(profile, first))))
            labels->needs_folders[i] = labels->needs_folders[first] = true;
    }
    PL_TABLE_FINI(&looks);
    return labels;
}

void pl_function_labels_free(struct pl_function_labels *labels)
{
    if (labels)
        free(labels->needs_folders);
    free(labels);
}

void pl_function_labels_add_place(struct pl_buffer *out, const struct pl_function_labels *labels, uint32_t function)
{
    if (!pl_call_tree_is_function(function))
        return;
    const struct pl_function *row = row_of(labels->profile, function);
    struct pl_bytes path = path_of(labels->profile, row);
    pl_text_add_printable(out, labels->needs_folders[function] ? path : pl_text_basename(path));
    if (row->line)
        pl_buffer_printf(out, ":%u", row->line);
}

void pl_function_labels_add(struct pl_buffer *out, const struct pl_function_labels *labels, uint32_t function,
                            const char *marks, size_t width)
{
    PL_AUTO_BUFFER rest = {0};
    pl_buffer_printf(&rest, "%s  ", marks);
    size_t before = rest.size;
    pl_function_labels_add_place(&rest, labels, function);
    if (rest.size == before)
        rest.size = strlen(marks);
    size_t taken = pl_columns_width(pl_buffer_bytes(&rest));
    pl_short_name_add(out, pl_call_tree_function_name(labels->profile, function),
                      PL_MAX(width, taken + NAME_WIDTH_LEAST) - taken);
    pl_buffer_add(out, pl_buffer_bytes(&rest));
}

void pl_function_json_fields(struct pl_json *json, const struct pl_profile *profile, uint32_t function)
{
    const struct pl_function *row = row_of(profile, function);
    pl_json_string(json, "name", pl_call_tree_function_name(profile, function));
    pl_json_string(json, "module", pl_profile_bytes(profile, profile->modules.items[row->module].path));
    pl_json_string(json, "file", pl_profile_bytes(profile, row->file));
    pl_json_int(json, "line", row->line);
}
