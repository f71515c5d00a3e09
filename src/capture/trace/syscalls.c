#include "capture/trace/syscalls.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "os/descriptors.h"
#include "os/remote.h"

enum timeout {
    UNLIMITED,
    MILLISECONDS,
    TIMESPEC,
    RING_ARGUMENT,
    SOCKET_RECEIVE,
    SOCKET_SEND
};

/* io_uring_enter(2) has a relative timeout in its struct io_uring_getevents_arg under IORING_ENTER_EXT_ARG, unless
 * IORING_ENTER_ABS_TIMER or IORING_ENTER_EXT_ARG_REG is set too. */
enum {
    RING_HAS_ARGUMENT = 8,
    RING_TIMEOUT_FLAGS = 8 | 32 | 64,
    RING_TIMEOUT_OFFSET = 16
};

static const struct wait {
    long number;
    enum timeout timeout;
    unsigned argument;
    int timeout_result;
} waits[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, MILLISECONDS, 3, 0},
#endif
    {SYS_epoll_pwait, MILLISECONDS, 3, 0},       {SYS_epoll_pwait2, TIMESPEC, 3, 0},
    {SYS_io_getevents, TIMESPEC, 4, 0},          {SYS_io_uring_enter, RING_ARGUMENT, 4, -ETIME},
    {SYS_rt_sigtimedwait, TIMESPEC, 2, -EAGAIN}, {SYS_semop, UNLIMITED, 0, 0},
    {SYS_semtimedop, TIMESPEC, 3, -EAGAIN},      {SYS_accept, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_accept4, SOCKET_RECEIVE, 0, -EAGAIN},   {SYS_read, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_readv, SOCKET_RECEIVE, 0, -EAGAIN},     {SYS_recvfrom, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_recvmsg, SOCKET_RECEIVE, 0, -EAGAIN},   {SYS_recvmmsg, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_connect, SOCKET_SEND, 0, -EINPROGRESS}, {SYS_write, SOCKET_SEND, 0, -EAGAIN},
    {SYS_writev, SOCKET_SEND, 0, -EAGAIN},       {SYS_sendto, SOCKET_SEND, 0, -EAGAIN},
    {SYS_sendmsg, SOCKET_SEND, 0, -EAGAIN},      {SYS_sendmmsg, SOCKET_SEND, 0, -EAGAIN},
};

static const struct wait *find_wait(const pl_thread_state *state)
{
    for (size_t i = 0; i < PL_COUNT(waits); i++) {
        if (waits[i].number == pl_arch_syscall_number(state))
            return &waits[i];
    }
    return NULL;
}

static bool fetch(pid_t tid, uint64_t proc_addr, void *into, size_t size)
{
    struct pl_memory memory = pl_remote_memory(&tid);
    return pl_memory_read(&memory, proc_addr, into, size) == size;
}

bool pl_syscall_invites_preemption(const pl_thread_state *state)
{
    long number = pl_arch_syscall_number(state);
    return number == SYS_clock_gettime || number == SYS_getrusage || number == SYS_times;
}

bool pl_syscall_is_wait(const pl_thread_state *state)
{
    return find_wait(state);
}

static uint64_t timespec_at(pid_t tid, uint64_t proc_addr)
{
    struct timespec time;
    if (!proc_addr || !fetch(tid, proc_addr, &time, sizeof(time)) || time.tv_sec > INT_MAX)
        return PL_NEVER;
    return pl_timespec_ns(time);
}

uint64_t pl_syscall_timeout_ns(struct pl_thread_id thread, const pl_thread_state *state)
{
    const struct wait *wait = find_wait(state);
    uint64_t argument = pl_arch_syscall_argument(state, wait->argument);
    switch (wait->timeout) {
    case MILLISECONDS:
        return (int)argument < 0 ? PL_NEVER : (uint32_t)argument * PL_MS;
    case TIMESPEC:
        return timespec_at(thread.tid, argument);
    case RING_ARGUMENT:
        if ((pl_arch_syscall_argument(state, 3) & RING_TIMEOUT_FLAGS) != RING_HAS_ARGUMENT ||
            !fetch(thread.tid, argument + RING_TIMEOUT_OFFSET, &argument, sizeof(argument)))
            return PL_NEVER;
        return timespec_at(thread.tid, argument);
    case SOCKET_RECEIVE:
    case SOCKET_SEND:
        return pl_descriptor_timeout_ns(thread.pid, (int)argument,
                                        wait->timeout == SOCKET_SEND ? SO_SNDTIMEO : SO_RCVTIMEO);
    default:
        return PL_NEVER;
    }
}

int64_t pl_syscall_timeout_result(const pl_thread_state *state)
{
    return find_wait(state)->timeout_result;
}

enum shape {
    BUFFER,
    VECTOR,
    MESSAGE
};

static const struct transfer {
    long number, rest_number; /* The rest always goes a buffer at a time. */
    enum shape shape;
    unsigned buffer_argument; /* The size is the next. */
} transfers[] = {
    {SYS_write, SYS_write, BUFFER, 1},         {SYS_writev, SYS_write, VECTOR, 1},
    {SYS_sendto, SYS_sendto, BUFFER, 1},       {SYS_sendmsg, SYS_sendto, MESSAGE, 1},
    {SYS_read, SYS_read, BUFFER, 1},           {SYS_recvfrom, SYS_recvfrom, BUFFER, 1},
    {SYS_getrandom, SYS_getrandom, BUFFER, 0},
};

static const struct transfer *find_transfer(const pl_thread_state *state)
{
    for (size_t i = 0; i < PL_COUNT(transfers); i++) {
        if (transfers[i].number == pl_arch_syscall_number(state))
            return &transfers[i];
    }
    return NULL;
}

bool pl_syscall_is_transfer(const pl_thread_state *state)
{
    return find_transfer(state);
}

struct piece {
    uint64_t proc_addr, size;
};

/* What is left, after `done` bytes, of the buffer that those end in. */
static struct piece next_piece(pid_t tid, const pl_thread_state *state, const struct transfer *transfer, uint64_t done)
{
    enum {
        TRANSFER_LIMIT = 0x7ffff000
    }; /* No call moves more. */
    struct piece pieces[IOV_MAX], given = {pl_arch_syscall_argument(state, transfer->buffer_argument),
                                           pl_arch_syscall_argument(state, transfer->buffer_argument + 1)};
    if (transfer->shape == MESSAGE &&
        !fetch(tid, given.proc_addr + offsetof(struct msghdr, msg_iov), &given, sizeof(given)))
        given.size = 0;
    size_t count = transfer->shape == BUFFER ? 1 : PL_MIN(given.size, PL_COUNT(pieces));
    pieces[0] = given;
    if (transfer->shape != BUFFER && !fetch(tid, given.proc_addr, pieces, count * sizeof(*pieces)))
        count = 0;
    uint64_t allowed = pl_excess(TRANSFER_LIMIT, done);
    for (size_t i = 0; i < count; done -= pieces[i++].size) {
        if (done < pieces[i].size)
            return (struct piece){pieces[i].proc_addr + done, PL_MIN(pieces[i].size - done, allowed)};
    }
    return (struct piece){0};
}

bool pl_syscall_stopped_short(pid_t tid, const pl_thread_state *state)
{
    const struct transfer *transfer = find_transfer(state);
    if (!transfer || !next_piece(tid, state, transfer, (uint64_t)pl_arch_syscall_result(state)).size)
        return false;
    int fd = (int)pl_arch_syscall_argument(state, 0);
    switch (transfer->number) {
    case SYS_getrandom:
        return true;
    case SYS_read: /* From anything else, a short read is ordinary. */
        return pl_descriptor_kind(tid, fd) == PL_DESCRIPTOR_ENDLESS;
    case SYS_recvfrom:
        if ((pl_arch_syscall_argument(state, 3) & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) != MSG_WAITALL)
            return false;
        break;
    default:
        break;
    }
    return pl_descriptor_kind(tid, fd) != PL_DESCRIPTOR_OTHER && pl_descriptor_blocks(tid, fd);
}

bool pl_syscall_prepare_rest(pid_t tid, pl_thread_state *state, uint64_t done)
{
    const struct transfer *transfer = find_transfer(state);
    struct piece piece = next_piece(tid, state, transfer, done);
    if (transfer->shape == MESSAGE) { /* Its flags move over, and it has no address. */
        pl_arch_set_syscall_argument(state, 3, pl_arch_syscall_argument(state, 2));
        pl_arch_set_syscall_argument(state, 4, 0);
        pl_arch_set_syscall_argument(state, 5, 0);
    }
    pl_arch_set_syscall_argument(state, transfer->buffer_argument, piece.proc_addr);
    pl_arch_set_syscall_argument(state, transfer->buffer_argument + 1, piece.size);
    pl_arch_reissue_syscall(state, transfer->rest_number);
    return piece.size;
}
