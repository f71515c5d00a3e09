#include "report/top.h"

#include "analysis/summary.h"
#include "base/text.h"
#include "report/columns.h"
#include "report/cost.h"
#include "report/short_name.h"

#define INLINED_MARK " (inlined)"
enum {
    SUM_WIDTH = 7,
    NAME_WIDTH_LEAST = 24,
    NAME_WIDTH_ALIGNED = 48
};

static const char *const subjects[] = {
    [PL_BY_FUNCTION] = "function", [PL_BY_LINE] = "function", [PL_BY_FILE] = "file",
    [PL_BY_MODULE] = "module",     [PL_BY_THREAD] = "thread", [PL_BY_PROCESS] = "process",
};

static size_t rows_shown(const struct pl_ranking *ranking, const struct pl_top_style *style)
{
    return style->rows ? PL_MIN(style->rows, ranking->rows.count) : ranking->rows.count;
}

/* Returns its width. */
static size_t add_name(struct pl_buffer *out, const struct pl_rank_row *row, size_t limit)
{
    const char *mark = row->inlined ? INLINED_MARK : "";
    size_t width = pl_short_name_add(out, row->name, limit - PL_MIN(strlen(mark), limit));
    pl_buffer_add_text(out, mark);
    return width + strlen(mark);
}

static void add_place(struct pl_buffer *out, const struct pl_ranking *ranking, const struct pl_rank_row *row)
{
    if (row->tid) {
        pl_buffer_printf(out, "thread %u of process %u", row->tid, row->pid);
    } else if (row->pid) {
        pl_buffer_printf(out, "process %u", row->pid);
    } else if (ranking->by <= PL_BY_LINE) {
        pl_text_add_printable(out, pl_text_basename(row->file.size ? row->file : row->module));
        if (row->line)
            pl_buffer_printf(out, ":%u", row->line);
    }
}

struct widths {
    size_t name, place;
};

static struct widths measure(const struct pl_ranking *ranking, const struct pl_scale *scale,
                             const struct pl_top_style *style)
{
    struct widths widths = {strlen(subjects[ranking->by]), 0};
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 0; i < rows_shown(ranking, style); i++) {
        text.size = 0;
        size_t width = add_name(&text, &ranking->rows.items[i], SIZE_MAX);
        widths.name = PL_MAX(widths.name, width);
        text.size = 0;
        add_place(&text, ranking, &ranking->rows.items[i]);
        widths.place = PL_MAX(widths.place, pl_columns_width(pl_buffer_bytes(&text)));
    }
    size_t taken = 2 * pl_cost_width(scale) + SUM_WIDTH + 4 + widths.place;
    if (style->width &&
        taken + PL_MIN(widths.name, (size_t)NAME_WIDTH_LEAST) > style->width) { /* The names come first. */
        taken -= widths.place + 2;
        widths.place = 0;
    }
    size_t room = !style->width ? NAME_WIDTH_ALIGNED : PL_MAX(style->width, taken + NAME_WIDTH_LEAST) - taken;
    widths.name = PL_MIN(widths.name, room);
    return widths;
}

static void add_notes(struct pl_buffer *out, const struct pl_ranking *ranking, const struct pl_summary *summary,
                      size_t shown)
{
    if (shown < ranking->rows.count)
        pl_buffer_printf(out, "\n%zu of %zu rows; -n 0 shows all.\n", shown, ranking->rows.count);
    bool has_bounds = false;
    for (size_t i = 0; i < shown; i++)
        has_bounds |= ranking->rows.items[i].at_most;
    if (has_bounds)
        pl_buffer_add_text(
            out,
            "\n≤ marks a total that is an upper bound: it is in a cycle of calls, and the profile holds no stacks.\n");
    if (!ranking->rows.count)
        pl_buffer_add_text(out, "\nNothing was sampled under this metric.\n");
    if (summary->not_sampled_ns > summary->cpu_ns / 50)
        pl_buffer_add_text(out, "\n" PL_NAME_NOT_SAMPLED
                                " is CPU time that the kernel counted but no sample saw: mostly the start and\n"
                                "end of processes.\n");
}

void pl_top_text(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_ranking *ranking,
                 const struct pl_top_style *style)
{
    const char *bold = style->colour ? "\033[1m" : "", *dim = style->colour ? "\033[2m" : "";
    const char *plain = style->colour ? "\033[0m" : "";
    struct pl_summary summary = pl_summary_of(profile);
    struct pl_scale scale = pl_scale_of(profile, ranking->metric);
    struct widths widths = measure(ranking, &scale, style);
    size_t shown = rows_shown(ranking, style);

    pl_cost_add_header(out, &scale);
    pl_buffer_add_text(out, bold);
    pl_cost_add_heading(out, &scale, "self");
    pl_buffer_printf(out, "%*s", SUM_WIDTH, "sum%");
    pl_cost_add_heading(out, &scale, "total");
    pl_buffer_printf(out, "  %-*s%s%s\n", widths.place ? (int)widths.name : 0, subjects[ranking->by],
                     widths.place ? "  where" : "", plain);
    PL_AUTO_BUFFER text = {0};
    int64_t sum = 0;
    for (size_t i = 0; i < shown; i++) {
        const struct pl_rank_row *row = &ranking->rows.items[i];
        sum += row->self;
        pl_cost_add(out, &scale, row->self);
        pl_buffer_printf(out, "%*.1f%%", SUM_WIDTH - 1, 100 * pl_scale_share(&scale, sum));
        pl_cost_add(out, &scale, row->total);
        pl_buffer_add_text(out, row->at_most ? "≤ " : "  ");
        size_t used = add_name(out, row, style->width ? widths.name : SIZE_MAX);
        text.size = 0;
        if (widths.place)
            add_place(&text, ranking, row);
        if (text.size)
            pl_buffer_printf(out, "%*s  %s%s%s", (int)(PL_MAX(widths.name, used) - used), "", dim,
                             pl_buffer_text(&text), plain);
        pl_buffer_add_byte(out, '\n');
    }
    add_notes(out, ranking, &summary, shown);
}

void pl_top_json(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_ranking *ranking,
                 const struct pl_top_style *style)
{
    struct pl_scale scale = pl_scale_of(profile, ranking->metric);
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_scale_json_fields(&json, &scale);
    pl_json_open(&json, "rows", '[');
    for (size_t i = 0; i < rows_shown(ranking, style); i++) {
        const struct pl_rank_row *row = &ranking->rows.items[i];
        pl_json_open(&json, NULL, '{');
        pl_json_string(&json, "name", row->name);
        pl_json_string(&json, "module", row->module);
        pl_json_string(&json, "file", row->file);
        pl_json_int(&json, "line", row->line);
        pl_json_bool(&json, "inlined", row->inlined);
        pl_json_bool(&json, "at_most", row->at_most);
        if (ranking->by >= PL_BY_THREAD)
            pl_json_int(&json, "pid", row->pid);
        if (ranking->by == PL_BY_THREAD)
            pl_json_int(&json, "tid", row->tid);
        pl_cost_json(&json, "self", &scale, row->self);
        pl_cost_json(&json, "total", &scale, row->total);
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
