/* Programs that wait. Each prints how long its parts really took, in nanoseconds, as NAME=TIME; unless it says
 * otherwise, less their waits for a CPU. Arguments after the fourth are for running it again by exec. */
#include <alloca.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

#define TIMED(total, call) \
    do { \
        double began_ = unqueued_seconds(); \
        call; \
        (total) += unqueued_seconds() - began_; \
    } while (0)

static void tell(const char *name, double seconds)
{
    printf("%s=%.0f\n", name, seconds * 1e9);
}

static pthread_t start(void *(*run)(void *), const char *name)
{
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 128 << 10));
    CHECK(!pthread_create(&thread, &attributes, run, NULL));
    pthread_setname_np(thread, name);
    return thread;
}

/* Both ends of a TCP connection on loopback. */
static void connect_pair(int ends[2])
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1));
    CHECK(!getsockname(listener, (struct sockaddr *)&address, &size));
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!connect(ends[0], (struct sockaddr *)&address, size));
    ends[1] = accept(listener, NULL, NULL);
}

/* ---- mix ROUNDS UNIT_US: the main thread sleeps, waits for a lock and a socket, and computes, as 4:3:2:1 ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, taken;
static int connection[2];
static useconds_t unit_us;

NOINLINE void nap(void)
{
    CHECK(!usleep(4 * unit_us));
    KEEP_FRAME();
}

NOINLINE void take_lock(void)
{
    CHECK(!pthread_mutex_lock(&mutex));
    CHECK(!pthread_mutex_unlock(&mutex));
}

NOINLINE void await_reply(void)
{
    char byte = 0;
    CHECK(write(connection[0], &byte, 1) == 1 && read(connection[0], &byte, 1) == 1);
}

NOINLINE void compute(double seconds)
{
    for (double until = now() + seconds; now() < until;)
        SPIN_TURNS(5000);
}

NOINLINE void doze_with_lock(void)
{
    CHECK(!usleep(3 * unit_us));
    KEEP_FRAME();
}

static void *partner(void *unused)
{
    for (char byte;;) {
        CHECK(!sem_wait(&asked) && !pthread_mutex_lock(&mutex) && !sem_post(&taken));
        doze_with_lock();
        CHECK(!pthread_mutex_unlock(&mutex) && read(connection[1], &byte, 1) == 1 && !usleep(2 * unit_us));
        CHECK(write(connection[1], &byte, 1) == 1);
    }
    return unused;
}

NOINLINE void mix(int rounds)
{
    double napped = 0, locked = 0, awaited = 0, computed = 0, began = now();
    connect_pair(connection);
    CHECK(!sem_init(&asked, 0, 0) && !sem_init(&taken, 0, 0));
    start(partner, "partner");
    for (int i = 0; i < rounds; i++) {
        TIMED(napped, nap());
        CHECK(!sem_post(&asked) && !sem_wait(&taken));
        TIMED(locked, take_lock());
        TIMED(awaited, await_reply());
        TIMED(computed, compute(unit_us / 1e6));
    }
    tell("nap", napped);
    tell("take_lock", locked);
    tell("await_reply", awaited);
    tell("compute", computed);
    tell("elapsed", now() - began); /* All told. */
}

/* ---- holder ROUNDS UNIT_US: one thread computes with a lock and without, and another needs it ---- */

NOINLINE void work_with_lock(void)
{
    compute(unit_us / 1e6);
    KEEP_FRAME();
}

NOINLINE void work_without_lock(void)
{
    compute(unit_us * 1.001 / 1e6);
    KEEP_FRAME();
}

static void *hog(void *unused)
{
    for (;;) {
        CHECK(!pthread_mutex_lock(&mutex) && !sem_post(&taken));
        work_with_lock();
        CHECK(!pthread_mutex_unlock(&mutex));
        work_without_lock();
    }
    return unused;
}

NOINLINE void need_lock(int rounds)
{
    CHECK(!sem_init(&taken, 0, 0));
    start(hog, "hog");
    for (int i = 0; i < rounds; i++) {
        CHECK(!sem_wait(&taken));
        take_lock();
    }
}

/* ---- kinds: a tenth of a second or so in each kind of wait ---- */

enum {
    KIND_MS = 100
};

#define KIND(name) NOINLINE void name(void)

static void *leave_soon(void *unused)
{
    usleep(KIND_MS * 1000);
    return unused;
}

KIND(read_pipe)
{
    int ends[2];
    char byte;
    CHECK(!pipe(ends));
    if (!fork())
        _exit(usleep(KIND_MS * 1000));
    CHECK(!close(ends[1]) && read(ends[0], &byte, 1) == 0 && wait(NULL) > 0);
}

KIND(wait_for_child)
{
    if (!fork())
        _exit(usleep(KIND_MS * 1000));
    CHECK(wait(NULL) > 0);
}

KIND(join_thread)
{
    CHECK(!pthread_join(start(leave_soon, "brief"), NULL));
}

KIND(poll_nothing)
{
    CHECK(!poll(NULL, 0, KIND_MS));
}

KIND(poll_socket)
{
    CHECK(!poll(&(struct pollfd){connection[0], POLLIN, 0}, 1, KIND_MS));
}

KIND(select_pipe)
{
    int ends[2];
    fd_set set;
    CHECK(!pipe(ends));
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    CHECK(!select(ends[0] + 1, &set, NULL, NULL, &(struct timeval){0, KIND_MS * 1000L}));
}

KIND(epoll_socket)
{
    int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, connection[0], &event) && !epoll_wait(set, &event, 1, KIND_MS));
}

KIND(lock_file)
{
    int ours = open("lock", O_CREAT | O_RDWR, 0600), theirs = open("lock", O_RDWR);
    CHECK(!flock(theirs, LOCK_EX));
    if (!fork())
        _exit(usleep(KIND_MS * 1000));
    CHECK(!close(theirs) && !flock(ours, LOCK_EX) && wait(NULL) > 0);
}

KIND(sync_file)
{
    static char block[64 << 10];
    int fd = open("data", O_CREAT | O_WRONLY, 0600);
    for (double until = now() + 2e-3 * KIND_MS; now() < until;)
        CHECK(pwrite(fd, block, sizeof(block), 0) == sizeof(block) && !fsync(fd));
}

#define TELL(kind) \
    do { \
        double took = 0; \
        TIMED(took, kind()); \
        tell(#kind, took); \
    } while (0)

NOINLINE void kinds(void)
{
    connect_pair(connection);
    TELL(read_pipe);
    TELL(wait_for_child);
    TELL(join_thread);
    TELL(poll_nothing);
    TELL(poll_socket);
    TELL(select_pipe);
    TELL(epoll_socket);
    TELL(lock_file);
    sync_file();
    KEEP_FRAME();
}

/* ---- brood CHILDREN: wait4 marks its caller as asleep, and only then goes through all the children ---- */

NOINLINE void brood(int children)
{
    int ends[2];
    char byte;
    CHECK(!pipe(ends));
    for (int i = 0; i < children; i++) {
        if (!fork())
            _exit(close(ends[1]) || read(ends[0], &byte, 1));
    }
    CHECK(!usleep(400000));         /* The watch then leaves them alone. */
    for (int i = 0; i < 100; i++) { /* Enough to outweigh the brief waits among the forks and exits. */
        if (!fork())
            _exit(usleep(25000));
        CHECK(wait(NULL) > 0);
    }
    CHECK(!close(ends[1]));
    while (wait(NULL) > 0)
        continue;
}

/* ---- frames: waits under frames whose size the code doesn't state, with stale frames left inside them ---- */

NOINLINE void variable_frame(size_t size, int ms)
{
    volatile char *room = alloca(size);
    room[0] = 0;
    CHECK(!poll(NULL, 0, ms));
}

NOINLINE void fixed_frame(int ms)
{
    volatile char room[3000];
    room[0] = 0;
    CHECK(!poll(NULL, 0, ms));
}

NOINLINE void aligned_frame(size_t size, int ms)
{
    _Alignas(128) volatile char room[200];
    volatile char *more = alloca(size);
    room[0] = more[0] = 0;
    CHECK(!poll(NULL, 0, ms));
}

NOINLINE void decoy(int depth)
{
    if (depth)
        decoy(depth - 1);
    variable_frame(16, 0);
    fixed_frame(0);
    aligned_frame(16, 0);
    KEEP_FRAME();
}

NOINLINE void frames(size_t size)
{
    void (*volatile through_pointer)(size_t, int) = variable_frame;
    decoy(20);
    variable_frame(size, 60);
    decoy(20);
    fixed_frame(60);
    decoy(20);
    aligned_frame(size, 60);
    decoy(20);
    through_pointer(size, 60);
    KEEP_FRAME();
}

/* ---- pool THREADS SECONDS HOW: parked threads beside a busy one. Half way, one of them gets a job. ---- */

static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static int job_pipe[2];
static const char *how;

NOINLINE void park(void)
{
    char byte;
    if (!strcmp(how, "pipe"))
        CHECK(read(job_pipe[0], &byte, 1) == 1);
    else
        CHECK(!pthread_mutex_lock(&mutex) && !pthread_cond_wait(&has_job, &mutex) && !pthread_mutex_unlock(&mutex));
}

NOINLINE void job(void)
{
    SPIN(0.1);
    CHECK(!usleep(100000));
}

static void *pool_thread(void *unused)
{
    for (;;) {
        park();
        job();
    }
    return unused;
}

NOINLINE void busy(double seconds)
{
    SPIN(seconds);
}

NOINLINE void pool(int threads, double seconds)
{
    CHECK(!pipe(job_pipe));
    for (int i = 0; i < threads; i++)
        start(pool_thread, "pool");
    busy(seconds / 2);
    CHECK(!pthread_cond_signal(&has_job) && write(job_pipe[1], "", 1) == 1);
    busy(seconds / 2);
    KEEP_FRAME();
}

/* ---- rivals COUNT SECONDS: so many processes start together, and each is busy for that long ---- */

NOINLINE void rivals(int count, double seconds)
{
    int gate[2], status;
    char byte;
    CHECK(!pipe(gate));
    for (int i = 0; i < count; i++) {
        if (fork())
            continue;
        CHECK(!close(gate[1]) && !read(gate[0], &byte, 1));
        double before = queued_seconds();
        busy(seconds);
        tell("queued", queued_seconds() - before);
        exit(0);
    }
    CHECK(!close(gate[1]));
    while (wait(&status) > 0)
        CHECK(!status);
}

/* ---- brief THREADS UNIT_US: 50 threads at a time sleep once, and end ---- */

static _Atomic long napped_ns;

static void *nap_once(void *unused)
{
    double began = now();
    nap();
    napped_ns += (long)((now() - began) * 1e9); /* All told. */
    return unused;
}

NOINLINE void brief(int count)
{
    pthread_t threads[50];
    for (int i = 0; i < count + 50; i++) {
        CHECK(i < 50 || !pthread_join(threads[i % 50], NULL));
        if (i < count)
            threads[i % 50] = start(nap_once, "brief");
    }
    tell("nap", (double)napped_ns / 1e9);
}

int main(int argc, char **argv)
{
    const char *name = argv[1];
    int count = argc > 2 ? atoi(argv[2]) : 0;
    double amount = argc > 3 ? atof(argv[3]) : 0;
    unit_us = (useconds_t)amount;
    how = argc > 4 ? argv[4] : "";
    if (!strcmp(name, "mix"))
        mix(count);
    else if (!strcmp(name, "holder"))
        need_lock(count);
    else if (!strcmp(name, "kinds"))
        kinds();
    else if (!strcmp(name, "brood"))
        brood(count);
    else if (!strcmp(name, "frames"))
        frames((size_t)argc * 1000);
    else if (!strcmp(name, "brief"))
        brief(count);
    else if (!strcmp(name, "rivals"))
        rivals(count, amount);
    else
        pool(count, amount);
    return argc > 5 ? execv(argv[0], argv + 5) : 0;
}
