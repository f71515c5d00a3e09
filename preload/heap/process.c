/* libplateau-heap.so: the beginnings of processes and threads. docs/heap.md describes the whole, and start.h its
 * manners. */
#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../channel.h"
#include "../environment.h"
#include "../kernel.h"
#include "../mappings.h"
#include "../next.h"
#include "../start.h"
#include "allocator.h"
#include "sampling.h"

enum {
    FIRST_STACK_LIMIT = 64 << 20,
    LOW_MARGIN_LIMIT = 256 << 10,
};

extern void *__libc_stack_end;

/* The lowest part is left out: guard pages may lie there. */
static void note_stack(uint64_t top, uint64_t size, uint64_t high)
{
    pl_heap_thread.stack_low = top - size + (size / 2 < LOW_MARGIN_LIMIT ? size / 2 : LOW_MARGIN_LIMIT);
    pl_heap_thread.stack_high = high;
}

/* A program's own definitions come before any library's. One that merely takes the address has an undefined symbol. */
static bool program_defines_malloc(void)
{
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    const ElfW(Sym) *symbol = NULL;
    Dl_info place;
    return first != (void *)malloc && dladdr1(first, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

static void introduce_program(void)
{
    pl_channel_note(PL_NOTE_STARTED);
    pl_mappings_check_libraries();
    if (program_defines_malloc())
        pl_channel_note_obstacle(PL_OBSTACLE_OWN_MALLOC, program_invocation_name);
}

static void introduce_child(void)
{
    pl_channel_note(PL_NOTE_STARTED);
    pl_mappings_changed();
}

static void after_fork(void)
{
    if (pl_channel_open(true, introduce_child))
        pl_sampling_start();
}

__attribute__((constructor)) void pl_start(void)
{
    static atomic_bool started;
    if (!environ || atomic_exchange(&started, true)) /* Without an environment, libc itself hasn't started. */
        return;
    int saved_errno = errno;
    pl_next_find_all();
    pl_allocator_find_operators();
    const char *invitation = pl_environment_init();
    if (invitation && pl_channel_accept(invitation) && pl_channel_open(false, introduce_program)) {
        struct rlimit limit = {0};
        uint64_t top = (uint64_t)__libc_stack_end + sizeof(void *);
        PL_SYSCALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
        note_stack(top, limit.rlim_cur < FIRST_STACK_LIMIT ? limit.rlim_cur : FIRST_STACK_LIMIT, top);
        pthread_atfork(NULL, NULL, after_fork);
        pl_sampling_start();
    } else {
        pl_sampling_refuse();
    }
    errno = saved_errno;
}

struct creation {
    void *(*routine)(void *);
    void *argument;
    size_t stack_size;
};

__attribute__((noinline)) static void begin_thread(struct creation *creation)
{
    /* glibc keeps a thread's descriptor at the top of its stack, and thread-local storage just below. */
    uint64_t top = (uint64_t)pthread_self(), here = (uint64_t)__builtin_frame_address(0);
    if (top - here < creation->stack_size)
        note_stack(top, creation->stack_size, here + PL_PAGE_SIZE < top ? here + PL_PAGE_SIZE : top);
    PL_SYSCALL(munmap, creation, sizeof(*creation));
}

/* It ends in a jump, so that no frame of ours stays. */
static void *run_thread(void *place)
{
    struct creation creation = *(struct creation *)place;
    begin_thread(place);
    return creation.routine(creation.argument);
}

/* To ask in the new thread where its stack is would allocate, and under a lock. So would it to free `creation` there,
 * which gives a thread an arena that it might never have had. */
PL_EXPORT int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                             void *arg)
{
    long page = pl_channel_is_open() ? PL_SYSCALL(mmap, NULL, sizeof(struct creation), PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS, -1)
                                     : -1;
    if (page < 0)
        return PL_NEXT(pthread_create)(newthread, attr, start_routine, arg);
    struct creation *creation = (struct creation *)page;
    *creation = (struct creation){start_routine, arg};
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attr ? attr : &defaults, &creation->stack_size);
    pthread_attr_destroy(&defaults);
    int number = PL_NEXT(pthread_create)(newthread, attr, run_thread, creation);
    if (number)
        PL_SYSCALL(munmap, creation, sizeof(*creation));
    return number;
}
