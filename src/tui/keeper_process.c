#include "tui/keeper_process.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"

#define NEWS_EVERY_NS (250 * PL_MS)
enum {
    READ_SIZE = 64 << 10,
    WRITE_SIZE = 4 << 10, /* An order to hold waits for one write. */
    /* A terminal buffers less than this, so more must come from a process that has outlived the job. */
    LAST_READ_LIMIT = 1 << 20,
};

struct process {
    int out, master, channel, signal_fd;
    bool is_showing;
    struct pl_buffer output;
    size_t shown; /* Of that. */

    struct pl_keeper_news news;
    uint64_t news_due_ns;
};

static size_t held(const struct process *process)
{
    return process->output.size - process->shown;
}

static void promise_news(struct process *process)
{
    if (process->news_due_ns == PL_NEVER)
        process->news_due_ns = pl_now_ns() + NEWS_EVERY_NS;
}

static size_t read_output(struct process *process)
{
    uint8_t *room = pl_buffer_room(&process->output, READ_SIZE);
    ssize_t size = read(process->master, room, READ_SIZE);
    if (size <= 0)
        return 0;
    pl_last_line_add(&process->news.line, pl_bytes_of(room, (size_t)size));
    process->output.size += (size_t)size;
    promise_news(process);
    return (size_t)size;
}

static void read_last_output(struct process *process)
{
    for (size_t total = 0, size; total < LAST_READ_LIMIT && (size = read_output(process));)
        total += size;
}

static void write_output(struct process *process)
{
    size_t most = PL_MIN(held(process), (size_t)WRITE_SIZE);
    ssize_t size = write(process->out, process->output.data + process->shown, most);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    process->shown += size > 0 ? (size_t)size : held(process); /* The terminal is gone. */
    if (process->output.data && process->shown >= held(process)) {
        memmove(process->output.data, process->output.data + process->shown, held(process));
        process->output.size -= process->shown;
        process->shown = 0;
    }
    promise_news(process);
}

static void take_signals(struct process *process)
{
    struct pl_keeper_news *news = &process->news;
    for (struct signalfd_siginfo info; read(process->signal_fd, &info, sizeof(info)) > 0;)
        news->is_announced |= info.ssi_signo == PL_KEEPER_ANNOUNCEMENT;
    for (int status; !news->has_ended && waitpid(news->job, &status, WNOHANG | WUNTRACED) > 0;) {
        read_last_output(process);
        news->stops += WIFSTOPPED(status);
        news->has_ended = !WIFSTOPPED(status);
        news->wait_status = status;
    }
    process->news_due_ns = 0;
}

static void take_order(struct process *process)
{
    uint8_t order;
    if (recv(process->channel, &order, sizeof(order), 0) > 0) {
        process->is_showing = order == PL_KEEPER_SHOW;
        if (order == PL_KEEPER_DROP)
            process->output.size = process->shown = 0;
        process->news.orders_done++;
        process->news_due_ns = 0;
        return;
    }
    process->channel = -1;
    process->is_showing = true;
    read_last_output(process);
    if (!process->news.has_ended) {
        kill(-process->news.job, SIGHUP);
        kill(-process->news.job, SIGCONT);
    }
}

static void send_news(struct process *process)
{
    process->news.held = held(process);
    process->news_due_ns = PL_NEVER;
    if (send(process->channel, &process->news, sizeof(process->news), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        promise_news(process);
}

static void serve(struct process *process)
{
    /* While it shows, the job goes at the terminal's pace, as it would without us. */
    size_t limit = process->is_showing ? READ_SIZE : PL_KEEPER_HELD_LIMIT;
    bool is_closing = process->channel < 0 && process->news.has_ended;
    struct pollfd watched[] = {
        {process->channel, POLLIN, 0},
        {process->signal_fd, POLLIN, 0},
        {held(process) < limit && !is_closing ? process->master : -1, POLLIN, 0},
        {process->is_showing && held(process) ? process->out : -1, POLLOUT, 0},
    };
    struct timespec timeout = pl_timespec(pl_excess(process->news_due_ns, pl_now_ns()));
    ppoll(watched, PL_COUNT(watched), process->news_due_ns == PL_NEVER ? NULL : &timeout, NULL);
    if (watched[3].revents)
        write_output(process);
    if (watched[2].revents)
        read_output(process);
    if (watched[1].revents)
        take_signals(process);
    if (watched[0].revents)
        take_order(process);
    if (pl_now_ns() >= process->news_due_ns)
        send_news(process);
}

_Noreturn void pl_keeper_process_run(pid_t job, int out, int master, int slave, int channel)
{
    prctl(PR_SET_NAME, "terminal-keeper");
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, PL_KEEPER_ANNOUNCEMENT);
    struct process process = {out, master, channel, signalfd(-1, &watched, SFD_NONBLOCK), .news.job = job};
    if (process.signal_fd < 0)
        _exit(EXIT_FAILURE);
    while (process.channel >= 0 || !process.news.has_ended || held(&process))
        serve(&process);
    /* Our end hangs up on the foreground group, and that must not be what the job has left running. */
    tcsetpgrp(slave, getpgrp());
    _exit(EXIT_SUCCESS);
}
