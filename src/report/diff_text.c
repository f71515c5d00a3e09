#include "report/diff.h"

#include "base/text.h"
#include "report/columns.h"
#include "report/diff_words.h"
#include "report/short_name.h"

enum {
    COSTS = 2, /* Self and total. */
    WIDE_TERMINAL = 110,
    NAME_WIDTH_LEAST = 16,
    NAME_WIDTH_ALIGNED = 48
};

static const char *const headings[COSTS][PL_FIGURES] = {{"self: base", "new", "change", ""},
                                                        {"total: base", "new", "change", ""}};
#define NARROW_HEADING "in total"

struct widths {
    size_t figures[COSTS][PL_FIGURES];
    size_t name, place;
    bool is_narrow; /* Of the totals, only the change is shown. */
};

static const struct pl_change *change_of(const struct pl_diff_row *row, size_t cost)
{
    return cost ? &row->total.change : &row->self.change;
}

static size_t first_figure(const struct widths *widths, size_t cost)
{
    return cost && widths->is_narrow ? PL_FIGURE_CHANGE : PL_FIGURE_BASE;
}

static const char *heading_of(const struct widths *widths, size_t cost, size_t figure)
{
    return cost && widths->is_narrow && figure == PL_FIGURE_CHANGE ? NARROW_HEADING : headings[cost][figure];
}

static void add_spaces(struct pl_buffer *out, size_t width, size_t used)
{
    pl_buffer_printf(out, "%*s", (int)(PL_MAX(width, used) - used), "");
}

/* Returns its width. */
static size_t add_name(struct pl_buffer *out, const struct pl_diff_row *row, size_t limit)
{
    const char *presence = pl_diff_row_presence(row);
    PL_AUTO_FREE char *mark = presence ? pl_sprintf(" (%s)", presence) : pl_strdup("");
    size_t width = pl_short_name_add(out, row->name, limit - PL_MIN(strlen(mark), limit));
    pl_buffer_add_text(out, mark);
    return width + strlen(mark);
}

static void add_place(struct pl_buffer *out, const struct pl_diff_row *row)
{
    PL_AUTO_BUFFER place = {0};
    pl_diff_add_place(&place, row);
    pl_text_add_printable(out, pl_buffer_bytes(&place));
}

static void widen(size_t *width, struct pl_buffer *text)
{
    *width = PL_MAX(*width, pl_columns_width(pl_buffer_bytes(text)));
    text->size = 0;
}

static struct widths measure(const struct pl_diff *diff, const struct pl_diff_style *style)
{
    struct widths widths = {.name = strlen("function"), .is_narrow = style->width && style->width < WIDE_TERMINAL};
    PL_AUTO_BUFFER text = {0};
    size_t shown = pl_diff_rows_shown(diff, style), taken = 0;
    for (size_t cost = 0; cost < COSTS; cost++) {
        for (size_t figure = first_figure(&widths, cost); figure < PL_FIGURES; figure++) {
            size_t *width = &widths.figures[cost][figure];
            *width = strlen(heading_of(&widths, cost, figure));
            for (size_t i = 0; i < shown; i++) {
                pl_diff_add_figure(&text, diff, change_of(&diff->rows.items[i], cost), figure);
                widen(width, &text);
            }
            taken += *width + 2;
        }
    }
    for (size_t i = 0; i < shown; i++) {
        add_name(&text, &diff->rows.items[i], SIZE_MAX);
        widen(&widths.name, &text);
        add_place(&text, &diff->rows.items[i]);
        widen(&widths.place, &text);
    }
    if (style->width && taken + PL_MIN(widths.name, (size_t)NAME_WIDTH_LEAST) + 2 + widths.place > style->width)
        widths.place = 0; /* The names come first. */
    taken += widths.place ? widths.place + 2 : 0;
    size_t room = !style->width ? NAME_WIDTH_ALIGNED : PL_MAX(style->width, taken + NAME_WIDTH_LEAST) - taken;
    widths.name = PL_MIN(widths.name, room);
    return widths;
}

/* Margins are aligned left, to keep close to their changes. */
static void add_cell(struct pl_buffer *out, struct pl_bytes text, size_t width, enum pl_diff_figure figure,
                     bool starred)
{
    if (figure == PL_FIGURE_MARGIN)
        pl_buffer_add(out, text);
    add_spaces(out, width, pl_columns_width(text));
    if (figure != PL_FIGURE_MARGIN)
        pl_buffer_add(out, text);
    pl_buffer_add_text(out, figure != PL_FIGURE_CHANGE ? "  " : starred ? "* " : "  ");
}

static void add_row(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_row *row,
                    const struct pl_diff_style *style, const struct widths *widths)
{
    PL_AUTO_BUFFER text = {0};
    for (size_t cost = 0; cost < COSTS; cost++) {
        const struct pl_change *change = change_of(row, cost);
        if (style->colour)
            pl_buffer_add_text(out, !change->significant               ? "\033[2m"
                                    : pl_change_difference(change) > 0 ? "\033[31m"
                                                                       : "\033[32m");
        for (size_t figure = first_figure(widths, cost); figure < PL_FIGURES; figure++, text.size = 0) {
            pl_diff_add_figure(&text, diff, change, figure);
            add_cell(out, pl_buffer_bytes(&text), widths->figures[cost][figure], figure, change->significant);
        }
        pl_buffer_add_text(out, style->colour ? "\033[0m" : "");
    }
    size_t used = add_name(out, row, style->width ? widths->name : SIZE_MAX);
    if (widths->place)
        add_place(&text, row);
    if (text.size) {
        add_spaces(out, widths->name, used);
        pl_buffer_printf(out, style->colour ? "  \033[2m%s\033[0m" : "  %s", pl_buffer_text(&text));
    }
    pl_buffer_add_byte(out, '\n');
}

void pl_diff_text(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_style *style)
{
    const char *bold = style->colour ? "\033[1m" : "", *plain = style->colour ? "\033[0m" : "";
    struct pl_diff_page page = {out, diff, style, bold, plain, "", pl_text_add_printable};
    pl_diff_add_opening(&page);
    if (!diff->rows.count)
        return;

    struct widths widths = measure(diff, style);
    pl_buffer_printf(out, "\n%s", bold);
    for (size_t cost = 0; cost < COSTS; cost++) {
        for (size_t figure = first_figure(&widths, cost); figure < PL_FIGURES; figure++)
            add_cell(out, pl_bytes_text(heading_of(&widths, cost, figure)), widths.figures[cost][figure], figure,
                     false);
    }
    pl_buffer_printf(out, "%-*s%s%s\n", widths.place ? (int)widths.name : 0, "function", widths.place ? "  where" : "",
                     plain);
    for (size_t i = 0; i < pl_diff_rows_shown(diff, style); i++)
        add_row(out, diff, &diff->rows.items[i], style, &widths);
    pl_buffer_add_byte(out, '\n');
    pl_diff_add_legend(&page);
}
