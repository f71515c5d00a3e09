#include "cli/files.h"

#include <errno.h>
#include <sys/stat.h>

#include "analysis/counting.h"
#include "analysis/estimate.h"
#include "analysis/filter.h"
#include "analysis/heap.h"
#include "analysis/idle.h"
#include "analysis/metric.h"
#include "analysis/plumbing.h"
#include "analysis/waits.h"
#include "capture/perf/countable.h"
#include "cli/console.h"
#include "import/import.h"

static pl_texts values_of(const struct pl_arguments *arguments, const char *name)
{
    pl_texts texts = {0};
    const char *text;
    for (size_t at = 0; (text = pl_arguments_next(arguments, name, &at));)
        PL_VEC_PUSH(&texts, text);
    return texts;
}

static struct pl_error *read_filter(const struct pl_arguments *arguments, struct pl_filter *filter)
{
    filter->focus = values_of(arguments, "focus");
    filter->ignore = values_of(arguments, "ignore");
    filter->hide = values_of(arguments, "hide");
    filter->threads = values_of(arguments, "thread");
    filter->labels = values_of(arguments, "label");
    filter->fold_recursion = pl_arguments_text(arguments, "fold-recursion");
    PL_TRY(pl_arguments_time(arguments, "since", &filter->since_ns));
    PL_TRY(pl_arguments_time(arguments, "until", &filter->until_ns));
    if (pl_arguments_text(arguments, "until") && filter->until_ns <= filter->since_ns)
        return pl_error_new(PL_ERR_USAGE, "--until must be later than --since, and than the start");
    return NULL;
}

static const char **split_folders(const char *setting)
{
    size_t size = strlen(setting) + 1, count = 0;
    const char **folders = pl_alloc(size, sizeof(*folders) + 1);
    for (char *rest = memcpy(folders + size, setting, size), *folder; (folder = strsep(&rest, ":"));) {
        if (*folder)
            folders[count++] = folder;
    }
    return folders;
}

const char **pl_files_debug_folders(const struct pl_arguments *arguments)
{
    const char *given = pl_arguments_text(arguments, "debug-dir");
    PL_AUTO_FREE char *setting = pl_sprintf("%s:" PL_SYSTEM_DEBUG_FOLDER, given ? given : "");
    return split_folders(setting);
}

const char **pl_files_source_folders(const struct pl_arguments *arguments)
{
    const char *given = pl_arguments_text(arguments, "source-path");
    return split_folders(given ? given : "");
}

static struct pl_error *read_file(const char *path, const struct pl_read_options *options, struct pl_profile *profile)
{
    PL_AUTO(pl_input) input = NULL;
    struct pl_error *err = pl_input_open(path, &input);
    if (err && err->number == ENOENT)
        return pl_error_advise(err, "name a profile, or make one with `plateau record -- COMMAND`");
    PL_TRY(err);
    struct stat file;
    if (strcmp(path, "-") != 0 && !stat(path, &file) && S_ISDIR(file.st_mode))
        return pl_error_new(PL_ERR_UNSUPPORTED, "%s is a directory; name the profiles in it, as in %s/*", path, path);
    return pl_profile_read_with(profile, input, options);
}

/* Edges tell of the whole run, so they no longer hold once samples or frames are taken out. */
static struct pl_error *apply_filter(const struct pl_filter *filter, bool needs_stacks, const struct pl_log *log,
                                     struct pl_profile *profile)
{
    bool reads_stacks = filter->focus.count || filter->ignore.count || filter->hide.count;
    bool narrows =
        reads_stacks || filter->threads.count || filter->labels.count || filter->since_ns || filter->until_ns;
    if (needs_stacks || narrows)
        pl_estimate_stacks(profile);
    PL_TRY(pl_filter_apply(filter, profile));
    if (narrows && profile->edges.count) {
        pl_estimate_forget_edges(profile);
        if (filter->since_ns || filter->until_ns)
            pl_counting_forget_counts(profile);
        pl_log(log, PL_LOG_NOTE, "calls were counted for the whole run, so the filters leave their counts out");
    }
    if (pl_estimate_was_made(profile))
        pl_log(log, PL_LOG_NOTE, "the profile holds calls but no stacks, so %s an estimate",
               profile->edges.count ? "the cost of any path of calls is" : "every filtered figure is");
    return NULL;
}

/* Of a recording made with --event, which has "samples" before it; or NULL. */
static struct pl_metric *event_metric(const struct pl_profile *profile)
{
    struct pl_metric *metric = profile->run.engine && profile->metrics.count == 2 ? &profile->metrics.items[1] : NULL;
    return metric && pl_countable_find(pl_profile_text(profile, metric->name)) ? metric : NULL;
}

static const char *metric_wanted(const struct pl_arguments *arguments, const struct pl_profile *profile)
{
    const char *name = pl_arguments_text(arguments, "metric");
    return name || !event_metric(profile) ? name : pl_profile_text(profile, event_metric(profile)->name);
}

/* If every event has its sample, they aren't an estimate of that run. */
static void note_exact_events(struct pl_profile *profile)
{
    struct pl_metric *event = event_metric(profile);
    if (event && profile->samples.count && !profile->run.lost &&
        pl_metric_total(profile, event) == pl_metric_total(profile, profile->metrics.items))
        event->sampled = false;
}

static struct pl_error *prepare(const struct pl_arguments *arguments, const struct pl_filter *filter, const char *name,
                                bool needs_stacks, const struct pl_log *log, struct pl_profile *profile,
                                const struct pl_metric **metric)
{
    if (metric && !pl_arguments_text(arguments, "plumbing")) {
        PL_TRY(pl_plumbing_fold(profile));
        PL_TRY(pl_heap_hide_allocators(profile));
        pl_counting_fold(profile);
    }
    if (metric)
        PL_TRY(pl_idle_set_apart(profile, pl_arguments_text(arguments, "idle")));
    if (pl_arguments_text(arguments, "reasons"))
        pl_waits_add_reason_frames(profile);
    PL_TRY(apply_filter(filter, needs_stacks, log, profile));
    if (profile->run.cut || filter->since_ns || filter->until_ns)
        pl_heap_use_changes(profile);
    if (profile->run.filtered && !profile->samples.count)
        pl_log(log, PL_LOG_WARNING, "no sample of %s passes the filters", name);
    if (metric)
        PL_TRY(pl_metric_choose(profile, metric_wanted(arguments, profile), metric));
    return NULL;
}

struct pl_error *pl_files_prepare(const struct pl_arguments *arguments, const char *name, struct pl_profile *profile,
                                  const struct pl_metric **metric)
{
    __attribute__((cleanup(pl_filter_fini))) struct pl_filter filter = {0};
    PL_TRY(read_filter(arguments, &filter));
    return prepare(arguments, &filter, name, false, &pl_console, profile, metric);
}

static struct pl_error *load(const struct pl_arguments *arguments, const char *const *paths, bool needs_stacks,
                             const struct pl_log *log, struct pl_profile **out, const struct pl_metric **metric)
{
    __attribute__((cleanup(pl_filter_fini))) struct pl_filter filter = {0};
    PL_TRY(read_filter(arguments, &filter));
    static const char *const default_paths[] = {PL_DEFAULT_PROFILE, NULL};
    paths = *paths ? paths : default_paths;

    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_AUTO_FREE const char **debug_folders = pl_files_debug_folders(arguments);
    struct pl_read_options options = pl_import_options(log, pl_arguments_text(arguments, "exe"), debug_folders);
    for (const char *const *path = paths; *path; path++)
        PL_TRY(read_file(*path, &options, profile));

    PL_TRY(prepare(arguments, &filter, *paths, needs_stacks, log, profile, metric));
    *out = PL_MOVE(profile);
    return NULL;
}

static struct pl_error *load_to_show(const struct pl_arguments *arguments, const char *const *paths, bool needs_stacks,
                                     const struct pl_log *log, struct pl_profile **out, const struct pl_metric **metric)
{
    PL_TRY(load(arguments, paths, needs_stacks, log, out, metric));
    if (metric)
        note_exact_events(*out);
    return NULL;
}

struct pl_error *pl_files_load_these(const struct pl_arguments *arguments, const char *const *paths,
                                     struct pl_profile **out, const struct pl_metric **metric)
{
    return load_to_show(arguments, paths, false, &pl_console, out, metric);
}

struct pl_error *pl_files_load_to_compare(const struct pl_arguments *arguments, const char *path,
                                          struct pl_profile **out, const struct pl_metric **metric)
{
    return load(arguments, (const char *const[]){path, NULL}, false, &pl_console, out, metric);
}

struct pl_error *pl_files_load(const struct pl_arguments *arguments, struct pl_profile **out,
                               const struct pl_metric **metric)
{
    return load_to_show(arguments, (const char *const *)arguments->operands, true, &pl_console, out, metric);
}

struct pl_error *pl_files_load_as_recorded(const struct pl_arguments *arguments, struct pl_profile **out,
                                           const struct pl_metric **metric)
{
    return load_to_show(arguments, (const char *const *)arguments->operands, false, &pl_console, out, metric);
}

struct pl_error *pl_files_load_quietly(const struct pl_arguments *arguments, const char *path, struct pl_profile **out,
                                       const struct pl_metric **metric)
{
    return load_to_show(arguments, (const char *const[]){path, NULL}, true, NULL, out, metric);
}

struct pl_error *pl_files_check_filters(const struct pl_arguments *arguments)
{
    __attribute__((cleanup(pl_filter_fini))) struct pl_filter filter = {0};
    return read_filter(arguments, &filter);
}
