#include "capture/watch/reason.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "os/descriptors.h"
#include "os/proc.h"
#include "os/remote.h"

/* Calls whose arguments decide. */
enum {
    BY_DESCRIPTOR = PL_WAIT_KINDS,
    BY_POLL,
    BY_SELECT,
    BY_EPOLL,
    BY_FUTEX,
    BY_CHILDREN,
};

enum {
    DESCRIPTORS_EXAMINED = 8,
    SELECT_BITS = 1024,
    MANY_DESCRIPTORS = 256,
    CONTENDED = 2, /* What the word of a mutex holds when it has waiters, in glibc and most others. */
};

#define CALL(name, kind) \
    { \
        SYS_##name, #name, kind \
    }

/* clang-format off */
static const struct call {
    long number;
    const char *name;
    int kind;
} calls[] = {
#ifdef SYS_poll /* Newer CPUs have only the successors of these. */
    CALL(poll, BY_POLL), CALL(select, BY_SELECT), CALL(epoll_wait, BY_EPOLL), CALL(pause, PL_WAIT_SLEEP),
    CALL(vfork, PL_WAIT_CHILD), CALL(open, PL_WAIT_DISK), CALL(stat, PL_WAIT_DISK), CALL(lstat, PL_WAIT_DISK),
    CALL(unlink, PL_WAIT_DISK), CALL(rename, PL_WAIT_DISK), CALL(mkdir, PL_WAIT_DISK), CALL(rmdir, PL_WAIT_DISK),
    CALL(access, PL_WAIT_DISK), CALL(readlink, PL_WAIT_DISK),
#endif
    CALL(futex, BY_FUTEX), CALL(ppoll, BY_POLL), CALL(pselect6, BY_SELECT), CALL(epoll_pwait, BY_EPOLL),
    CALL(epoll_pwait2, BY_EPOLL),

    CALL(read, BY_DESCRIPTOR), CALL(write, BY_DESCRIPTOR), CALL(readv, BY_DESCRIPTOR), CALL(writev, BY_DESCRIPTOR),
    CALL(preadv2, BY_DESCRIPTOR), CALL(pwritev2, BY_DESCRIPTOR), CALL(sendfile, BY_DESCRIPTOR),
    CALL(splice, BY_DESCRIPTOR), CALL(tee, BY_DESCRIPTOR), CALL(vmsplice, BY_DESCRIPTOR), CALL(ioctl, BY_DESCRIPTOR),

    CALL(nanosleep, PL_WAIT_SLEEP), CALL(clock_nanosleep, PL_WAIT_SLEEP), CALL(rt_sigsuspend, BY_CHILDREN),
    CALL(rt_sigtimedwait, BY_CHILDREN),

    CALL(flock, PL_WAIT_LOCK), CALL(fcntl, PL_WAIT_LOCK), CALL(semop, PL_WAIT_LOCK), CALL(semtimedop, PL_WAIT_LOCK),
    /* These block on the kernel's lock over the address space. */
    CALL(mmap, PL_WAIT_LOCK), CALL(munmap, PL_WAIT_LOCK), CALL(mremap, PL_WAIT_LOCK), CALL(mprotect, PL_WAIT_LOCK),
    CALL(madvise, PL_WAIT_LOCK), CALL(brk, PL_WAIT_LOCK),

    CALL(accept, PL_WAIT_NETWORK), CALL(accept4, PL_WAIT_NETWORK), CALL(connect, PL_WAIT_NETWORK),
    CALL(recvfrom, PL_WAIT_NETWORK), CALL(recvmsg, PL_WAIT_NETWORK), CALL(recvmmsg, PL_WAIT_NETWORK),
    CALL(sendto, PL_WAIT_NETWORK), CALL(sendmsg, PL_WAIT_NETWORK), CALL(sendmmsg, PL_WAIT_NETWORK),

    CALL(msgrcv, PL_WAIT_PIPE), CALL(msgsnd, PL_WAIT_PIPE), CALL(mq_timedreceive, PL_WAIT_PIPE),
    CALL(mq_timedsend, PL_WAIT_PIPE),

    CALL(wait4, PL_WAIT_CHILD), CALL(waitid, PL_WAIT_CHILD), CALL(clone, PL_WAIT_CHILD), CALL(clone3, PL_WAIT_CHILD),

    CALL(pread64, PL_WAIT_DISK), CALL(pwrite64, PL_WAIT_DISK), CALL(preadv, PL_WAIT_DISK), CALL(pwritev, PL_WAIT_DISK),
    CALL(fsync, PL_WAIT_DISK), CALL(fdatasync, PL_WAIT_DISK), CALL(sync, PL_WAIT_DISK), CALL(syncfs, PL_WAIT_DISK),
    CALL(sync_file_range, PL_WAIT_DISK), CALL(msync, PL_WAIT_DISK), CALL(openat, PL_WAIT_DISK),
    CALL(close, PL_WAIT_DISK), CALL(newfstatat, PL_WAIT_DISK), CALL(statx, PL_WAIT_DISK),
    CALL(getdents64, PL_WAIT_DISK), CALL(unlinkat, PL_WAIT_DISK), CALL(renameat, PL_WAIT_DISK),
    CALL(renameat2, PL_WAIT_DISK), CALL(mkdirat, PL_WAIT_DISK), CALL(ftruncate, PL_WAIT_DISK),
    CALL(fallocate, PL_WAIT_DISK), CALL(copy_file_range, PL_WAIT_DISK), CALL(readahead, PL_WAIT_DISK),
    CALL(execve, PL_WAIT_DISK), CALL(io_getevents, PL_WAIT_DISK), CALL(io_pgetevents, PL_WAIT_DISK),
    CALL(io_submit, PL_WAIT_DISK),

    CALL(io_uring_enter, PL_WAIT_OTHER), CALL(getrandom, PL_WAIT_OTHER), CALL(membarrier, PL_WAIT_OTHER),
    CALL(restart_syscall, PL_WAIT_OTHER), CALL(exit_group, PL_WAIT_OTHER),
};
/* clang-format on */

static const struct call *find_call(long number)
{
    for (size_t i = 0; i < PL_COUNT(calls); i++) {
        if (calls[i].number == number)
            return &calls[i];
    }
    return NULL;
}

static enum pl_wait_kind kind_of_descriptor(pid_t tid, int fd)
{
    static const enum pl_wait_kind kinds[] = {
        [PL_SOURCE_OTHER] = PL_WAIT_OTHER, [PL_SOURCE_FILE] = PL_WAIT_DISK,   [PL_SOURCE_SOCKET] = PL_WAIT_NETWORK,
        [PL_SOURCE_PIPE] = PL_WAIT_PIPE,   [PL_SOURCE_TIMER] = PL_WAIT_SLEEP, [PL_SOURCE_PROCESS] = PL_WAIT_CHILD,
    };
    return kinds[pl_descriptor_source(tid, fd)];
}

/* Event loops keep pipes and timers for their own use, so among several a socket says the most. With none at all, it
 * is a sleep. */
static enum pl_wait_kind kind_of_set(pid_t tid, const pl_ids *fds)
{
    enum pl_wait_kind best = PL_WAIT_SLEEP;
    for (size_t i = 0; i < fds->count && i < DESCRIPTORS_EXAMINED && best != PL_WAIT_NETWORK; i++) {
        enum pl_wait_kind kind = kind_of_descriptor(tid, (int)fds->items[i]);
        if (kind == PL_WAIT_NETWORK || kind == PL_WAIT_PIPE || best == PL_WAIT_SLEEP)
            best = kind;
    }
    return best;
}

static enum pl_wait_kind kind_of_poll(pid_t tid, const struct pl_blocked_call *call)
{
    struct pollfd polled[DESCRIPTORS_EXAMINED];
    struct pl_memory memory = pl_remote_memory(&tid);
    size_t size = PL_MIN((uint32_t)call->arguments[1], PL_COUNT(polled)) * sizeof(*polled);
    if (size && pl_memory_read(&memory, call->arguments[0], polled, size) != size)
        return PL_WAIT_OTHER;
    PL_AUTO_IDS fds = {0};
    for (size_t i = 0; i < size / sizeof(*polled); i++) {
        if (polled[i].fd >= 0)
            PL_VEC_PUSH(&fds, (uint32_t)polled[i].fd);
    }
    return kind_of_set(tid, &fds);
}

static enum pl_wait_kind kind_of_select(pid_t tid, const struct pl_blocked_call *call)
{
    struct pl_memory memory = pl_remote_memory(&tid);
    uint32_t count = PL_MIN((uint32_t)call->arguments[0], (uint32_t)SELECT_BITS);
    PL_AUTO_IDS fds = {0};
    for (unsigned set = 1; set <= 2 && count; set++) { /* Those to read, and those to write. */
        uint8_t bits[SELECT_BITS / 8] = {0};
        if (call->arguments[set])
            pl_memory_read(&memory, call->arguments[set], bits, (count + 7) / 8);
        for (uint32_t fd = 0; fd < count; fd++) {
            if (bits[fd / 8] >> fd % 8 & 1)
                PL_VEC_PUSH(&fds, fd);
        }
    }
    return kind_of_set(tid, &fds);
}

static enum pl_wait_kind kind_of_epoll(pid_t tid, int fd, struct pl_reason_cache *cache)
{
    uint64_t now_ns = pl_now_ns();
    if (cache->epoll_fd == fd && now_ns < cache->until_ns)
        return cache->kind;
    /* The kernel locks a set while it lists it. Only connections come in such numbers that this would be felt. */
    enum pl_wait_kind kind = PL_WAIT_NETWORK;
    PL_AUTO_IDS fds = {0};
    if (pl_proc_status(tid, "FDSize") <= MANY_DESCRIPTORS)
        kind = pl_descriptor_epoll_members(tid, fd, &fds) ? kind_of_set(tid, &fds) : PL_WAIT_OTHER;
    cache->epoll_fd = fd;
    cache->kind = kind;
    cache->until_ns = now_ns + (kind == PL_WAIT_NETWORK ? PL_SECOND : 50 * PL_MS);
    return kind;
}

/* This is how shells and supervisors wait for their children. */
static enum pl_wait_kind kind_of_signal_wait(pid_t tid)
{
    PL_AUTO_BUFFER children = {0};
    return pl_proc_read(tid, "children", &children) && children.size ? PL_WAIT_CHILD : PL_WAIT_SLEEP;
}

static void examine_futex(const struct pl_blocked_call *call, struct pl_reason *reason)
{
    uint64_t proc_addr = call->arguments[0];
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2];
    bool is_wait = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    reason->kind = PL_WAIT_LOCK;
    if (operation == FUTEX_LOCK_PI || (operation == FUTEX_WAIT && expected == CONTENDED))
        reason->lock = proc_addr;
    /* The word of a robust mutex holds its owner, and that of a thread being joined the thread. */
    if (!is_wait || expected == CONTENDED || expected & FUTEX_WAITERS)
        reason->mutex = proc_addr;
    else if (!(call->arguments[1] & FUTEX_PRIVATE_FLAG))
        reason->joined = (pid_t)expected;
}

long pl_reason_note_call(struct pl_reason_cache *cache, long number, uint64_t pc)
{
    if (number == SYS_restart_syscall && pc == cache->last_pc)
        return cache->last_number;
    cache->last_number = number;
    cache->last_pc = pc;
    return number;
}

struct pl_reason pl_reason_find(struct pl_thread_id thread, char state, const struct pl_blocked_call *call,
                                struct pl_reason_cache *cache)
{
    struct pl_reason reason = {.kind = state == 'D' ? PL_WAIT_DISK : PL_WAIT_OTHER};
    if (state == 'T')
        return (struct pl_reason){.kind = PL_WAIT_STOPPED};
    if (call && call->number < 0)
        reason.call = "page fault";
    const struct call *known = call ? find_call(pl_reason_note_call(cache, call->number, call->pc)) : NULL;
    if (!known)
        return reason;

    reason.call = known->name;
    switch (known->kind) {
    case BY_DESCRIPTOR:
        reason.kind = state == 'D' ? PL_WAIT_DISK : kind_of_descriptor(thread.tid, (int)call->arguments[0]);
        break;
    case BY_POLL:
        reason.kind = kind_of_poll(thread.tid, call);
        break;
    case BY_SELECT:
        reason.kind = kind_of_select(thread.tid, call);
        break;
    case BY_EPOLL:
        reason.kind = kind_of_epoll(thread.tid, (int)call->arguments[0], cache);
        break;
    case BY_CHILDREN:
        reason.kind = kind_of_signal_wait(thread.tid);
        break;
    case BY_FUTEX:
        examine_futex(call, &reason);
        break;
    default:
        reason.kind = known->kind;
    }
    return reason;
}
