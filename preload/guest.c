/* What the signal engine's library does at a process's beginning. */
#include "go.h"
#include "guarded_calls.h"
#include "handler.h"
#include "start.h"
#include "timers.h"

void pl_guest_find_functions(void)
{
    pl_guarded_calls_find_all();
}

void pl_guest_start(bool is_heard)
{
    if (!is_heard)
        return;
    pl_handler_install();
    pl_timers_start();
    pl_go_start();
}

void pl_guest_after_fork(void)
{
    pl_go_stop_searching();
    pl_timers_after_fork(pl_start_child());
}
