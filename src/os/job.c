#include "os/job.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/proc.h"

/* A command that hasn't stopped after this long has chosen not to. */
#define STOP_WITHIN_NS (3 * PL_SECOND)
enum {
    FEWEST_FILES = 16
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int passed_signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

static sigset_t set_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

bool pl_job_ignores(int signal)
{
    struct sigaction action;
    return !sigaction(signal, NULL, &action) && action.sa_handler == SIG_IGN;
}

struct pl_error *pl_job_init(struct pl_job *job, bool has_command)
{
    *job = (struct pl_job){.signal_fd = -1, .witness_fd = -1};
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_max < FEWEST_FILES)
        return pl_error_new(PL_ERR_SYSTEM, "only %d files may be open, too few to record with; raise `ulimit -n`",
                            (int)files.rlim_max);
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < PL_COUNT(ending_signals); i++)
        sigaddset(&watched, ending_signals[i]);
    for (size_t i = 0; has_command && i < PL_COUNT(passed_signals); i++)
        sigaddset(&watched, passed_signals[i]);
    if (pl_job_ignores(SIGHUP) && !has_command)
        sigdelset(&watched, SIGHUP); /* Under nohup. */

    sigset_t blocked = watched;
    sigaddset(&blocked, SIGCHLD);
    /* While we stood still, so would any thread that we trace. */
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    /* These turn into errors from write(), which say more. */
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &job->inherited.mask);
    job->inherited.ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    job->signal_fd = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    return job->signal_fd < 0 ? pl_error_system(errno, "signalfd") : NULL;
}

static _Noreturn void run_witness(int channel)
{
    prctl(PR_SET_NAME, "signal-witness");
    dup2(channel, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (uint8_t signal; read(STDIN_FILENO, &signal, 1) == 1;) {
        sigset_t asked = set_of(signal);
        uint8_t got = sigtimedwait(&asked, NULL, &(struct timespec){0}) > 0;
        send(STDIN_FILENO, &got, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

void pl_job_adopt(struct pl_job *job, pid_t command)
{
    job->command = command;
    int ends[2];
    if (job->witness || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return;
    job->witness = fork();
    if (!job->witness)
        run_witness(ends[1]);
    close(ends[1]);
    job->witness_fd = ends[0];
}

void pl_job_fini(struct pl_job *job)
{
    pl_close_cleanup(&job->signal_fd);
    pl_close_cleanup(&job->witness_fd);
    if (job->witness > 0 && !kill(job->witness, SIGKILL))
        waitpid(job->witness, NULL, 0);
}

static bool command_got_it_too(const struct pl_job *job, const struct signalfd_siginfo *info)
{
    uint8_t signal = (uint8_t)info->ssi_signo, got;
    bool left_stopped = job->witness > 0 && pl_proc_state(job->witness) == 'T'; /* We alone were continued. */
    if (left_stopped)
        kill(job->witness, SIGCONT);
    if (send(job->witness_fd, &signal, 1, MSG_NOSIGNAL) != 1 || TEMP_FAILURE_RETRY(read(job->witness_fd, &got, 1)) != 1)
        got = info->ssi_code == SI_KERNEL; /* A terminal signals the whole group. */
    return got && !(left_stopped && signal == SIGCONT) && getpgid(job->command) == getpgrp();
}

int pl_job_next_signal(struct pl_job *job)
{
    struct signalfd_siginfo info;
    if (read(job->signal_fd, &info, sizeof(info)) != sizeof(info))
        return 0;
    int signal = (int)info.ssi_signo;
    if (job->command && !command_got_it_too(job, &info) && (pid_t)info.ssi_pid != job->command)
        kill(job->command, signal);
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU || signal == SIGCONT) {
        job->stop_signal = signal == SIGCONT ? 0 : signal;
        job->stop_until_ns = pl_now_ns() + STOP_WITHIN_NS;
    }
    return signal;
}

/* A traced thread shows the same state while it is sampled, but not for long. */
static bool is_stopped(pid_t pid)
{
    PL_AUTO_IDS tids = {0};
    pl_proc_threads(pid, &tids);
    if (tids.count) /* The first may have ended. */
        pid = (pid_t)tids.items[tids.count - 1];
    long switches = pl_proc_status(pid, "voluntary_ctxt_switches");
    char state = pl_proc_state(pid);
    if (state != 't')
        return state == 'T';
    usleep(20000);
    return pl_proc_state(pid) == 't' && pl_proc_status(pid, "voluntary_ctxt_switches") == switches;
}

void pl_job_follow_stop(struct pl_job *job)
{
    if (!job->stop_signal || !job->command || !is_stopped(job->command)) {
        job->stop_signal = pl_now_ns() < job->stop_until_ns ? job->stop_signal : 0;
        return;
    }
    sigset_t stop = set_of(job->stop_signal), pending;
    if (!sigpending(&pending) && !sigismember(&pending, SIGCONT)) {
        raise(job->stop_signal);
        pthread_sigmask(SIG_UNBLOCK, &stop, NULL); /* We stand here until continued. */
        pthread_sigmask(SIG_BLOCK, &stop, NULL);
    }
    job->stop_signal = 0;
}
