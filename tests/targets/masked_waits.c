/* masked_waits ROUNDS: short waits that alternate with computing, in the calls that change the signal mask or take
 * signals. All signals are blocked in between, so a profiler's would be pending as each wait begins. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "work.h"

static const struct timespec brief = {.tv_nsec = 10000};
static volatile sig_atomic_t alarms;
static long rounds;

static void on_alarm(int number)
{
    alarms += number == SIGALRM;
}

NOINLINE static void compute(void)
{
    SPIN_TURNS(10000);
}

static void set_alarm(void)
{
    alarms = 0;
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 10}, NULL));
}

#define CHECK_FULL_WAIT(condition) \
    do { \
        compute(); \
        double began_ = seconds_on(CLOCK_MONOTONIC); \
        CHECK(condition); \
        CHECK(seconds_on(CLOCK_MONOTONIC) - began_ > 9e-6); \
    } while (0)

/* The program's own signal ends the wait, and its handler must have run by then. */
#define CHECK_INTERRUPTED(call) CHECK_FULL_WAIT((set_alarm(), (call) < 0 && errno == EINTR && alarms == 1))

static void *wait_in_every_way(void *all)
{
    sigset_t none;
    sigemptyset(&none);
    int signals = signalfd(-1, all, 0), poller = epoll_create1(0), number;
    struct epoll_event event;
    struct signalfd_siginfo info;
    for (long round = 0; round < rounds; round++) {
        CHECK_FULL_WAIT(!ppoll(NULL, 0, &brief, &none));
        CHECK_FULL_WAIT(!pselect(0, NULL, NULL, NULL, &brief, &none));
        CHECK_FULL_WAIT(sigtimedwait(all, NULL, &brief) < 0 && errno == EAGAIN);
        CHECK_INTERRUPTED(sigsuspend(&none));
        CHECK_INTERRUPTED(ppoll(NULL, 0, NULL, &none));
        CHECK_INTERRUPTED(pselect(0, NULL, NULL, NULL, NULL, &none));
        CHECK_INTERRUPTED(epoll_pwait(poller, &event, 1, -1, &none));
        CHECK_FULL_WAIT((set_alarm(), !sigwait(all, &number) && number == SIGALRM));
        CHECK_FULL_WAIT((set_alarm(), read(signals, &info, sizeof(info)) > 0 && info.ssi_signo == SIGALRM));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(argc == 2 && signal(SIGALRM, on_alarm) != SIG_ERR && !sigprocmask(SIG_SETMASK, &all, NULL));
    rounds = strtol(argv[1], NULL, 10);
    prctl(PR_SET_TIMERSLACK, 1);
    wait_in_every_way(&all);
    pthread_t thread; /* With a second thread, libc makes the calls by other code. */
    CHECK(!pthread_create(&thread, NULL, wait_in_every_way, &all) && !pthread_join(thread, NULL));
    return 0;
}
