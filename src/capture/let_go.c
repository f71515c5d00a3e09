#include "capture/let_go.h"

#include "os/proc.h"
#include "os/ptrace.h"

bool pl_let_go(struct pl_tracer *tracer, struct pl_thread_id thread)
{
    if (!pl_tracer_is_holding(tracer, thread.tid))
        return true;
    for (enum pl_tracer_task task = 0; task < PL_TRACER_TASKS; task++)
        pl_tracer_hold_for(tracer, thread, task, 0);
    if (pl_proc_state(thread.tid) == 'R')
        pl_ptrace_interrupt(thread.tid);
    return false;
}
