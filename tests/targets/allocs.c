/* Known allocations, for heap mode. Each argument names a scene, and they are played in turn. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

/* The compiler must neither drop an allocation nor merge two functions. */
#if __has_attribute(noipa)
#define SITE __attribute__((noipa)) static
#else
#define SITE NOINLINE static
#endif
#define USED(call) \
    ({ \
        void *block_ = (call); \
        __asm__ volatile("" : "+r"(block_) : : "memory"); \
        block_; \
    })
#define MALLOC_SITE(name) \
    SITE void *name(size_t size) \
    { \
        return USED(malloc(size)); \
    }
MALLOC_SITE(alone)
MALLOC_SITE(large)
MALLOC_SITE(after_large)
MALLOC_SITE(mixed)
MALLOC_SITE(empty)
MALLOC_SITE(by_malloc)
MALLOC_SITE(not_moved)
MALLOC_SITE(in_thread)
MALLOC_SITE(in_coroutine)
MALLOC_SITE(at_depth)
MALLOC_SITE(before_fork)
MALLOC_SITE(in_child)
MALLOC_SITE(before_exec)
MALLOC_SITE(first_phase)
MALLOC_SITE(second_phase)
MALLOC_SITE(kept)
MALLOC_SITE(held)
MALLOC_SITE(in_crowd)

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);
void *malloc(size_t size)
{
    return __libc_malloc(size);
}

static volatile int own_reallocs;
void *__libc_realloc(void *block, size_t size);
void *realloc(void *block, size_t size)
{
    own_reallocs++;
    return __libc_realloc(block, size);
}

/* Another allocator's realloc() would crash on its blocks. */
__attribute__((constructor)) static void check_reallocarray(void)
{
    int before = own_reallocs;
    CHECK(USED(reallocarray(malloc(1), 2, 3)) && own_reallocs == before + 1);
}
#endif

enum {
    THREADS = 8,
    TURNS = 20000
};

SITE void sizes(void)
{
    volatile size_t nothing = (size_t)USED(NULL);
    for (int i = 0; i < 1000000; i++) {
        free(alone(32));
        free(large(300000));
        free(after_large(32));
        free(mixed(i % 1000 ? 16 : 1000000));
        free(empty(nothing));
    }
}

SITE void by_others(void)
{
    void *block;
    USED(calloc(10, 20));
    USED(realloc(USED(realloc(NULL, 300)), 400));
    USED(reallocarray(NULL, 50, 10));
    CHECK((uintptr_t)USED(aligned_alloc(256, 512)) % 256 == 0);
    CHECK((uintptr_t)USED(memalign(128, 700)) % 128 == 0);
    CHECK(!posix_memalign(&block, 64, 800) && (uintptr_t)USED(block) % 64 == 0);
    USED(valloc(900));
    USED(strdup(program_invocation_short_name));
}

SITE void family(void)
{
    volatile size_t too_much = SIZE_MAX / 2;
    errno = EDOM;
    by_malloc(100);
    by_others();
    free(USED(NULL));
    CHECK(errno == EDOM);
    CHECK(!USED(realloc(not_moved(1000000), too_much)) && errno == ENOMEM);
    CHECK(!by_malloc(too_much) && !USED(calloc(too_much, 4)) && !USED(reallocarray(NULL, too_much, 4)));
}

/* Most blocks are freed by another thread, and their addresses are soon in use again. */
static void *swap_blocks(void *slot)
{
    pthread_setname_np(pthread_self(), "swapper");
    for (int i = 0; i < TURNS; i++)
        free(__atomic_exchange_n((void **)slot, in_thread(1000), __ATOMIC_SEQ_CST));
    return NULL;
}

SITE void threads(void)
{
    static void *slot;
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&ids[i], NULL, swap_blocks, &slot));
    for (int i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
}

static void coroutine_body(void)
{
    in_coroutine(77);
    KEEP_FRAME();
}

SITE void descend(int depth)
{
    char locals[1024];
    USED(locals);
    if (depth)
        descend(depth - 1);
    else
        at_depth(55);
    KEEP_FRAME();
}

SITE void stacks(void)
{
    static ucontext_t ours, theirs;
    size_t size = 256 << 10;
    char *stack = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(stack + size, size, PROT_NONE) && !getcontext(&theirs));
    theirs.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    theirs.uc_link = &ours;
    makecontext(&theirs, coroutine_body, 0);
    CHECK(!swapcontext(&ours, &theirs));
    descend(499);
}

/* The children free a block of their parent's, which must stay the parent's. */
SITE void forks(void)
{
    void *block = before_fork(1000000);
    for (int i = 0; i < 4; i++) {
        pid_t child = i == 3 ? _Fork() : fork();
        if (!child) {
            free(block);
            if (i < 3)
                in_child(2000000);
            _exit(0);
        }
        CHECK(waitpid(child, NULL, 0) == child);
    }
}

SITE void phases(void)
{
    static void *blocks[3000];
    kept(5000);
    for (int i = 0; i < 3000; i++)
        blocks[i] = first_phase(10000);
    for (int i = 0; i < 3000; i++)
        free(blocks[i]);
    for (int i = 0; i < 1000; i++)
        second_phase(10000);
}

SITE void crowd(void)
{
    static void *blocks[60000];
    for (int i = 0; i < 60000; i++)
        blocks[i] = in_crowd(64);
    for (int i = 0; i < 60000; i++)
        free(blocks[i * 7 % 60000]);
}

MALLOC_SITE(on_even_path)
MALLOC_SITE(on_odd_path)

/* Each path is a stack of its own. */
SITE void branch(int depth, bool is_odd)
{
    if (!depth) {
        free(is_odd ? on_odd_path(20) : on_even_path(10));
        return;
    }
    branch(depth - 1, is_odd);
    branch(depth - 1, !is_odd);
    KEEP_FRAME();
}

SITE void paths(void)
{
    branch(15, false);
}

static void *holding;

SITE void hold(void)
{
    holding = held(123456);
}

SITE void let_go(void)
{
    free(holding);
}

SITE void scratch(void)
{
    free(USED(malloc(5000))); /* LINE: scratch */
}

SITE void remember(void)
{
    static const char entry[200] = {[0 ... 198] = 'x'};
    USED(strdup(USED((void *)entry))); /* LINE: remember */
}

SITE void serve(bool churns, bool leaks)
{
    for (int i = 0; i < 200000; i++) {
        if (churns)
            scratch();
        if (leaks)
            remember();
    }
}

static void tell_and_wait(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"sizes", sizes}, {"family", family}, {"threads", threads},   {"stacks", stacks},
                  {"forks", forks}, {"phases", phases}, {"crowd", crowd},       {"paths", paths},
                  {"hold", hold},   {"let-go", let_go}, {"wait", tell_and_wait}};
    for (int i = 1; i < argc; i++) {
        for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++) {
            if (!strcmp(argv[i], scenes[j].name))
                scenes[j].play();
        }
        if (!strncmp(argv[i], "load=", 5))
            CHECK(!((int (*)(void))dlsym(dlopen(argv[i] + 5, RTLD_NOW), "play"))());
        else if (strstr(argv[i], "churn") || strstr(argv[i], "leak"))
            serve(strstr(argv[i], "churn"), strstr(argv[i], "leak"));
        if (!strcmp(argv[i], "exec") && before_exec(3000000)) /* Without an environment. */
            execve("/proc/self/exe", argv + i, (char *[]){NULL});
        if (!strcmp(argv[i], "crash"))
            raise(SIGKILL);
        if (!strcmp(argv[i], "_exit"))
            _exit(7);
    }
    return 0;
}
