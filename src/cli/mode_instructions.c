/* `record --mode instructions`: Valgrind's callgrind runs the command, and its counts become a native profile. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/callgrind_names.h"
#include "cli/callgrind_run.h"
#include "cli/console.h"
#include "cli/mode.h"
#include "model/builder.h"
#include "os/proc.h"
#include "source/text.h"

#define TELL_OF_ORPHANS_NS (2 * PL_SECOND)

static struct pl_error *configure(const struct pl_arguments *arguments,
                                  __attribute__((unused)) struct pl_recording_options *options)
{
    static const char *const whole_runs = "Valgrind runs a command from its start to its end";
    static const char *const no_samples = "it counts under Valgrind, and takes no samples";
    const struct {
        const char *name, *shown, *reason;
    } refused[] = {
        {"pid", "-p", whole_runs},
        {"cgroup", "--cgroup", whole_runs},
        {"all", "-a", whole_runs},
        {"duration", "-d", whole_runs},
        {"rate", "-F", no_samples},
        {"engine", "--engine", no_samples},
        {"read-only", "--read-only", no_samples},
        {"debug-dir", "--debug-dir", "Valgrind finds debug files by itself"},
    };
    for (size_t i = 0; i < PL_COUNT(refused); i++) {
        if (pl_arguments_text(arguments, refused[i].name))
            return pl_error_new(PL_ERR_USAGE, "%s can't go with --mode instructions: %s", refused[i].shown,
                                refused[i].reason);
    }
    return NULL;
}

static struct pl_error *check_valgrind(void)
{
    PL_AUTO(pl_error) err = pl_launch_check("valgrind");
    if (!err)
        return NULL;
    return pl_error_new(PL_ERR_UNSUPPORTED,
                        "--mode instructions needs Valgrind, which isn't in PATH; install it with `sudo apt install "
                        "valgrind`, `sudo dnf install valgrind` or the like");
}

/* Orphans come to us in place of init, so that we can tell when the last has ended. Returns whether any just has. */
static bool reap_orphans(struct pl_target *target)
{
    for (bool any = false;; any = true) {
        siginfo_t ended = {0};
        waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
        if (!ended.si_pid || (ended.si_pid == target->pid && !target->reaped))
            return any;
        if (waitpid(ended.si_pid, NULL, 0) == target->job.witness)
            target->job.witness = -1;
    }
}

/* `strangers` were in our family before the command ran. */
static bool has_orphans(const pl_ids *strangers)
{
    PL_AUTO_IDS family = {0};
    pl_proc_family(getpid(), &family);
    size_t known = 0;
    for (size_t i = 0; i < family.count; i++) {
        for (size_t j = 0; j < strangers->count; j++)
            known += family.items[i] == strangers->items[j];
    }
    return known < family.count;
}

/* A process writes its counts as it ends, and fails if the folder has gone by then. */
static void await_orphans(struct pl_target *target, struct pl_callgrind_run *run, const pl_ids *strangers)
{
    uint64_t tell_ns = pl_now_ns() + TELL_OF_ORPHANS_NS;
    for (bool any = has_orphans(strangers); any; any = !reap_orphans(target) || has_orphans(strangers)) {
        bool is_overdue = pl_now_ns() >= tell_ns;
        if (pl_target_watch(target, PL_CALLGRIND_SERVICE_NS) == PL_TARGET_INTERRUPTED ||
            (is_overdue && target->ending_signal))
            return;
        if (is_overdue) {
            pl_log(&pl_console, PL_LOG_NOTE,
                   "waiting for the processes that the command left running; Ctrl-C goes on without their counts");
            tell_ns = PL_NEVER;
        }
        pl_callgrind_run_service(run);
    }
}

static struct pl_error *run_to_end(struct pl_target *target, struct pl_callgrind_run *run)
{
    PL_AUTO_IDS strangers = {0};
    pl_proc_family(getpid(), &strangers);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    PL_TRY(pl_target_release(target));
    while (pl_target_watch(target, PL_CALLGRIND_SERVICE_NS) != PL_TARGET_ENDED) {
        pl_callgrind_run_service(run);
        reap_orphans(target);
    }
    pl_target_reap(target);
    await_orphans(target, run, &strangers);
    return NULL;
}

/* So that `list` can tell when a file has changed since. */
static void digest_sources(struct pl_profile *profile)
{
    PL_AUTO_FREE bool *seen = pl_alloc(pl_strings_count(&profile->strings), sizeof(*seen));
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 1; i < profile->sites.count; i++) {
        uint32_t file = profile->sites.items[i].file;
        uint64_t written_unix_ns;
        if (file && !seen[file] && pl_source_read(NULL, pl_profile_text(profile, file), &text, &written_unix_ns))
            pl_profile_add_source(profile, (struct pl_source){pl_source_digest(pl_buffer_bytes(&text)), file});
        seen[file] = true;
    }
}

static struct pl_error *count(const struct pl_arguments *arguments, struct pl_target *target,
                              struct pl_profile *profile)
{
    PL_TRY(check_valgrind());
    struct pl_simulations simulations = {pl_arguments_text(arguments, "cache-sim"),
                                         pl_arguments_text(arguments, "branch-sim")};
    PL_AUTO(pl_callgrind_run) run = NULL;
    PL_TRY(pl_callgrind_run_new(arguments->operands, simulations, &run));
    PL_TRY(pl_target_prepare_under(target, arguments->operands, pl_callgrind_run_command(run)));
    uint64_t start_unix_ns = pl_clock_ns(CLOCK_REALTIME);
    PL_TRY(run_to_end(target, run));
    PL_TRY(pl_callgrind_run_collect(run, &pl_console, profile));

    /* How long it took says something of Valgrind, and nothing of the command. */
    profile->run = (struct pl_run){.engine = pl_profile_add_text(profile, "callgrind"),
                                   .command = pl_profile_add_text(profile, target->description),
                                   .start_unix_ns = start_unix_ns,
                                   .whole = profile->run.whole};
    pl_callgrind_rename(profile);
    digest_sources(profile);
    return NULL;
}

const struct pl_mode pl_mode_instructions = {"instructions", .configure = configure, .count = count};
