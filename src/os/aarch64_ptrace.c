/* A stopped thread's registers, and the system call that the kernel has forgotten by then (do_signal() in its
 * arch/arm64/kernel/signal.c). */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/aarch64_encoding.h"
#include "os/ptrace.h"
#include "os/remote.h"

static void find_syscall(pid_t tid, pl_thread_state *state)
{
    struct pl_memory memory = pl_remote_memory(&tid);
    uint32_t around[2] = {0};
    if (!pl_memory_read(&memory, state->user.pc - PL_A64_SIZE, around, sizeof(around)))
        return;
    state->is_wound_back = around[0] != PL_A64_SVC && around[1] == PL_A64_SVC;
    if (around[0] == PL_A64_SVC || state->is_wound_back)
        state->syscall_number = (int)state->user.regs[PL_REG_SYSCALL_NUMBER];
}

bool pl_ptrace_get_state(pid_t tid, pl_thread_state *state, bool *native)
{
    *state = (pl_thread_state){.syscall_number = -1};
    struct iovec into = {&state->user, sizeof(state->user)};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &into))
        return false;
    *native = into.iov_len == sizeof(state->user);
    if (*native)
        find_syscall(tid, state);
    else
        state->user = (struct user_regs_struct){0};
    state->first_argument = state->user.regs[0];
    return true;
}

/* The kernel keeps the argument until the thread's next call. It shows that at a stop of the kind that seccomp makes,
 * and tells the kind by a siginfo that a tracer may set. Putting the call's number back, and asking /proc, would do
 * only on kernels from before 2026: later ones then overwrite the argument. */
bool pl_ptrace_recall_arguments(pid_t tid, pl_thread_state *state)
{
    siginfo_t real;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0L, &real))
        return false;
    siginfo_t of_seccomp = real;
    of_seccomp.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    struct __ptrace_syscall_info call = {0};
    if (ptrace(PTRACE_SETSIGINFO, tid, 0L, &of_seccomp))
        return false;
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
    ptrace(PTRACE_SETSIGINFO, tid, 0L, &real);
    state->first_argument = call.seccomp.args[0];
    return call.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

bool pl_ptrace_set_state(pid_t tid, const pl_thread_state *state)
{
    int none = -1; /* Or the kernel would take the first argument for a result. */
    if (state->is_wound_back &&
        ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SYSTEM_CALL, &(struct iovec){&none, sizeof(none)}))
        return false;
    return !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
                   &(struct iovec){(void *)&state->user, sizeof(state->user)});
}
