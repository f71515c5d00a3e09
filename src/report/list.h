/* Functions' source lines or instructions, with their costs. */
#pragma once

#include "report/cost.h"
#include "source/assembly.h"
#include "source/listing.h"

struct pl_listed_function {
    const struct pl_function_cost *cost;
    struct pl_listing *listing;
    struct pl_disassembly *assembly; /* If there is one, the text shows it in place of the listing. */
    struct pl_error *no_assembly;    /* Why there is none, though it was asked for. */
};

struct pl_list {
    struct pl_scale scale;
    struct pl_source_finder *finder;
    PL_VEC(struct pl_listed_function) functions;
    size_t matches; /* With those that aren't listed. */
};

struct pl_list_style {
    size_t width; /* Of the terminal, or 0. */
    bool colour;
};

void pl_list_text(struct pl_buffer *out, const struct pl_list *list, const struct pl_list_style *style);
void pl_list_json(struct pl_buffer *out, const struct pl_list *list);
