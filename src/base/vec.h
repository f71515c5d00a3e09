/* Growable arrays. A zeroed one is empty. The macros may evaluate `vec` more than once. */
#pragma once

#include <string.h>

#include "base/alloc.h"

#define PL_VEC(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

/* Returns `items`, moved to where at least `needed` elements fit. */
PL_RETURNS_NONNULL void *pl_vec_grow(void *items, size_t *capacity, size_t needed, size_t size);

#define PL_VEC_RESERVE(vec, needed) \
    ({ \
        size_t needed_ = (needed); \
        if (needed_ > (vec)->capacity || !(vec)->items) \
            (vec)->items = pl_vec_grow((vec)->items, &(vec)->capacity, needed_, sizeof(__typeof__(*(vec)->items))); \
    })

/* Appends a value, which may refer to the array itself, and yields its index. */
#define PL_VEC_PUSH(vec, ...) \
    ({ \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
        PL_VEC_RESERVE(vec, (vec)->count + 1); \
        (vec)->items[(vec)->count] = pushed_; \
        (vec)->count++; \
    })

/* Added elements are zeroed. */
#define PL_VEC_RESIZE(vec, new_count) \
    ({ \
        size_t resized_ = (new_count); \
        PL_VEC_RESERVE(vec, resized_); \
        if (resized_ > (vec)->count) \
            memset((vec)->items + (vec)->count, 0, (resized_ - (vec)->count) * sizeof(__typeof__(*(vec)->items))); \
        (vec)->count = resized_; \
    })

#define PL_VEC_SORT(vec, compare) \
    ({ \
        if ((vec)->count) \
            qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare); \
    })

/* In an array sorted by `field`: how many elements have it at or below `key`. */
#define PL_VEC_RANK(vec, field, key) \
    ({ \
        size_t low_ = 0, high_ = (vec)->count; \
        while (low_ < high_) { \
            size_t middle_ = low_ + (high_ - low_) / 2; \
            if ((vec)->items[middle_].field <= (key)) \
                low_ = middle_ + 1; \
            else \
                high_ = middle_; \
        } \
        low_; \
    })

/* -1, 0 or 1, for comparison functions. */
#define PL_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef PL_VEC(uint32_t) pl_ids;

static inline void pl_ids_fini(pl_ids *ids)
{
    free(ids->items);
}
#define PL_AUTO_IDS __attribute__((cleanup(pl_ids_fini))) pl_ids
