/* C++'s new and delete. Those of the standard library call malloc() and free(), but jemalloc's and tcmalloc's don't.
 *
 * An exception may pass through these frames, so they leave nothing to undo. */
#include "../next.h"
#include "allocator.h"
#include "sampling.h"

/* Under their mangled names. A `tag` is a std::nothrow_t. */
#define NEW_FORMS(X, op) \
    X(op##m, 0, (size_t size), (size)) \
    X(op##mRKSt9nothrow_t, 0, (size_t size, void *tag), (size, tag)) \
    X(op##mSt11align_val_t, alignment, (size_t size, size_t alignment), (size, alignment)) \
    X(op##mSt11align_val_tRKSt9nothrow_t, alignment, (size_t size, size_t alignment, void *tag), (size, alignment, tag))
#define DELETE_FORMS(X, op) \
    X(op##Pv, 0, (void *block), (block)) \
    X(op##Pvm, 0, (void *block, size_t size), (block, size)) \
    X(op##PvRKSt9nothrow_t, 0, (void *block, void *tag), (block, tag)) \
    X(op##PvSt11align_val_t, 0, (void *block, size_t alignment), (block, alignment)) \
    X(op##PvmSt11align_val_t, 0, (void *block, size_t size, size_t alignment), (block, size, alignment)) \
    X(op##PvSt11align_val_tRKSt9nothrow_t, 0, (void *block, size_t alignment, void *tag), (block, alignment, tag))
#define NEWS(X) NEW_FORMS(X, _Znw) NEW_FORMS(X, _Zna)
#define DELETES(X) DELETE_FORMS(X, _Zdl) DELETE_FORMS(X, _Zda)

#define DECLARE_NEW(name, alignment, parameters, arguments) PL_EXPORT void *name parameters;
#define DECLARE_DELETE(name, alignment, parameters, arguments) PL_EXPORT void name parameters;
#define FIELD(name, ...) PL_NEXT_FIELD(name)
NEWS(DECLARE_NEW)
DELETES(DECLARE_DELETE)

/* All NULL in a program that starts without C++. A library that it loads later is then served by malloc(). */
static struct {
    NEWS(FIELD) DELETES(FIELD)
} next;
static atomic_bool are_found;
static bool avoid_malloc; /* They are the allocator's own. */

static void *look_up(void *scope, const char *name)
{
    bool was_busy = pl_heap_thread.is_busy;
    pl_heap_thread.is_busy = true;
    void *address = dlsym(scope, name);
    while (!address && dlerror()) /* The second call frees the message. */
        continue;
    pl_heap_thread.is_busy = was_busy;
    return address;
}

void pl_allocator_find_operators(void)
{
    void *plain = are_found ? NULL : look_up(RTLD_NEXT, "_Znwm");
    if (plain) {
#define FIND(name, ...) next.name = look_up(RTLD_NEXT, #name);
        NEWS(FIND)
        DELETES(FIND)
        Dl_info of_new, of_malloc;
        avoid_malloc = dladdr(plain, &of_new) && dladdr(pl_allocator_address(), &of_malloc) &&
                       of_new.dli_fbase == of_malloc.dli_fbase;
    }
    are_found = true;
}

static void *allocate(size_t size, size_t alignment)
{
    void *block = NULL;
    if (!alignment)
        return malloc(size);
    return posix_memalign(&block, alignment < sizeof(void *) ? sizeof(void *) : alignment, size) ? NULL : block;
}

/* Only a C++ library can call the program's new_handler, and throw. */
static void *operator_for_failure(const char *name)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof(libraries) / sizeof(*libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            return look_up(library, name);
    }
    return NULL;
}

#define DEFINE_NEW(name, alignment, parameters, arguments) \
    void *name parameters \
    { \
        if (!are_found) \
            pl_allocator_find_operators(); \
        if (!next.name) { \
            void *block = allocate(size, alignment); \
            __typeof__(name) *theirs = block ? NULL : operator_for_failure(#name); \
            return theirs ? theirs arguments : block; \
        } \
        if (!avoid_malloc) \
            return next.name arguments; \
        unsigned calls = pl_heap_thread.calls; \
        void *block = next.name arguments; \
        return calls == pl_heap_thread.calls ? pl_sampling_count(block, size) : block; \
    }
#define DEFINE_DELETE(name, alignment, parameters, arguments) \
    void name parameters \
    { \
        if (!are_found) \
            pl_allocator_find_operators(); \
        if (avoid_malloc && next.name) \
            pl_sampling_free(block); \
        if (next.name) \
            next.name arguments; \
        else \
            free(block); \
    }
NEWS(DEFINE_NEW)
DELETES(DEFINE_DELETE)
