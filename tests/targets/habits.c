/* habits KIND: does what is known to upset a preloaded profiler, and then works in `busy`. It fails if anything
 * goes otherwise than it would alone. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

enum {
    PAGE = 4 << 10,
    NOBODY = 65534
};
static atomic_int events;

NOINLINE static void busy(void)
{
    errno = EDOM;
    SPIN(0.25);
    CHECK(errno == EDOM);
}

static void *busy_thread(void *unused)
{
    busy();
    return unused;
}

static void in_thread(const pthread_attr_t *attributes)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, attributes, busy_thread, NULL) && !pthread_join(thread, NULL));
}

static void in_child(void)
{
    int status;
    if (!fork()) {
        busy();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && !status);
}

static void count_event(int number)
{
    events += number == SIGPROF ? 1 : 1000;
}

static void own_profiler(void)
{
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        signal(number, count_event);
    signal(SIGPROF, count_event);
    CHECK(!setitimer(ITIMER_PROF, &(struct itimerval){{0, 25000}, {0, 25000}}, NULL));
    busy();
    CHECK(events >= 3 && events <= 20); /* About 10: none of ours, and its own still come. */
}

static void blocks_signals(void)
{
    sigset_t all;
    memset(&all, 0xff, sizeof(all));
    CHECK(!pthread_sigmask(SIG_SETMASK, &all, NULL));
    in_thread(NULL);
}

static void resets_handlers(void)
{
    static const long default_action[4];
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_DFL);
        syscall(SYS_rt_sigaction, number, default_action, NULL, 8);
    }
    busy();
}

static void closes_descriptors(void)
{
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    in_child();
    CHECK(open("/dev/null", O_RDONLY) == 0);
}

static void changes_user(void)
{
    CHECK(!chroot(".") && !setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
    in_child();
}

static void count_cleanup(void *unused)
{
    (void)unused;
    events++;
}

static void *await_cancel(void *spins)
{
    pthread_cleanup_push(count_cleanup, NULL);
    pthread_setcanceltype(spins ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED, NULL);
    events++;
    for (;;) {
        if (!spins)
            pause();
    }
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancels_threads(void)
{
    for (long i = 0; i < 4; i++) {
        pthread_t thread;
        void *result;
        CHECK(!pthread_create(&thread, NULL, await_cancel, (void *)(i % 2)));
        while (events == 2 * i)
            usleep(100);
        CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
        CHECK(events == 2 * i + 2);
    }
    busy();
}

static int busy_c11_thread(void *unused)
{
    busy();
    return unused ? 0 : 7;
}

static void c11_threads(void)
{
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, busy_c11_thread, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == 7);
}

static void small_thread(void)
{
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    in_thread(&attributes);
}

/* Too small for a signal's frame, with nothing readable on either side. */
static stack_t tiny_stack(size_t size)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && !mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE));
    return (stack_t){.ss_sp = pages + PAGE, .ss_size = size};
}

static void small_coroutine(void)
{
    ucontext_t outside, inside;
    cpu_seconds(); /* Binding these takes more stack than there will be. */
    errno = 0;
    CHECK(!getcontext(&inside));
    inside.uc_stack = tiny_stack(1024);
    inside.uc_link = &outside;
    makecontext(&inside, busy, 0);
    CHECK(!swapcontext(&outside, &inside));
}

static void small_signal_stack(void)
{
    stack_t own = tiny_stack(2048), seen;
    CHECK(!sigaltstack(&own, &seen) && seen.ss_flags == SS_DISABLE);
    busy();
    CHECK(!sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &seen) && seen.ss_sp == own.ss_sp && !seen.ss_flags);
    CHECK(!sigaltstack(NULL, &seen) && seen.ss_flags == SS_DISABLE);
}

/* As long again goes to system calls that each span many ticks. */
NOINLINE static void in_long_calls(void)
{
    static char block[8 << 20];
    double began = cpu_seconds();
    FOR_CPU_SECONDS (0.25)
        CHECK(getrandom(block, sizeof(block), 0) == sizeof(block));
    printf("%f\n", cpu_seconds() - began);
}

static void long_calls(void)
{
    in_long_calls();
    busy();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {
        {"none", busy},
        {"own-profiler", own_profiler},
        {"blocks-signals", blocks_signals},
        {"resets-handlers", resets_handlers},
        {"closes-descriptors", closes_descriptors},
        {"changes-user", changes_user},
        {"cancels-threads", cancels_threads},
        {"c11-threads", c11_threads},
        {"small-thread", small_thread},
        {"small-coroutine", small_coroutine},
        {"small-signal-stack", small_signal_stack},
        {"long-calls", long_calls},
    };
    for (size_t i = 0; argc == 2 && i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (!strcmp(argv[1], kinds[i].name)) {
            kinds[i].run();
            return 0;
        }
    }
    return 2;
}
