#include "cli/sampling.h"

#include <errno.h>

#include "cli/console.h"
#include "os/descriptors.h"

static struct pl_error *choose_engine(const struct pl_arguments *arguments, const struct pl_engine_type **out)
{
    size_t index = 0; /* "auto" comes first. */
    PL_TRY(pl_arguments_choice(arguments, "engine", &index));
    *out = index ? pl_engine_at(index - 1) : NULL;
    return NULL;
}

static struct pl_error *choose_target(const struct pl_arguments *arguments, struct pl_recording_options *options)
{
    struct pl_engine_options *capture = &options->capture;
    int64_t pid = 0;
    PL_TRY(pl_arguments_integer(arguments, "pid", 1, INT32_MAX, &pid));
    capture->pid = (pid_t)pid;
    capture->cgroup = pl_arguments_text(arguments, "cgroup");
    capture->whole_machine = pl_arguments_text(arguments, "all");
    int given = !!pid + !!capture->cgroup + capture->whole_machine;
    capture->launched = !given;
    if (given > 1)
        return pl_error_new(PL_ERR_USAGE, "give only one of -p, --cgroup and -a");
    if (pid && arguments->operand_count)
        return pl_error_new(PL_ERR_USAGE, "give -p or a command, not both");
    if (!given && !arguments->operand_count)
        return pl_error_new(PL_ERR_USAGE, "give a command after --, or a process with -p");

    const struct pl_engine_type **engine = &options->engine;
    if (capture->whole_machine && !*engine)
        *engine = &pl_engine_perf;
    if (capture->whole_machine && *engine != &pl_engine_perf)
        return pl_error_new(PL_ERR_USAGE, "-a works only with the perf engine");
    if (capture->cgroup && *engine && *engine != &pl_engine_perf && *engine != &pl_engine_ptrace)
        return pl_error_new(PL_ERR_USAGE, "--cgroup works only with the perf and ptrace engines");
    return NULL;
}

struct pl_error *pl_sampling_read(const struct pl_arguments *arguments, const struct pl_mode *mode,
                                  uint32_t default_rate_hz, struct pl_recording_options *options)
{
    int64_t rate_hz = default_rate_hz;
    PL_TRY(pl_arguments_integer(arguments, "rate", 1, INT32_MAX, &rate_hz));
    if (mode != &pl_mode_heap && pl_arguments_text(arguments, "heap-interval"))
        return pl_error_new(PL_ERR_USAGE, "--heap-interval goes with --mode heap");
    PL_TRY(choose_engine(arguments, &options->engine));
    PL_TRY(choose_target(arguments, options));
    if (rate_hz > PL_RATE_LIMIT_HZ)
        pl_log(&pl_console, PL_LOG_WARNING, "sampling at %d Hz, the most that leaves a program time to run",
               PL_RATE_LIMIT_HZ);
    struct pl_engine_options *capture = &options->capture;
    capture->rate_hz = (uint32_t)PL_MIN(rate_hz, PL_RATE_LIMIT_HZ);
    capture->with_waits = mode->with_waits;
    /* Whoever records a whole group hasn't chosen its JVMs. */
    capture->read_only = pl_arguments_text(arguments, "read-only") || capture->cgroup || capture->whole_machine;
    capture->log = &pl_console;
    return NULL;
}

static struct pl_error *note_launch_failure(struct pl_error *err, int *status)
{
    if (err)
        *status = err->number == ENOENT ? PL_EXIT_NOT_FOUND : PL_EXIT_CANNOT_RUN;
    return err;
}

struct pl_error *pl_sampling_check_command(char *const *argv, int *status)
{
    return note_launch_failure(argv ? pl_launch_check(argv[0]) : NULL, status);
}

struct pl_error *pl_sampling_release(struct pl_target *target, int *status)
{
    return note_launch_failure(pl_target_release(target), status);
}

struct pl_error *pl_sampling_find_target(const struct pl_engine_options *capture, char *const *argv,
                                         struct pl_target *target)
{
    if (capture->launched)
        return pl_target_prepare(target, argv);
    return capture->pid ? pl_target_attach(target, capture->pid) : pl_target_group(target, capture->cgroup, argv);
}

struct pl_error *pl_sampling_start(struct pl_target *target, struct pl_recording_options *options,
                                   struct pl_recording **out)
{
    struct pl_engine_options *capture = &options->capture;
    if (!capture->cgroup && !capture->whole_machine)
        capture->pid = target->pid;
    if (target->argv) {
        capture->launch = &target->launch;
        capture->program = target->argv[0];
    }
    options->command = target->description;
    pl_descriptors_raise_limit(); /* The command has been forked, and keeps the old one. */
    return pl_recording_start(options, out);
}
