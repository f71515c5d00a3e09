#include "base/both.h"

#include <pthread.h>

static void *run(void *argument)
{
    const struct pl_work *work = argument;
    work->run(work->self);
    return NULL;
}

void pl_run_both(struct pl_work first, struct pl_work second)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, &second);
    run(&first);
    if (failure)
        run(&second);
    else
        pthread_join(thread, NULL);
}
