#include "cli/query.h"

#include "base/clock.h"
#include "cli/console.h"
#include "cli/diff.h"
#include "cli/files.h"
#include "cli/query_time.h"
#include "cli/result.h"
#include "format/format.h"
#include "model/amount.h"
#include "store/record.h"

enum action {
    LIST = 1,
    WRITE = 2,
    CHART = 4,
    DIFF = 8,
};

static const struct {
    const char *option;
    enum action asks_for; /* Or 0. */
    unsigned goes_with;
} uses[] = {
    {"labels", LIST, LIST},
    {"function", CHART, CHART},
    {"chart", CHART, CHART},
    {"diff", DIFF, DIFF},
    {"base-label", DIFF, DIFF},
    {"base-since", DIFF, DIFF},
    {"base-until", DIFF, DIFF},
    {"base-shift", DIFF, DIFF},
    {"output", WRITE, WRITE | DIFF},
    {"step", 0, WRITE | CHART | DIFF},
    {"json", 0, LIST | CHART | DIFF},
    {"metric", 0, CHART | DIFF},
    {"idle", 0, CHART | DIFF},
    {"focus", 0, CHART | DIFF},
    {"ignore", 0, CHART | DIFF},
    {"hide", 0, CHART | DIFF},
    {"thread", 0, CHART | DIFF},
    {"plumbing", 0, CHART | DIFF},
    {"basis", 0, DIFF},
    {"fail-above", 0, DIFF},
    {"rows", 0, DIFF},
    {"markdown", 0, DIFF},
    {"title", 0, DIFF},
    {"open", 0, DIFF},
};

static struct pl_error *choose_action(const struct pl_arguments *arguments, enum action *out)
{
    size_t asking = 0;
    while (asking < PL_COUNT(uses) && !(uses[asking].asks_for && pl_arguments_text(arguments, uses[asking].option)))
        asking++;
    *out = asking < PL_COUNT(uses) ? uses[asking].asks_for : LIST;
    for (size_t i = 0; i < PL_COUNT(uses); i++) {
        if (!pl_arguments_text(arguments, uses[i].option) || uses[i].goes_with & *out)
            continue;
        if (asking == PL_COUNT(uses))
            return pl_error_new(PL_ERR_USAGE, "--%s needs %s--diff", uses[i].option,
                                uses[i].goes_with & CHART ? "--function, --chart or " : "");
        return pl_error_new(PL_ERR_USAGE, "--%s doesn't go with --%s%s", uses[i].option, uses[asking].option,
                            *out == WRITE ? "; give it to the command that reads the profile" : "");
    }
    return NULL;
}

/* Turns sums of levels into the mean of a flush. Remainders are carried on, so that small rows aren't all lost. */
static void average_levels(struct pl_profile *profile, int64_t flushes)
{
    for (size_t i = 0; i < profile->metrics.count && flushes > 0; i++) {
        struct pl_metric *metric = &profile->metrics.items[i];
        if (!pl_metric_is_level(pl_profile_text(profile, metric->name)))
            continue;
        __int128 carried = flushes / 2;
        for (size_t row = 0; row < profile->samples.count; row++) {
            carried += metric->values[row];
            metric->values[row] = (int64_t)(carried / flushes);
            carried %= flushes;
        }
    }
}

static struct pl_error *write_profile(const struct pl_query *query)
{
    PL_AUTO(pl_output) output = NULL;
    const char *path = pl_arguments_text(query->arguments, "output");
    PL_TRY(pl_output_open(path, &output));
    if (pl_output_is_terminal(output))
        return pl_error_new(PL_ERR_USAGE, "a profile is binary; name a file, or pipe it into `plateau top -`");
    struct pl_selection selection = query->selection;
    PL_AUTO(pl_profile) profile = NULL;
    PL_AUTO_PERIODS periods = {0};
    PL_TRY(pl_query_load(query, &selection, &profile, NULL, &periods));
    struct pl_query_extent extent = {.since_unix_ns = profile->run.start_unix_ns,
                                     .end_unix_ns = profile->run.start_unix_ns + profile->run.duration_ns};
    uint64_t level_flushes = 0;
    for (size_t i = 0; i < periods.count; i++) {
        extent.flushes += periods.items[i].flushes;
        level_flushes += periods.items[i].level_flushes;
    }
    average_levels(profile, (int64_t)level_flushes);
    PL_TRY(pl_format_native.write(&(struct pl_write){profile, NULL, output}));
    PL_TRY(pl_output_publish(output, false));
    if (!strcmp(path, "-"))
        return NULL;
    PL_AUTO_BUFFER what = {0};
    pl_query_describe(&what, selection.tags, &extent);
    pl_log(&pl_console, PL_LOG_NOTE, "wrote %s: %s", path, pl_buffer_text(&what));
    return NULL;
}

static bool would_overwrite(const char *path, const char *store)
{
    static const char *const endings[] = {"", "-wal", "-shm"};
    for (size_t i = 0; path && i < PL_COUNT(endings); i++) {
        PL_AUTO_FREE char *name = pl_sprintf("%s%s", store, endings[i]);
        if (pl_result_would_replace(path, name))
            return true;
    }
    return false;
}

static struct pl_error *answer(struct pl_query *query, int *status)
{
    const struct pl_arguments *arguments = query->arguments;
    struct pl_selection *selection = &query->selection;
    const char *location = pl_arguments_text(arguments, "store"), *path = pl_arguments_text(arguments, "output");
    enum action action;
    PL_TRY(choose_action(arguments, &action));
    PL_TRY(pl_moment_read(arguments, "since", query->now_unix_ns, &selection->since_unix_ns));
    PL_TRY(pl_moment_read(arguments, "until", query->now_unix_ns, &selection->until_unix_ns));
    PL_TRY(pl_length_read(arguments, "step", &selection->step_ns));
    if (selection->until_unix_ns <= selection->since_unix_ns)
        return pl_error_new(PL_ERR_USAGE, "--until must be later than --since, as in --since 2h --until 1h");
    if (would_overwrite(path, location))
        return pl_error_new(PL_ERR_USAGE, "%s is the store, and would be overwritten; choose another name with -o",
                            path);
    PL_TRY(pl_query_open_store(arguments, &query->store));
    return action == LIST    ? pl_query_list_labels(query)
           : action == WRITE ? write_profile(query)
           : action == CHART ? pl_query_chart(query)
                             : pl_query_diff(query, status);
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    if (!pl_arguments_text(arguments, "store"))
        return pl_error_new(PL_ERR_USAGE, "say which store to read, as in --store profiles.db");
    if (arguments->operand_count)
        return pl_error_new(PL_ERR_USAGE, "query takes only options; quote a date that has a space in it");
    struct pl_strings keys = {0};
    pl_tag_list tags = {0};
    struct pl_error *err = pl_query_read_tags(arguments, "label", &keys, &tags);
    struct pl_query query = {arguments, .now_unix_ns = pl_clock_ns(CLOCK_REALTIME),
                             .selection = {0, PL_END_OF_TIME, {tags.items, tags.count}}};
    err = err ? err : answer(&query, status);
    pl_store_close(&query.store);
    free(tags.items);
    pl_strings_fini(&keys);
    return err;
}

const struct pl_command pl_command_query = {
    .name = "query",
    .usage = "--store PATH|URL [--since T] [--until T] [--label K=V] [-o FILE | --function NAME | --chart | --diff]",
    .summary = "ask what agents have recorded: a profile, a cost over time, or what changed",
    .examples = "  plateau query --store app.db                               what it holds, and its labels\n"
                "  plateau query --store app.db --since 2h -o - | plateau top -\n"
                "  plateau query --store app.db --since 7d --chart            when did the cost rise?\n"
                "  plateau query --store app.db --since tuesday --diff        which function was it?\n"
                "  plateau query --store app.db --since 7d --function parse\n"
                "  plateau query --store app.db --base-label version=1.4 --label version=1.5\n",
    .options =
        (const struct pl_option[]){
            {"store", 0, "PATH|URL", "an agent's file, or a ClickHouse server"},
            {"since", 0, "T", "only flushes that began then or later: 2h, 7d, tuesday, 2025-03-14, 2025-03-14T09:30Z"},
            {"until", 0, "T", "only those that began before then"},
            {"label", 0, "K=V", "only those with this label; may be repeated"},
            {"labels", 0, NULL, "list their labels and values (the default)"},
            {"output", 'o', "FILE", "merge them into a profile; - is standard output. With --diff, draw a flame graph"},
            {"chart", 0, NULL, "show the whole cost over time"},
            {"function", 0, "NAME", "show one function's cost over time"},
            {"step", 0, "LENGTH", "the length of a chart's periods or a diff's runs; with -o, keep time to this grain"},
            {"diff", 0, NULL, "compare them with a base: by default, as long a time just before --since"},
            {"base-label", 0, "K=V", "the base has this label in place of --label's"},
            {"base-since", 0, "T", "the base starts then"},
            {"base-until", 0, "T", "the base ends then"},
            {"base-shift", 0, "LENGTH", "the base is the same period this much earlier, as in 7d"},
            {"basis", 0, "BASIS", "auto (default) or absolute: the cost for each second recorded; or share",
             pl_diff_bases},
            PL_OPTIONS_DIFF,
            PL_OPTION_OPEN,
            {"metric", 0, "NAME", "what to chart or compare: cpu, samples, inuse_space, ..."},
            {"focus", 0, "PATTERN", "only samples with such a function on their stack"},
            {"ignore", 0, "PATTERN", "only samples without"},
            {"hide", 0, "PATTERN", "take such frames out, and give their cost to the caller"},
            {"thread", 0, "PATTERN", "only threads with such a name"},
            {"idle", 0, NULL, "count idle threads' time as waiting"},
            {"plumbing", 0, NULL, "keep the frames of an interpreter or a virtual machine that only carry calls"},
            PL_OPTION_JSON,
            {0},
        },
    .run = run,
};
