#include "tui/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tui/keeper_process.h"

static void redirect_streams(const struct pl_terminal *terminal, int slave)
{
    unsigned ours = 0, theirs;
    ioctl(terminal->out, TIOCGDEV, &ours); /* This sees through /dev/tty. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (isatty(fd) && (ioctl(fd, TIOCGDEV, &theirs) || theirs == ours))
            dup2(slave, fd);
    }
}

/* Returns only in the job. */
static void fork_job(const struct pl_terminal *terminal, int master, int slave, int channel)
{
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t job = setsid() < 0 || ioctl(slave, TIOCSCTTY, 0) ? -1 : fork();
    if (job < 0)
        _exit(EXIT_FAILURE);
    /* A group without a parent in its session can't be stopped, so the job has its own. */
    setpgid(job, job);
    if (job)
        pl_keeper_process_run(job, terminal->out, master, slave, channel);
    tcsetpgrp(slave, getpid());
    redirect_streams(terminal, slave);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &inherited, NULL);
}

static bool receive(struct pl_keeper *keeper, int flags)
{
    struct pl_keeper_news news;
    ssize_t size = TEMP_FAILURE_RETRY(recv(keeper->channel, &news, sizeof(news), flags));
    if (size == sizeof(news)) {
        keeper->news = news;
    } else if (size >= 0 || errno != EAGAIN) {
        keeper->news.wait_status = keeper->news.has_ended ? keeper->news.wait_status : SIGKILL;
        keeper->news.has_ended = true;
        keeper->news.held = 0;
        close(pl_move_fd(&keeper->channel));
    }
    return size == sizeof(news);
}

struct pl_error *pl_keeper_start(struct pl_keeper *keeper, const struct pl_terminal *terminal, bool *is_job)
{
    struct termios mode;
    struct winsize size = pl_terminal_size(terminal);
    PL_AUTO_CLOSE int master = -1;
    PL_AUTO_CLOSE int slave = -1;
    /* In the background, the mode is the one that the shell edits lines in. */
    bool has_mode = pl_terminal_is_ours(terminal) && !tcgetattr(terminal->out, &mode);
    if (openpty(&master, &slave, NULL, has_mode ? &mode : NULL, &size))
        return pl_error_advise(pl_error_system(errno, "can't open a pseudo-terminal"),
                               "mount /dev/pts, or use `plateau record`");
    fcntl(master, F_SETFD, FD_CLOEXEC);
    fcntl(master, F_SETFL, O_NONBLOCK);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return pl_error_system(errno, "socketpair");
    PL_AUTO_CLOSE int ours = ends[0];
    PL_AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return pl_error_system(errno, "can't start the recorder");
    *is_job = !pid;
    if (!pid) {
        close(pl_move_fd(&ours));
        fork_job(terminal, master, slave, theirs);
        return NULL;
    }
    close(pl_move_fd(&theirs));
    *keeper = (struct pl_keeper){.pid = pid, .channel = pl_move_fd(&ours), .master = pl_move_fd(&master)};
    if (receive(keeper, 0))
        return NULL;
    close(keeper->master);
    return pl_error_new(PL_ERR_SYSTEM, "can't start the recorder in a terminal of its own; use `plateau record`");
}

void pl_keeper_announce(void)
{
    kill(getsid(0), PL_KEEPER_ANNOUNCEMENT);
}

bool pl_keeper_take_news(struct pl_keeper *keeper)
{
    bool has_news = false;
    while (keeper->channel >= 0 && receive(keeper, MSG_DONTWAIT))
        has_news = true;
    return has_news;
}

/* Waits until it is done, unless it is to show. */
static void give_order(struct pl_keeper *keeper, uint8_t order)
{
    keeper->is_showing = order == PL_KEEPER_SHOW;
    keeper->orders += send(keeper->channel, &order, sizeof(order), MSG_NOSIGNAL) > 0;
    while (!keeper->is_showing && keeper->channel >= 0 && keeper->news.orders_done != keeper->orders)
        receive(keeper, 0);
}

void pl_keeper_show(struct pl_keeper *keeper, bool show)
{
    if (show != keeper->is_showing)
        give_order(keeper, show ? PL_KEEPER_SHOW : PL_KEEPER_HOLD);
}

void pl_keeper_drop(struct pl_keeper *keeper)
{
    give_order(keeper, PL_KEEPER_DROP);
}

void pl_keeper_signal(const struct pl_keeper *keeper, int signal)
{
    if (!keeper->news.has_ended) /* Or its id may be another's by now. */
        kill(-keeper->news.job, signal);
}

void pl_keeper_finish(struct pl_keeper *keeper)
{
    shutdown(keeper->channel, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    pl_close_cleanup(&keeper->channel);
    pl_close_cleanup(&keeper->master);
}
