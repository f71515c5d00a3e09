#include <inttypes.h>

#include "model/amount.h"
#include "report/function_label.h"
#include "report/list.h"
#include "report/place.h"

static void add_string(struct pl_json *json, const char *key, const struct pl_list *list, uint32_t string)
{
    pl_json_string(json, key, pl_profile_bytes(list->scale.profile, string));
}

static void add_text(struct pl_json *json, const struct pl_source_file *source, uint32_t line)
{
    if (source && line && line <= source->line_starts.count)
        pl_json_string(json, "text", pl_source_line(source, line));
    else
        pl_json_null(json, "text");
}

static void add_line(struct pl_json *json, const struct pl_list *list, const struct pl_listed_line *row)
{
    const struct pl_line_cost *cost = row->cost ? row->cost : &(const struct pl_line_cost){0};
    pl_json_open(json, NULL, '{');
    add_string(json, "file", list, row->source ? row->source->file : 0);
    pl_json_int(json, "line", row->line);
    add_text(json, row->source, row->line);
    pl_cost_json(json, "self", &list->scale, cost->self);
    pl_cost_json(json, "total", &list->scale, cost->total);
    pl_json_open(json, "calls", '[');
    for (size_t i = 0; i < cost->calls.count; i++) {
        const struct pl_line_call *call = &cost->calls.items[i];
        pl_json_open(json, NULL, '{');
        add_string(json, "name", list, list->scale.profile->functions.items[call->function].name);
        pl_json_bool(json, "inlined", call->inlined);
        pl_cost_json(json, "total", &list->scale, call->total);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

static void add_instruction(struct pl_json *json, const struct pl_list *list, const struct pl_instruction *row)
{
    /* As text, since many readers of JSON keep only 53 bits of a number. */
    PL_AUTO_FREE char *address = pl_sprintf("0x%" PRIx64, row->elf_addr);
    pl_json_open(json, NULL, '{');
    pl_json_text(json, "address", address);
    pl_json_int(json, "size", row->size);
    add_string(json, "mnemonic", list, row->mnemonic);
    add_string(json, "operands", list, row->operands);
    add_string(json, "target", list, row->target);
    pl_place_json_site(json, "source", list->scale.profile, row->site);
    pl_cost_json(json, "self", &list->scale, row->self);
    pl_cost_json(json, "total", &list->scale, row->total);
    pl_json_close(json, '}');
}

static void add_function(struct pl_json *json, const struct pl_list *list, const struct pl_listed_function *listed)
{
    pl_json_open(json, NULL, '{');
    pl_function_json_fields(json, list->scale.profile, listed->cost->function);
    pl_json_bool(json, "inlined", listed->cost->inlined);
    pl_cost_json(json, "self", &list->scale, listed->cost->self);
    pl_cost_json(json, "total", &list->scale, listed->cost->total);
    pl_json_open(json, "lines", '[');
    for (size_t i = 0; i < listed->listing->lines.count; i++)
        add_line(json, list, &listed->listing->lines.items[i]);
    pl_json_close(json, ']');
    if (listed->assembly) {
        pl_json_open(json, "instructions", '[');
        for (size_t i = 0; i < listed->assembly->instructions.count; i++)
            add_instruction(json, list, &listed->assembly->instructions.items[i]);
        pl_json_close(json, ']');
        pl_amount_add_exact(pl_json_raw(json, "unplaced"), list->scale.metric, listed->assembly->unplaced);
    } else if (listed->no_assembly) {
        pl_json_null(json, "instructions");
        pl_json_text(json, "instructions_error", listed->no_assembly->message);
    }
    pl_json_close(json, '}');
}

static void add_source(struct pl_json *json, const struct pl_list *list, const struct pl_source_file *source)
{
    static const char *const states[] = {
        [PL_SOURCE_MISSING] = "missing",
        [PL_SOURCE_SAME] = "same",
        [PL_SOURCE_UNCHECKED] = "unchecked",
        [PL_SOURCE_NEWER_THAN_PROGRAM] = "newer-than-program",
        [PL_SOURCE_NEWER_THAN_PROFILE] = "newer-than-profile",
        [PL_SOURCE_CHANGED] = "changed",
    };
    pl_json_open(json, NULL, '{');
    add_string(json, "file", list, source->file);
    pl_json_text(json, "path", source->path ? source->path : "");
    pl_json_text(json, "state", states[source->state]);
    pl_json_close(json, '}');
}

void pl_list_json(struct pl_buffer *out, const struct pl_list *list)
{
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_scale_json_fields(&json, &list->scale);
    pl_json_int(&json, "matches", (int64_t)list->matches);
    pl_json_open(&json, "functions", '[');
    for (size_t i = 0; i < list->functions.count; i++)
        add_function(&json, list, &list->functions.items[i]);
    pl_json_close(&json, ']');
    pl_json_open(&json, "sources", '[');
    const struct pl_source_file *source;
    for (size_t i = 0; (source = pl_source_finder_at(list->finder, i)); i++)
        add_source(&json, list, source);
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
