/* Polls for each job to be done, and sleeps far longer between looks than a job takes. */
#include <stdio.h>
#include <unistd.h>

enum {
    JOBS = 25
};

static int is_done(int *looks)
{
    return ++*looks % 3 == 0;
}

static void await_job(int *looks)
{
    while (!is_done(looks))
        usleep(10000);
}

int main(void)
{
    int looks = 0;
    for (int job = 0; job < JOBS; job++)
        await_job(&looks);
    printf("%d jobs\n", JOBS);
    return 0;
}
