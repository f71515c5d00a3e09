/* The user's terminal: its mode, the signals that bear on it, and putting it back as it was, even after a crash.
 *
 * A process has one of these, and one thread uses it. */
#pragma once

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/error.h"

struct pl_terminal {
    int in, out;
    int signal_fd; /* Readable when pl_terminal_next_signal() has something. */
    bool is_borrowed;
    int (*undo)(void);
};

/* `fd` leads to the terminal. Keys come from there even if standard input is a pipe. Call pl_terminal_fini() also
 * after a failure. */
PL_MUST_USE struct pl_error *pl_terminal_init(struct pl_terminal *terminal, int fd);
void pl_terminal_fini(struct pl_terminal *terminal);

/* Takes over the signals that end, stop and continue a job, SIGWINCH, and those of `more`, which ends with 0. Call
 * before any thread starts. */
PL_MUST_USE struct pl_error *pl_terminal_take_signals(struct pl_terminal *terminal, const int *more);
int pl_terminal_next_signal(struct pl_terminal *terminal); /* Or 0. */
bool pl_terminal_signal_ends(int signal);

/* False for a job in the background, which must leave the terminal alone. Nothing tells it when that changes. */
bool pl_terminal_is_ours(const struct pl_terminal *terminal);
struct winsize pl_terminal_size(const struct pl_terminal *terminal);

/* Call before changing the mode. When it is given back, `undo` is called unless it is NULL; if this process dies first,
 * `farewell` is written instead. Either way the mode is put back. */
void pl_terminal_borrow(struct pl_terminal *terminal, int (*undo)(void), const char *farewell);
/* Borrows it, to pass every byte through unchanged. */
void pl_terminal_make_raw(struct pl_terminal *terminal);
void pl_terminal_give_back(struct pl_terminal *terminal); /* Does nothing unless it is borrowed. */

/* Stops this process, or with `whole_job` its group, as Ctrl-Z does. Returns once it is continued. */
void pl_terminal_suspend(struct pl_terminal *terminal, bool whole_job);
