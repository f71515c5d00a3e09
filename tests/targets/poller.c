/* poller KIND ROUNDS: polls the clock, as work on deadlines does, and waits after each stretch. It fails if a wait is
 * interrupted or ends early. `guarded` takes libc's waits by turns; `stdio` and `bare` wait where no wrapper can see.
 * `locked` waits for a mutex, polls, and then writes a byte. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum {
    WAIT_MS = 1,
    BLOCK_SIZE = 1 << 20
};

static int quiet_socket, epoll, drained_pipe;
static sem_t never;
static FILE *stream;

NOINLINE static void poll_clock(double seconds)
{
    for (double until = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < until;)
        continue;
}

static struct timespec soon(void)
{
    double at = seconds_on(CLOCK_REALTIME) + WAIT_MS * 1.01e-3;
    return (struct timespec){(time_t)at, (long)((at - (double)(time_t)at) * 1e9)};
}

NOINLINE static void wait_in_libc(long turn)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec span = {0, WAIT_MS * 1000000L};
    double began = seconds_on(CLOCK_MONOTONIC);
    struct timespec until = soon();
    switch (turn % 8) {
    case 0:
        CHECK(!epoll_wait(epoll, &(struct epoll_event){0}, 1, WAIT_MS));
        break;
    case 1:
        CHECK(!poll(NULL, 0, WAIT_MS));
        break;
    case 2:
        CHECK(!select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_MS * 1000L}));
        break;
    case 3:
        CHECK(!nanosleep(&span, NULL));
        break;
    case 4:
        CHECK(sem_timedwait(&never, &until) && errno == ETIMEDOUT);
        break;
    case 5:
        CHECK(!syscall(SYS_nanosleep, &span, NULL));
        break;
    case 6:
        pthread_mutex_lock(&mutex);
        CHECK(pthread_cond_timedwait(&condition, &mutex, &until) == ETIMEDOUT);
        pthread_mutex_unlock(&mutex);
        break;
    default:
        CHECK(read(quiet_socket, &(char){0}, 1) < 0 && errno == EAGAIN);
        return; /* Its timeout goes by ticks, and may be short without us. */
    }
    CHECK(seconds_on(CLOCK_MONOTONIC) - began >= WAIT_MS * 1e-3);
}

static void wait_bare(void)
{
    struct timespec span = {0, 10000000};
#if defined(__aarch64__)
    register long result __asm__("x0");
    __asm__ volatile("mov x0, %1; mov x1, #0; mov x8, %2; svc #0"
                     : "=&r"(result)
                     : "r"(&span), "i"(SYS_nanosleep)
                     : "x1", "x8", "memory");
#else
    long result;
    __asm__ volatile("mov %3, %%eax; syscall"
                     : "=a"(result)
                     : "D"(&span), "S"(0L), "i"(SYS_nanosleep)
                     : "rcx", "r11", "memory");
#endif
    CHECK(!result);
}

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;

static void *hold_lock(void *nothing)
{
    for (;; usleep(100)) {
        pthread_mutex_lock(&contended);
        usleep(6000);
        pthread_mutex_unlock(&contended);
    }
    return nothing;
}

NOINLINE static void work_after_lock(void)
{
    usleep(300);
    pthread_mutex_lock(&contended);
    pthread_mutex_unlock(&contended);
    poll_clock(0.002);
    CHECK(write(drained_pipe, "", 1) == 1);
}

static void start_draining(void)
{
    int ends[2];
    CHECK(!pipe(ends));
    if (!fork()) {
        static char bytes[4096];
        close(ends[1]);
        while (read(ends[0], bytes, sizeof(bytes)) > 0)
            continue;
        _exit(0);
    }
    drained_pipe = ends[1];
}

int main(int argc, char **argv)
{
    static char block[BLOCK_SIZE];
    int pair[2];
    CHECK(argc == 3 && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && !sem_init(&never, 0, 0));
    quiet_socket = pair[0];
    struct timeval timeout = {0, strcmp(argv[1], "stdio") ? WAIT_MS * 1000L : 20000};
    CHECK(!setsockopt(quiet_socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
    CHECK((epoll = epoll_create1(0)) >= 0 && (stream = fdopen(quiet_socket, "r")));
    start_draining();
    CHECK(strcmp(argv[1], "locked") != 0 || !pthread_create(&(pthread_t){0}, NULL, hold_lock, NULL));

    FOR_CPU_SECONDS (0.05)
        poll_clock(0.001);
    for (long turn = 0, rounds = strtol(argv[2], NULL, 10); turn < rounds; turn++) {
        poll_clock(0.0005);
        if (!strcmp(argv[1], "bare")) {
            wait_bare();
        } else if (!strcmp(argv[1], "locked")) {
            work_after_lock();
        } else if (!strcmp(argv[1], "stdio")) {
            CHECK(fgetc(stream) == EOF && errno == EAGAIN);
            clearerr(stream);
        } else {
            wait_in_libc(turn);
            CHECK(turn % 16 || write(drained_pipe, block, sizeof(block)) == sizeof(block));
        }
    }
    close(drained_pipe);
    wait(NULL);
    /* A second timer of this thread's shows that the fine one was in use. */
    return system("grep -c ^ID: /proc/$PPID/timers");
}
