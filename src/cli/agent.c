#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "agent/flusher.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/record.h"
#include "cli/target.h"
#include "os/descriptors.h"
#include "os/proc.h"

#define DEFAULT_FLUSH_NS (15 * PL_SECOND)
#define LEAST_FLUSH_NS PL_MS
#define DEFAULT_KEEP_NS (30 * 24 * 3600 * PL_SECOND)
enum {
    DEFAULT_RATE_HZ = 97,
    DEFAULT_KEEP_SIZE = 1 << 30,
    DEFAULT_SPOOL_SIZE = 256 << 20
};

struct agent {
    char *const *argv; /* The command, or NULL. */
    const char **debug_folders;
    struct pl_recording_options options;
    struct pl_outbox_options delivery;
    PL_VEC(struct pl_destination) destinations;
    PL_VEC(struct pl_tag) tags;
    struct pl_strings texts; /* Of the tags. */

    struct pl_target target;
    struct pl_flusher flusher;
};

/* Progress is for terminals, and a journal would keep every line of it. */
static void write_log(void *self, enum pl_log_level level, const char *message)
{
    if (level != PL_LOG_PROGRESS)
        pl_console.write(self, level, message);
}

static const struct pl_log journal = {write_log, NULL};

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

/* A later value takes the place of an earlier one, and an empty one removes it. */
static void set_tag(struct agent *agent, struct pl_bytes key, struct pl_bytes value)
{
    struct pl_tag tag = {pl_strings_text(&agent->texts, pl_strings_intern(&agent->texts, key)),
                         pl_strings_text(&agent->texts, pl_strings_intern(&agent->texts, value))};
    size_t kept = 0;
    for (size_t i = 0; i < agent->tags.count; i++) {
        if (agent->tags.items[i].key != tag.key)
            agent->tags.items[kept++] = agent->tags.items[i];
    }
    agent->tags.count = kept;
    if (value.size)
        PL_VEC_PUSH(&agent->tags, tag);
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct pl_tag *)a)->key, ((const struct pl_tag *)b)->key);
}

static struct pl_error *read_tags(const struct pl_arguments *arguments, struct agent *agent)
{
    char name[256] = "";
    gethostname(name, sizeof(name) - 1);
    set_tag(agent, PL_LITERAL(PL_TAG_HOST), pl_bytes_text(name));
    const struct pl_engine_options *capture = &agent->options.capture;
    PL_AUTO_FREE char *cgroup = capture->cgroup ? realpath(capture->cgroup, NULL) : NULL;
    if (!capture->pid || !pl_proc_thread_name(capture->pid, name))
        *name = 0;
    set_tag(agent, PL_LITERAL(PL_TAG_SERVICE),
            pl_text_basename(pl_bytes_text(cgroup        ? cgroup
                                           : agent->argv ? agent->argv[0]
                                                         : name)));
    for (size_t i = 0; i < arguments->words.count; i++) {
        const struct pl_word *word = &arguments->words.items[i];
        if (word->is_operand || strcmp(word->option->name, "label") != 0)
            continue;
        size_t key_size = strcspn(word->text, "=");
        if (!key_size || !word->text[key_size])
            return pl_error_new(PL_ERR_USAGE, "--label takes KEY=VALUE, not \"%s\"", word->text);
        set_tag(agent, pl_bytes_of(word->text, key_size), pl_bytes_text(word->text + key_size + 1));
    }
    PL_VEC_SORT(&agent->tags, by_key);
    agent->flusher.tags = (struct pl_tags){agent->tags.items, agent->tags.count};
    agent->delivery.service = "";
    for (size_t i = 0; i < agent->tags.count; i++) {
        if (!strcmp(agent->tags.items[i].key, PL_TAG_SERVICE))
            agent->delivery.service = agent->tags.items[i].value;
    }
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
        .store = {.log = &journal, .for_writing = true, .keep_ns = DEFAULT_KEEP_NS, .keep_size = DEFAULT_KEEP_SIZE},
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

static struct pl_error *read_capture(const struct pl_arguments *arguments, struct agent *agent)
{
    int64_t rate_hz = DEFAULT_RATE_HZ, pid = 0;
    size_t mode = 0, engine = 0;
    PL_TRY(pl_arguments_integer(arguments, "rate", 1, PL_RATE_LIMIT_HZ, &rate_hz));
    PL_TRY(pl_arguments_integer(arguments, "pid", 1, INT32_MAX, &pid));
    PL_TRY(pl_arguments_choice(arguments, "mode", (const char *[]){"cpu", "time", NULL}, &mode));
    PL_TRY(
        pl_arguments_choice(arguments, "engine", (const char *[]){"auto", "perf", "ptrace", "signal", NULL}, &engine));
    const char *cgroup = pl_arguments_text(arguments, "cgroup");
    agent->argv = arguments->operand_count ? arguments->operands : NULL;
    if (!!pid + !!cgroup + !!agent->argv != 1)
        return pl_error_new(PL_ERR_USAGE, "give one of a command after --, a process with -p, and --cgroup");
    uint64_t flush_ns = agent->flusher.every_ns = agent->delivery.flush_ns;
    agent->options = (struct pl_recording_options){
        .engine = engine ? pl_engine_at(engine - 1) : NULL,
        .capture = {.pid = (pid_t)pid,
                    .cgroup = cgroup,
                    .launched = agent->argv,
                    .rate_hz = (uint32_t)rate_hz,
                    .with_waits = mode,
                    .read_only = cgroup,
                    .batch_ns = flush_ns / (1 + (flush_ns - 1) / (250 * PL_MS)),
                    .log = &journal},
        .debug_folders = agent->debug_folders = pl_files_debug_folders(arguments),
    };
    return NULL;
}

static bool is_credential(const char *variable)
{
    PL_AUTO_FREE char *name = pl_strndup(variable, strcspn(variable, "="));
    return !fnmatch("PLATEAU_*@(USER|PASSWORD|TOKEN)?(_FILE)", name, FNM_EXTMATCH);
}

/* The command is forked while our credentials are out of the environment. */
static struct pl_error *prepare_command(struct agent *agent)
{
    char **ours = environ;
    PL_VEC(char *) theirs = {0};
    for (char **variable = ours; variable && *variable; variable++) {
        if (!is_credential(*variable))
            PL_VEC_PUSH(&theirs, *variable);
    }
    PL_VEC_PUSH(&theirs, NULL);
    environ = theirs.items;
    struct pl_error *err = pl_target_prepare(&agent->target, agent->argv);
    environ = ours;
    free(theirs.items);
    return err;
}

static struct pl_error *supervise(struct agent *agent)
{
    for (;;) {
        enum pl_target_news news =
            pl_target_watch(&agent->target, PL_MIN(PL_RECORDING_SERVICE_NS, agent->options.capture.batch_ns / 2));
        if (news == PL_TARGET_REMOVED)
            pl_log(&journal, PL_LOG_NOTE, "the cgroup has been removed");
        if (news != PL_TARGET_RUNS && (news != PL_TARGET_INTERRUPTED || !agent->argv))
            return NULL;
        PL_TRY(pl_recording_service(agent->flusher.recording));
        pl_flusher_service(&agent->flusher);
    }
}

static int status_of_launch_failure(const struct pl_error *err)
{
    return err->number == ENOENT ? PL_EXIT_NOT_FOUND : PL_EXIT_CANNOT_RUN;
}

static struct pl_error *record(struct agent *agent, int *status)
{
    struct pl_engine_options *capture = &agent->options.capture;
    capture->pid = agent->target.pid;
    if (agent->argv) {
        capture->launch = &agent->target.launch;
        capture->program = agent->argv[0];
    }
    agent->options.command = agent->target.description;
    pl_descriptors_raise_limit();
    PL_AUTO(pl_recording) recording = NULL;
    PL_TRY(pl_recording_start(&agent->options, &recording));
    agent->flusher.recording = recording;
    PL_TRY(pl_outbox_start(agent->flusher.outbox));
    struct pl_error *err = pl_target_release(&agent->target);
    if (err) {
        *status = status_of_launch_failure(err);
        return err;
    }
    pl_log(&journal, PL_LOG_NOTE, "profiling %s with the %s engine", agent->delivery.service,
           pl_recording_engine_name(recording));
    PL_TRY(supervise(agent));
    pl_recording_stop(recording);
    *status = agent->argv ? pl_target_reap(&agent->target) : PL_EXIT_DONE;
    if (agent->argv)
        pl_recording_set_cpu(recording, agent->target.cpu_ns);
    pl_flusher_finish(&agent->flusher);
    return NULL;
}

static struct pl_error *run_agent(const struct pl_arguments *arguments, struct agent *agent, int *status)
{
    PL_TRY(read_delivery(arguments, agent));
    PL_TRY(read_capture(arguments, agent));
    PL_TRY(read_tags(arguments, agent));
    struct pl_error *err = agent->argv ? pl_launch_check(agent->argv[0]) : NULL;
    if (err) {
        *status = status_of_launch_failure(err);
        return err;
    }
    err = pl_outbox_open(&agent->delivery, &agent->flusher.outbox);
    if (!err || err->code != PL_ERR_USAGE)
        *status = agent->argv ? PL_EXIT_OWN_FAILURE : PL_EXIT_FAILED; /* Until all has gone well. */
    PL_TRY(err);
    const struct pl_engine_options *capture = &agent->options.capture;
    err = agent->argv    ? prepare_command(agent)
          : capture->pid ? pl_target_attach(&agent->target, capture->pid)
                         : pl_target_group(&agent->target, capture->cgroup, NULL);
    if (!err)
        err = record(agent, status);
    pl_target_fini(&agent->target);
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
    free(agent.tags.items);
    pl_strings_fini(&agent.texts);
    return err;
}

const struct pl_command pl_command_agent = {
    .name = "agent",
    .usage = "(--store PATH|URL | --push URL)... [OPTIONS] (-- COMMAND... | -p PID | --cgroup DIR)",
    .summary = "profile a service all the time, into a store",
    .examples = "  plateau agent --store profiles.db -- ./server\n"
                "  plateau agent --store http://clickhouse:8123 --label version=1.4 -p 1234\n"
                "  plateau agent --push http://pyroscope:4040 --cgroup /sys/fs/cgroup/system.slice/nginx.service\n",
    .options =
        (const struct pl_option[]){
            {"store", 0, "PATH|URL", "an SQLite file, or a ClickHouse server"},
            {"push", 0, "URL", "Pyroscope, or an OTLP receiver; may be repeated"},
            {"label", 0, "KEY=VALUE", "a label for every flush; service, host and version have defaults"},
            {"flush", 0, "SECONDS", "the time between flushes (default 15)"},
            {"pid", 'p', "PID", "attach to a running process"},
            {"cgroup", 0, "DIR", "profile all that is in a cgroup, such as a container or a service"},
            {"rate", 'F', "HZ", "samples for each second of CPU time (default 97)"},
            {"engine", 0, "ENGINE", "auto (default), perf, ptrace or signal", .choice_at = pl_record_engine_name},
            {"mode", 0, "MODE", "cpu (default), or time for running and waiting",
             (const char *const[]){"cpu", "time", NULL}},
            {"keep", 0, "TIME", "how long the store keeps flushes; 0 is for ever (default 30d)"},
            {"keep-size", 0, "SIZE", "how large an SQLite store may grow; 0 is no limit (default 1G)"},
            {"spool", 0, "DIR", "where flushes wait while a destination is down (default under ~/.local/state)"},
            {"spool-size", 0, "SIZE", "how much may wait there (default 256M)"},
            {"verbose", 'v', NULL, "log each flush, with its totals"},
            PL_OPTION_DEBUG_DIR,
            {0},
        },
    .takes_command = true,
    .run = run,
};
