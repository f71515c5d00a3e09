/* The helper process of keeper.h. It gets orders as one bool each, which says whether to show output. */
#pragma once

#include "tui/keeper.h"

#define PL_KEEPER_ANNOUNCEMENT SIGUSR1

/* Every signal must be blocked. `out` is the user's terminal. */
_Noreturn void pl_keeper_process_run(pid_t job, int out, int master, int slave, int channel);
