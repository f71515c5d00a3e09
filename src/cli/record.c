#include "cli/record.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/metric.h"
#include "base/clock.h"
#include "base/text.h"
#include "capture/perf/countable.h"
#include "cli/console.h"
#include "cli/event.h"
#include "cli/explain.h"
#include "cli/files.h"
#include "cli/sampling.h"
#include "cli/target.h"
#include "format/format.h"
#include "model/amount.h"
#include "record/recording.h"
#include "report/info.h"

#define STATUS_AFTER_NS (500 * PL_MS)
enum {
    DEFAULT_RATE_HZ = 997,
    RUN_LIMIT = 1000,
    DIAGNOSED_SIZE_LIMIT = 8 << 20
};

struct session {
    const struct pl_arguments *arguments;
    const struct pl_mode *mode;
    const char *output_name; /* As the user gave it. */
    char *path;              /* Of this run's file. */
    int64_t runs, run;       /* Both 0 without --repeat. The first run is 1. */
    char *const *argv;       /* The command, or NULL. */
    uint64_t duration_ns;
    const char **debug_folders;
    struct pl_recording_options options;
    void (*announce)(void); /* Or NULL. */

    struct pl_target target;
    struct pl_recording *recording;
};

const struct pl_mode pl_mode_time = {"time", .with_waits = true}, pl_mode_cpu = {"cpu"};
static const struct pl_mode *const modes[] = {
    &pl_mode_time, &pl_mode_cpu, &pl_mode_calls, &pl_mode_instructions, &pl_mode_heap,
};

static struct pl_error *read_options(const struct pl_arguments *arguments, struct session *session)
{
    size_t index = 0;
    PL_TRY(pl_arguments_seconds(arguments, "duration", &session->duration_ns));
    PL_TRY(pl_arguments_choice(arguments, "mode", &index));
    const struct pl_mode *mode = session->mode = modes[index];
    if (mode->count && session->announce)
        return pl_error_new(PL_ERR_USAGE, "--mode %s has nothing to show until the end; use `plateau record`",
                            mode->name);
    if (mode != &pl_mode_instructions &&
        (pl_arguments_text(arguments, "cache-sim") || pl_arguments_text(arguments, "branch-sim")))
        return pl_error_new(PL_ERR_USAGE, "--cache-sim and --branch-sim go only with --mode instructions");
    session->argv = pl_sampling_command(arguments);
    PL_TRY(pl_sampling_read(arguments, mode, DEFAULT_RATE_HZ, &session->options));
    PL_TRY(pl_arguments_integer(arguments, "repeat", 1, RUN_LIMIT, &session->runs));
    if (session->runs && !session->options.capture.launched)
        return pl_error_new(PL_ERR_USAGE, "--repeat runs a command again, so it can't go with -p, --cgroup or -a");
    session->output_name = pl_arguments_text(arguments, "output");
    if (!session->output_name)
        session->output_name = PL_DEFAULT_PROFILE;
    if (session->argv && !strcmp(session->output_name, "-"))
        return pl_error_new(PL_ERR_USAGE, "standard output is the command's, so -o needs a file");

    session->options.debug_folders = session->debug_folders = pl_files_debug_folders(arguments);
    PL_TRY(pl_event_configure(arguments, &session->options));
    return mode->configure ? mode->configure(arguments, &session->options) : NULL;
}

static void add_progress(struct pl_buffer *out, const struct session *session)
{
    struct pl_summary summary;
    struct pl_run run;
    pl_recording_progress(session->recording, &summary, &run);
    const char *event = session->options.capture.event;
    summary.lacks_cpu |= event != NULL;
    if (event)
        pl_buffer_printf(out, "%s: ", event);
    pl_info_headline(out, &summary, &run);
}

static void show_status(const struct session *session, const char *activity)
{
    if (session->announce)
        return;
    PL_AUTO_BUFFER text = {0};
    pl_buffer_printf(&text, "plateau: %s: ", activity);
    add_progress(&text, session);
    pl_console_status(pl_buffer_text(&text), session->argv);
}

/* Until the target ends, the time is up, or the user has had enough. */
static struct pl_error *supervise(struct session *session, bool *target_ended)
{
    uint64_t began_ns = pl_now_ns(), until_ns = session->duration_ns ? began_ns + session->duration_ns : PL_NEVER;
    for (uint64_t now_ns = began_ns; now_ns < until_ns; now_ns = pl_now_ns()) {
        enum pl_target_news news =
            pl_target_watch(&session->target, PL_MIN(PL_RECORDING_SERVICE_NS, until_ns - now_ns));
        *target_ended = news == PL_TARGET_ENDED;
        /* A command decides for itself what an interrupt means. */
        if (*target_ended || (news == PL_TARGET_INTERRUPTED && !session->argv))
            break;
        if (news == PL_TARGET_REMOVED) {
            pl_log(&pl_console, PL_LOG_NOTE, "the cgroup has been removed");
            break;
        }
        PL_TRY(pl_recording_service(session->recording));
        if (pl_now_ns() - began_ns >= STATUS_AFTER_NS && !session->target.job.stop_signal)
            show_status(session, session->argv ? "recording" : "recording until Ctrl-C");
    }
    return NULL;
}

static struct pl_error *complete_profile(struct session *session)
{
    bool hurried = false;
    while (!pl_recording_await_names(session->recording, PL_RECORDING_SERVICE_NS)) {
        PL_TRY(pl_recording_service(session->recording));
        show_status(session, "finding names");
        if (pl_target_watch(&session->target, 0) == PL_TARGET_INTERRUPTED && !hurried) {
            hurried = true;
            pl_recording_cancel_downloads(session->recording);
        }
    }
    return pl_recording_finish(session->recording);
}

static void tell_ending(const struct session *session)
{
    if (WIFSIGNALED(session->target.wait_status))
        pl_log(&pl_console, PL_LOG_NOTE, "the command was ended by a signal: %s",
               strsignal(WTERMSIG(session->target.wait_status)));
}

static void tell_result(const struct session *session)
{
    PL_AUTO_BUFFER headline = {0};
    add_progress(&headline, session);
    tell_ending(session);
    pl_log(&pl_console, PL_LOG_NOTE, "%s (%s engine)", pl_buffer_text(&headline),
           pl_recording_engine_name(session->recording));
    pl_log(&pl_console, PL_LOG_NOTE, "wrote %s", session->path);
}

/* The recorder keeps no samples, so the diagnosis comes from the file. A large one would be slow to read back. */
static void diagnose(const char *path)
{
    struct stat file;
    if (!strcmp(path, "-") || stat(path, &file) || !S_ISREG(file.st_mode))
        return;
    PL_AUTO(pl_error) err = file.st_size <= DIAGNOSED_SIZE_LIMIT ? pl_explain_briefly(path) : NULL;
    if (err || file.st_size > DIAGNOSED_SIZE_LIMIT)
        pl_log(&pl_console, PL_LOG_NOTE, "Next: `plateau explain %s`", path);
}

static struct pl_error *begin(struct session *session, int *status)
{
    PL_TRY(pl_sampling_start(&session->target, &session->options, &session->recording));
    PL_TRY(pl_output_publish(session->options.output, true));
    struct pl_error *err = pl_sampling_release(&session->target, status);
    if (err)
        pl_output_withdraw(session->options.output);
    return err;
}

static struct pl_error *record(struct session *session, int *status)
{
    PL_TRY(begin(session, status));
    if (session->announce)
        session->announce();
    bool target_ended = false;
    struct pl_error *err = supervise(session, &target_ended);
    pl_recording_stop(session->recording);
    if (session->argv && target_ended)
        pl_target_reap(&session->target);
    if (session->options.capture.launched && target_ended)
        pl_recording_set_cpu(session->recording, session->target.cpu_ns);
    if (!err)
        err = complete_profile(session);
    if (err) { /* Said now, not when the command ends, which may be much later. */
        err = pl_error_advise(err, "the recording has stopped, and the file holds its first part");
        pl_console_say("", err->message);
        pl_error_free(err);
        return NULL;
    }
    tell_result(session);
    pl_recording_free(PL_MOVE(session->recording));
    if (session->run == session->runs)
        diagnose(session->path);
    if (session->argv && !target_ended)
        pl_log(&pl_console, PL_LOG_NOTE, "the command goes on unrecorded; Ctrl-C ends it");
    *status = session->argv ? pl_target_reap(&session->target) : PL_EXIT_DONE;
    return NULL;
}

static void tell_count(const struct session *session, const struct pl_profile *profile)
{
    const struct pl_metric *metric = profile->metrics.items;
    PL_AUTO_BUFFER total = {0};
    pl_amount_add_count(&total, pl_metric_total(profile, metric));
    size_t processes = pl_summary_of(profile).processes;
    pl_log(&pl_console, PL_LOG_NOTE, "counted %s %s in %zu process%s", pl_buffer_text(&total),
           pl_profile_text(profile, metric->name), processes, processes == 1 ? "" : "es");
    pl_log(&pl_console, PL_LOG_NOTE, "wrote %s", session->path);
}

static struct pl_error *count(struct session *session, int *status)
{
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_output_open(session->path, &output));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    struct pl_error *err = session->mode->count(session->arguments, &session->target, profile);
    tell_ending(session);
    if (err && session->target.wait_status) /* Most likely that is why. */
        *status = pl_target_reap(&session->target);
    PL_TRY(err);
    PL_TRY(pl_format_native.write(&(struct pl_write){profile, profile->metrics.items, output}));
    PL_TRY(pl_output_publish(output, true));
    tell_count(session, profile);
    if (session->run == session->runs)
        diagnose(session->path);
    *status = pl_target_reap(&session->target);
    return NULL;
}

/* "base.plateau" becomes "base.MIDDLE.plateau". The caller frees it. */
static char *name_with(const char *path, const char *middle)
{
    const char *name = (const char *)pl_text_basename(pl_bytes_text(path)).data;
    const char *dot = name ? strrchr(name, '.') : NULL;
    size_t stem = dot && dot != name ? (size_t)(dot - path) : strlen(path);
    return pl_sprintf("%.*s.%s%s", (int)stem, path, middle, path + stem);
}

static char *path_of_run(const struct session *session, int64_t run)
{
    PL_AUTO_FREE char *number = pl_sprintf("%d", (int)run);
    return run ? name_with(session->output_name, number) : pl_strdup(session->output_name);
}

static struct pl_error *record_run(struct session *session, int *status)
{
    free(session->path);
    session->path = path_of_run(session, session->run);
    *status = session->argv ? PL_EXIT_OWN_FAILURE : PL_EXIT_FAILED; /* Until all has gone well. */
    if (session->mode->count)
        return count(session, status);
    PL_TRY(session->run > 1 ? pl_target_prepare_again(&session->target)
                            : pl_sampling_find_target(&session->options.capture, session->argv, &session->target));
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_output_open(session->path, &output));
    session->options.output = output;
    struct pl_error *err = record(session, status);
    pl_recording_free(PL_MOVE(session->recording));
    return err;
}

static void tell_runs(const struct session *session)
{
    PL_AUTO_FREE char *pattern = name_with(session->output_name, "*");
    PL_AUTO_FREE char *next = path_of_run(session, session->run + 1);
    if (session->run < session->runs)
        pl_log(&pl_console, PL_LOG_WARNING, "stopped after run %d of %d, which %s", (int)session->run,
               (int)session->runs, session->target.ending_signal ? "was interrupted" : "failed");
    else
        pl_log(&pl_console, PL_LOG_NOTE, "To compare these runs with others: `plateau diff --base %s --new FILE...`",
               pattern);
    if (!access(next, F_OK))
        pl_log(&pl_console, PL_LOG_WARNING, "%s is left from earlier runs, and %s matches it too", next, pattern);
}

/* A run that failed didn't do the same work as the others, so none follows it. */
static struct pl_error *record_runs(struct session *session, int *status)
{
    do {
        session->run++;
        PL_TRY(record_run(session, status));
        pl_target_watch(&session->target, 0);
    } while (session->run < session->runs && !*status && !session->target.ending_signal);
    if (session->run < session->runs && !*status)
        *status = PL_EXIT_SIGNAL + session->target.ending_signal;
    tell_runs(session);
    return NULL;
}

static struct pl_error *run_session(const struct pl_arguments *arguments, struct session *session, int *status)
{
    PL_TRY(read_options(arguments, session));
    PL_TRY(pl_sampling_check_command(session->argv, status));
    struct pl_error *err = session->runs ? record_runs(session, status) : record_run(session, status);
    if (session->target.argv || !session->mode->count)
        pl_target_fini(&session->target);
    return err;
}

struct pl_error *pl_record_run(const struct pl_arguments *arguments, void (*announce)(void), int *status)
{
    struct session session = {.arguments = arguments, .announce = announce};
    struct pl_error *err = run_session(arguments, &session, status);
    free(session.path);
    free(session.debug_folders);
    return err;
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    return pl_record_run(arguments, NULL, status);
}

const char *pl_record_engine_name(size_t index)
{
    return !index ? "auto" : pl_engine_at(index - 1) ? pl_engine_at(index - 1)->name : NULL;
}

const char *pl_record_mode_name(size_t index)
{
    return index < PL_COUNT(modes) ? modes[index]->name : NULL;
}

const char *pl_record_event_name(size_t index)
{
    return index < PL_COUNTABLE_COUNT ? pl_countables[index].name : NULL;
}

bool pl_record_is_event(const char *name)
{
    return pl_countable_find(name);
}

const struct pl_command pl_command_record = {
    .name = "record",
    .usage = "[OPTIONS] (-- COMMAND... | -p PID | --cgroup DIR | -a)",
    .summary = "sample a program, with its threads and children",
    .examples = "  plateau record -- ./app input.txt\n"
                "  plateau record --repeat 5 -o base.plateau -- ./app input.txt\n"
                "  plateau record --mode instructions -- ./app    # exact counts, under Valgrind\n"
                "  plateau record --event page-faults -- ./app\n"
                "  plateau record -p 1234 -d 30 -o server.plateau\n"
                "  plateau record --cgroup /sys/fs/cgroup/system.slice/nginx.service -d 30\n"
                "  sudo plateau record -a -- make    # everything, for as long as make runs\n",
    .options =
        (const struct pl_option[]){
            PL_OPTIONS_RECORDING,
            {"repeat", 0, "N", "run the command N times, for `plateau diff`: a.plateau becomes a.1.plateau, ..."},
            {"cache-sim", 0, NULL, "with --mode instructions: simulate the caches too"},
            {"branch-sim", 0, NULL, "with --mode instructions: simulate a branch predictor too"},
            PL_OPTION_DEBUG_DIR,
            {0},
        },
    .takes_command = true,
    .run = run,
};
