#include "model/copy.h"

void pl_copier_init(struct pl_copier *copier, const struct pl_profile *from, struct pl_profile *to)
{
    *copier = (struct pl_copier){.from = from,
                                 .to = to,
                                 .strings = pl_alloc(pl_strings_count(&from->strings), sizeof(uint32_t)),
                                 .sites = pl_alloc(from->sites.count, sizeof(uint32_t)),
                                 .frames = pl_alloc(from->frames.count, sizeof(uint32_t)),
                                 .stacks = pl_alloc(from->stacks.count, sizeof(uint32_t))};
    for (size_t i = 0; i < from->metrics.count; i++) {
        const struct pl_metric *metric = &from->metrics.items[i];
        PL_VEC_PUSH(&to->metrics, (struct pl_metric){pl_copy_string(copier, metric->name),
                                                     pl_copy_string(copier, metric->unit), metric->decimals,
                                                     metric->sampled, pl_alloc(to->samples.capacity, sizeof(int64_t))});
    }
    to->run = from->run;
    to->run.format = pl_copy_string(copier, from->run.format);
    to->run.engine = pl_copy_string(copier, from->run.engine);
    to->run.command = pl_copy_string(copier, from->run.command);
}

void pl_copier_fini(struct pl_copier *copier)
{
    free(copier->strings);
    free(copier->sites);
    free(copier->frames);
    free(copier->stacks);
    pl_ids_fini(&copier->path);
}

uint32_t pl_copy_string(struct pl_copier *copier, uint32_t string)
{
    if (!copier->strings[string])
        copier->strings[string] = pl_profile_add_bytes(copier->to, pl_profile_bytes(copier->from, string));
    return copier->strings[string];
}

uint32_t pl_copy_module(struct pl_copier *copier, uint32_t module)
{
    if (!module)
        return 0;
    struct pl_module row = copier->from->modules.items[module];
    row.path = pl_copy_string(copier, row.path);
    row.build_id = pl_copy_string(copier, row.build_id);
    return pl_profile_add_module(copier->to, row);
}

static uint32_t copy_function(struct pl_copier *copier, uint32_t function)
{
    struct pl_function row = copier->from->functions.items[function];
    row.name = pl_copy_string(copier, row.name);
    row.module = pl_copy_module(copier, row.module);
    row.file = pl_copy_string(copier, row.file);
    return pl_profile_add_function(copier->to, row);
}

/* Chains can be of any length, so sites, stacks and labels keep the rows that remain to be copied in `path`. */

uint32_t pl_copy_site(struct pl_copier *copier, uint32_t site)
{
    const struct pl_site *sites = copier->from->sites.items;
    size_t floor = copier->path.count;
    for (uint32_t at = site; at && !copier->sites[at]; at = sites[at].inlined_into)
        PL_VEC_PUSH(&copier->path, at);
    while (copier->path.count > floor) {
        uint32_t at = copier->path.items[--copier->path.count];
        struct pl_site row = {.function = copy_function(copier, sites[at].function), .line = sites[at].line};
        row.file = pl_copy_string(copier, sites[at].file);
        row.inlined_into = copier->sites[sites[at].inlined_into];
        copier->sites[at] = pl_profile_add_site(copier->to, row);
    }
    return copier->sites[site];
}

static uint32_t copy_frame(struct pl_copier *copier, uint32_t frame)
{
    if (!copier->frames[frame]) {
        struct pl_frame row = copier->from->frames.items[frame];
        row.module = pl_copy_module(copier, row.module);
        row.site = pl_copy_site(copier, row.site);
        copier->frames[frame] = pl_profile_add_frame(copier->to, row);
    }
    return copier->frames[frame];
}

uint32_t pl_copy_stack(struct pl_copier *copier, uint32_t stack)
{
    const struct pl_stack *stacks = copier->from->stacks.items;
    size_t floor = copier->path.count;
    for (uint32_t at = stack; at && !copier->stacks[at]; at = stacks[at].parent)
        PL_VEC_PUSH(&copier->path, at);
    while (copier->path.count > floor) {
        uint32_t at = copier->path.items[--copier->path.count];
        copier->stacks[at] =
            pl_profile_add_stack(copier->to, copier->stacks[stacks[at].parent], copy_frame(copier, stacks[at].frame));
    }
    return copier->stacks[stack];
}

uint32_t pl_copy_labels(struct pl_copier *copier, uint32_t labels, const char *unwanted)
{
    const struct pl_label *rows = copier->from->labels.items;
    size_t floor = copier->path.count;
    for (uint32_t at = labels; at; at = rows[at].rest) {
        if (!unwanted || strcmp(pl_profile_text(copier->from, rows[at].key), unwanted) != 0)
            PL_VEC_PUSH(&copier->path, at);
    }
    uint32_t copied = 0;
    while (copier->path.count > floor) {
        const struct pl_label *from = &rows[copier->path.items[--copier->path.count]];
        struct pl_label row = {copied, pl_copy_string(copier, from->key)};
        row.value = pl_copy_string(copier, from->value);
        copied = pl_profile_add_label(copier->to, row);
    }
    return copied;
}

void pl_copy_sources(struct pl_copier *copier)
{
    for (size_t i = 1; i < copier->from->sources.count; i++) {
        struct pl_source source = copier->from->sources.items[i];
        if ((source.file = copier->strings[source.file]))
            pl_profile_add_source(copier->to, source);
    }
}
