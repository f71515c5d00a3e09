/* threads COUNT SECONDS: the threads start together, and each is busy for that long in one of eight functions. */
#include <pthread.h>

#include "work.h"

static pthread_barrier_t start;
static double seconds;

#define WORKER(name) \
    NOINLINE static void *name(void *unused) \
    { \
        pthread_setname_np(pthread_self(), #name); \
        pthread_barrier_wait(&start); \
        SPIN(seconds); \
        return unused; \
    }
WORKER(worker_0)
WORKER(worker_1)
WORKER(worker_2)
WORKER(worker_3)
WORKER(worker_4)
WORKER(worker_5)
WORKER(worker_6)
WORKER(worker_7)

int main(int argc, char **argv)
{
    void *(*const workers[])(void *) = {worker_0, worker_1, worker_2, worker_3, worker_4, worker_5, worker_6, worker_7};
    static pthread_t threads[1000];
    CHECK(argc == 3);
    long count = strtol(argv[1], NULL, 10);
    seconds = strtod(argv[2], NULL);
    CHECK(count <= 1000 && !pthread_barrier_init(&start, NULL, (unsigned)count));
    for (long i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], NULL, workers[i % 8], NULL));
    puts("ready");
    fflush(stdout);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
