/* libplateau-heap.so: the beginnings of processes and threads. docs/heap.md describes the whole, and start.h its
 * manners. */
#include <errno.h>
#include <link.h>

#include "../channel.h"
#include "../kernel.h"
#include "../next.h"
#include "../start.h"
#include "allocator.h"
#include "sampling.h"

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
    pl_heap_thread.stack = pl_stack_of_first_thread();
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
    pl_heap_thread.stack = pl_stack_of_new_thread(creation->stack_size);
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

/* `creation` is mapped, since free() would give the new thread an arena that it might never have had. */
PL_EXPORT int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                             void *arg)
{
    struct creation *creation = pl_channel_is_open() ? pl_kernel_map(sizeof(*creation), 0) : NULL;
    if (!creation)
        return PL_NEXT(pthread_create)(newthread, attr, start_routine, arg);
    *creation = (struct creation){start_routine, arg, pl_stack_size_for(attr)};
    int number = PL_NEXT(pthread_create)(newthread, attr, run_thread, creation);
    if (number)
        PL_SYSCALL(munmap, creation, sizeof(*creation));
    return number;
}
