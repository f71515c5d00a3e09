#include "cli/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "os/cgroup.h"
#include "os/descriptors.h"
#include "os/proc.h"

#define POLL_NS (5 * PL_MS)

static char *join_words(char *const *argv)
{
    PL_AUTO_BUFFER text = {0};
    for (char *const *word = argv; *word; word++) {
        pl_buffer_add_text(&text, word == argv ? "" : " ");
        pl_text_add_shell_word(&text, pl_bytes_text(*word));
    }
    return pl_strdup(pl_buffer_text(&text));
}

static struct pl_error *init(struct pl_target *target, char *const *argv)
{
    *target = (struct pl_target){.argv = argv, .cgroup = -1, .launch.channel = -1, .end_fd = -1};
    return pl_job_init(&target->job, argv);
}

static struct pl_error *launch(struct pl_target *target)
{
    PL_TRY(pl_launch_prepare(target->argv, &target->job.inherited, &target->launch));
    target->pid = target->launch.pid;
    target->reaped = false;
    target->wait_status = 0;
    pl_job_adopt(&target->job, target->pid);
    target->end_fd = pl_descriptor_of_process(target->pid);
    return NULL;
}

struct pl_error *pl_target_prepare(struct pl_target *target, char *const *argv)
{
    PL_TRY(init(target, argv));
    target->description = join_words(argv);
    getrlimit(RLIMIT_NOFILE, &target->file_limit);
    target->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    return launch(target);
}

struct pl_error *pl_target_prepare_again(struct pl_target *target)
{
    pl_launch_abandon(&target->launch);
    pl_close_cleanup(&target->end_fd);
    setrlimit(RLIMIT_NOFILE, &target->file_limit);
    if (target->input_offset >= 0)
        lseek(STDIN_FILENO, target->input_offset, SEEK_SET);
    return launch(target);
}

struct pl_error *pl_target_prepare_under(struct pl_target *target, char *const *argv, char *const *wrapped)
{
    bool is_first = !target->argv;
    target->argv = wrapped;
    PL_TRY(is_first ? pl_target_prepare(target, wrapped) : pl_target_prepare_again(target));
    free(target->description);
    target->description = join_words(argv);
    return NULL;
}

struct pl_error *pl_target_attach(struct pl_target *target, pid_t pid)
{
    PL_TRY(init(target, NULL));
    target->pid = (pid_t)pl_proc_status(pid, "Tgid"); /* A thread's id stands for its process. */
    if (target->pid <= 0) /* At an exec, the id may have passed to another thread while we read. */
        target->pid = (pid_t)pl_proc_status(pid, "Tgid");
    if (target->pid <= 0 || !pl_proc_is_alive(target->pid))
        return pl_error_new(PL_ERR_SYSTEM, "no process %d is running; check the id with ps", pid);
    target->description = pl_proc_command_line(target->pid);
    target->end_fd = pl_descriptor_of_process(target->pid);
    return NULL;
}

struct pl_error *pl_target_group(struct pl_target *target, const char *cgroup, char *const *argv)
{
    PL_TRY(argv ? pl_target_prepare(target, argv) : init(target, NULL));
    PL_AUTO_FREE char *command = target->description;
    target->description = pl_sprintf("%s%s%s%s", cgroup ? "cgroup " : "the whole machine", cgroup ? cgroup : "",
                                     command ? ", during " : "", command ? command : "");
    return cgroup ? pl_cgroup_open(cgroup, &target->cgroup) : NULL;
}

struct pl_error *pl_target_release(struct pl_target *target)
{
    return target->argv ? pl_launch_release(&target->launch, target->argv[0]) : NULL;
}

void pl_target_fini(struct pl_target *target)
{
    pl_launch_abandon(&target->launch);
    if (target->argv && target->pid)
        pl_target_reap(target);
    pl_job_fini(&target->job);
    pl_close_cleanup(&target->end_fd);
    pl_close_cleanup(&target->cgroup);
    free(target->description);
}

enum pl_target_news pl_target_watch(struct pl_target *target, uint64_t timeout_ns)
{
    if ((target->pid && target->end_fd < 0) || target->job.stop_signal)
        timeout_ns = PL_MIN(timeout_ns, POLL_NS);
    struct pollfd watched[] = {{target->reaped ? -1 : target->end_fd, POLLIN, 0}, {target->job.signal_fd, POLLIN, 0}};
    struct timespec timeout = pl_timespec(timeout_ns);
    ppoll(watched, PL_COUNT(watched), &timeout, NULL);

    bool interrupted = false;
    for (int signal; watched[1].revents && (signal = pl_job_next_signal(&target->job));) {
        if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT) {
            interrupted = true;
            /* Under nohup, the command carries on and so should the runs after it. */
            target->ending_signal = pl_job_ignores(signal) ? target->ending_signal : signal;
        }
    }
    if (target->job.stop_signal) {
        pl_console_status(NULL, true);
        pl_job_follow_stop(&target->job);
    }
    if (interrupted)
        return PL_TARGET_INTERRUPTED;
    if (target->reaped || (target->end_fd < 0 ? target->pid && !pl_proc_is_alive(target->pid) : watched[0].revents))
        return PL_TARGET_ENDED;
    return target->cgroup >= 0 && pl_cgroup_is_removed(target->cgroup) ? PL_TARGET_REMOVED : PL_TARGET_RUNS;
}

static uint64_t to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * PL_SECOND + (uint64_t)time.tv_usec * PL_US;
}

int pl_target_reap(struct pl_target *target)
{
    if (!target->reaped) {
        while (pl_target_watch(target, PL_SECOND) != PL_TARGET_ENDED)
            continue;
        struct rusage usage = {0};
        TEMP_FAILURE_RETRY(wait4(target->pid, &target->wait_status, 0, &usage));
        target->cpu_ns = to_ns(usage.ru_utime) + to_ns(usage.ru_stime);
        target->reaped = true;
        target->job.command = 0; /* Its id may be another's by now. */
    }
    return WIFSIGNALED(target->wait_status) ? PL_EXIT_SIGNAL + WTERMSIG(target->wait_status)
                                            : WEXITSTATUS(target->wait_status);
}
