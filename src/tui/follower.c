#include "tui/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define READ_EVERY_NS (400 * PL_MS)
enum {
    BUSY_ONE_IN = 10 /* The share of one CPU that readings may take. */
};

struct pl_follower {
    int fd;
    char *path; /* Of the descriptor. */
    pl_follower_load *load;
    const void *self;
    off_t size;
    uint64_t began_ns, began_cpu_ns, due_ns;

    bool is_reading; /* The rest is then the thread's. */
    pthread_t thread;
    struct pl_profile *profile;
    const struct pl_metric *metric;
    struct pl_error *err;
};

struct pl_error *pl_follower_open(const char *path, pl_follower_load *load, const void *self, struct pl_follower **out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pl_error_system(errno, "can't read %s", path);
    *out = PL_NEW(struct pl_follower);
    **out = (struct pl_follower){fd, pl_sprintf("/proc/self/fd/%d", fd), load, self};
    return NULL;
}

void pl_follower_close(struct pl_follower *follower)
{
    if (!follower)
        return;
    if (follower->is_reading)
        pthread_join(follower->thread, NULL);
    pl_profile_free(follower->profile);
    pl_error_free(follower->err);
    close(follower->fd);
    free(follower->path);
    free(follower);
}

static void *read_all(void *context)
{
    struct pl_follower *follower = context;
    follower->err = follower->load(follower->self, follower->path, &follower->profile, &follower->metric);
    return NULL;
}

struct pl_error *pl_follower_take(struct pl_follower *follower, bool is_last, struct pl_profile **out,
                                  const struct pl_metric **metric)
{
    if (follower->is_reading) {
        if (pthread_tryjoin_np(follower->thread, NULL))
            return NULL;
        follower->is_reading = false;
        *out = PL_MOVE(follower->profile);
        *metric = follower->metric;
        return PL_MOVE(follower->err);
    }
    struct stat file;
    if ((!is_last && pl_now_ns() < follower->due_ns) || fstat(follower->fd, &file) || file.st_size == follower->size)
        return NULL;
    follower->size = file.st_size;
    follower->began_ns = pl_now_ns();
    follower->began_cpu_ns = pl_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    int number = pthread_create(&follower->thread, NULL, read_all, follower);
    follower->is_reading = !number;
    return number ? pl_error_system(number, "can't start a thread") : NULL;
}

void pl_follower_rest(struct pl_follower *follower)
{
    uint64_t cost_ns = pl_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - follower->began_cpu_ns;
    follower->due_ns = follower->began_ns + PL_MAX(READ_EVERY_NS, BUSY_ONE_IN * cost_ns);
}

bool pl_follower_is_reading(const struct pl_follower *follower)
{
    return follower->is_reading;
}
