/* libplateau-heap.so: the beginnings of processes and threads. docs/heap.md describes the whole, and start.h its
 * manners. */
#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../channel.h"
#include "../kernel.h"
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

void pl_guest_find_functions(void)
{
    pl_allocator_find_operators();
}

void pl_guest_start(bool is_heard)
{
    if (!is_heard) {
        pl_sampling_refuse();
        return;
    }
    if (program_defines_malloc())
        pl_channel_note_obstacle(PL_OBSTACLE_OWN_MALLOC, program_invocation_name);
    struct rlimit limit = {0};
    uint64_t top = (uint64_t)__libc_stack_end + sizeof(void *);
    PL_SYSCALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    note_stack(top, limit.rlim_cur < FIRST_STACK_LIMIT ? limit.rlim_cur : FIRST_STACK_LIMIT, top);
    pl_sampling_start();
}

void pl_guest_after_fork(void)
{
    if (pl_start_child())
        pl_sampling_start();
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
    pl_sampling_begin_thread();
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
