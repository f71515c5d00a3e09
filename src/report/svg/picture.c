#include "report/svg/picture.h"

#include <locale.h>
#include <math.h>

#include "base/text.h"
#include "model/amount.h"
#include "report/svg/markup.h"

/* web/svg/explore.js, which scripts/embed_svg.py turns into a string. It shares the measures below. */
extern const char pl_svg_script[];

enum {
    WIDTH = 1200,
    MARGIN = 12,
    GRAPH_WIDTH = WIDTH - 2 * MARGIN,
    ROW = 17,
    PADDING = 3,
    LABEL_SIZE = 11,
    NOTE_SIZE = 12,
    TITLE_SIZE = 16,
    NOTE_ROW = 17,
    LINE_LIMIT = 20,
    SWATCH = 12,
    PART_DECIMALS = 8, /* Enough to zoom in on the narrowest box. */
    BUDGET = 3 << 20,
    POSITION_SIZE = 24, /* The most bytes that a box gains by being placed. */
};

struct page {
    const struct pl_svg_picture *picture;
    struct pl_buffer *out;
    int y;         /* The top of what comes next. */
    unsigned used; /* A bit for each swatch. */
    bool has_alone;
    const struct pl_svg_graph *graph; /* The one being drawn. */
};

static size_t columns_in(double width, double font_size)
{
    return (size_t)fmax(width / (font_size * PL_SVG_ADVANCE), 0);
}

static void add_theme(struct pl_buffer *out, const struct pl_svg_picture *picture, enum pl_theme theme)
{
    const struct pl_theme_colours *colours = &pl_theme_colours[theme];
    pl_buffer_printf(out, "svg{background:#%06x;color:#%06x}#page{fill:#%06x}\n", colours->page, colours->ink,
                     colours->page);
    pl_buffer_printf(out, "text{fill:#%06x}.note{fill:#%06x}.graph text{fill:#%06x}\n", colours->ink, colours->faint,
                     colours->label);
    for (size_t i = 0; i < picture->swatch_count; i++)
        pl_buffer_printf(out, ".%s{fill:#%06x}", picture->swatches[i].key, picture->swatches[i].fill[theme]);
    pl_buffer_printf(out, "\n.fold{fill:#%06x}.fold rect{stroke:#%06x}.alone rect,rect.alone{stroke:#%06x}\n",
                     colours->page, colours->faint, colours->ink);
}

/* Plain rules, with the light theme first, since programs other than browsers know neither variables nor queries. */
static void add_style(struct pl_buffer *out, const struct pl_svg_picture *picture)
{
    pl_buffer_printf(out,
                     "<style>\n:root{color-scheme:light dark}\n"
                     "text{font-family:'DejaVu Sans Mono',Menlo,Consolas,'Liberation Mono',monospace;font-size:%dpx;"
                     "white-space:pre}\n"
                     "#title{font-size:%dpx;font-weight:bold}.heading{font-weight:bold}"
                     ".graph text{font-size:%dpx;pointer-events:none}\n"
                     ".fold rect,.alone rect,rect.alone{stroke-dasharray:2 2;stroke-width:.7}rect.alone{fill:none}\n"
                     ".live .graph{cursor:pointer}.graph g:hover rect{stroke:currentColor}\n"
                     ".above rect{fill-opacity:.5}.searching .graph g:not(.match) rect{fill-opacity:.25}"
                     ".searching .graph g:not(.match) text{fill-opacity:.65}\n"
                     "#controls{display:flex;gap:8px;align-items:center;justify-content:end;white-space:nowrap;"
                     "font:13px system-ui,sans-serif;padding:2px}\n",
                     NOTE_SIZE, TITLE_SIZE, LABEL_SIZE);
    add_theme(out, picture, PL_THEME_LIGHT);
    pl_buffer_add_text(out, "@media (prefers-color-scheme:dark){\n");
    add_theme(out, picture, PL_THEME_DARK);
    pl_buffer_add_text(out, "}\n</style>\n");
}

static void add_lines(struct page *page, struct pl_bytes text, const char *class)
{
    for (size_t i = 0; text.size && i < LINE_LIMIT; i++) {
        struct pl_bytes line = pl_svg_take_line(&text, columns_in(GRAPH_WIDTH, NOTE_SIZE));
        if (!line.size)
            continue;
        pl_buffer_printf(page->out, "<text class=\"%s\" x=\"%d\" y=\"%d\"", class, MARGIN, page->y + NOTE_SIZE);
        pl_svg_finish_text(page->out, line, NOTE_SIZE);
        pl_buffer_add_byte(page->out, '\n');
        page->y += NOTE_ROW;
    }
}

static void add_title(struct page *page)
{
    PL_AUTO_BUFFER title = {0};
    pl_svg_add_cut(&title, page->picture->title, columns_in(GRAPH_WIDTH, TITLE_SIZE));
    pl_buffer_printf(page->out, "<text id=\"title\" x=\"%d\" y=\"%d\"", MARGIN, page->y + TITLE_SIZE);
    pl_svg_finish_text(page->out, pl_buffer_bytes(&title), TITLE_SIZE);
    pl_buffer_add_byte(page->out, '\n');
    page->y += TITLE_SIZE + MARGIN;
}

static void add_omissions(struct page *page, const struct pl_svg_layout *layouts)
{
    double widest = page->picture->is_pruned ? PL_SVG_LEAST_WIDTH : 0;
    bool has_folds = false;
    for (size_t i = 0; i < page->picture->graph_count; i++) {
        widest = fmax(widest, layouts[i].widest_left_out);
        has_folds |= layouts[i].has_folds;
    }
    PL_AUTO_BUFFER text = {0};
    if (widest > 0) {
        double percent = 100 * fmax(widest, PL_SVG_LEAST_WIDTH), step = pow(10, floor(log10(percent)) - 1);
        pl_buffer_printf(
            &text,
            "Not drawn: some narrow calls, each at most %g%% of the width. They count in their callers' totals.\n",
            ceil(percent / step - 1e-9) * step);
    }
    if (has_folds)
        pl_buffer_add_text(&text, "Not drawn: the middle of very deep stacks, for which an empty box stands.\n");
    add_lines(page, pl_buffer_bytes(&text), "note omission");
}

static void add_legend_entry(struct page *page, double *x, const char *class, const char *words)
{
    pl_buffer_printf(page->out,
                     "<rect class=\"%s\" x=\"%.0f\" y=\"%d\" width=\"%d\" height=\"%d\"/>"
                     "<text x=\"%.0f\" y=\"%d\">%s</text>\n",
                     class, *x, page->y + 2, SWATCH, SWATCH, *x + SWATCH + 5, page->y + NOTE_SIZE, words);
    *x += SWATCH + 5 + (double)(strlen(words) + 2) * NOTE_SIZE * PL_SVG_ADVANCE;
}

static void add_legend(struct page *page)
{
    const struct pl_svg_picture *picture = page->picture;
    double x = MARGIN;
    pl_buffer_printf(page->out, "<g id=\"legend\" data-y=\"%d\">\n", page->y);
    for (size_t i = 0; i < picture->swatch_count; i++) {
        if (page->used >> i & 1)
            add_legend_entry(page, &x, picture->swatches[i].key, picture->swatches[i].words);
    }
    if (page->has_alone)
        add_legend_entry(page, &x, "alone", "new or removed");
    pl_buffer_add_text(page->out, "</g>\n");
}

static void add_box(struct page *page, const struct pl_svg_box *box)
{
    const struct pl_svg_graph *graph = page->graph;
    const struct pl_svg_tree *tree = &graph->tree;
    struct pl_buffer *out = page->out;
    PL_AUTO_BUFFER tooltip = {0};
    PL_AUTO_BUFFER label = {0};
    if (box->folded) {
        pl_buffer_add_text(&tooltip, "[up to ");
        pl_amount_add_count(&tooltip, box->folded);
        pl_buffer_add_text(&tooltip, " frames left out]\nThe first is ");
    }
    pl_svg_add_name(&tooltip, box->call ? tree->name(tree->self, tree->calls[box->call].key) : PL_LITERAL("all"));
    double width = box->width * GRAPH_WIDTH, x = MARGIN + box->start * GRAPH_WIDTH;
    struct pl_bytes name = pl_bytes_take(pl_buffer_bytes(&tooltip), strcspn(pl_buffer_text(&tooltip), "\n"));
    pl_svg_add_label(&label, name, columns_in(width - 2 * PADDING, LABEL_SIZE));
    struct pl_svg_look look = graph->describe(tree->self, box->call, &tooltip);
    page->used |= (unsigned)!box->folded << look.swatch;
    page->has_alone |= look.is_alone;

    int y = page->y + (int)box->row * ROW;
    pl_buffer_add_text(out, "<g class=\"");
    pl_buffer_add_text(out, box->folded ? "fold" : page->picture->swatches[look.swatch].key);
    pl_buffer_add_text(out, look.is_alone ? " alone" : "");
    pl_svg_add_number(out, "\" data-box=\"", box->call, 0);
    pl_svg_add_number(out, " ", box->row, 0);
    pl_svg_add_number(out, " ", box->start, PART_DECIMALS);
    pl_svg_add_number(out, " ", box->width, PART_DECIMALS);
    pl_buffer_add_text(out, "\"><title>");
    pl_svg_add_escaped(out, pl_buffer_bytes(&tooltip));
    pl_svg_add_number(out, "</title><rect x=\"", x, 2);
    pl_svg_add_number(out, "\" y=\"", y, 0);
    /* A gap parts neighbours, but never takes much of a thin box. */
    pl_svg_add_number(out, "\" width=\"", width - fmin(width / 4, 1), 2);
    pl_svg_add_number(out, "\" height=\"", ROW - 1, 0);
    pl_buffer_add_text(out, "\"/>");
    if (label.size) {
        pl_buffer_printf(out, "<text x=\"%.1f\" y=\"%d\"", x + PADDING, y + LABEL_SIZE + 1);
        pl_svg_finish_text(out, pl_buffer_bytes(&label), LABEL_SIZE);
    }
    pl_buffer_add_text(out, "</g>\n");
}

static size_t size_of_box(void *trial, const struct pl_svg_box *box)
{
    struct page *page = trial;
    page->out->size = 0;
    add_box(page, box);
    return page->out->size + POSITION_SIZE;
}

static struct pl_svg_layout lay_out(const struct pl_svg_picture *picture, const struct pl_svg_graph *graph)
{
    double full_width = 0;
    for (size_t i = 0; i < picture->graph_count; i++)
        full_width = fmax(full_width, picture->graphs[i].tree.calls[0].width);
    PL_AUTO_BUFFER scratch = {0};
    struct page trial = {picture, &scratch, .graph = graph};
    return pl_svg_lay_out(&graph->tree, full_width,
                          &(struct pl_svg_budget){BUDGET / picture->graph_count, size_of_box, &trial});
}

static void add_graph(struct page *page, const struct pl_svg_layout *layout)
{
    const char *heading = page->graph->heading;
    if (heading) {
        add_lines(page, pl_bytes_text(heading), "heading");
        page->y += PADDING;
    }
    if (!layout->boxes.count)
        add_lines(page, PL_LITERAL("Nothing was sampled under this metric."), "note");
    pl_buffer_add_text(page->out, "<g class=\"graph\">\n");
    for (size_t i = 0; i < layout->boxes.count; i++)
        add_box(page, &layout->boxes.items[i]);
    pl_buffer_add_text(page->out, "</g>\n");
    page->y += (int)layout->rows * ROW + MARGIN;
}

static void add_body(struct page *page)
{
    const struct pl_svg_picture *picture = page->picture;
    struct pl_svg_layout layouts[PL_SIDES] = {0};
    for (size_t i = 0; i < picture->graph_count; i++)
        layouts[i] = lay_out(picture, &picture->graphs[i]);

    add_title(page);
    struct pl_bytes notes = picture->notes;
    add_lines(page, pl_svg_take_line(&notes, SIZE_MAX), "lead");
    add_lines(page, notes, "note");
    add_omissions(page, layouts);
    int legend_y = page->y + MARGIN / 2;
    page->y = legend_y + NOTE_ROW + MARGIN;
    for (size_t i = 0; i < picture->graph_count; i++) {
        page->graph = &picture->graphs[i];
        add_graph(page, &layouts[i]);
        free(layouts[i].boxes.items);
    }
    struct page legend = *page; /* Only now is it known what it must explain. */
    legend.y = legend_y;
    add_legend(&legend);
}

void pl_svg_picture_write(struct pl_buffer *out, const struct pl_svg_picture *picture)
{
    PL_AUTO_BUFFER body = {0};
    struct page page = {picture, &body, .y = MARGIN};
    /* wcwidth() knows wide characters only in such a locale, and the file mustn't depend on the user's. */
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
    add_body(&page);
    uselocale(before);
    if (unicode)
        freelocale(unicode);

    pl_buffer_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n<title>",
        WIDTH, page.y, WIDTH, page.y);
    PL_AUTO_BUFFER title = {0};
    pl_svg_add_name(&title, picture->title);
    pl_svg_add_escaped(out, pl_buffer_bytes(&title));
    pl_buffer_add_text(out, "</title>\n");
    add_style(out, picture);
    pl_buffer_add_text(out, "<rect id=\"page\" width=\"100%\" height=\"100%\"/>\n");
    pl_buffer_add(out, pl_buffer_bytes(&body));
    pl_buffer_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", pl_svg_script);
}

void pl_svg_add_place(struct pl_buffer *out, struct pl_bytes file, uint32_t line, struct pl_bytes module)
{
    if (!file.size && !module.size)
        return;
    pl_buffer_add_byte(out, '\n');
    pl_svg_add_name(out, file);
    if (file.size && line)
        pl_buffer_printf(out, ":%u", line);
    if (module.size)
        pl_buffer_add_text(out, file.size ? " in " : "in ");
    pl_svg_add_name(out, pl_text_basename(module));
}
