/* A stopped thread's registers, and the system call that the kernel has forgotten by then (do_signal() in its
 * arch/arm64/kernel/signal.c). */
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/aarch64_encoding.h"
#include "os/proc.h"
#include "os/ptrace.h"
#include "os/remote.h"

static bool set_kernels_number(pid_t tid, int number)
{
    return !ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof(number)});
}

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

/* The kernel keeps the argument until the thread's next call, and /proc shows it for a thread that is in one. If we die
 * between the two changes, the thread is merely left as it was on its way out of the call. */
bool pl_ptrace_recall_arguments(pid_t tid, pl_thread_state *state)
{
    PL_AUTO_BUFFER text = {0};
    if (!set_kernels_number(tid, (int)state->syscall_number))
        return false;
    bool has_text = pl_proc_read(tid, "syscall", &text);
    set_kernels_number(tid, -1);
    char *rest = NULL;
    if (!has_text || strtol((const char *)text.data, &rest, 10) != state->syscall_number)
        return false;
    state->first_argument = strtoull(rest, NULL, 16);
    return true;
}

bool pl_ptrace_set_state(pid_t tid, const pl_thread_state *state)
{
    /* Or the kernel would take the first argument for a result. */
    if (state->is_wound_back && !set_kernels_number(tid, -1))
        return false;
    return !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
                   &(struct iovec){(void *)&state->user, sizeof(state->user)});
}
