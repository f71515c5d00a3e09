/* Waits that must run out just as asked. Any that fails, or ends early, ends the program with status 99. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "work.h"

struct tools {
    int set, ends[2];
    sem_t never;
};

static struct timespec timespec_of(double seconds)
{
    return (struct timespec){(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
}

/* Each returns 0 if the wait ran out. */

NOINLINE int in_epoll_wait(struct tools *tools, int ms)
{
    struct epoll_event event;
    return epoll_wait(tools->set, &event, 1, ms) != 0;
}

NOINLINE int in_poll(struct tools *tools, int ms)
{
    return poll(&(struct pollfd){tools->ends[0], POLLIN, 0}, 1, ms) != 0;
}

NOINLINE int in_nanosleep(struct tools *tools, int ms)
{
    (void)tools;
    return nanosleep(&(struct timespec){0, ms * 1000000L}, NULL) != 0;
}

NOINLINE int in_select(struct tools *tools, int ms)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(tools->ends[0], &set);
    return select(tools->ends[0] + 1, &set, NULL, NULL, &(struct timeval){0, ms * 1000L}) != 0;
}

NOINLINE int in_sem_timedwait(struct tools *tools, int ms)
{
    struct timespec until = timespec_of(seconds_on(CLOCK_REALTIME) + ms / 1e3 + 1e-6);
    return !sem_timedwait(&tools->never, &until) || errno != ETIMEDOUT;
}

NOINLINE int in_socket_read(struct tools *tools, int ms)
{
    char byte;
    struct timeval timeout = {0, ms * 1000L};
    CHECK(!setsockopt(tools->ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
    return recv(tools->ends[0], &byte, 1, 0) >= 0 || errno != EAGAIN;
}

static int (*const kinds[])(struct tools *, int) = {in_epoll_wait, in_poll,          in_nanosleep,
                                                    in_select,     in_sem_timedwait, in_socket_read};
enum {
    KINDS = sizeof(kinds) / sizeof(*kinds),
    SOCKET_KIND = KINDS - 1,
    THREADS = 50,
};

static void open_tools(struct tools *tools)
{
    tools->set = epoll_create1(0);
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, tools->ends) && !sem_init(&tools->never, 0, 0));
    CHECK(!epoll_ctl(tools->set, EPOLL_CTL_ADD, tools->ends[0], &(struct epoll_event){EPOLLIN}));
}

/* Returns by how much it was late. With `retries`, it starts over after EINTR with the whole timeout. */
NOINLINE double wait_once(struct tools *tools, int kind, int ms, int retries)
{
    double began = seconds_on(CLOCK_MONOTONIC);
    while (kinds[kind](tools, ms))
        CHECK(retries && errno == EINTR);
    double late = seconds_on(CLOCK_MONOTONIC) - began - ms / 1e3;
    CHECK(late >= 0 || kind == SOCKET_KIND); /* The kernel counts that one in ticks, and they can come in a rush. */
    return late;
}

static long waits_each;
static double *lateness[KINDS];

static void *alternate(void *index)
{
    struct tools tools;
    open_tools(&tools);
    for (long i = 0; i < waits_each; i++) {
        for (int kind = 0; kind < KINDS; kind++) {
            SPIN_TURNS(2000 + i % 7 * 2000);
            lateness[kind][(long)index * waits_each + i] = wait_once(&tools, kind, 1, 0);
        }
    }
    return NULL;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints, for each kind, how late the wait at each hundredth was, in seconds. */
static void many_short(long waits)
{
    pthread_t threads[THREADS];
    waits_each = waits / THREADS / KINDS + 1;
    size_t count = (size_t)(waits_each * THREADS);
    for (int kind = 0; kind < KINDS; kind++)
        CHECK(lateness[kind] = calloc(count, sizeof(double)));
    for (long i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, alternate, (void *)i));
    for (long i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    for (int kind = 0; kind < KINDS; kind++) {
        qsort(lateness[kind], count, sizeof(double), by_value);
        for (size_t i = 0; i <= 100; i++)
            printf("%.6f%c", lateness[kind][(count - 1) * i / 100], i < 100 ? ' ' : '\n');
    }
}

/* Prints how late each was, but for waiting for a CPU. */
static void few_long(void)
{
    struct tools tools;
    open_tools(&tools);
    for (int i = 0; i < 6; i++) {
        SPIN(0.01);
        double began = unqueued_seconds();
        wait_once(&tools, i / 2, 200, i % 2);
        printf("%.6f\n", unqueued_seconds() - began - 0.2);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        many_short(atol(argv[1]));
    else
        few_long();
    return 0;
}
