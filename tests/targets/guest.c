/* What a program may notice of the library of heap mode, and that of the program. */
#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static void *volatile block;

/* A thread's first allocation is made by its child. */
static void *allocate_after_child(void *unused)
{
    pid_t child = vfork();
    if (!child) {
        block = malloc(1000000); // NOLINT(clang-analyzer-unix.Vfork): allocating there is the point.
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    feclearexcept(FE_ALL_EXCEPT);
    block = malloc(1000000);
    CHECK(!fetestexcept(FE_ALL_EXCEPT));
    dprintf(1, "%d\n", gettid());
    return unused;
}

int main(void)
{
    pthread_t thread;
    allocate_after_child(NULL);
    CHECK(!pthread_create(&thread, NULL, allocate_after_child, NULL) && !pthread_join(thread, NULL));
    return 0;
}
