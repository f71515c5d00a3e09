#include "report/info.h"

#include <time.h>

#include "analysis/metric.h"
#include "base/clock.h"
#include "base/text.h"
#include "codec/json_writer.h"
#include "model/amount.h"

static const struct {
    const char *key, *text;
} ends[PL_END_KINDS] = {
    [PL_END_UNSTATED] = {"unstated", "marked so in the file"},
    [PL_END_NO_MEMORY] = {"no_memory", "the rest of the stack wasn't captured"},
    [PL_END_NO_RULE] = {"no_rule", "code with neither unwind tables nor frame pointers"},
    [PL_END_BAD_FRAME] = {"bad_frame", "the unwind data led nowhere"},
    [PL_END_TOO_DEEP] = {"too_deep", "deeper than the limit"},
    [PL_END_FOREIGN] = {"foreign", "a 32-bit program"},
};

static void add_share(struct pl_buffer *out, int64_t part, int64_t whole)
{
    if (part && whole)
        pl_buffer_printf(out, " (%.1f%%)", 100.0 * (double)part / (double)whole);
}

void pl_info_headline(struct pl_buffer *out, const struct pl_summary *summary, const struct pl_run *run)
{
    if (run->duration_ns && summary->lacks_cpu) {
        pl_amount_add_duration(out, (int64_t)run->duration_ns);
        pl_buffer_add_text(out, ", ");
    } else if (run->duration_ns) {
        pl_amount_add_duration(out, summary->cpu_ns);
        pl_buffer_add_text(out, summary->cpu_ns ? " of CPU " : " s of CPU ");
        if (summary->wait_ns > summary->cpu_ns / 50) {
            pl_buffer_add_text(out, "and ");
            pl_amount_add_duration(out, summary->wait_ns);
            pl_buffer_add_text(out, " of waiting ");
        }
        pl_buffer_add_text(out, "in ");
        pl_amount_add_duration(out, (int64_t)run->duration_ns);
        pl_buffer_printf(out, " (%.0f%% of a CPU), ", 100.0 * (double)summary->cpu_ns / (double)run->duration_ns);
    }
    if (summary->is_heap && !summary->allocations) {
        pl_buffer_add_text(out, "no allocations seen, ");
    } else if (summary->is_heap) {
        pl_amount_add_bytes(out, summary->allocated_bytes);
        pl_buffer_add_text(out, summary->is_exact ? " in " : " in about ");
        pl_amount_add_count(out, summary->allocations);
        pl_buffer_add_text(out, summary->allocations == 1 ? " allocation, " : " allocations, ");
    }
    if (!summary->is_exact)
        pl_amount_add_count(out, summary->samples);
    const char *whole =
        summary->may_be_scaled ? "counted or estimated by another tool, so without margins" : "counted exactly";
    pl_buffer_add_text(out, summary->is_exact ? whole : summary->samples == 1 ? " sample" : " samples");
    if (summary->truncated) {
        pl_buffer_add_text(out, ", ");
        pl_amount_add_count(out, summary->truncated);
        pl_buffer_add_text(out, " truncated");
        add_share(out, summary->truncated, summary->samples);
    }
    if (run->lost) {
        pl_buffer_add_text(out, ", ");
        pl_amount_add_count(out, (int64_t)run->lost);
        pl_buffer_add_text(out, " lost");
    }
}

/* Ends the line before, if any, and starts one. */
static struct pl_buffer *field(struct pl_buffer *out, const char *label)
{
    pl_buffer_printf(out, "%s%-13s", out->size ? "\n" : "", label);
    return out;
}

static void string_field(struct pl_buffer *out, const char *label, const struct pl_profile *profile, uint32_t string)
{
    if (string)
        pl_text_add_printable(field(out, label), pl_profile_bytes(profile, string));
}

static void add_run(struct pl_buffer *out, const struct pl_profile *profile)
{
    const struct pl_run *run = &profile->run;
    string_field(out, "format", profile, run->format);
    if (run->cut)
        pl_buffer_add_text(out, " (ends early)");
    string_field(out, "command", profile, run->command);
    string_field(out, "engine", profile, run->engine);
    if (run->rate_hz)
        pl_buffer_printf(field(out, "rate"), "%u Hz", run->rate_hz);
    time_t start = (time_t)(run->start_unix_ns / PL_SECOND);
    struct tm local;
    char date[64];
    if (start && localtime_r(&start, &local) && strftime(date, sizeof(date), "%F %T %z", &local))
        pl_buffer_add_text(field(out, "started"), date);
    if (run->duration_ns)
        pl_amount_add_duration(field(out, "duration"), (int64_t)run->duration_ns);
}

void pl_info_text(struct pl_buffer *out, const struct pl_profile *profile)
{
    struct pl_summary summary = pl_summary_of(profile);
    add_run(out, profile);
    if (summary.threads) {
        pl_amount_add_count(field(out, "processes"), (int64_t)summary.processes);
        pl_amount_add_count(field(out, "threads"), (int64_t)summary.threads);
    }
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct pl_metric *metric = &profile->metrics.items[i];
        pl_text_add_printable(field(out, i ? "" : "metrics"), pl_profile_bytes(profile, metric->name));
        pl_buffer_add_text(out, ": ");
        pl_amount_add_readable(out, profile, metric, pl_metric_total(profile, metric));
    }
    if (summary.not_sampled_ns) {
        pl_amount_add_duration(field(out, "not sampled"), summary.not_sampled_ns);
        add_share(out, summary.not_sampled_ns, summary.cpu_ns);
        pl_buffer_add_text(out, " of CPU time has no stack");
    }
    if (summary.unread) {
        pl_amount_add_count(field(out, "unread"), summary.unread);
        add_share(out, summary.unread, summary.samples);
        pl_buffer_add_text(out, " lack their language's frames");
    }
    pl_amount_add_count(field(out, "lost"), (int64_t)profile->run.lost);
    pl_amount_add_count(field(out, "truncated"), summary.truncated);
    add_share(out, summary.truncated, summary.samples);
    for (size_t i = PL_END_ROOT + 1; i < PL_END_KINDS; i++) {
        if (summary.ends[i]) {
            pl_amount_add_count(field(out, ""), summary.ends[i]);
            pl_buffer_printf(out, ": %s", ends[i].text);
        }
    }
    if (summary.truncated_wait_ns) {
        pl_amount_add_duration(field(out, ""), summary.truncated_wait_ns);
        pl_buffer_add_text(out, " of waiting");
        add_share(out, summary.truncated_wait_ns, summary.wait_ns);
    }
    pl_buffer_add_byte(out, '\n');
}

static void string_or_null(struct pl_json *json, const char *key, const struct pl_profile *profile, uint32_t string)
{
    if (string)
        pl_json_string(json, key, pl_profile_bytes(profile, string));
    else
        pl_json_null(json, key);
}

void pl_info_json(struct pl_buffer *out, const struct pl_profile *profile)
{
    struct pl_summary summary = pl_summary_of(profile);
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    string_or_null(&json, "format", profile, profile->run.format);
    string_or_null(&json, "engine", profile, profile->run.engine);
    string_or_null(&json, "command", profile, profile->run.command);
    pl_json_open(&json, "metrics", '[');
    for (size_t i = 0; i < profile->metrics.count; i++)
        pl_json_string(&json, NULL, pl_profile_bytes(profile, profile->metrics.items[i].name));
    pl_json_close(&json, ']');
    pl_json_int(&json, "samples", summary.samples);
    pl_json_int(&json, "lost", (int64_t)profile->run.lost);
    pl_json_int(&json, "truncated", summary.truncated);
    pl_json_open(&json, "truncated_by", '{');
    for (size_t i = PL_END_ROOT + 1; i < PL_END_KINDS; i++)
        pl_json_int(&json, ends[i].key, summary.ends[i]);
    pl_json_close(&json, '}');
    pl_json_int(&json, "unread", summary.unread);
    pl_json_int(&json, "duration_ns", (int64_t)profile->run.duration_ns);
    pl_json_int(&json, "cpu_ns", summary.cpu_ns);
    pl_json_int(&json, "not_sampled_ns", summary.not_sampled_ns);
    pl_json_int(&json, "wait_ns", summary.wait_ns);
    pl_json_int(&json, "truncated_wait_ns", summary.truncated_wait_ns);
    pl_json_int(&json, "idle_ns", summary.idle_left_out_ns);
    pl_json_int(&json, "rate_hz", profile->run.rate_hz);
    pl_json_int(&json, "processes", (int64_t)summary.processes);
    pl_json_int(&json, "threads", (int64_t)summary.threads);
    pl_json_bool(&json, "complete", !profile->run.cut);
    pl_json_open(&json, "modules", '[');
    for (size_t i = 1; i < profile->modules.count; i++) {
        pl_json_open(&json, NULL, '{');
        string_or_null(&json, "path", profile, profile->modules.items[i].path);
        string_or_null(&json, "build_id", profile, profile->modules.items[i].build_id);
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
