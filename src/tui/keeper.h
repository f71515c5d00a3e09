/* A terminal of its own for a job, so that the job and a view of it can't disturb each other.
 *
 * A helper process leads that terminal's session. It takes all that the job writes, whatever this process is doing, and
 * either holds it or passes it on to the user's terminal. If this process dies, the helper hangs up on the job and
 * passes on the rest. */
#pragma once

#include "tui/last_line.h"
#include "tui/terminal.h"

enum {
    PL_KEEPER_HELD_LIMIT = 256 << 20, /* With so much held, the job waits, as it would for a paused terminal. */
};

/* What the helper sends, whole, when any of it has changed. */
struct pl_keeper_news {
    pid_t job; /* Its first process, and its group. */
    uint32_t orders_done, stops;
    bool is_announced, has_ended;
    int wait_status;
    uint64_t held; /* Bytes. */
    struct pl_last_line line;
};

struct pl_keeper {
    pid_t pid;
    int channel; /* Readable when there is news. */
    int master;  /* What is written here, the job reads as typed. It doesn't block. */
    uint32_t orders;
    bool is_showing;
    struct pl_keeper_news news;
};

/* Returns twice, as fork() does. In the job, `*is_job` is set, `keeper` is of no use, and each standard stream that led
 * to `terminal` leads to the new one. Call before any thread starts. Output starts out held. */
PL_MUST_USE struct pl_error *pl_keeper_start(struct pl_keeper *keeper, const struct pl_terminal *terminal,
                                             bool *is_job);

/* For the job to call: sets `is_announced`. */
void pl_keeper_announce(void);

/* Whether there was any. If the helper is gone, the job counts as killed. */
bool pl_keeper_take_news(struct pl_keeper *keeper);
/* Once this has returned from a call with false, nothing more reaches the user's terminal. */
void pl_keeper_show(struct pl_keeper *keeper, bool show);
/* Forgets what is held, and holds what comes next. */
void pl_keeper_drop(struct pl_keeper *keeper);
void pl_keeper_signal(const struct pl_keeper *keeper, int signal);

/* Waits until all that is held has been shown. */
void pl_keeper_finish(struct pl_keeper *keeper);
