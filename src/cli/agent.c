#include <fnmatch.h>
#include <unistd.h>

#include "agent/flusher.h"
#include "agent/journal.h"
#include "agent/labels.h"
#include "base/clock.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/record.h"
#include "cli/sampling.h"

#define DEFAULT_FLUSH_NS (15 * PL_SECOND)
#define LEAST_FLUSH_NS PL_MS
#define DEFAULT_KEEP_NS (PL_SECOND * 3600 * 24 * 30)
enum {
    DEFAULT_RATE_HZ = 97,
    DEFAULT_KEEP_SIZE = 1 << 30,
    DEFAULT_UNPACK_LIMIT = 4 << 20,
    DEFAULT_SPOOL_SIZE = 256 << 20
};

struct agent {
    char *const *argv; /* The command, or NULL. */
    const char **debug_folders;
    struct pl_recording_options options;
    struct pl_outbox_options delivery;
    PL_VEC(struct pl_destination) destinations;
    struct pl_labels labels;

    struct pl_journal journal;
    struct pl_target target;
    struct pl_flusher flusher;
};

static struct pl_error *read_size(const struct pl_arguments *arguments, const char *name, uint64_t *out)
{
    const char *text = pl_arguments_text(arguments, name);
    if (!text)
        return NULL;
    char *unit;
    double size = strtod(text, &unit);
    bool has_number = unit != text;
    static const char letters[] = "kKmMgGtT";
    const char *letter = *unit ? strchr(letters, *unit) : NULL;
    if (letter) {
        size *= (double)(UINT64_C(1024) << (letter - letters) / 2 * 10);
        unit += 1 + (unit[1] == 'i');
    }
    if (!has_number || (*unit && strcmp(unit, "B") != 0) || !(size == 0 || (size >= 1 && size <= 1e18)))
        return pl_error_new(PL_ERR_USAGE, "--%s takes a size such as 500M or 2G, not \"%s\"", name, text);
    *out = (uint64_t)size;
    return NULL;
}

static struct pl_error *read_labels(const struct pl_arguments *arguments, struct agent *agent)
{
    const struct pl_engine_options *capture = &agent->options.capture;
    pl_labels_set_defaults(&agent->labels, capture->cgroup, capture->pid, agent->argv ? agent->argv[0] : NULL);
    const char *text;
    for (size_t at = 0; (text = pl_arguments_next(arguments, "label", &at));) {
        size_t key_size = strcspn(text, "=");
        if (!key_size || !text[key_size])
            return pl_error_new(PL_ERR_USAGE, "--label takes KEY=VALUE, not \"%s\"", text);
        pl_labels_set(&agent->labels, pl_bytes_of(text, key_size), pl_bytes_text(text + key_size + 1));
    }
    agent->flusher.tags = (struct pl_tags){agent->labels.tags.items, agent->labels.tags.count};
    agent->delivery.service = pl_labels_get(&agent->labels, PL_TAG_SERVICE);
    return NULL;
}

static struct pl_error *read_delivery(const struct pl_arguments *arguments, struct agent *agent)
{
    for (size_t i = 0; i < arguments->words.count; i++) {
        const struct pl_word *word = &arguments->words.items[i];
        bool is_push = !word->is_operand && !strcmp(word->option->name, "push");
        if (is_push || (!word->is_operand && !strcmp(word->option->name, "store")))
            PL_VEC_PUSH(&agent->destinations, (struct pl_destination){word->text, is_push});
    }
    if (!agent->destinations.count)
        return pl_error_new(PL_ERR_USAGE, "say where the profiles go, with --store or --push");
    struct pl_outbox_options *delivery = &agent->delivery;
    *delivery = (struct pl_outbox_options){
        .destinations = agent->destinations.items,
        .destination_count = agent->destinations.count,
        .store = {.log = &pl_console, .for_writing = true, .keep_ns = DEFAULT_KEEP_NS, .keep_size = DEFAULT_KEEP_SIZE},
        .spool = pl_arguments_text(arguments, "spool"),
        .spool_size = DEFAULT_SPOOL_SIZE,
        .flush_ns = DEFAULT_FLUSH_NS,
        .verbose = pl_arguments_text(arguments, "verbose"),
    };
    PL_TRY(pl_arguments_seconds(arguments, "flush", &delivery->flush_ns));
    if (delivery->flush_ns < LEAST_FLUSH_NS)
        return pl_error_new(PL_ERR_USAGE, "--flush takes at least 0.001 seconds");
    PL_TRY(pl_arguments_time(arguments, "keep", &delivery->store.keep_ns));
    PL_TRY(read_size(arguments, "keep-size", &delivery->store.keep_size));
    return read_size(arguments, "spool-size", &delivery->spool_size);
}

static const struct pl_mode *const modes[] = {&pl_mode_cpu, &pl_mode_time, &pl_mode_heap};
static const char *const mode_names[] = {"cpu", "time", "heap", NULL};

static struct pl_error *read_capture(const struct pl_arguments *arguments, struct agent *agent)
{
    size_t index = 0;
    PL_TRY(pl_arguments_choice(arguments, "mode", &index));
    agent->argv = pl_sampling_command(arguments);
    struct pl_recording_options *options = &agent->options;
    PL_TRY(pl_sampling_read(arguments, modes[index], DEFAULT_RATE_HZ, options));
    options->capture.flush_ns = agent->flusher.every_ns = agent->delivery.flush_ns;
    pl_journal_init(&agent->journal, &pl_console);
    options->capture.log = agent->flusher.log = &agent->journal.log;
    options->unpack_limit = DEFAULT_UNPACK_LIMIT;
    PL_TRY(read_size(arguments, "unpack-limit", &options->unpack_limit));
    options->debug_folders = agent->debug_folders = pl_files_debug_folders(arguments);
    return modes[index]->configure ? modes[index]->configure(arguments, options) : NULL;
}

static bool is_credential(const char *variable)
{
    PL_AUTO_FREE char *name = pl_strndup(variable, strcspn(variable, "="));
    return !fnmatch("@(PLATEAU_*|OTEL_EXPORTER_OTLP_PROFILES_)@(USER|PASSWORD|TOKEN|HEADERS)?(_FILE)", name,
                    FNM_EXTMATCH);
}

/* A command is forked while our credentials are out of the environment. */
static struct pl_error *find_target(struct agent *agent)
{
    char **ours = environ;
    PL_VEC(char *) theirs = {0};
    for (char **variable = ours; variable && *variable; variable++) {
        if (!is_credential(*variable))
            PL_VEC_PUSH(&theirs, *variable);
    }
    PL_VEC_PUSH(&theirs, NULL);
    environ = theirs.items;
    struct pl_error *err = pl_sampling_find_target(&agent->options.capture, agent->argv, &agent->target);
    environ = ours;
    free(theirs.items);
    return err;
}

/* Until the target ends, or we are asked to. A command decides for itself what a signal means. */
static struct pl_error *supervise(struct agent *agent)
{
    for (;;) {
        enum pl_target_news news = pl_target_watch(&agent->target, pl_recording_service_ns(agent->flusher.recording));
        if (news == PL_TARGET_REMOVED)
            pl_log(&pl_console, PL_LOG_NOTE, "the cgroup has been removed");
        if (news != PL_TARGET_RUNS && (news != PL_TARGET_INTERRUPTED || !agent->argv))
            return NULL;
        PL_TRY(pl_recording_service(agent->flusher.recording));
        pl_flusher_service(&agent->flusher);
    }
}

static void announce(const struct agent *agent)
{
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 0; i < agent->flusher.tags.count; i++)
        pl_buffer_printf(&text, " %s=%s", agent->flusher.tags.items[i].key, agent->flusher.tags.items[i].value);
    pl_log(&pl_console, PL_LOG_NOTE, "profiling with the %s engine, and flushing every %g s:%s",
           pl_recording_engine_name(agent->flusher.recording), (double)agent->flusher.every_ns / 1e9,
           pl_buffer_text(&text));
}

static struct pl_error *record(struct agent *agent, int *status)
{
    PL_AUTO(pl_recording) recording = NULL;
    PL_TRY(pl_sampling_start(&agent->target, &agent->options, &recording));
    agent->flusher.recording = recording;
    PL_TRY(pl_outbox_start(agent->flusher.outbox));
    PL_TRY(pl_sampling_release(&agent->target, status));
    announce(agent);
    PL_TRY(supervise(agent));
    pl_recording_stop(recording);
    if (agent->options.capture.launched) {
        pl_target_reap(&agent->target);
        pl_recording_set_cpu(recording, agent->target.cpu_ns);
    }
    pl_flusher_finish(&agent->flusher);
    *status = agent->argv ? pl_target_reap(&agent->target) : PL_EXIT_DONE;
    return NULL;
}

static struct pl_error *run_agent(const struct pl_arguments *arguments, struct agent *agent, int *status)
{
    PL_TRY(read_delivery(arguments, agent));
    PL_TRY(read_capture(arguments, agent));
    PL_TRY(read_labels(arguments, agent));
    PL_TRY(pl_sampling_check_command(agent->argv, status));
    struct pl_error *err = pl_outbox_open(&agent->delivery, &agent->flusher.outbox);
    if (!err || err->code != PL_ERR_USAGE)
        *status = agent->argv ? PL_EXIT_OWN_FAILURE : PL_EXIT_FAILED; /* Until all has gone well. */
    PL_TRY(err);
    err = find_target(agent);
    if (!err)
        err = record(agent, status);
    pl_target_fini(&agent->target);
    pl_journal_fini(&agent->journal);
    if (!pl_outbox_close(agent->flusher.outbox)) {
        if (err)
            pl_console_say("", err->message);
        _exit(*status);
    }
    return err;
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    struct agent agent = {0};
    struct pl_error *err = run_agent(arguments, &agent, status);
    free(agent.debug_folders);
    free(agent.destinations.items);
    pl_labels_fini(&agent.labels);
    return err;
}

const struct pl_command pl_command_agent = {
    .name = "agent",
    .usage = "(--store PATH|URL | --push URL)... [OPTIONS] (-- COMMAND... | -p PID | --cgroup DIR | -a)",
    .summary = "profile a service all the time, into a store",
    .examples = "  plateau agent --store profiles.db -- ./server\n"
                "  plateau agent --store http://clickhouse:8123 --label version=1.4 -p 1234\n"
                "  plateau agent --push pyroscope+http://pyroscope:4040 --cgroup /sys/fs/cgroup/shop\n",
    .options =
        (const struct pl_option[]){
            {"store", 0, "PATH|URL", "an SQLite file, or a ClickHouse server"},
            {"push", 0, "URL", "pyroscope+http(s)://HOST:PORT or otlp+http(s)://HOST:PORT; may be repeated"},
            {"label", 0, "KEY=VALUE", "a label for every flush; service, host and version have defaults"},
            {"flush", 0, "SECONDS", "the time between flushes (default 15)"},
            {"pid", 'p', "PID", "attach to a running process"},
            {"cgroup", 0, "DIR", "profile all that is in a cgroup, such as a container or a service"},
            {"all", 'a', NULL, "profile the whole machine; it takes root or CAP_PERFMON"},
            {"rate", 'F', "HZ", "samples for each second of CPU time (default 97)"},
            {"engine", 0, "ENGINE", "auto (default), perf, ptrace or signal", .choice_at = pl_record_engine_name},
            {"mode", 0, "MODE", "cpu (default), time for running and waiting, or heap", mode_names},
            PL_OPTION_HEAP_INTERVAL,
            {"read-only", 0, NULL, "set no flag in a JVM, and estimate its inlined methods instead"},
            {"keep", 0, "TIME", "how long the store keeps flushes; 0 is for ever (default 30d)"},
            {"keep-size", 0, "SIZE", "how large an SQLite store may grow; 0 is no limit (default 1G)"},
            {"spool", 0, "DIR", "where flushes wait while a destination is down (default under ~/.local/state)"},
            {"spool-size", 0, "SIZE", "how much may wait there (default 256M)"},
            {"unpack-limit", 0, "SIZE",
             "skip compressed debug information larger than this; 0 is no limit (default 4M)"},
            {"verbose", 'v', NULL, "log each flush, with its totals"},
            PL_OPTION_DEBUG_DIR,
            {0},
        },
    .takes_command = true,
    .run = run,
};
