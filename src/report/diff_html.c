#include "report/diff_html.h"

#include <math.h>

#include "analysis/diff_tree.h"
#include "report/diff_words.h"
#include "report/page/page.h"

/* Slighter paths count only in their callers. */
#define LEAST_WIDTH 2e-5
/* Columns hold whole numbers: so many parts of the wider side. */
#define PARTS 1e9

struct function {
    uint32_t name, module, file, line; /* The first three are the page's texts. */
};

struct writer {
    struct pl_page page;
    const struct pl_diff *diff;
    const struct pl_diff_tree *tree;
    double whole;
    PL_TABLE(struct function) functions; /* Of the tree and the table together. */
    struct pl_buffer figure;
};

static void add_function_id(struct writer *writer, struct pl_bytes name, struct pl_bytes module, struct pl_bytes file,
                            uint32_t line)
{
    struct pl_page *page = &writer->page;
    struct function function = {pl_page_text(page, name), pl_page_text(page, module), pl_page_text(page, file), line};
    pl_page_columns_add(&page->columns, PL_TABLE_INTERN(&writer->functions, function) + 1);
}

static void add_parts(struct writer *writer, double amount)
{
    double parts = writer->whole > 0 ? amount / writer->whole * PARTS : 0;
    pl_page_columns_add(&writer->page.columns, llround(fmax(fmin(parts, PARTS * PARTS), -PARTS * PARTS)));
}

/* The figures are worded here, so that they are those of the text report. */
static void add_change(struct writer *writer, const struct pl_change *change)
{
    add_parts(writer, change->means[PL_SIDE_BASE]);
    add_parts(writer, change->means[PL_SIDE_NEW]);
    pl_page_columns_add(&writer->page.columns, change->significant);
    for (enum pl_diff_figure figure = 0; figure < PL_FIGURES; figure++) {
        writer->figure.size = 0;
        pl_diff_add_figure(&writer->figure, writer->diff, change, figure);
        pl_page_columns_add(&writer->page.columns, pl_page_text(&writer->page, pl_buffer_bytes(&writer->figure)));
    }
}

static void add_changes(struct writer *writer, const struct pl_change *self, const struct pl_change *total)
{
    pl_page_columns_add(&writer->page.columns, pl_trend_of(self, total));
    add_change(writer, self);
    add_change(writer, total);
}

static void add_paths(struct writer *writer)
{
    struct pl_page_columns *columns = &writer->page.columns;
    const struct pl_diff_tree *tree = writer->tree;
    const struct pl_diff_path *paths = tree->paths.items;
    for (size_t i = 0; i < tree->functions.count; i++) {
        const struct pl_rank_row *row = &tree->functions.items[i];
        add_function_id(writer, row->name, row->module, row->file, row->line);
        pl_page_columns_add(columns, 0);
        pl_page_columns_add(columns, 0);
    }
    pl_page_columns_finish(columns, "lines");
    for (size_t i = 1; i < tree->paths.count; i++)
        pl_page_add_step(&writer->page, paths[i - 1].depth + 1 - paths[i].depth, paths[i].function + 1, false);
    pl_page_columns_finish(columns, "steps");
    for (enum pl_side side = 0; side < PL_SIDES; side++) {
        for (size_t i = 0; i < tree->paths.count; i++)
            add_parts(writer, paths[i].widths[side]);
        pl_page_columns_finish(columns, side == PL_SIDE_BASE ? "before" : "after");
    }
    for (size_t i = 0; i < tree->paths.count; i++)
        add_changes(writer, &paths[i].self, &paths[i].total);
    pl_page_columns_finish(columns, "step changes");
}

static void add_rows(struct writer *writer)
{
    const struct pl_diff *diff = writer->diff;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pl_diff_row *row = &diff->rows.items[i];
        const char *presence = pl_diff_row_presence(row);
        add_function_id(writer, row->name, row->module, row->file, row->line);
        pl_page_columns_add(&writer->page.columns,
                            pl_page_text(&writer->page, pl_bytes_text(presence ? presence : "")));
        add_changes(writer, &row->self.change, &row->total.change);
    }
    pl_page_columns_finish(&writer->page.columns, "function changes");
}

static void add_functions(struct writer *writer)
{
    const struct pl_strings *texts = &writer->page.texts;
    for (size_t i = 0; i < writer->functions.count; i++) {
        struct function function = writer->functions.items[i];
        pl_page_add_function(&writer->page, (struct pl_page_function){
                                                pl_strings_get(texts, function.name),
                                                pl_strings_get(texts, function.module),
                                                pl_strings_get(texts, function.file),
                                                function.line,
                                            });
    }
    pl_page_columns_finish(&writer->page.columns, "functions");
}

static void add_about(struct writer *writer, bool basis_was_chosen)
{
    const struct pl_diff *diff = writer->diff;
    PL_AUTO_BUFFER text = {0};
    pl_diff_add_plain_opening(&text, diff, basis_was_chosen);
    pl_page_add_lines(&writer->page, "comparison", pl_buffer_bytes(&text));
    bool estimated = pl_diff_runs_are_estimated(&diff->runs);
    pl_page_add_lines(&writer->page, "cautions", pl_bytes_text(estimated ? PL_PAGE_ESTIMATED : ""));
}

void pl_diff_html(struct pl_buffer *out, const struct pl_diff *diff, bool basis_was_chosen, const char *title)
{
    PL_AUTO(pl_diff_tree) tree = pl_diff_tree_build(diff, LEAST_WIDTH);
    const double *widths = tree->paths.items[0].widths;
    PL_AUTO_FREE char *usual_title = pl_diff_title(diff);
    struct writer writer = {pl_page_begin(out, title ? title : usual_title), diff, tree,
                            fmax(widths[PL_SIDE_BASE], widths[PL_SIDE_NEW])};
    add_about(&writer, basis_was_chosen);
    pl_page_add_legend(&writer.page, pl_trend_swatches, PL_TRENDS);
    add_paths(&writer);
    add_rows(&writer);
    add_functions(&writer);
    pl_page_end(&writer.page);
    PL_TABLE_FINI(&writer.functions);
    pl_buffer_fini(&writer.figure);
}
