/* The malloc family, in front of whichever allocator the program would have had. */
#include <errno.h>
#include <malloc.h>

#include "../next.h"
#include "allocator.h"
#include "sampling.h"

/* In the order in which they are found: once any has served, the first two are there. */
#define FUNCTIONS(X) \
    X(free) X(malloc) X(calloc) X(realloc) X(aligned_alloc) X(memalign) X(posix_memalign) X(pvalloc) X(valloc)

static struct {
    FUNCTIONS(PL_NEXT_FIELD)
} next;
/* The one that libc's reallocarray() would call: ours, unless the program has its own. */
static __typeof__(realloc) *first_realloc;

/* The loader allocates before any constructor runs. An old dlsym() allocates too, and can do without. */
__attribute__((noinline, cold)) static bool find_allocator(void)
{
    static __thread volatile bool is_finding;
    if (is_finding)
        return false;
    is_finding = true;
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name);
    FUNCTIONS(FIND)
    first_realloc = dlsym(RTLD_DEFAULT, "realloc");
    is_finding = false;
    return true;
}

#define HAS_NEXT(name) (__builtin_expect(next.name != NULL, 1) || find_allocator())

const void *pl_allocator_address(void)
{
    return HAS_NEXT(malloc) ? (const void *)next.malloc : NULL;
}

/* The rare cases are kept apart, so that malloc() and free() need no frame, and end in jumps. */
__attribute__((noinline)) static void *malloc_rarely(size_t size)
{
    return pl_sampling_count(HAS_NEXT(malloc) ? next.malloc(size) : NULL, size);
}

__attribute__((noinline)) static void free_rarely(void *block)
{
    pl_sampling_free(block);
    if (HAS_NEXT(free))
        next.free(block);
}

PL_EXPORT void *malloc(size_t size)
{
    return pl_sampling_passes(size) ? next.malloc(size) : malloc_rarely(size);
}

PL_EXPORT void free(void *ptr)
{
    if (__builtin_expect(pl_chosen_may_have(ptr) || !next.free, 0))
        free_rarely(ptr);
    else
        next.free(ptr);
}

/* An allocator may build one function on another, and so come through here twice. */
#define COUNTED(name, size, ...) \
    ({ \
        unsigned calls = pl_heap_thread.calls; \
        void *block = HAS_NEXT(name) ? next.name(__VA_ARGS__) : NULL; \
        block &&calls == pl_heap_thread.calls ? pl_sampling_count(block, size) : block; \
    })

PL_EXPORT void *calloc(size_t nmemb, size_t size)
{
    return COUNTED(calloc, nmemb * size, nmemb, size);
}

PL_EXPORT void *realloc(void *ptr, size_t size)
{
    bool was_chosen = pl_sampling_free(ptr);
    void *moved = COUNTED(realloc, size, ptr, size);
    if (!moved && size && was_chosen)
        pl_sampling_keep(ptr);
    return moved;
}

PL_EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(nmemb, size, &total) && (first_realloc || find_allocator()))
        return first_realloc(ptr, total);
    errno = ENOMEM;
    return NULL;
}

PL_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return COUNTED(aligned_alloc, size, alignment, size);
}

PL_EXPORT void *memalign(size_t alignment, size_t size)
{
    return COUNTED(memalign, size, alignment, size);
}

PL_EXPORT void *valloc(size_t size)
{
    return COUNTED(valloc, size, size);
}

PL_EXPORT void *pvalloc(size_t size)
{
    return COUNTED(pvalloc, size, size);
}

PL_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    unsigned calls = pl_heap_thread.calls;
    int number = HAS_NEXT(posix_memalign) ? next.posix_memalign(memptr, alignment, size) : ENOMEM;
    if (!number && calls == pl_heap_thread.calls)
        pl_sampling_count(*memptr, size);
    return number;
}
