/* GitHub's flavour of Markdown, which has tables. */
#include "report/diff.h"

#include "base/text.h"
#include "report/diff_words.h"
#include "report/short_name.h"

enum {
    NAME_WIDTH = 100
};

/* A code span is the one place where nothing becomes a link, a mention or HTML. Its fence must be longer than any run
 * of backticks inside. In a table a pipe ends the cell even there, unless it is escaped. */
static void add_span(struct pl_buffer *out, struct pl_bytes text, bool in_table)
{
    PL_AUTO_BUFFER printable = {0};
    pl_text_add_printable(&printable, text);
    if (!printable.size)
        return;
    PL_AUTO_BUFFER fence = {0};
    pl_buffer_add_byte(&fence, '`');
    for (size_t i = 0, run = 0; i < printable.size; i++) {
        run = printable.data[i] == '`' ? run + 1 : 0;
        if (run == fence.size)
            pl_buffer_add_byte(&fence, '`');
    }
    const char *padding = fence.size > 1 ? " " : "";
    pl_buffer_printf(out, "%s%s", pl_buffer_text(&fence), padding);
    for (size_t i = 0; i < printable.size; i++) {
        /* Parsers differ on whether a backslash before the escape cancels it, so a space parts them. */
        if (in_table && printable.data[i] == '|')
            pl_buffer_add_text(out, i && printable.data[i - 1] == '\\' ? " \\" : "\\");
        pl_buffer_add_byte(out, printable.data[i]);
    }
    pl_buffer_printf(out, "%s%s", padding, pl_buffer_text(&fence));
}

static void quote(struct pl_buffer *out, struct pl_bytes text)
{
    add_span(out, text, false);
}

static void add_change(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_change *change)
{
    const char *after[PL_FIGURES] = {" | ", change->significant ? " | **" : " | ",
                                     change->significant ? "** \\* " : " ", " |"};
    pl_buffer_add_byte(out, ' ');
    for (size_t figure = 0; figure < PL_FIGURES; figure++) {
        pl_diff_add_figure(out, diff, change, figure);
        pl_buffer_add_text(out, after[figure]);
    }
}

static void add_row(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_row *row)
{
    PL_AUTO_BUFFER text = {0};
    pl_short_name_add(&text, row->name, NAME_WIDTH);
    pl_buffer_add_text(out, "| ");
    add_span(out, pl_buffer_bytes(&text), true);
    if (pl_diff_row_presence(row))
        pl_buffer_printf(out, " (%s)", pl_diff_row_presence(row));
    pl_buffer_add_text(out, " |");
    add_change(out, diff, &row->self.change);
    add_change(out, diff, &row->total.change);
    text.size = 0;
    pl_diff_add_place(&text, row);
    pl_buffer_add_byte(out, ' ');
    add_span(out, pl_buffer_bytes(&text), true);
    pl_buffer_add_text(out, " |\n");
}

void pl_diff_markdown(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_style *style)
{
    struct pl_diff_page page = {out, diff, style, "**", "**", "- ", quote};
    pl_diff_add_opening(&page);
    if (!diff->rows.count)
        return;
    pl_buffer_add_text(out, "\n| Function | Self, base | New | Change | Total, base | New | Change | Where |\n"
                            "|---|--:|--:|--:|--:|--:|--:|---|\n");
    for (size_t i = 0; i < pl_diff_rows_shown(diff, style); i++)
        add_row(out, diff, &diff->rows.items[i]);
    pl_buffer_add_byte(out, '\n');
    pl_diff_add_legend(&page);
}
