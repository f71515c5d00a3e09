#include "capture/trace/rerun.h"

#include <limits.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "os/privileges.h"
#include "os/proc.h"
#include "os/remote.h"

enum {
    STOPS_IN_ALL = 3 /* Out of the exec, into the first call, and out of that. */
};

#define REMEDY "`--engine signal` never traces"

static void tell_once(pid_t pid, const char *news, const struct pl_log *log, pl_ids *told)
{
    char name[PL_THREAD_NAME_SIZE] = "a program";
    pl_proc_thread_name(pid, name);
    PL_AUTO_FREE char *message = pl_sprintf("%s %s", name, news);
    uint32_t hash = (uint32_t)pl_hash_bytes(pl_bytes_text(message));
    for (size_t i = 0; i < told->count; i++) {
        if (told->items[i] == hash)
            return;
    }
    PL_VEC_PUSH(told, hash);
    pl_log(log, PL_LOG_WARNING, "%s", message);
}

static void tell_loss(pid_t pid, const struct pl_log *log, pl_ids *told)
{
    tell_once(pid, "is setuid or the like, and runs without its privileges because it is traced; " REMEDY, log, told);
}

/* A new stack holds the number of arguments, those and a NULL, and then the environment. The path may lead elsewhere:
 * to a script whose interpreter this is, or to a descriptor that has been closed. */
static bool find_arguments(struct pl_rerun *rerun, pid_t pid, uint64_t sp)
{
    struct pl_memory memory = pl_remote_memory(&pid);
    uint64_t count, path_addr = pl_proc_auxiliary(pid, AT_EXECFN);
    char path[PATH_MAX] = "";
    pl_memory_read(&memory, path_addr, path, sizeof(path) - 1);
    if (pl_memory_read(&memory, sp, &count, sizeof(count)) != sizeof(count) || !pl_privileges_is_program(pid, path))
        return false;
    *rerun = (struct pl_rerun){STOPS_IN_ALL, {path_addr, sp + sizeof(count), sp + (count + 2) * sizeof(count)}};
    return true;
}

void pl_rerun_begin(struct pl_rerun *rerun, pid_t pid, const pl_thread_state *state, bool native,
                    const struct pl_log *log, pl_ids *told)
{
    *rerun = (struct pl_rerun){0};
    enum pl_privileges privileges = pl_privileges_of(pid);
    if (privileges == PL_PRIVILEGES_HIDDEN)
        tell_once(pid, "can't be read; if it is setuid, it runs without its privileges because it is traced; " REMEDY,
                  log, told);
    if (privileges == PL_PRIVILEGES_WITHHELD && !(native && find_arguments(rerun, pid, pl_arch_stack_pointer(state))))
        tell_loss(pid, log, told);
}

/* What loaders and C libraries begin with. An exec leaves no trace of these. */
static bool may_be_repeated(long number)
{
    static const long numbers[] = {
        SYS_brk,    SYS_faccessat,  SYS_set_tid_address, SYS_sched_getaffinity, SYS_uname,
#ifdef SYS_arch_prctl
        SYS_access, SYS_arch_prctl,
#endif
    };
    for (size_t i = 0; i < PL_COUNT(numbers); i++) {
        if (numbers[i] == number)
            return true;
    }
    return false;
}

bool pl_rerun_advance(struct pl_rerun *rerun, pid_t pid, pl_thread_state *state, const struct pl_log *log, pl_ids *told)
{
    if (--rerun->stops_left == 1 && !may_be_repeated(pl_arch_syscall_number(state))) {
        rerun->stops_left = 0;
        tell_loss(pid, log, told);
        return false;
    }
    if (rerun->stops_left)
        return false;
    tell_once(pid, "is setuid or the like, so it and its children run unrecorded, to keep their privileges", log, told);
    for (unsigned i = 0; i < PL_COUNT(rerun->proc_addrs); i++)
        pl_arch_set_syscall_argument(state, i, rerun->proc_addrs[i]);
    pl_arch_reissue_syscall(state, SYS_execve);
    return pl_ptrace_set_state(pid, state);
}
