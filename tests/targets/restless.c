/* restless steady|forks|execs: works in several threads and checks the results, until its input ends. It echoes each
 * byte of that. With "forks" it makes threads and runs programs all the while; with "execs", a thread other than the
 * first also runs this program anew every few milliseconds. */
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static char **arguments;

static NOINLINE void *add_up(void *limit)
{
    volatile uintptr_t sum = 0;
    for (uintptr_t i = 1; i <= (uintptr_t)limit; i++)
        sum += i;
    CHECK(sum == (uintptr_t)limit * ((uintptr_t)limit + 1) / 2);
    return limit;
}

/* Its stack outgrows perf's copy, so that engine traces it too. */
static void *work_deep(void *unused)
{
    volatile char room[80 << 10];
    for (size_t i = 0; i < sizeof(room); i += 1024)
        room[i] = 0;
    for (;; usleep(200))
        add_up((void *)300000);
    return unused;
}

static void *make_calls(void *unused)
{
    for (;; usleep(200)) {
        for (int i = 0; i < 1000; i++)
            CHECK(syscall(SYS_getpid) == getpid());
    }
    return unused;
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    /* The kernel refuses while another thread is in exec. */
    while (pthread_create(&thread, NULL, function, argument))
        usleep(100);
    return thread;
}

static void *make_threads(void *limit)
{
    for (void *result;;)
        CHECK(!pthread_join(start(add_up, limit), &result) && result == limit);
    return NULL;
}

static void *run_programs(void *unused)
{
    for (int status;;) {
        pid_t child = fork();
        if (!child) {
            execl(arguments[0], arguments[0], "child", NULL);
            _exit(1);
        }
        CHECK(child < 0 || (waitpid(child, &status, 0) == child && status == 7 << 8));
    }
    return unused;
}

static void *answer(void *unused)
{
    bool execs = !strcmp(arguments[1], "execs");
    for (char byte; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, execs ? 1 + gettid() % 8 : -1);) {
        if (read(STDIN_FILENO, &byte, 1) != 1)
            _exit(0);
        CHECK(write(STDOUT_FILENO, &byte, 1) == 1);
    }
    execv(arguments[0], arguments);
    CHECK(!"exec");
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    arguments = argv;
    if (!strcmp(argv[1], "child"))
        return add_up((void *)500000) ? 7 : 1;
    while (wait(NULL) > 0) /* What the last program left behind. */
        continue;
    for (int i = 0; i < 3; i++)
        start(work_deep, NULL);
    start(make_calls, NULL);
    if (strcmp(argv[1], "steady") != 0) {
        start(make_threads, (void *)200000);
        start(run_programs, NULL);
    }
    pthread_join(start(answer, NULL), NULL);
}
