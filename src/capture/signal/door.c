#include "capture/signal/door.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/signal/area.h"

/* A process speaks at once, unless it is kept from the CPU. Strangers mustn't use up our descriptors. */
#define PATIENCE_NS (30 * PL_SECOND)
enum {
    CALLER_LIMIT = 512
};

struct pl_error *pl_door_open(struct pl_door *door, struct pl_invitation *invitation)
{
    uint64_t drawn[2];
    *door = (struct pl_door){.fd = -1};
    if (getrandom(drawn, sizeof(drawn), 0) != sizeof(drawn))
        return pl_error_system(errno, "getrandom");
    invitation->door = drawn[0];
    invitation->secret = door->secret = drawn[1];
    invitation->uid = geteuid();

    struct sockaddr_un address;
    socklen_t size = pl_door_address(invitation->door, &address);
    door->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (door->fd < 0 || bind(door->fd, (struct sockaddr *)&address, size) || listen(door->fd, SOMAXCONN))
        return pl_error_system(errno, "can't listen on a Unix socket");
    return NULL;
}

void pl_door_close(struct pl_door *door)
{
    /* Those still outside must be told too, or they would write until their areas were full. */
    shutdown(door->fd, SHUT_RD);
    pl_door_answer(door);
    for (size_t i = 0; i < door->arrivals.count; i++)
        pl_area_close(door->arrivals.items[i].area);
    for (size_t i = 0; i < door->callers.count; i++)
        close(door->callers.items[i].fd);
    pl_close_cleanup(&door->fd);
    free(door->callers.items);
    free(door->arrivals.items);
}

/* Returns false if the caller has said nothing yet. */
static bool hear(struct pl_door *door, int fd)
{
    struct pl_arrival arrival = {0};
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&arrival.hello, sizeof(arrival.hello)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))}; /* The kernel closes any more than one. */
    ssize_t size = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return errno != EAGAIN;
    PL_AUTO_CLOSE int memory_fd = -1;
    if (control.head.cmsg_type == SCM_RIGHTS && control.head.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(&memory_fd, CMSG_DATA(&control.head), sizeof(int));

    struct ucred peer;
    if (size != sizeof(arrival.hello) || arrival.hello.secret != door->secret ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) || peer.pid <= 0)
        return true;
    arrival.pid = peer.pid;
    arrival.area = pl_area_map(memory_fd);
    if (arrival.area)
        PL_VEC_PUSH(&door->arrivals, arrival);
    return true;
}

/* Returns whether more may be waiting to be let in. */
static bool answer_some(struct pl_door *door, uint64_t now_ns)
{
    /* All are let in before any is heard, so a process's hello after its fork comes before that after its exec. */
    for (int fd;
         door->callers.count < CALLER_LIMIT && (fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;)
        PL_VEC_PUSH(&door->callers, (struct pl_caller){fd, now_ns});
    size_t count = door->callers.count;
    door->callers.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pl_caller caller = door->callers.items[i];
        if (hear(door, caller.fd) || now_ns - caller.since_ns > PATIENCE_NS || door->callers.count >= CALLER_LIMIT / 2)
            close(caller.fd);
        else
            door->callers.items[door->callers.count++] = caller;
    }
    return count == CALLER_LIMIT;
}

void pl_door_answer(struct pl_door *door)
{
    door->arrivals.count = 0;
    for (int round = 0; answer_some(door, pl_now_ns()) && round < SOMAXCONN / CALLER_LIMIT; round++)
        continue;
}
