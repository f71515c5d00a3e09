/* Python's objects in a target's memory. Each is known by its address there. What can't be read yields 0 or false. */
#pragma once

#include "base/buffer.h"
#include "runtime/python/layout.h"
#include "runtime/python/snapshot.h"

enum pl_py_kind {
    PL_PY_OTHER,
    PL_PY_NONE,
    PL_PY_CODE,
    PL_PY_SET,
    PL_PY_FUNCTION,
    PL_PY_METHOD,
    PL_PY_BUILTIN,
    PL_PY_PARTIAL,
    PL_PY_COROUTINE,
    PL_PY_GENERATOR,
    PL_PY_COROUTINE_WRAPPER, /* Its first field is a coroutine or an asynchronous generator. */
    PL_PY_FUTURE,
    PL_PY_GATHERING,
    PL_PY_TASK,
    PL_PY_TASK_WRAPPER, /* Its first field is a task. */
    PL_PY_TASK_GROUP,
};

struct pl_py_type {
    uint64_t proc_addr;
    enum pl_py_kind kind;
};

/* Of one process. */
struct pl_py_heap {
    const struct pl_py_layout *layout;
    struct pl_py_snapshot *snapshot;
    PL_TABLE(struct pl_py_type) types;
};

void pl_py_heap_fini(struct pl_py_heap *heap);

/* The field of `width` bytes at `offset` in `object`. Either may be absent. */
uint64_t pl_py_uint(struct pl_py_heap *heap, uint64_t object, uint32_t offset, size_t width);

static inline uint64_t pl_py_word(struct pl_py_heap *heap, uint64_t object, uint32_t offset)
{
    return pl_py_uint(heap, object, offset, 8);
}

/* A frame's reference to an object, which since 3.14 has a tag in its low bits. */
static inline uint64_t pl_py_reference(struct pl_py_heap *heap, uint64_t frame, uint32_t offset)
{
    return pl_py_word(heap, frame, offset) & ~UINT64_C(3);
}

/* The `index`th word after an object's header. In a tuple, list, code or bytes object, the first is its length. */
static inline uint64_t pl_py_member(struct pl_py_heap *heap, uint64_t object, uint32_t index)
{
    return pl_py_word(heap, object, heap->layout->object_head + 8 * index);
}

/* By its type's name: the addresses of the interpreter's types may be copies in the program that embeds it. */
enum pl_py_kind pl_py_kind_of(struct pl_py_heap *heap, uint64_t object);

/* These append to `out`; the first as UTF-8, and cut short if it is absurdly long. */
bool pl_py_read_str(struct pl_py_heap *heap, uint64_t str, struct pl_buffer *out);
bool pl_py_read_bytes(struct pl_py_heap *heap, uint64_t bytes, struct pl_buffer *out);

/* The value for `key` in a module's dictionary. */
uint64_t pl_py_global(struct pl_py_heap *heap, uint64_t dict, const char *key);
/* The first of an instance's first few attributes that is of this kind. */
uint64_t pl_py_attribute_of_kind(struct pl_py_heap *heap, uint64_t instance, enum pl_py_kind kind);
