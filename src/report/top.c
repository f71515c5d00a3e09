#include "report/top.h"

#include "analysis/interval.h"
#include "base/text.h"
#include "codec/json_writer.h"
#include "model/amount.h"
#include "report/columns.h"
#include "report/info.h"
#include "report/waits.h"

enum {
    AMOUNT_WIDTH = 9,
    NUMBERS_WIDTH = 2 * (AMOUNT_WIDTH + 8) + 3,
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

static double share_of(const struct pl_ranking *ranking, int64_t value)
{
    return ranking->total ? (double)value / (double)ranking->total : 0;
}

static void add_name(struct pl_buffer *out, const struct pl_rank_row *row)
{
    pl_text_add_printable(out, row->name);
    if (row->inlined)
        pl_buffer_add_text(out, " (inlined)");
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

static void add_numbers(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_ranking *ranking,
                        int64_t value)
{
    PL_AUTO_BUFFER amount = {0};
    pl_amount_add_readable(&amount, profile, ranking->metric, value);
    pl_buffer_printf(out, "%*s %5.1f%% ", AMOUNT_WIDTH, pl_buffer_text(&amount), 100 * share_of(ranking, value));
}

struct widths {
    size_t name, place;
};

static struct widths measure(const struct pl_ranking *ranking, const struct pl_top_style *style)
{
    struct widths widths = {strlen(subjects[ranking->by]), 0};
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 0; i < rows_shown(ranking, style); i++) {
        text.size = 0;
        add_name(&text, &ranking->rows.items[i]);
        widths.name = PL_MAX(widths.name, pl_columns_width(pl_buffer_bytes(&text)));
        text.size = 0;
        add_place(&text, ranking, &ranking->rows.items[i]);
        widths.place = PL_MAX(widths.place, pl_columns_width(pl_buffer_bytes(&text)));
    }
    size_t taken = NUMBERS_WIDTH + widths.place;
    size_t room = !style->width ? NAME_WIDTH_ALIGNED : PL_MAX(style->width, taken + NAME_WIDTH_LEAST) - taken;
    widths.name = PL_MIN(widths.name, room);
    return widths;
}

static void add_notes(struct pl_buffer *out, const struct pl_ranking *ranking, const struct pl_summary *summary,
                      size_t shown)
{
    if (shown < ranking->rows.count)
        pl_buffer_printf(out, "\n%zu of %zu rows; -n 0 shows all.\n", shown, ranking->rows.count);
    if (!ranking->rows.count)
        pl_buffer_add_text(out, "\nNothing was sampled: the program used next to no CPU time.\n");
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
    struct widths widths = measure(ranking, style);
    size_t shown = rows_shown(ranking, style);

    pl_info_headline(out, &summary, &profile->run);
    pl_buffer_add_byte(out, '\n');
    size_t headline_size = out->size;
    pl_waits_overview(out, profile);
    if (out->size > headline_size) {
        pl_buffer_add_text(out, "Below: ");
        pl_text_add_printable(out, pl_profile_bytes(profile, ranking->metric->name));
        pl_buffer_add_text(out, "; --metric takes cpu, wait or wall, and `plateau waits` gives the reasons.\n");
    }
    pl_buffer_printf(out, "\n%s%*s %6s %*s %6s  %-*s%s%s\n", bold, AMOUNT_WIDTH, "self", "self%", AMOUNT_WIDTH, "total",
                     "total%", widths.place ? (int)widths.name : 0, subjects[ranking->by],
                     widths.place ? "  where" : "", plain);
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 0; i < shown; i++) {
        const struct pl_rank_row *row = &ranking->rows.items[i];
        add_numbers(out, profile, ranking, row->self);
        add_numbers(out, profile, ranking, row->total);
        pl_buffer_add_byte(out, ' ');
        text.size = 0;
        add_name(&text, row);
        size_t used = pl_columns_add(out, pl_buffer_bytes(&text), style->width ? widths.name : SIZE_MAX);
        text.size = 0;
        add_place(&text, ranking, row);
        if (text.size)
            pl_buffer_printf(out, "%*s  %s%s%s", (int)(PL_MAX(widths.name, used) - used), "", dim,
                             pl_buffer_text(&text), plain);
        pl_buffer_add_byte(out, '\n');
    }
    add_notes(out, ranking, &summary, shown);
}

static void add_interval(struct pl_json *json, const char *key, const struct pl_ranking *ranking, int64_t value,
                         int64_t samples)
{
    if (!ranking->metric->sampled) {
        pl_json_null(json, key);
        return;
    }
    struct pl_interval interval = pl_interval_of_share(share_of(ranking, value), (double)samples);
    pl_json_open(json, key, '[');
    pl_json_double(json, NULL, interval.low);
    pl_json_double(json, NULL, interval.high);
    pl_json_close(json, ']');
}

void pl_top_json(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_ranking *ranking,
                 const struct pl_top_style *style)
{
    const struct pl_metric *metric = ranking->metric;
    int64_t samples = pl_metric_draws(profile, metric);
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_json_string(&json, "metric", pl_profile_bytes(profile, metric->name));
    pl_json_string(&json, "unit", pl_profile_bytes(profile, metric->unit));
    pl_amount_add_exact(pl_json_raw(&json, "total"), metric, ranking->total);
    pl_json_open(&json, "rows", '[');
    for (size_t i = 0; i < rows_shown(ranking, style); i++) {
        const struct pl_rank_row *row = &ranking->rows.items[i];
        pl_json_open(&json, NULL, '{');
        pl_json_string(&json, "name", row->name);
        pl_json_string(&json, "module", row->module);
        pl_json_string(&json, "file", row->file);
        pl_json_int(&json, "line", row->line);
        pl_json_bool(&json, "inlined", row->inlined);
        if (ranking->by >= PL_BY_THREAD)
            pl_json_int(&json, "pid", row->pid);
        if (ranking->by == PL_BY_THREAD)
            pl_json_int(&json, "tid", row->tid);
        pl_amount_add_exact(pl_json_raw(&json, "self"), metric, row->self);
        pl_amount_add_exact(pl_json_raw(&json, "total"), metric, row->total);
        add_interval(&json, "self_ci", ranking, row->self, samples);
        add_interval(&json, "total_ci", ranking, row->total, samples);
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
