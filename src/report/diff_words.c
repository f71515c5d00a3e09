#include "report/diff_words.h"

#include <math.h>

#include "base/text.h"
#include "model/amount.h"
#include "report/short_name.h"

#define SMALL_PERCENT 0.1 /* An exact change below it is given as an amount. */
enum {
    NAME_WIDTH = 60
};

/* Nothing was sampled, and the runs of a side agree. */
static bool is_exact(const struct pl_diff *diff)
{
    bool exact = !diff->sampled && diff->whole.margin == 0;
    for (size_t i = 0; exact && i < diff->rows.count; i++)
        exact = diff->rows.items[i].self.change.margin == 0;
    return exact;
}

static void add_amount(struct pl_buffer *out, const struct pl_diff *diff, double amount)
{
    const struct pl_diff_run *run = diff->runs.items;
    bool fits = fabs(amount) < 1e18;
    if (fits && !strcmp(pl_profile_text(run->profile, run->metric->unit), PL_UNIT_NANOSECONDS))
        pl_amount_add_duration(out, llround(amount));
    else if (fits && (fabs(amount) >= 100 || amount == floor(amount)))
        pl_amount_add_count(out, llround(amount));
    else
        pl_buffer_printf(out, "%.3g", amount);
}

void pl_diff_add_figure(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_change *change,
                        enum pl_diff_figure figure)
{
    const double values[] = {change->means[PL_SIDE_BASE], change->means[PL_SIDE_NEW], pl_change_difference(change),
                             change->margin};
    double value = values[figure];
    if (figure == PL_FIGURE_MARGIN && (value == 0 || (values[PL_FIGURE_BASE] == 0 && values[PL_FIGURE_NEW] == 0)))
        return;
    pl_buffer_add_text(out, figure == PL_FIGURE_MARGIN ? "±" : figure == PL_FIGURE_CHANGE && value > 0 ? "+" : "");
    if (diff->basis == PL_BASIS_ABSOLUTE)
        add_amount(out, diff, value);
    else if (figure == PL_FIGURE_MARGIN)
        pl_buffer_printf(out, "%.1f", fmax(100 * value, 0.1));
    else
        pl_buffer_printf(out, "%.1f%s", 100 * value, figure == PL_FIGURE_CHANGE ? "" : "%");
}

char *pl_diff_title(const struct pl_diff *diff)
{
    const struct pl_profile *last = diff->runs.items[pl_diff_runs_count(&diff->runs) - 1].profile;
    return pl_sprintf("What changed%s%s", last->run.command ? " in " : "", pl_profile_text(last, last->run.command));
}

void pl_diff_add_place(struct pl_buffer *out, const struct pl_diff_row *row)
{
    pl_buffer_add(out, pl_text_basename(row->file.size ? row->file : row->module));
    if (row->line)
        pl_buffer_printf(out, ":%u", row->line);
}

static void add_metric(const struct pl_diff_page *page)
{
    const struct pl_diff_run *run = page->diff->runs.items;
    const char *name = pl_profile_text(run->profile, run->metric->name);
    if (!strcmp(name, PL_METRIC_CPU))
        pl_buffer_add_text(page->out, "CPU time");
    else if (!strcmp(name, PL_METRIC_WALL))
        pl_buffer_add_text(page->out, "running and waiting time");
    else if (!strcmp(name, PL_METRIC_WAIT))
        pl_buffer_add_text(page->out, "waiting time");
    else
        page->quote(page->out, pl_profile_bytes(run->profile, run->metric->name));
}

static void add_from_to(const struct pl_diff_page *page, const struct pl_change *change)
{
    pl_buffer_add_text(page->out, " went from ");
    pl_diff_add_figure(page->out, page->diff, change, PL_FIGURE_BASE);
    pl_buffer_add_text(page->out, " to ");
    pl_diff_add_figure(page->out, page->diff, change, PL_FIGURE_NEW);
}

static void add_whole(const struct pl_diff_page *page)
{
    const struct pl_change *whole = &page->diff->whole;
    double base = fabs(whole->means[PL_SIDE_BASE]);
    add_metric(page);
    add_from_to(page, whole);
    if (page->diff->runs.scale == PL_SCALE_SECOND)
        pl_buffer_add_text(page->out, " a second");
    double percent = base > 0 ? 100 * pl_change_difference(whole) / base : 0;
    if (is_exact(page->diff) && percent != 0 && fabs(percent) < SMALL_PERCENT) {
        pl_buffer_add_text(page->out, ", ");
        pl_diff_add_figure(page->out, page->diff, whole, PL_FIGURE_CHANGE);
    } else if (base > 0) {
        pl_buffer_printf(page->out, ", %+.1f%%", percent);
    }
    if (base > 0 && whole->margin > 0)
        pl_buffer_printf(page->out, " ±%.1f", 100 * page->diff->margin);
}

static void add_suspect(const struct pl_diff_page *page, const struct pl_diff_suspect *suspect)
{
    PL_AUTO_BUFFER name = {0};
    pl_short_name_add(&name, suspect->row->name, NAME_WIDTH);
    page->quote(page->out, pl_buffer_bytes(&name));
    if (suspect->change == &suspect->row->total.change)
        pl_buffer_add_text(page->out, ", with what it calls,");
    add_from_to(page, suspect->change);
}

static void begin_line(const struct pl_diff_page *page, const char *text)
{
    pl_buffer_printf(page->out, "%s%s", page->item, text);
}

static const struct pl_diff_suspect *main_suspect(const struct pl_diff *diff)
{
    return diff->verdict == PL_DIFF_IMPROVED ? &diff->fall : &diff->rise;
}

static void add_share_finding(const struct pl_diff_page *page)
{
    const struct pl_diff *diff = page->diff;
    if (!diff->shares_moved) {
        pl_buffer_add_text(page->out, "no function's share of ");
        add_metric(page);
        pl_buffer_add_text(page->out, " moved");
        if (diff->margin > 0)
            pl_buffer_printf(page->out, " beyond chance, with margins of up to ±%.1f points", 100 * diff->margin);
        return;
    }
    add_suspect(page, main_suspect(diff));
    pl_buffer_add_text(page->out, " of ");
    add_metric(page);
    if (diff->ground == PL_GROUND_AMBIGUOUS) {
        pl_buffer_add_text(page->out, ", and ");
        add_suspect(page, &diff->fall);
    }
}

static void add_verdict(const struct pl_diff_page *page)
{
    static const char *const words[] = {[PL_DIFF_REGRESSED] = "Regressed",
                                        [PL_DIFF_IMPROVED] = "Improved",
                                        [PL_DIFF_NO_CHANGE] = "No change",
                                        [PL_DIFF_INCONCLUSIVE] = "Inconclusive"};
    const struct pl_diff *diff = page->diff;
    pl_buffer_printf(page->out, "%s%s:%s ", page->strong, words[diff->verdict], page->plain);
    if (diff->basis == PL_BASIS_SHARE) {
        add_share_finding(page);
    } else if (diff->ground == PL_GROUND_FUNCTION) {
        add_suspect(page, main_suspect(diff));
    } else {
        add_whole(page);
        if (!diff->whole.significant && diff->ground != PL_GROUND_GATE && pl_change_difference(&diff->whole) != 0)
            pl_buffer_add_text(page->out, ", which could be chance");
    }
    pl_buffer_add_text(page->out, ".\n");
}

/* Samples with no other weight are taken by the clock. */
static bool measures_time(const struct pl_diff *diff)
{
    const struct pl_diff_run *run = diff->runs.items;
    return !strcmp(pl_profile_text(run->profile, run->metric->unit), PL_UNIT_NANOSECONDS) ||
           !strcmp(pl_profile_text(run->profile, run->metric->name), PL_METRIC_SAMPLES);
}

static void add_cause(const struct pl_diff_page *page)
{
    const struct pl_diff *diff = page->diff;
    bool has_shares = diff->whole.means[PL_SIDE_BASE] != 0 && diff->whole.means[PL_SIDE_NEW] != 0;
    if (!diff->shares_moved && has_shares && measures_time(diff)) {
        begin_line(page, "No function's share moved beyond chance: more of the same work, or a change in the "
                         "machine's speed, looks like this.\n");
    } else if (main_suspect(diff)->row) {
        begin_line(page, "The clearest change: ");
        add_suspect(page, main_suspect(diff));
        pl_buffer_add_text(page->out, ".\n");
    }
}

static void add_ground(const struct pl_diff_page *page)
{
    switch (page->diff->ground) {
    case PL_GROUND_WHOLE:
        add_cause(page);
        break;
    case PL_GROUND_FUNCTION:
        if (page->diff->basis == PL_BASIS_SHARE) {
            begin_line(page,
                       "When one share moves the others make way; this is the one that best explains the rest.\n");
            break;
        }
        begin_line(page, "In all, ");
        add_whole(page);
        pl_buffer_add_text(page->out, ", which alone could be chance.\n");
        break;
    case PL_GROUND_GATE:
        begin_line(page, page->diff->share_growth > page->diff->limit
                             ? "The runs vary, but a function's share grew as well: --basis share shows which.\n"
                             : "The runs vary, but chance gives so large a rise less than 1 time in 20.\n");
        break;
    case PL_GROUND_AMBIGUOUS:
        begin_line(page, "Shares can't tell whether the first got slower or the second faster; whole runs can.\n");
        break;
    case PL_GROUND_FEW_SAMPLES:
        begin_line(page, "There are too few samples to tell: record for longer");
        pl_buffer_add_text(page->out, measures_time(page->diff) ? ", or at a higher rate with -F.\n" : ".\n");
        break;
    case PL_GROUND_NOISE:
        begin_line(page, "Noise this large could hide a change that matters: record more runs, or longer ones.\n");
        if (page->diff->shares_moved)
            begin_line(page, "Functions' shares, which are steadier, did move: see --basis share.\n");
        break;
    case PL_GROUND_BALANCE:
        begin_line(page, "Functions did change, marked below, but the whole doesn't show it.\n");
        break;
    case PL_GROUND_NOTHING:
        break;
    }
}

static void add_gate(const struct pl_diff_page *page)
{
    enum pl_gate gate = page->diff->gate;
    begin_line(page, "");
    pl_buffer_printf(page->out,
                     gate == PL_GATE_TRIPPED ? "Fails the limit of %g%%.\n"
                     : gate == PL_GATE_UNSURE
                         ? "Passes the limit of %g%%, though a regression above it isn't ruled out.\n"
                         : "Passes the limit of %g%%.\n",
                     100 * page->diff->limit);
}

static void add_side(const struct pl_diff_page *page, enum pl_side side)
{
    const struct pl_diff *diff = page->diff;
    size_t count = diff->runs.counts[side];
    const struct pl_profile *profile =
        diff->runs.items[side == PL_SIDE_NEW ? diff->runs.counts[PL_SIDE_BASE] : 0].profile;
    begin_line(page, side == PL_SIDE_NEW ? "New:  " : "Base: ");
    const char *description = diff->runs.descriptions[side];
    if (description)
        page->quote(page->out, pl_bytes_text(description));
    pl_buffer_printf(page->out, "%s%zu run%s", description ? ", as " : "", count, count > 1 ? "s" : "");
    if (profile->run.command && !description) {
        PL_AUTO_BUFFER command = {0};
        pl_short_name_add(&command, pl_profile_bytes(profile, profile->run.command), NAME_WIDTH);
        pl_buffer_add_text(page->out, " of ");
        page->quote(page->out, pl_buffer_bytes(&command));
    }
    if (isfinite(diff->draws[side])) {
        pl_buffer_add_text(page->out, ", about ");
        pl_amount_add_count(page->out, llround(fmin(diff->draws[side], 1e18)));
        pl_buffer_add_text(page->out, " samples");
    }
    pl_buffer_add_text(page->out, ".\n");
}

static void add_basis(const struct pl_diff_page *page)
{
    const struct pl_diff *diff = page->diff;
    bool are_whole = pl_diff_runs_basis(&diff->runs) == PL_BASIS_ABSOLUTE;
    if (diff->basis == PL_BASIS_ABSOLUTE && diff->runs.scale != PL_SCALE_RUN)
        begin_line(page, diff->runs.scale == PL_SCALE_SECOND
                             ? "Compares the cost of each second recorded. If the load differed, use --basis share.\n"
                             : "Compares the mean of a flush.\n");
    else if (diff->basis == PL_BASIS_ABSOLUTE)
        begin_line(page, are_whole ? "Compares absolute cost, as these are whole runs. If their work differed, use "
                                     "--basis share.\n"
                                   : "Compares absolute cost, as asked. That is fair only if each run did the same "
                                     "work, at one sampling rate.\n");
    else if (page->style->basis_was_chosen)
        begin_line(page, "Compares shares, as asked. A change that scales everything alike doesn't show.\n");
    else if (pl_diff_runs_differ_in_rate(&diff->runs))
        begin_line(page, "Compares shares, as the samples were taken at different rates.\n");
    else
        begin_line(page, "Compares shares, as these aren't known to be whole runs. If their work was equal, use "
                         "--basis absolute.\n");
}

static void add_noise(const struct pl_diff_page *page)
{
    const size_t *counts = page->diff->runs.counts;
    bool are_flushes = page->diff->runs.scale != PL_SCALE_RUN;
    if (are_flushes && counts[PL_SIDE_BASE] > 1 && counts[PL_SIDE_NEW] > 1)
        begin_line(page, "Tests against the variation between runs, which are stretches of time.\n");
    else if (are_flushes && pl_diff_runs_count(&page->diff->runs) == PL_SIDES)
        begin_line(page, "One run a side can't show how much the cost varies: select more flushes.\n");
    else if (counts[PL_SIDE_BASE] > 1 && counts[PL_SIDE_NEW] > 1 && is_exact(page->diff))
        begin_line(page, "The counts are exact and each side's runs agree, so every difference is marked.\n");
    else if (counts[PL_SIDE_BASE] > 1 && counts[PL_SIDE_NEW] > 1)
        begin_line(page, "Tests against the variation between runs. Figures are the mean of a run.\n");
    else if (counts[PL_SIDE_BASE] > 1 || counts[PL_SIDE_NEW] > 1)
        begin_line(page, "Tests against the variation between one side's runs, and assumes as much of the other.\n");
    else if (page->diff->sampled)
        begin_line(page, "One run a side tests only sampling noise. Runs vary by more than that: see "
                         "`plateau record --repeat 5`.\n");
    else
        begin_line(page, "The counts are exact, so every difference is marked. One run a side can't show whether "
                         "runs vary.\n");
}

void pl_diff_add_opening(const struct pl_diff_page *page)
{
    add_verdict(page);
    add_ground(page);
    if (page->diff->gate)
        add_gate(page);
    pl_buffer_add_byte(page->out, '\n');
    add_side(page, PL_SIDE_BASE);
    add_side(page, PL_SIDE_NEW);
    add_basis(page);
    add_noise(page);
}

void pl_diff_add_plain_opening(struct pl_buffer *out, const struct pl_diff *diff, bool basis_was_chosen)
{
    struct pl_diff_style style = {.basis_was_chosen = basis_was_chosen};
    pl_diff_add_opening(&(struct pl_diff_page){out, diff, &style, "", "", "", pl_text_add_printable});
}

void pl_diff_add_legend(const struct pl_diff_page *page)
{
    const struct pl_diff *diff = page->diff;
    size_t shown = pl_diff_rows_shown(diff, page->style), hidden_marks = 0;
    pl_buffer_printf(page->out, "A star marks %s the %zu function%s compared.",
                     is_exact(diff) ? "any change in" : "a change beyond chance, allowing for", diff->rows.count,
                     diff->rows.count == 1 ? "" : "s");
    if (diff->margin > 0)
        pl_buffer_add_text(page->out, " ± is one change's 95% margin.");
    pl_buffer_add_text(page->out, diff->basis == PL_BASIS_SHARE ? "\nChanges are in percentage points.\n" : "\n");
    for (size_t i = shown; i < diff->rows.count; i++)
        hidden_marks += pl_diff_row_is_significant(&diff->rows.items[i]);
    if (hidden_marks)
        pl_buffer_printf(page->out, "%zu more rows have a star; -n 0 shows all.\n", hidden_marks);
    else if (shown < diff->rows.count)
        pl_buffer_printf(page->out, "%zu of %zu rows; -n 0 shows all.\n", shown, diff->rows.count);
}
