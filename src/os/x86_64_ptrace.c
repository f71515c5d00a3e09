/* A stopped thread's registers. */
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "os/ptrace.h"

bool pl_ptrace_get_state(pid_t tid, pl_thread_state *state, bool *native)
{
    struct iovec into = {state, sizeof(*state)};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &into))
        return false;
    *native = into.iov_len == sizeof(*state);
    if (!*native)
        memset(state, 0, sizeof(*state));
    return true;
}

bool pl_ptrace_set_state(pid_t tid, const pl_thread_state *state)
{
    struct iovec from = {(void *)state, sizeof(*state)};
    return !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &from);
}
