/* Calls in known numbers, for `record --mode calls`. Each argument names a scene, and they run in order. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define UNCOUNTED __attribute__((no_instrument_function))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define REPEAT(times) for (long left = (times); left; left--)

static const char *program;
static volatile long sink;

KEEP static void leaf(void)
{
    NO_TAIL_CALL();
}

KEEP static long fib(int n)
{
    long result = n < 2 ? n : fib(n - 1) + fib(n - 2);
    __asm__ volatile("" : "+r"(result));
    return result;
}

static inline __attribute__((always_inline)) void inlined(void)
{
    leaf();
    NO_TAIL_CALL();
}

KEEP static void pong(int n);
KEEP static void ping(int n)
{
    if (n)
        pong(n - 1);
    NO_TAIL_CALL();
}

KEEP static void pong(int n)
{
    ping(n);
    NO_TAIL_CALL();
}

KEEP static void shapes(void)
{
    sink = fib(20 + (int)sink * 0);
    REPEAT(700)
    inlined();
    ping(50);
    NO_TAIL_CALL();
}

/* Its first call takes the library's longest path, with every kind of argument register in use. */
typedef double vector __attribute__((vector_size(16)));
KEEP double weigh(long a, long b, long c, long d, long e, long f, double g, double h, double i, double j, double k,
                  double l, vector m, vector n);
double weigh(long a, long b, long c, long d, long e, long f, double g, double h, double i, double j, double k, double l,
             vector m, vector n)
{
    return (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f) + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l +
           13 * m[0] + 14 * m[1] + 15 * n[0] + 16 * n[1];
}

UNCOUNTED static void arguments(void)
{
    __typeof__(weigh) *volatile call = weigh;
    REPEAT(2)
    {
        if (call(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, (vector){13, 14}, (vector){15, 16}) != 1496)
            abort();
    }
}

KEEP static void *worker(void *n)
{
    sink = fib((int)(long)n);
    return NULL;
}

UNCOUNTED static void run_threads(int count, long n)
{
    pthread_t threads[8];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, worker, (void *)n);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

KEEP static void in_family(void)
{
    REPEAT(1000000)
    leaf();
}

/* Parent and children count at once, along an edge that was known before the forks. */
UNCOUNTED static void family(void)
{
    in_family();
    for (int i = 0; i < 3; i++) {
        if (i == 1 ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork())
            continue;
        in_family();
        if (i == 2)
            execl(program, program, "member", NULL);
        _exit(0);
    }
    in_family();
    while (wait(NULL) > 0)
        continue;
}

KEEP static void load(const char *path, int times)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*entry)(void) = library ? (void (*)(void))dlsym(library, "entry") : NULL;
    if (!entry)
        abort();
    REPEAT(times)
    entry();
    printf("loaded_at=%p\n", (void *)entry);
    dlclose(library);
}

static volatile long handled;

KEEP static void on_either_side(void)
{
    leaf();
    NO_TAIL_CALL();
}

KEEP static void handler(int number)
{
    (void)number;
    on_either_side();
    handled++;
}

/* The handler shares a counter with the code that it interrupts. */
UNCOUNTED static void signals(void)
{
    long calls = 0;
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (; handled < 200; calls++)
        on_either_side();
    signal(SIGALRM, SIG_IGN);
    printf("handled=%ld\neither_side=%ld\n", handled, calls + handled);
}

UNCOUNTED static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

KEEP static void work(long steps)
{
    REPEAT(steps)
    sink += left;
}

/* Each goes on until it has had its CPU time. */
#define CALLER(name, call, batch, until_ns) \
    KEEP static void name(void) \
    { \
        long calls = 0, began_ns = cpu_ns(); \
        for (; cpu_ns() - began_ns < (until_ns); calls += (batch)) { \
            REPEAT(batch) \
            (call); \
        } \
        printf(#name "_calls=%ld\n" #name "_ns=%ld\n", calls, cpu_ns() - began_ns); \
    }
CALLER(often, work(1000), 500, 40000000)
CALLER(seldom, work(5000000), 1, 360000000)
CALLER(tiny, leaf(), 100000, 200000000)

UNCOUNTED static void check_timer(void)
{
    struct itimerval timer;
    struct sigaction action;
    if (getitimer(ITIMER_PROF, &timer) || timer.it_interval.tv_usec || sigaction(SIGPROF, NULL, &action) ||
        action.sa_handler != SIG_DFL)
        abort();
}

#define SCENE(name) if (!strcmp(*argv, name))

int main(int argc, char **argv)
{
    (void)argc;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (program = *argv++; *argv; argv++) {
        SCENE("no_timer") check_timer();
        SCENE("shapes") shapes();
        SCENE("arguments") arguments();
        SCENE("fib") sink = fib(35);
        SCENE("threads") run_threads(8, strtol(argv[1], NULL, 10));
        SCENE("crowd") REPEAT(300) run_threads(4, 3);
        SCENE("family") family();
        SCENE("member") in_family();
        SCENE("load") load(argv[1], (int)strtol(argv[2], NULL, 10));
        SCENE("signals") signals();
        SCENE("split") often(), seldom();
        SCENE("tiny") tiny();
        SCENE("_exit") _exit(3);
        SCENE("crash") raise(SIGSEGV);
        SCENE("kill") raise(SIGKILL);
    }
    return 0;
}
