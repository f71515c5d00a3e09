#include "cache.h"

#include <sys/mman.h>

#include "../kernel.h"
#include "area.h"
#include "lanes.h"
#include "places.h"

enum {
    FIRST_SLOTS = 64,
    SLOTS_PER_KEY = 2,
};

struct slot {
    _Alignas(PL_SLOT_SIZE) _Atomic uint64_t *calls; /* NULL if the slot is empty. */
    uint64_t from, hook;
};

/* In the child of any kind of fork it is all zeros, so the child never counts in its parent's lane. */
struct cache {
    uint64_t generation;
    uint64_t mask; /* For a slot's offset in bytes. */
    uint32_t lane, keys;
    struct slot slots[];
};

_Static_assert(offsetof(struct cache, generation) == PL_CACHE_GENERATION &&
                   offsetof(struct cache, mask) == PL_CACHE_MASK && offsetof(struct cache, slots) == PL_CACHE_SLOTS &&
                   offsetof(struct slot, calls) == PL_SLOT_CALLS && offsetof(struct slot, from) == PL_SLOT_FROM &&
                   offsetof(struct slot, hook) == PL_SLOT_HOOK && sizeof(struct slot) == PL_SLOT_SIZE,
               "the stubs know this layout");

/* A cache of another generation is stale. It is 0 until the first count, since an IFUNC's resolver may call before
 * thread-local storage works. */
_Atomic uint64_t pl_cache_generation;
_Thread_local struct cache *pl_cache_of_thread;

static struct cache *cache_of_lane[PL_COUNTS_LANE_LIMIT]; /* A thread that takes over a lane takes its cache too. */

/* The key's slot, or the empty one where it belongs. */
static inline volatile struct slot *find(struct cache *cache, uint64_t from, uint64_t hook)
{
    for (uint64_t offset = (from + 8 * hook) * PL_HASH_FACTOR >> PL_HASH_SHIFT;; offset += PL_SLOT_SIZE) {
        volatile struct slot *slot = &cache->slots[(offset & cache->mask) / PL_SLOT_SIZE];
        if (!slot->calls || (slot->from == from && slot->hook == hook))
            return slot;
    }
}

static size_t slot_count(const struct cache *cache)
{
    return cache->mask / PL_SLOT_SIZE + 1;
}

static void insert(struct cache *cache, uint64_t from, uint64_t hook, _Atomic uint64_t *calls)
{
    volatile struct slot *slot = find(cache, from, hook);
    slot->from = from;
    slot->hook = hook;
    slot->calls = calls;
    cache->keys++;
}

/* Makes an empty one the thread's, or returns NULL. The old one stays, as we may have interrupted a search of it. */
static struct cache *replace(uint32_t lane, size_t slots, uint64_t generation)
{
    size_t size = sizeof(struct cache) + slots * sizeof(struct slot);
    struct cache *cache = pl_kernel_map(size, 0);
    if (!cache)
        return NULL;
    PL_SYSCALL(madvise, cache, size, MADV_WIPEONFORK);
    cache->mask = (slots - 1) * PL_SLOT_SIZE;
    cache->lane = lane;
    cache->generation = generation;
    return pl_cache_of_thread = cache_of_lane[lane] = cache;
}

static struct cache *grow(struct cache *old)
{
    struct cache *cache = replace(old->lane, 2 * slot_count(old), old->generation);
    for (const struct slot *slot = old->slots; cache && slot < old->slots + slot_count(old); slot++) {
        if (slot->calls)
            insert(cache, slot->from, slot->hook, slot->calls);
    }
    return cache;
}

static struct cache *take_lane(struct pl_counts_area *area, uint64_t generation)
{
    uint32_t lane;
    if (!pl_lanes_claim(area, &lane))
        return NULL;
    struct cache *left = cache_of_lane[lane];
    return left && left->generation ? pl_cache_of_thread = left : replace(lane, FIRST_SLOTS, generation);
}

/* The thread's, up to date and with room for a key; or NULL. */
static struct cache *prepare(struct pl_counts_area *area, uint64_t generation)
{
    struct cache *cache = pl_cache_of_thread;
    if ((!cache || !cache->generation) && !(cache = take_lane(area, generation)))
        return NULL;
    if (cache->generation != generation) {
        for (volatile struct slot *slot = cache->slots; slot < cache->slots + slot_count(cache); slot++)
            slot->calls = NULL;
        cache->keys = 0;
        cache->generation = generation;
    }
    return cache->keys < slot_count(cache) / SLOTS_PER_KEY ? cache : grow(cache);
}

static _Atomic uint64_t *find_counter(struct pl_counts_area *area, uint64_t from, uint64_t hook, uint64_t function)
{
    atomic_compare_exchange_strong(&pl_cache_generation, &(uint64_t){0}, 1);
    uint64_t generation = pl_cache_generation;
    struct cache *cache = prepare(area, generation);
    if (!cache)
        return NULL;
    _Atomic uint64_t *calls = find(cache, from, hook)->calls;
    if (calls)
        return calls;
    struct pl_counts_key key = {pl_places_find(area, from, generation), pl_places_find(area, hook, generation),
                                function ? pl_places_find(area, function, generation) : 0};
    calls = pl_lanes_counter(area, cache->lane, &key);
    if (calls)
        insert(cache, from, hook, calls);
    return calls;
}

void pl_cache_miss(uint64_t from, uint64_t hook, uint64_t function)
{
    struct pl_counts_area *area = pl_area_attach();
    if (!area)
        return;
    uint64_t all = UINT64_MAX, blocked = 0; /* A handler may be instrumented too. */
    PL_SYSCALL(rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
    _Atomic uint64_t *calls = find_counter(area, from, hook, function);
    atomic_fetch_add(calls ? calls : &area->missed, 1);
    PL_SYSCALL(rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(all));
}

void pl_cache_count(uint64_t from, uint64_t hook, uint64_t function)
{
    uint64_t generation = atomic_load_explicit(&pl_cache_generation, memory_order_relaxed);
    struct cache *cache = generation ? *(struct cache *volatile *)&pl_cache_of_thread : NULL;
    if (cache && cache->generation == generation) {
        volatile struct slot *slot = find(cache, from, hook);
        _Atomic uint64_t *calls = slot->calls;
        if (calls && slot->from == from && slot->hook == hook) { /* A signal's handler may have filled it since. */
            atomic_fetch_add_explicit(calls, 1, memory_order_relaxed);
            return;
        }
    }
    pl_cache_miss(from, hook, function);
}

void pl_cache_after_unload(void)
{
    pl_cache_generation++;
}

/* For kernels that can't wipe memory at a fork. */
void pl_cache_after_fork(void)
{
    pl_cache_of_thread = NULL;
}
