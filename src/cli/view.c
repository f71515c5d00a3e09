#include "cli/view.h"

#include <poll.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/files.h"

enum {
    BACKGROUND_TICK_MS = 200
};

struct pl_error *pl_view_init(struct pl_view *view, const struct pl_arguments *arguments, int fd)
{
    *view = (struct pl_view){.source_folders = pl_files_source_folders(arguments)};
    PL_TRY(pl_terminal_init(&view->terminal, fd));
    PL_TRY(pl_screen_open(&view->terminal, pl_console_has_colour(fd), &view->screen));
    view->viewer = pl_viewer_new(view->screen, pl_arguments_text(arguments, "own"), view->source_folders);
    return NULL;
}

void pl_view_fini(struct pl_view *view)
{
    pl_screen_close(view->screen);
    pl_terminal_fini(&view->terminal);
    pl_viewer_free(view->viewer);
    free(view->source_folders);
}

/* Returns the signal that ends the view, or 0. */
static int take_signals(struct pl_view *view)
{
    for (int signal; (signal = pl_terminal_next_signal(&view->terminal));) {
        if (pl_terminal_signal_ends(signal))
            return signal;
        if (signal != SIGWINCH)
            pl_screen_hide(view->screen);
        if (signal == SIGTSTP)
            pl_terminal_suspend(&view->terminal, false);
    }
    return 0;
}

/* Returns the exit status. */
static int browse(struct pl_view *view)
{
    for (;;) {
        bool is_shown = pl_viewer_draw(view->viewer);
        struct pollfd watched[] = {{view->terminal.in, is_shown ? POLLIN : 0, 0},
                                   {view->terminal.signal_fd, POLLIN, 0}};
        poll(watched, PL_COUNT(watched), is_shown ? -1 : BACKGROUND_TICK_MS);
        int signal = watched[0].revents & (POLLHUP | POLLERR) ? SIGHUP : take_signals(view);
        if (signal)
            return PL_EXIT_SIGNAL + signal;
        if (pl_viewer_take_keys(view->viewer) == PL_VIEWER_QUIT)
            return PL_EXIT_DONE;
    }
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    PL_TRY(pl_files_check_filters(arguments));
    if (!isatty(STDOUT_FILENO))
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "view needs a terminal, and standard output isn't one; use `plateau top` for text, "
                            "`plateau flame` for a page, or `ssh -t`");
    __attribute__((cleanup(pl_view_fini))) struct pl_view view;
    PL_TRY(pl_view_init(&view, arguments, STDOUT_FILENO));
    struct pl_profile *profile;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load(arguments, &profile, &metric));
    PL_TRY(pl_viewer_show(view.viewer, profile, metric));
    PL_TRY(pl_terminal_take_signals(&view.terminal, (const int[]){0}));
    *status = browse(&view);
    return NULL;
}

const struct pl_command pl_command_view = {
    .name = "view",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "flame graph, table, callers and source, in the terminal",
    .examples = "  plateau view                      ? lists the keys, and q quits\n"
                "  plateau view --metric wait --reasons server.plateau\n"
                "  zcat stacks.folded.gz | plateau view -\n",
    .options = (const struct pl_option[]){PL_OPTIONS_VIEWING, {0}},
    .run = run,
};
