#include "tui/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* A command that was asked to end or to stop most likely will, and keys typed meanwhile are meant for the shell. */
#define GRACE_NS (3 * PL_SECOND)
enum {
    RETURN_KEY = ']' - '@',
    INTERRUPT_KEY = 'C' - '@',
    TICK_MS = 100,
    READING_TICK_MS = 10,
    TYPED_LIMIT = 1024,
    FLOOD_SIZE = 1 << 20, /* So much held output can take long to show. */
};

struct session {
    const struct pl_live *live;
    const struct pl_keeper_news *news;
    struct pl_follower *follower;
    struct pl_error *trouble; /* With the last reading. */
    bool is_recorded;         /* That was of a finished file. */

    enum {
        VIEWING,
        VISITING, /* At the command's terminal, for now. */
        LEAVING,  /* There until it ends. */
    } place;
    bool is_stale, is_raw, has_prompted, has_hung_up;
    uint64_t hands_off_until_ns;
    uint32_t stops;

    uint8_t typed[TYPED_LIMIT]; /* What the command's terminal hasn't taken yet. */
    size_t typed_size;
};

static void release_terminal(struct session *session)
{
    pl_screen_hide(session->live->screen);
    pl_terminal_give_back(session->live->terminal);
    session->is_raw = false;
    session->is_stale = true;
}

static void say(const struct session *session, const char *text)
{
    PL_AUTO_FREE char *line = pl_sprintf("plateau: %s\r\n", text);
    ssize_t written = write(session->live->terminal->out, line, strlen(line));
    (void)written;
}

static bool command_runs(const struct session *session)
{
    return session->live->has_command && !session->news->has_ended;
}

static void suspend(struct session *session, bool whole_job)
{
    release_terminal(session);
    pl_terminal_suspend(session->live->terminal, whole_job);
    pl_keeper_signal(session->live->keeper, SIGCONT);
    session->hands_off_until_ns = 0;
}

static void leave(struct session *session, int signal)
{
    release_terminal(session);
    session->place = LEAVING;
    session->hands_off_until_ns = pl_now_ns() + GRACE_NS;
    pl_keeper_signal(session->live->keeper, signal);
}

/* For Ctrl-C while a flood is scrolling by: a terminal, too, would drop what it hasn't shown. */
static void stem_flood(struct session *session)
{
    if (session->place == VIEWING || session->news->held < FLOOD_SIZE)
        return;
    pl_keeper_drop(session->live->keeper);
    say(session, "Ctrl-C has skipped the rest of the held output");
}

static void take_signal(struct session *session, int signal)
{
    const struct pl_live *live = session->live;
    if (pl_terminal_signal_ends(signal)) {
        if (signal == SIGINT)
            stem_flood(session);
        leave(session, signal);
    } else if (signal == SIGTSTP && command_runs(session)) {
        release_terminal(session);
        session->hands_off_until_ns = pl_now_ns() + GRACE_NS;
        pl_keeper_signal(live->keeper, signal);
    } else if (signal == SIGTSTP) {
        suspend(session, false);
    } else if (signal == SIGWINCH || signal == SIGCONT) {
        struct winsize size = pl_terminal_size(live->terminal);
        ioctl(live->keeper->master, TIOCSWINSZ, &size);
        session->is_stale = true;
        if (signal == SIGCONT)
            release_terminal(session);
    } else if (command_runs(session)) {
        kill(session->news->job, signal);
    }
}

static void add_ending(struct pl_buffer *out, const struct session *session)
{
    int status = session->news->wait_status;
    if (WIFSIGNALED(status))
        pl_buffer_printf(out, "The recorder was ended by a signal: %s.", strsignal(WTERMSIG(status)));
    else if (!session->is_recorded)
        pl_buffer_add_text(out, pl_follower_is_reading(session->follower) ? "" : "The recording has stopped.");
    else if (session->live->has_command)
        pl_buffer_printf(out, "The command ended with status %d.", WEXITSTATUS(status));
    else
        pl_buffer_add_text(out, "The recording is complete.");
    pl_buffer_add_text(out, out->size ? " Press o for the output, or q to quit." : "");
}

static void describe(const struct session *session)
{
    const struct pl_keeper_news *news = session->news;
    PL_AUTO_BUFFER remark = {0};
    if (news->held >= PL_KEEPER_HELD_LIMIT && !news->has_ended)
        pl_buffer_printf(&remark, "The command is waiting: press o to see its %d MiB of output.",
                         PL_KEEPER_HELD_LIMIT >> 20);
    else if (session->trouble)
        pl_buffer_add_text(&remark, session->trouble->message);
    else if (news->has_ended)
        add_ending(&remark, session);
    else if (*news->line.text)
        pl_buffer_printf(&remark, "o output: %s", news->line.text);
    pl_viewer_set_live(session->live->viewer,
                       session->is_recorded                                            ? "recorded"
                       : news->has_ended && !pl_follower_is_reading(session->follower) ? "stopped"
                                                                                       : "recording",
                       pl_buffer_text(&remark));
}

/* Returns whether a reading has finished. */
static bool follow(struct session *session)
{
    const struct pl_live *live = session->live;
    struct pl_profile *profile = NULL;
    const struct pl_metric *metric = NULL;
    struct pl_error *err = pl_follower_take(session->follower, session->news->has_ended, &profile, &metric);
    if (!profile && !err)
        return false;
    if (!err) {
        session->is_recorded = !profile->run.cut;
        err = pl_viewer_show(live->viewer, profile, metric);
    }
    pl_error_free(session->trouble);
    session->trouble = err;
    return true;
}

static struct pl_error *show_view(struct session *session)
{
    const struct pl_live *live = session->live;
    if (!session->follower)
        PL_TRY(pl_follower_open(live->path, live->load, live->loader, &session->follower));
    if (!pl_terminal_is_ours(live->terminal))
        return NULL;
    bool is_new = !pl_viewer_is_paused(live->viewer) && follow(session);
    if (is_new && session->news->has_ended)
        follow(session); /* That may not have been the last. */
    if (is_new || session->is_stale) {
        describe(session);
        session->is_stale = !pl_viewer_draw(live->viewer);
    }
    if (is_new)
        pl_follower_rest(session->follower);
    return NULL;
}

static struct pl_error *arrange(struct session *session)
{
    const struct pl_live *live = session->live;
    pl_keeper_show(live->keeper, session->place != VIEWING);
    if (pl_now_ns() < session->hands_off_until_ns || session->has_hung_up)
        return NULL;
    if (session->place == VIEWING)
        return session->news->is_announced ? show_view(session) : NULL;
    if (!session->is_raw && pl_terminal_is_ours(live->terminal) &&
        (command_runs(session) || session->place == VISITING)) {
        pl_terminal_make_raw(live->terminal);
        session->is_raw = true;
    }
    if (session->place == VISITING && !command_runs(session) && !session->news->held && !session->has_prompted) {
        say(session, "q quits, and any other key returns to the view");
        session->has_prompted = true;
    }
    return NULL;
}

static void take_view_keys(struct session *session)
{
    enum pl_viewer_wish wish = pl_viewer_take_keys(session->live->viewer);
    session->is_stale = true;
    if (wish == PL_VIEWER_STAY)
        return;
    release_terminal(session);
    session->place = wish == PL_VIEWER_QUIT ? LEAVING : VISITING;
    session->has_prompted = false;
    if (command_runs(session)) {
        say(session, wish == PL_VIEWER_QUIT ? "the command goes on; Ctrl-C ends it, and Ctrl-] returns to the view"
                                            : "Ctrl-] returns to the view");
        pl_keeper_signal(session->live->keeper, SIGWINCH); /* A command that fills the screen draws it again. */
    } else if (wish == PL_VIEWER_QUIT) {
        leave(session, SIGTERM);
    }
}

static void return_to_view(struct session *session)
{
    pl_keeper_show(session->live->keeper, false);
    release_terminal(session);
    session->place = VIEWING;
}

static void take_command_keys(struct session *session)
{
    ssize_t size = read(session->live->terminal->in, session->typed, sizeof(session->typed));
    if (size <= 0)
        return;
    bool interrupts = memchr(session->typed, INTERRUPT_KEY, (size_t)size);
    if (interrupts)
        stem_flood(session);
    if (command_runs(session)) {
        const uint8_t *end = memchr(session->typed, RETURN_KEY, (size_t)size);
        session->typed_size = end ? (size_t)(end - session->typed) : (size_t)size;
        session->place = interrupts ? LEAVING : session->place;
        if (end)
            return_to_view(session);
    } else if (interrupts || session->typed[0] == 'q') {
        leave(session, SIGTERM);
    } else if (session->place == VISITING) {
        return_to_view(session);
    }
}

static void pass_keys(struct session *session)
{
    ssize_t size = write(session->live->keeper->master, session->typed, session->typed_size);
    size_t taken = size >= 0 ? (size_t)size : errno == EAGAIN ? 0 : session->typed_size;
    memmove(session->typed, session->typed + taken, session->typed_size -= taken);
}

static void await_events(struct session *session)
{
    const struct pl_live *live = session->live;
    bool wants_keys = pl_screen_is_shown(live->screen) || (session->is_raw && !session->typed_size);
    bool is_reading = session->place == VIEWING && session->follower && pl_follower_is_reading(session->follower) &&
                      !pl_viewer_is_paused(live->viewer);
    struct pollfd watched[] = {
        {session->has_hung_up ? -1 : live->terminal->in, wants_keys ? POLLIN : 0, 0},
        {session->typed_size ? live->keeper->master : -1, POLLOUT, 0},
        {live->terminal->signal_fd, POLLIN, 0},
        {live->keeper->channel, POLLIN, 0},
    };
    poll(watched, PL_COUNT(watched), is_reading ? READING_TICK_MS : TICK_MS);
    session->is_stale |= pl_keeper_take_news(live->keeper);
    for (int signal; (signal = pl_terminal_next_signal(live->terminal));)
        take_signal(session, signal);
    if (watched[0].revents & (POLLHUP | POLLERR)) {
        session->has_hung_up = true;
        leave(session, SIGHUP);
    } else if (watched[0].revents && pl_screen_is_shown(live->screen)) {
        take_view_keys(session);
    } else if (watched[0].revents && session->is_raw) {
        take_command_keys(session);
    }
    if (watched[1].revents)
        pass_keys(session);
    if (session->stops != session->news->stops) {
        session->stops = session->news->stops;
        pl_keeper_show(live->keeper, false);
        suspend(session, session->is_raw); /* In raw mode, Ctrl-Z has reached none of our own job. */
    }
}

static bool is_over(const struct session *session)
{
    const struct pl_keeper_news *news = session->news;
    if (session->place == LEAVING)
        return news->has_ended && news->held < FLOOD_SIZE;
    return news->has_ended && (!news->is_announced || !pl_terminal_is_ours(session->live->terminal));
}

struct pl_error *pl_live_run(const struct pl_live *live)
{
    PL_TRY(pl_terminal_take_signals(live->terminal, (const int[]){SIGUSR1, SIGUSR2, SIGALRM, 0}));
    struct session session = {.live = live, .news = &live->keeper->news, .is_stale = true};
    while (!is_over(&session)) {
        PL_AUTO(pl_error) err = arrange(&session);
        if (err) { /* The recording needs no view. */
            release_terminal(&session);
            say(&session, err->message);
            session.place = LEAVING;
        }
        await_events(&session);
    }
    release_terminal(&session);
    pl_follower_close(session.follower);
    pl_error_free(session.trouble);
    return NULL;
}
