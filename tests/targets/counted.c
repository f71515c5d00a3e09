/* Work of a known number of instructions. Each letter of the first argument is a step. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static NOINLINE void *unit(void *unused)
{
    __asm__ volatile(".rept 1000\nnop\n.endr"); /* LINE: thousand */
    return unused;
}

static NOINLINE void tuned(void)
{
    __asm__ volatile("nop");
#ifdef ONE_MORE
    __asm__ volatile("nop");
#endif
}

static NOINLINE int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

/* Every read is of another line, and they are too many for the first cache. */
static NOINLINE void stride(void)
{
    static volatile char lines[4096][64];
    for (int i = 0; i < 3 * 4096; i++)
        (void)lines[i % 4096][0];
}

int main(int argc, char **argv)
{
    tuned();
    for (char *step = argc > 1 ? argv[1] : ""; *step; step++) {
        pthread_t thread;
        pid_t child;
        switch (*step) {
        case 'u':
            unit(NULL);
            break;
        case 'r':
            fib(15);
            break;
        case 'm':
            stride();
            break;
        case 't':
            pthread_create(&thread, NULL, unit, NULL);
            pthread_join(thread, NULL);
            break;
        case 'f':
            if (!fork())
                _exit(unit(NULL) != NULL);
            wait(NULL);
            break;
        case 's':
            posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "u", NULL}, environ);
            wait(NULL);
            break;
        case 'o': /* The rest is an orphan's. */
            child = getpid();
            if (fork())
                return 0;
            while (getppid() == child)
                usleep(1000);
            break;
        case 'e':
            execv(argv[0], (char *[]){argv[0], step + 1, NULL});
            return 1;
        case 'p':
            printf("%d\n", getpid());
            break;
        case 'w':
            puts("waiting");
            fflush(stdout);
            pause();
            break;
        case 'c':
            *(volatile int *)(long)argc = 0;
            break;
        default:
            puts("out");
            fputs("err\n", stderr);
            return *step - '0';
        }
    }
    return 0;
}
