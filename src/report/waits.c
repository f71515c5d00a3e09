#include "report/waits.h"

#include "base/text.h"
#include "codec/json_writer.h"
#include "model/amount.h"
#include "report/info.h"
#include "report/place.h"

enum {
    HOLDERS_SHOWN = 3,
    ACTIVITIES_SHOWN = 3,
    NEGLIGIBLE_ONE_IN = 50,
    PLACE_COLUMN = 46
};

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void add_string(struct pl_buffer *out, const struct pl_profile *profile, uint32_t string)
{
    pl_text_add_printable(out, pl_profile_bytes(profile, string));
}

void pl_waits_overview(struct pl_buffer *out, const struct pl_profile *profile)
{
    if (!pl_profile_has_waits(profile))
        return;
    struct pl_summary summary = pl_summary_of(profile);
    PL_AUTO(pl_waits) waits = pl_waits_build(profile, NULL, pl_profile_find_metric(profile, PL_METRIC_WAIT));
    int64_t wall_ns = summary.cpu_ns + waits->total_ns;
    if (waits->total_ns > wall_ns / NEGLIGIBLE_ONE_IN) {
        pl_buffer_printf(out, "Threads' time: %.0f%% running", percent(summary.cpu_ns, wall_ns));
        for (size_t i = 0; i < waits->reasons.count && percent(waits->reasons.items[i].ns, wall_ns) >= 0.5; i++) {
            const struct pl_wait_reason *reason = &waits->reasons.items[i];
            pl_buffer_printf(out, ", %.0f%% ", percent(reason->ns, wall_ns));
            add_string(out, profile, reason->name);
            if (!strcmp(pl_profile_text(profile, reason->name), PL_REASON_RUNNABLE))
                pl_buffer_add_text(out, " (waiting for a CPU)");
        }
        pl_buffer_add_text(out, ".\n");
    }
    if (summary.idle_left_out_ns) {
        pl_buffer_add_text(out, "Left out: ");
        pl_amount_add_duration(out, summary.idle_left_out_ns);
        pl_buffer_add_text(out,
                           " of idle threads waiting for work; --idle counts it, and --metric idle shows it alone.\n");
    }
}

static void add_place(struct pl_buffer *out, const struct pl_profile *profile, struct pl_own_call place)
{
    pl_place_add_site(out, profile, place.caller);
    if (place.caller && place.callee)
        pl_buffer_add_text(out, " > ");
    add_string(out, profile, profile->functions.items[place.callee].name);
    if (!place.caller && !place.callee)
        pl_buffer_add_text(out, PL_NAME_UNKNOWN);
}

static void add_holder(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_wait_row *row,
                       const struct pl_wait_holder *holder)
{
    pl_buffer_printf(out, "%*s%.0f%% held by ", PLACE_COLUMN + 2, "", percent(holder->ns, row->ns));
    add_string(out, profile, holder->name);
    pl_buffer_printf(out, " (thread %u)%s\n", holder->tid, holder->activities.count ? ", which was in:" : "");
    for (size_t i = 0; i < holder->activities.count && i < ACTIVITIES_SHOWN; i++) {
        const struct pl_wait_activity *activity = &holder->activities.items[i];
        if (i && activity->ns < holder->ns / NEGLIGIBLE_ONE_IN)
            break;
        pl_buffer_printf(out, "%*s%3.0f%% ", PLACE_COLUMN + 4, "", percent(activity->ns, holder->ns));
        add_place(out, profile, activity->place);
        pl_buffer_add_byte(out, '\n');
    }
}

static void add_cell(struct pl_buffer *out, const struct pl_profile *profile, uint32_t string, int width)
{
    PL_AUTO_BUFFER text = {0};
    add_string(&text, profile, string);
    pl_buffer_printf(out, "%-*s ", width, pl_buffer_text(&text));
}

static void add_row(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_wait_row *row,
                    int64_t total_ns)
{
    PL_AUTO_BUFFER amount = {0};
    pl_amount_add_duration(&amount, row->ns);
    pl_buffer_printf(out, "%9s %5.1f%%  ", pl_buffer_text(&amount), percent(row->ns, total_ns));
    add_cell(out, profile, row->reason, 9);
    add_cell(out, profile, row->syscall, 17);
    add_place(out, profile, row->place);
    if (row->threads > 1)
        pl_buffer_printf(out, ", %zu threads", row->threads);
    pl_buffer_add_byte(out, '\n');
    for (size_t i = 0; i < row->holders.count && i < HOLDERS_SHOWN; i++)
        add_holder(out, profile, row, &row->holders.items[i]);
}

static size_t rows_shown(const struct pl_waits *waits, size_t rows)
{
    return rows ? PL_MIN(rows, waits->rows.count) : waits->rows.count;
}

void pl_waits_text(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_waits *waits, size_t rows)
{
    struct pl_summary summary = pl_summary_of(profile);
    pl_info_headline(out, &summary, &profile->run);
    pl_buffer_add_byte(out, '\n');
    pl_waits_overview(out, profile);
    if (!waits->rows.count) {
        pl_buffer_add_text(out, "\nNo waits were seen.\n");
        return;
    }
    pl_buffer_printf(out, "\n%9s %6s  %-9s %-17s %s\n", "time", "share", "reason", "system call", "where");
    size_t shown = rows_shown(waits, rows);
    for (size_t i = 0; i < shown; i++)
        add_row(out, profile, &waits->rows.items[i], waits->total_ns);
    if (shown < waits->rows.count)
        pl_buffer_printf(out, "\n%zu of %zu rows; -n 0 shows all.\n", shown, waits->rows.count);
}

static void place_json(struct pl_json *json, const struct pl_profile *profile, struct pl_own_call place)
{
    pl_place_json_fields(json, profile, place.caller);
    pl_json_string(json, "callee", pl_profile_bytes(profile, profile->functions.items[place.callee].name));
}

static void holder_json(struct pl_json *json, const struct pl_profile *profile, const struct pl_wait_holder *holder)
{
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "thread", pl_profile_bytes(profile, holder->name));
    pl_json_int(json, "tid", holder->tid);
    pl_json_int(json, "time", holder->ns);
    pl_json_open(json, "doing", '[');
    for (size_t i = 0; i < holder->activities.count; i++) {
        pl_json_open(json, NULL, '{');
        place_json(json, profile, holder->activities.items[i].place);
        pl_json_double(json, "share", percent(holder->activities.items[i].ns, holder->ns) / 100);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

void pl_waits_json(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_waits *waits, size_t rows)
{
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_json_text(&json, "unit", PL_UNIT_NANOSECONDS);
    pl_json_int(&json, "total", waits->total_ns);
    pl_json_open(&json, "reasons", '[');
    for (size_t i = 0; i < waits->reasons.count; i++) {
        pl_json_open(&json, NULL, '{');
        pl_json_string(&json, "reason", pl_profile_bytes(profile, waits->reasons.items[i].name));
        pl_json_int(&json, "time", waits->reasons.items[i].ns);
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    pl_json_open(&json, "rows", '[');
    for (size_t i = 0; i < rows_shown(waits, rows); i++) {
        const struct pl_wait_row *row = &waits->rows.items[i];
        pl_json_open(&json, NULL, '{');
        pl_json_string(&json, "reason", pl_profile_bytes(profile, row->reason));
        pl_json_string(&json, "syscall", pl_profile_bytes(profile, row->syscall));
        place_json(&json, profile, row->place);
        pl_json_int(&json, "time", row->ns);
        pl_json_int(&json, "threads", (int64_t)row->threads);
        pl_json_open(&json, "holders", '[');
        for (size_t j = 0; j < row->holders.count; j++)
            holder_json(&json, profile, &row->holders.items[j]);
        pl_json_close(&json, ']');
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
