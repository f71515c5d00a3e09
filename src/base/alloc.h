/* Allocation and ownership.
 *
 * Every allocator here aborts when memory runs out, so callers never check. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define PL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PL_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define PL_RETURNS_NONNULL __attribute__((returns_nonnull))

/* `count` zeroed elements. Release with free(). */
PL_RETURNS_NONNULL void *pl_alloc(size_t count, size_t size);
/* Any added bytes are uninitialised. */
PL_RETURNS_NONNULL void *pl_realloc(void *memory, size_t count, size_t size);
PL_RETURNS_NONNULL char *pl_strdup(const char *text);
PL_RETURNS_NONNULL char *pl_strndup(const char *text, size_t size);
PL_RETURNS_NONNULL PL_PRINTF(1, 2) char *pl_sprintf(const char *format, ...);

/* For a large allocation that is about to be filled: huge pages save most of its page faults. The kernel may stop to
 * make them, so this isn't for threads that a target waits for. */
void pl_prefer_huge_pages(void *memory);

#define PL_NEW(type) ((type *)pl_alloc(1, sizeof(type)))

/* `PL_AUTO(pl_x) x = NULL;` declares a `struct pl_x *` that is released on every way out of the scope. */
#define PL_AUTO(name) __attribute__((cleanup(name##_cleanup))) struct name *
#define PL_DEFINE_AUTO(name, release) \
    static inline void name##_cleanup(struct name **object) \
    { \
        release(*object); \
    }

/* Takes a pointer out of its guard. */
#define PL_MOVE(pointer) \
    ({ \
        __typeof__(pointer) moved_ = (pointer); \
        (pointer) = NULL; \
        moved_; \
    })

void pl_free_cleanup(void *pointer_to_pointer);
void pl_close_cleanup(int *fd); /* Leaves it -1. Ignores a negative descriptor. */
#define PL_AUTO_FREE __attribute__((cleanup(pl_free_cleanup)))
#define PL_AUTO_CLOSE __attribute__((cleanup(pl_close_cleanup)))

/* Takes a descriptor out of its guard. */
static inline int pl_move_fd(int *fd)
{
    int moved = *fd;
    *fd = -1;
    return moved;
}
