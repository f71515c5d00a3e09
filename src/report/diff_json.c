#include "report/diff.h"

#include <math.h>

#include "codec/json_writer.h"

/* Costs need more digits than pl_json_double() gives. */
static void add_amount(struct pl_json *json, const char *key, double amount)
{
    pl_buffer_printf(pl_json_raw(json, key), amount == floor(amount) ? "%.0f" : "%.15g", amount);
}

static void add_change(struct pl_json *json, const char *key, const struct pl_change *change)
{
    double difference = pl_change_difference(change);
    pl_json_open(json, key, '{');
    add_amount(json, "base", change->means[PL_SIDE_BASE]);
    add_amount(json, "new", change->means[PL_SIDE_NEW]);
    add_amount(json, "difference", difference);
    pl_json_open(json, "ci", '[');
    add_amount(json, NULL, difference - change->margin);
    add_amount(json, NULL, difference + change->margin);
    pl_json_close(json, ']');
    pl_json_double(json, "p", change->p);
    pl_json_bool(json, "significant", change->significant);
    pl_json_close(json, '}');
}

static void add_row(struct pl_json *json, const struct pl_diff_row *row)
{
    const char *presence = pl_diff_row_presence(row);
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "name", row->name);
    pl_json_string(json, "module", row->module);
    pl_json_string(json, "file", row->file);
    pl_json_int(json, "line", row->line);
    pl_json_text(json, "presence", presence ? presence : "both");
    add_amount(json, "self_base", row->self.amounts[PL_SIDE_BASE]);
    add_amount(json, "self_new", row->self.amounts[PL_SIDE_NEW]);
    add_amount(json, "total_base", row->total.amounts[PL_SIDE_BASE]);
    add_amount(json, "total_new", row->total.amounts[PL_SIDE_NEW]);
    pl_json_bool(json, "significant", pl_diff_row_is_significant(row));
    add_change(json, "self_change", &row->self.change);
    add_change(json, "total_change", &row->total.change);
    pl_json_close(json, '}');
}

void pl_diff_json(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_style *style)
{
    static const char *const verdicts[] = {[PL_DIFF_REGRESSED] = "regressed",
                                           [PL_DIFF_IMPROVED] = "improved",
                                           [PL_DIFF_NO_CHANGE] = "no-change",
                                           [PL_DIFF_INCONCLUSIVE] = "inconclusive"};
    static const char *const gates[] = {
        [PL_GATE_PASSED] = "passed", [PL_GATE_UNSURE] = "unsure", [PL_GATE_TRIPPED] = "tripped"};
    static const char *const scales[] = {
        [PL_SCALE_RUN] = "run", [PL_SCALE_SECOND] = "second", [PL_SCALE_FLUSH] = "flush"};
    const struct pl_diff_run *run = diff->runs.items;
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_json_text(&json, "verdict", verdicts[diff->verdict]);
    pl_json_text(&json, "basis", diff->basis == PL_BASIS_SHARE ? "share" : "absolute");
    pl_json_string(&json, "metric", pl_profile_bytes(run->profile, run->metric->name));
    pl_json_string(&json, "unit", pl_profile_bytes(run->profile, run->metric->unit));
    pl_json_text(&json, "per", scales[diff->runs.scale]);
    pl_json_text(&json, "noise", pl_diff_runs_count(&diff->runs) > 2 ? "runs" : diff->sampled ? "sampling" : "none");
    pl_json_int(&json, "runs_base", (int64_t)diff->runs.counts[PL_SIDE_BASE]);
    pl_json_int(&json, "runs_new", (int64_t)diff->runs.counts[PL_SIDE_NEW]);
    add_amount(&json, "total_base", diff->whole.means[PL_SIDE_BASE]);
    add_amount(&json, "total_new", diff->whole.means[PL_SIDE_NEW]);
    if (diff->basis == PL_BASIS_ABSOLUTE)
        add_change(&json, "total_change", &diff->whole);
    else
        pl_json_null(&json, "total_change");
    if (diff->gate)
        pl_json_text(&json, "gate", gates[diff->gate]);
    else
        pl_json_null(&json, "gate");
    pl_json_open(&json, "rows", '[');
    for (size_t i = 0; i < pl_diff_rows_shown(diff, style); i++)
        add_row(&json, &diff->rows.items[i]);
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
