#include "stack.h"

#include <sys/resource.h>

#include "kernel.h"

enum {
    FIRST_STACK_LIMIT = 64 << 20,
    LOW_MARGIN_LIMIT = 256 << 10,
    KNOWN_STACK_LIMIT = 4 << 20,
    UNKNOWN_STACK_LIMIT = 64 << 10,
};

extern void *__libc_stack_end;

/* The lowest part is left out: guard pages may lie there, and `size` counts what is above `top` too. */
static uint64_t lowest_sure(uint64_t top, uint64_t size)
{
    return top - size + (size / 2 < LOW_MARGIN_LIMIT ? size / 2 : LOW_MARGIN_LIMIT);
}

struct pl_stack_bounds pl_stack_of_first_thread(void)
{
    struct rlimit limit = {0};
    PL_SYSCALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    uint64_t top = (uint64_t)__libc_stack_end + sizeof(void *);
    uint64_t size = limit.rlim_cur < FIRST_STACK_LIMIT ? limit.rlim_cur : FIRST_STACK_LIMIT;
    return (struct pl_stack_bounds){lowest_sure(top, size), top};
}

size_t pl_stack_size_for(const pthread_attr_t *attributes)
{
    size_t size = 0;
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size;
}

struct pl_stack_bounds pl_stack_of_new_thread(size_t size)
{
    /* glibc keeps a thread's descriptor at the top of its stack, and thread-local storage just below. */
    uint64_t top = (uint64_t)pthread_self(), here = (uint64_t)__builtin_frame_address(0);
    if (top - here >= size)
        return (struct pl_stack_bounds){0};
    return (struct pl_stack_bounds){lowest_sure(top, size), here + PL_PAGE_SIZE < top ? here + PL_PAGE_SIZE : top};
}

struct pl_segment pl_stack_copy(struct pl_writer *writer, uint64_t sp, struct pl_stack_bounds bounds)
{
    if (!pl_stack_holds(bounds, sp))
        return (struct pl_segment){sp, pl_writer_add_warily(writer, sp, UNKNOWN_STACK_LIMIT)};
    size_t size = bounds.high - sp < KNOWN_STACK_LIMIT ? bounds.high - sp : KNOWN_STACK_LIMIT;
    return (struct pl_segment){sp, pl_writer_add(writer, (const void *)sp, size)};
}
