#include "analysis/heap.h"
#include "analysis/metric.h"
#include "cli/files.h"
#include "cli/result.h"
#include "format/format.h"

static struct pl_error *choose_format(const struct pl_arguments *arguments, const struct pl_format **out)
{
    size_t index = SIZE_MAX;
    PL_TRY(pl_arguments_choice(arguments, "to", &index));
    *out = pl_format_at(index);
    return *out ? NULL : pl_error_new(PL_ERR_USAGE, "say which format to write, as in --to folded");
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    const struct pl_format *format;
    PL_TRY(choose_format(arguments, &format));
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric = NULL;
    /* Our own format keeps waits and edges as they were recorded; which waits are idle is judged at each reading. */
    PL_TRY(format == &pl_format_native ? pl_files_load_as_recorded(arguments, &profile, NULL)
                                       : pl_files_load(arguments, &profile, &metric));
    /* Whatever reads a format without units takes its numbers for counts of samples. */
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    if (counts && format == &pl_format_folded && pl_metric_total(profile, counts) && !pl_heap_interval(profile) &&
        !pl_arguments_text(arguments, "metric"))
        metric = counts;

    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_result_open(arguments, pl_arguments_text(arguments, "output"), &output));
    if (format->binary && pl_output_is_terminal(output))
        return pl_error_new(PL_ERR_USAGE, "the %s format is binary; name a file with -o", format->name);
    PL_TRY(format->write(&(struct pl_write){profile, metric, output, pl_metric_grain(profile, metric)}));
    return pl_output_publish(output, false);
}

static const char *format_name(size_t index)
{
    return pl_format_at(index) ? pl_format_at(index)->name : NULL;
}

const struct pl_command pl_command_convert = {
    .name = "convert",
    .usage = "[OPTIONS] [FILE...] --to FORMAT",
    .summary = "write profiles in another format, or merge them",
    .examples = "  plateau convert --to folded                 counts of samples\n"
                "  plateau convert --to folded --metric cpu    nanoseconds\n"
                "  plateau convert a.plateau b.plateau --to plateau -o both.plateau\n",
    .options =
        (const struct pl_option[]){
            {"to", 0, "FORMAT", "folded, pprof, otlp, speedscope, firefox, callgrind or plateau",
             .choice_at = format_name},
            {"output", 'o', "FILE", "where to write (default: standard output)"},
            PL_OPTIONS_READING,
            {0},
        },
    .run = run,
};
