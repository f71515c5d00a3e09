/* syscalls KIND: makes calls that a tracer's stops are known to spoil, and fails if one doesn't end as it should. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#ifndef ROUNDS
#define ROUNDS 60
#endif

enum {
    BIG = 4 << 20
};
static unsigned char block[BIG];

/* Each wait is short and is ended by the peer, so many are entered just as a stop is requested. */
static void short_waits(void)
{
    int pair[2], poller = epoll_create1(0);
    char byte = 0;
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && !epoll_ctl(poller, EPOLL_CTL_ADD, pair[0], &event));
    CHECK(!setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60}, sizeof(struct timeval)));
    if (!fork()) {
        close(pair[0]);
        while (read(pair[1], &byte, 1) == 1 && write(pair[1], &byte, 1) == 1)
            continue;
        _exit(0);
    }
    for (int i = 0; i < 20000; i++) {
        SPIN_TURNS(5000);
        CHECK(write(pair[0], &byte, 1) == 1);
        CHECK(i % 2 || epoll_wait(poller, &event, 1, 60000) == 1);
        CHECK(read(pair[0], &byte, 1) == 1);
    }
}

/* Children end throughout a wait. Their signals are ignored, but they wake a thread that is traced. Prints how long
 * each wait took, but for waiting for a CPU. */
static void ignored_signals(void)
{
    for (int i = 1; i <= 20; i++) {
        if (!fork()) {
            usleep(i * 50000);
            _exit(0);
        }
    }
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    for (int i = 0; i < 2; i++) {
        double unqueued = unqueued_seconds(), began = seconds_on(CLOCK_MONOTONIC);
        CHECK(i ? sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 300000000}) < 0 && errno == EAGAIN
                : epoll_wait(epoll_create1(0), &event, 1, 300) == 0);
        CHECK(seconds_on(CLOCK_MONOTONIC) - began >= 0.299);
        printf("%f\n", unqueued_seconds() - unqueued);
    }
    while (wait(NULL) > 0)
        continue;
}

static void on_alarm(int number)
{
    (void)number;
}

/* A real signal must still do what it does. It repeats, since the first may come before the call. */
static void handled_signal(void)
{
    struct epoll_event event;
    int ends[2];
    CHECK(!pipe(ends) && !sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL));
    ualarm(100000, 100000);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 60000) < 0 && errno == EINTR);
    CHECK(write(ends[1], block, BIG) == fcntl(ends[1], F_GETPIPE_SZ));
}

static void big_reads(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < ROUNDS * 10; i++)
        CHECK(read(zeros, block, BIG) == BIG);
    for (int i = 0; i < ROUNDS / 4; i++)
        CHECK(getrandom(block, BIG, 0) == BIG);
}

static void big_writes(void)
{
    int pair[2], status;
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    for (size_t i = 0; i < BIG; i++)
        block[i] = (unsigned char)(i % 251);
    if (!fork()) {
        static unsigned char got[BIG];
        close(pair[0]);
        for (int i = 0; i < ROUNDS * 4; i++)
            CHECK(recv(pair[1], got, BIG, MSG_WAITALL) == BIG && !memcmp(got, block, BIG));
        _exit(0);
    }
    close(pair[1]);
    struct iovec parts[] = {{block, 1000}, {block + 1000, BIG / 2}, {block + 1000 + BIG / 2, BIG / 2 - 1000}};
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(write(pair[0], block, BIG) == BIG);
        CHECK(writev(pair[0], parts, 3) == BIG);
        CHECK(send(pair[0], block, BIG, 0) == BIG);
        CHECK(sendmsg(pair[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0) == BIG);
    }
    CHECK(wait(&status) > 0 && !status);
}

/* The reader leaves partway through. */
static void broken_pipe(void)
{
    int ends[2];
    CHECK(!pipe(ends) && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    if (!fork())
        _exit(read(ends[0], block, 1) != 1);
    close(ends[0]);
    CHECK(write(ends[1], block, BIG) > 0);
    CHECK(write(ends[1], block, BIG) < 0 && errno == EPIPE);
}

/* A child is still in one large write when its parent ends, and the recording with it. The write may then return
 * short, but must say truly how much it wrote. */
static void outlived(void)
{
    if (fork()) {
        usleep(200000);
        return;
    }
    if (!fork()) { /* Its ignored signal interrupts the write. */
        usleep(50000);
        _exit(0);
    }
    for (ssize_t done = 0, written; done < BIG; done += written)
        CHECK((written = write(STDOUT_FILENO, block + done, BIG - done)) > 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {{"short-waits", short_waits}, {"ignored-signals", ignored_signals}, {"handled-signal", handled_signal},
                 {"big-reads", big_reads},     {"big-writes", big_writes},           {"broken-pipe", broken_pipe},
                 {"outlived", outlived}};
    for (size_t i = 0; argc == 2 && i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (!strcmp(argv[1], kinds[i].name)) {
            kinds[i].run();
            return 0;
        }
    }
    return 2;
}
