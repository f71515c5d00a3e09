/* The helper process of keeper.h. */
#pragma once

#include "tui/keeper.h"

#define PL_KEEPER_ANNOUNCEMENT SIGUSR1

/* Each is sent as one byte. The end of the channel means: show the rest, and end with the job. */
enum pl_keeper_order {
    PL_KEEPER_HOLD,
    PL_KEEPER_SHOW,
    PL_KEEPER_DROP,
};

/* Every signal must be blocked. `out` is the user's terminal. */
_Noreturn void pl_keeper_process_run(pid_t job, int out, int master, int slave, int channel);
