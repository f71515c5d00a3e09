#include <inttypes.h>

#include "base/text.h"
#include "model/amount.h"
#include "report/columns.h"
#include "report/list.h"
#include "report/short_name.h"

enum {
    AMOUNT_WIDTH = 9,
    COST_WIDTH = AMOUNT_WIDTH + PL_COST_SHARE_WIDTH,
    LINE_WIDTH = 6,
    ADDRESS_WIDTH = 8,
    TAB_WIDTH = 4,
    TEXT_LIMIT = 400, /* Generated code can have a whole program on one line. */
    NAME_LIMIT = 100,
    NAME_WIDTH_LEAST = 24,
    CALLS_SHOWN = 3,
    NOTABLE_PARTS = 20, /* A cost stands out from one part in this many of its function's. */
};

struct printer {
    struct pl_buffer *out;
    const struct pl_list *list;
    const struct pl_profile *profile;
    const struct pl_function_cost *function;
    size_t width;
    const char *bold, *dim, *plain;
};

static struct pl_bytes name_of(const struct printer *printer, uint32_t function)
{
    return pl_profile_bytes(printer->profile, printer->profile->functions.items[function].name);
}

/* `taken` is how many columns the rest of the row needs. */
static void add_name(const struct printer *printer, struct pl_bytes name, size_t taken)
{
    size_t room = printer->width ? PL_MAX(printer->width, taken + NAME_WIDTH_LEAST) - taken : NAME_LIMIT;
    pl_short_name_add(printer->out, name, room);
}

static void add_source_text(struct pl_buffer *out, struct pl_bytes text)
{
    size_t column = 0;
    while (text.size && column < TEXT_LIMIT) {
        struct pl_bytes from = text;
        if (pl_text_next(&text) == '\t') {
            size_t spaces = TAB_WIDTH - column % TAB_WIDTH;
            pl_buffer_printf(out, "%*s", (int)spaces, "");
            column += spaces;
        } else {
            pl_text_add_printable(out, pl_bytes_take(from, from.size - text.size));
            column++;
        }
    }
    pl_buffer_add_text(out, text.size ? "..." : "");
}

/* Margins would crowd out the code, so only the function's heading has them. */
static void add_cost(const struct printer *printer, int64_t value)
{
    const struct pl_scale *scale = &printer->list->scale;
    PL_AUTO_BUFFER amount = {0};
    pl_amount_add_readable(&amount, printer->profile, scale->metric, value);
    if (value)
        pl_buffer_printf(printer->out, "%*s %5.1f%%", AMOUNT_WIDTH, pl_buffer_text(&amount),
                         100 * pl_scale_share(scale, value));
    else
        pl_buffer_printf(printer->out, "%*s", COST_WIDTH, "");
}

static bool is_notable(const struct printer *printer, int64_t value)
{
    return value > 0 && value >= printer->function->total / NOTABLE_PARTS;
}

static void start_row(const struct printer *printer, int64_t self, int64_t total)
{
    pl_buffer_add_text(printer->out, is_notable(printer, total) ? printer->bold : "");
    add_cost(printer, self);
    add_cost(printer, total);
}

static void start_remark(const struct printer *printer, int indent)
{
    pl_buffer_printf(printer->out, "%s%*s", printer->dim, 2 * COST_WIDTH + indent, "");
}

static void end_row(const struct printer *printer)
{
    while (printer->out->data[printer->out->size - 1] == ' ')
        printer->out->size--;
    pl_buffer_printf(printer->out, "%s\n", printer->plain);
}

static void add_function_heading(const struct printer *printer)
{
    const struct pl_profile *profile = printer->profile;
    const struct pl_function_cost *cost = printer->function;
    uint32_t module = profile->modules.items[profile->functions.items[cost->function].module].path;
    pl_buffer_add_text(printer->out, printer->bold);
    pl_short_name_add(printer->out, name_of(printer, cost->function), printer->width ? 2 * printer->width : SIZE_MAX);
    pl_buffer_printf(printer->out, "%s%s%s", printer->plain, cost->inlined ? " (inlined)" : "", module ? " in " : "");
    pl_text_add_printable(printer->out, pl_text_basename(pl_profile_bytes(profile, module)));
    pl_buffer_add_text(printer->out, ": self ");
    pl_cost_add_words(printer->out, &printer->list->scale, cost->self);
    pl_buffer_add_text(printer->out, ", total ");
    pl_cost_add_words(printer->out, &printer->list->scale, cost->total);
    pl_buffer_add_byte(printer->out, '\n');
}

static void start_column_headings(const struct printer *printer, const char *position, int width)
{
    pl_buffer_printf(printer->out, "%s%*s%*s%*s%*s %*s  ", printer->bold, AMOUNT_WIDTH, "self",
                     COST_WIDTH - AMOUNT_WIDTH, "self%", AMOUNT_WIDTH, "total", COST_WIDTH - AMOUNT_WIDTH, "total%",
                     width, position);
}

static void add_file_heading(const struct printer *printer, const struct pl_source_file *source)
{
    static const char *const marks[] = {
        [PL_SOURCE_MISSING] = " (not found)",
        [PL_SOURCE_SAME] = "",
        [PL_SOURCE_UNCHECKED] = "",
        [PL_SOURCE_NEWER_THAN_PROGRAM] = " (newer than the program)",
        [PL_SOURCE_NEWER_THAN_PROFILE] = " (newer than the profile)",
        [PL_SOURCE_CHANGED] = " (changed since the recording)",
    };
    start_column_headings(printer, "line", LINE_WIDTH);
    if (source) {
        pl_text_add_printable(printer->out, source->path ? pl_bytes_text(source->path)
                                                         : pl_profile_bytes(printer->profile, source->file));
        pl_buffer_add_text(printer->out, marks[source->state]);
    }
    end_row(printer);
}

/* One line may hold several calls, and with operators or destructors it shows none of them. */
static void add_calls(const struct printer *printer, const struct pl_line_cost *line)
{
    for (size_t i = 0; i < PL_MIN(line->calls.count, (size_t)CALLS_SHOWN); i++) {
        const struct pl_line_call *call = &line->calls.items[i];
        if (!is_notable(printer, call->total))
            break;
        size_t start = printer->out->size + strlen(printer->dim);
        start_remark(printer, 1 + LINE_WIDTH + 2);
        pl_buffer_add_text(printer->out, "↳ ");
        pl_amount_add_readable(printer->out, printer->profile, printer->list->scale.metric, call->total);
        pl_buffer_add_text(printer->out, " in ");
        const char *mark = call->inlined ? " (inlined)" : "";
        size_t taken = pl_columns_width(pl_bytes_skip(pl_buffer_bytes(printer->out), start)) + strlen(mark);
        add_name(printer, name_of(printer, call->function), taken);
        pl_buffer_add_text(printer->out, mark);
        end_row(printer);
    }
}

static void add_elision(const struct printer *printer, int width)
{
    start_remark(printer, 1);
    pl_buffer_printf(printer->out, "%*s", width, "...");
    end_row(printer);
}

static void add_listing(const struct printer *printer, const struct pl_listing *listing)
{
    for (size_t i = 0; i < listing->lines.count; i++) {
        const struct pl_listed_line *row = &listing->lines.items[i];
        if (!i || (row->source && row->source != row[-1].source))
            add_file_heading(printer, row->source);
        else if (row->source && row->source->path && row->line != row[-1].line + 1)
            add_elision(printer, LINE_WIDTH);
        start_row(printer, row->cost ? row->cost->self : 0, row->cost ? row->cost->total : 0);
        if (row->source) {
            pl_buffer_printf(printer->out, " %*u  ", LINE_WIDTH, row->line);
            add_source_text(printer->out, pl_source_line(row->source, row->line));
        } else {
            pl_buffer_printf(printer->out, " %*s  (no line is known)", LINE_WIDTH, "?");
        }
        end_row(printer);
        if (row->cost)
            add_calls(printer, row->cost);
    }
}

static void add_position(const struct printer *printer, const struct pl_site *site)
{
    pl_text_add_printable(printer->out, pl_text_basename(pl_profile_bytes(printer->profile, site->file)));
    pl_buffer_printf(printer->out, ":%u", site->line);
}

/* "vector.h:80 via main.c:12  TEXT": the line itself, and the listed function's line that it was inlined at. */
static void add_interleaved_line(const struct printer *printer, uint32_t site_id)
{
    const struct pl_site *sites = printer->profile->sites.items, *site = &sites[site_id], *own = site;
    while (own->function != printer->function->function && own->inlined_into)
        own = &sites[own->inlined_into];
    if (!site->line)
        site = own;
    if (!site->line)
        return;
    start_remark(printer, 1);
    add_position(printer, site);
    if (own != site && own->line) {
        pl_buffer_add_text(printer->out, " via ");
        add_position(printer, own);
    }
    struct pl_bytes text = pl_source_line(pl_source_find(printer->list->finder, site->file), site->line);
    while (text.size && (*text.data == ' ' || *text.data == '\t'))
        text = pl_bytes_skip(text, 1);
    pl_buffer_add_text(printer->out, "  ");
    add_source_text(printer->out, text);
    end_row(printer);
}

static void add_assembly(const struct printer *printer, const struct pl_disassembly *assembly)
{
    start_column_headings(printer, "address", ADDRESS_WIDTH + 2);
    pl_buffer_add_text(printer->out, "instruction");
    end_row(printer);
    for (size_t i = 0; i < assembly->instructions.count; i++) {
        const struct pl_instruction *row = &assembly->instructions.items[i];
        bool follows = i && row[-1].elf_addr + row[-1].size == row->elf_addr;
        if (i && !follows)
            add_elision(printer, ADDRESS_WIDTH + 2);
        if (!follows || row->site != row[-1].site)
            add_interleaved_line(printer, row->site);
        start_row(printer, row->self, row->total);
        const char *operands = pl_profile_text(printer->profile, row->operands);
        pl_buffer_printf(printer->out, "   %*" PRIx64 "  %-7s %s", ADDRESS_WIDTH, row->elf_addr,
                         pl_profile_text(printer->profile, row->mnemonic), operands);
        if (row->target) {
            pl_buffer_add_text(printer->out, " <");
            add_name(printer, pl_profile_bytes(printer->profile, row->target),
                     2 * COST_WIDTH + ADDRESS_WIDTH + strlen("     mnemonic <>") + strlen(operands));
            pl_buffer_add_byte(printer->out, '>');
        }
        end_row(printer);
    }
    if (assembly->unplaced) {
        start_row(printer, 0, assembly->unplaced);
        pl_buffer_printf(printer->out, "   %*s  (at addresses outside any known function)", ADDRESS_WIDTH, "?");
        end_row(printer);
    }
}

void pl_list_text(struct pl_buffer *out, const struct pl_list *list, const struct pl_list_style *style)
{
    struct printer printer = {.out = out,
                              .list = list,
                              .profile = list->scale.profile,
                              .width = style->width,
                              .bold = style->colour ? "\033[1m" : "",
                              .dim = style->colour ? "\033[2m" : "",
                              .plain = style->colour ? "\033[0m" : ""};
    pl_cost_add_header(out, &list->scale);
    for (size_t i = 0; i < list->functions.count; i++) {
        const struct pl_listed_function *function = &list->functions.items[i];
        printer.function = function->cost;
        pl_buffer_add_text(out, i ? "\n" : "");
        add_function_heading(&printer);
        if (function->assembly)
            add_assembly(&printer, function->assembly);
        else
            add_listing(&printer, function->listing);
    }
    if (!list->matches)
        pl_buffer_add_text(out, "No sample under this metric and these filters has such a function on its stack.\n");
    if (list->functions.count < list->matches)
        pl_buffer_printf(out, "\n%zu of %zu matching functions; -n 0 shows all.\n", list->functions.count,
                         list->matches);
}
