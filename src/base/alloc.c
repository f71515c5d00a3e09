#include "base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("plateau: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *pl_alloc(size_t count, size_t size)
{
    return or_abort(calloc(count ? count : 1, size));
}

void *pl_realloc(void *memory, size_t count, size_t size)
{
    return or_abort(reallocarray(memory, count ? count : 1, size));
}

/* The advice covers the whole mapping: one that is split in two can't be moved by realloc(). */
void pl_prefer_huge_pages(void *memory)
{
    enum {
        WORTHWHILE = 4 << 20
    };
    size_t size = malloc_usable_size(memory), lead = (uintptr_t)memory % (size_t)getpagesize();
    if (size >= WORTHWHILE)
        madvise((char *)memory - lead, lead + size, MADV_HUGEPAGE);
}

char *pl_strdup(const char *text)
{
    return or_abort(strdup(text));
}

char *pl_strndup(const char *text, size_t size)
{
    return or_abort(strndup(text, size));
}

char *pl_sprintf(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(size < 0 ? NULL : text);
}

void pl_free_cleanup(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void pl_close_cleanup(int *fd)
{
    if (*fd < 0)
        return;
    int saved = errno;
    close(pl_move_fd(fd));
    errno = saved;
}
