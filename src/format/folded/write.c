#include "format/folded.h"

#include "base/text.h"
#include "format/folded/syntax.h"
#include "model/amount.h"
#include "model/call_tree.h"

/* A function's name as a folded frame. The format has no escapes, so a semicolon becomes a colon. */
static uint32_t add_spelling(struct pl_strings *spellings, const struct pl_profile *profile, uint32_t function)
{
    PL_AUTO_BUFFER name = {0};
    pl_text_add_printable(&name, pl_call_tree_function_name(profile, function));
    for (size_t i = 0; i < name.size; i++)
        name.data[i] = name.data[i] == ';' ? ':' : name.data[i];
    if (pl_call_tree_is_function(function) && pl_profile_is_kernel(profile, function))
        pl_buffer_add_text(&name, PL_FOLDED_KERNEL_SUFFIX);
    return pl_strings_intern(spellings, pl_buffer_bytes(&name));
}

struct spellings {
    const struct pl_profile *profile;
    struct pl_strings strings;
    uint32_t *of_function;
};

/* Functions that are spelled alike must share a line. */
static uint32_t spelling_key(void *self, uint32_t site)
{
    struct spellings *spellings = self;
    if (!pl_call_tree_is_function(site))
        return add_spelling(&spellings->strings, spellings->profile, site);
    uint32_t function = spellings->profile->sites.items[site].function;
    if (!spellings->of_function[function])
        spellings->of_function[function] = add_spelling(&spellings->strings, spellings->profile, function);
    return spellings->of_function[function];
}

static struct pl_bytes spelling_name(void *self, uint32_t key)
{
    return pl_strings_get(&((struct spellings *)self)->strings, key);
}

static struct pl_error *write_lines(const struct pl_write *write, const struct pl_call_tree *tree,
                                    const struct pl_strings *spellings)
{
    struct pl_buffer *out = pl_output_buffer(write->output);
    PL_AUTO_BUFFER path = {0};
    PL_AUTO_FREE size_t *path_size = pl_alloc(tree->count, sizeof(*path_size)); /* By depth. */
    bool is_first = true;
    for (size_t i = 1; i < tree->count; i++) {
        const struct pl_call_node *node = &tree->nodes[i];
        path.size = path_size[node->depth - 1];
        if (node->depth > 1)
            pl_buffer_add_byte(&path, ';');
        pl_buffer_add(&path, pl_strings_get(spellings, node->key));
        path_size[node->depth] = path.size;
        if (!node->self)
            continue;
        pl_buffer_add(out, pl_buffer_bytes(&path));
        /* If every leaf ended in a number, the file would pass for one with two counts. A wider gap prevents that. */
        bool widen = is_first && pl_folded_parse_line(pl_buffer_bytes(&path), false).kind == PL_FOLDED_STACK;
        pl_buffer_add_text(out, widen ? "  " : " ");
        is_first = false;
        pl_amount_add_exact(out, write->metric, node->self);
        pl_buffer_add_byte(out, '\n');
        PL_TRY(pl_output_spill(write->output));
    }
    return NULL;
}

struct pl_error *pl_folded_write(const struct pl_write *write)
{
    PL_AUTO_FREE uint32_t *of_function = pl_alloc(write->profile->functions.count, sizeof(*of_function));
    struct spellings spellings = {.profile = write->profile, .of_function = of_function};
    struct pl_call_keys keys = {.of_site = spelling_key, .name = spelling_name, .self = &spellings};
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(write->profile, write->metric, &keys);
    struct pl_error *err = write_lines(write, tree, &spellings.strings);
    pl_strings_fini(&spellings.strings);
    return err;
}
