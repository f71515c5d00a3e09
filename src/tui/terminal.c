#include "tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    FAREWELL_LIMIT = 256,
    RESCUE_STACK_SIZE = 64 << 10
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT, SIGTRAP, SIGSYS,
                                    SIGPIPE, SIGXCPU, SIGXFSZ, SIGALRM, SIGUSR1, SIGUSR2};

/* A signal handler can reach nothing else. */
static struct {
    int fd;
    struct termios mode;
    char farewell[FAREWELL_LIMIT];
    struct sigaction before[NSIG];
    char stack[RESCUE_STACK_SIZE];
} rescue;

static void rescue_terminal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    ssize_t written = write(rescue.fd, rescue.farewell, strlen(rescue.farewell));
    (void)written;
    tcsetattr(rescue.fd, TCSANOW, &rescue.mode);
    sigaction(signal, &rescue.before[signal], NULL);
    /* A fault comes again by itself, and so keeps its address for a debugger. */
    if (info->si_code <= 0 || (signal != SIGSEGV && signal != SIGBUS))
        raise(signal);
}

struct pl_error *pl_terminal_init(struct pl_terminal *terminal, int fd)
{
    *terminal = (struct pl_terminal){.in = -1, .out = fcntl(fd, F_DUPFD_CLOEXEC, 0), .signal_fd = -1};
    if (!isatty(STDIN_FILENO))
        terminal->in = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal->in < 0)
        terminal->in = fcntl(isatty(STDIN_FILENO) ? STDIN_FILENO : fd, F_DUPFD_CLOEXEC, 0);
    if (terminal->in < 0 || terminal->out < 0)
        return pl_error_system(errno, "can't open the terminal");
    if ((fcntl(terminal->in, F_GETFL) & O_ACCMODE) == O_WRONLY)
        return pl_error_new(PL_ERR_UNSUPPORTED, "keys can't be read from this terminal; make it standard input too");
    return NULL;
}

void pl_terminal_fini(struct pl_terminal *terminal)
{
    pl_terminal_give_back(terminal);
    pl_close_cleanup(&terminal->in);
    pl_close_cleanup(&terminal->out);
    pl_close_cleanup(&terminal->signal_fd);
}

static sigset_t set_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void watch_unless_ignored(sigset_t *watched, int signal)
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) || action.sa_handler != SIG_IGN)
        sigaddset(watched, signal);
}

struct pl_error *pl_terminal_take_signals(struct pl_terminal *terminal, const int *more)
{
    sigset_t watched = set_of(SIGWINCH);
    sigaddset(&watched, SIGCONT);
    watch_unless_ignored(&watched, SIGTSTP);
    for (size_t i = 0; i < PL_COUNT(ending_signals); i++)
        watch_unless_ignored(&watched, ending_signals[i]);
    for (; *more; more++)
        sigaddset(&watched, *more);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    /* Unless it finds a handler, ncurses ignores this signal during each update, which discards a pending one. */
    signal(SIGTSTP, do_nothing);
    terminal->signal_fd = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    return terminal->signal_fd < 0 ? pl_error_system(errno, "signalfd") : NULL;
}

int pl_terminal_next_signal(struct pl_terminal *terminal)
{
    struct signalfd_siginfo info;
    return read(terminal->signal_fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

bool pl_terminal_signal_ends(int signal)
{
    for (size_t i = 0; i < PL_COUNT(ending_signals); i++) {
        if (signal == ending_signals[i])
            return true;
    }
    return false;
}

bool pl_terminal_is_ours(const struct pl_terminal *terminal)
{
    pid_t foreground = tcgetpgrp(terminal->out);
    return foreground <= 0 || foreground == getpgrp();
}

struct winsize pl_terminal_size(const struct pl_terminal *terminal)
{
    struct winsize size;
    return ioctl(terminal->out, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col ? (struct winsize){24, 80} : size;
}

void pl_terminal_borrow(struct pl_terminal *terminal, int (*undo)(void), const char *farewell)
{
    pl_terminal_give_back(terminal);
    terminal->is_borrowed = true;
    terminal->undo = undo;
    rescue.fd = terminal->out;
    tcgetattr(rescue.fd, &rescue.mode);
    snprintf(rescue.farewell, sizeof(rescue.farewell), "%s", farewell);

    stack_t stack;
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = rescue.stack, .ss_size = sizeof(rescue.stack)}, NULL);
    struct sigaction action = {.sa_sigaction = rescue_terminal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < PL_COUNT(fatal_signals); i++) {
        struct sigaction *before = &rescue.before[fatal_signals[i]];
        if (!sigaction(fatal_signals[i], NULL, before) && before->sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
    }
}

void pl_terminal_make_raw(struct pl_terminal *terminal)
{
    pl_terminal_borrow(terminal, NULL, "");
    struct termios mode = rescue.mode;
    cfmakeraw(&mode);
    tcsetattr(terminal->out, TCSADRAIN, &mode);
}

void pl_terminal_give_back(struct pl_terminal *terminal)
{
    if (!terminal->is_borrowed)
        return;
    terminal->is_borrowed = false;
    /* If the job was stopped before we could act, the shell has the terminal, in a mode of its own. */
    if (!pl_terminal_is_ours(terminal))
        tcgetattr(terminal->out, &rescue.mode);
    sigset_t stop = set_of(SIGTTOU), before;
    pthread_sigmask(SIG_BLOCK, &stop, &before);
    if (terminal->undo)
        terminal->undo();
    tcsetattr(terminal->out, TCSADRAIN, &rescue.mode);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (size_t i = 0; i < PL_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &rescue.before[fatal_signals[i]], NULL);
}

void pl_terminal_suspend(struct pl_terminal *terminal, bool whole_job)
{
    pl_terminal_give_back(terminal);
    sigset_t stop = set_of(SIGTSTP), before;
    signal(SIGTSTP, SIG_DFL);
    kill(whole_job ? 0 : getpid(), SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, &before); /* We stand here until continued. */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    signal(SIGTSTP, do_nothing);
}
