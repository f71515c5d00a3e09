#include "runtime/v8/bodies.h"

#include "base/clock.h"

/* Code that was running is not collected and replaced, along with its closure, in less than this. */
#define TRUST_NS (10 * PL_MS)
/* What has gone since the sample still names it, if it was seen this shortly before with the same closure. */
#define MEMORY_NS (250 * PL_MS)
enum {
    SIZE_LIMIT = 64 << 20,
    COUNT_LIMIT = 1 << 15
};

struct pl_v8_known_body {
    uint64_t start;
    struct pl_v8_body *body;
    uint64_t function;
    uint64_t since_ns, until_ns; /* It was in its place at both times, though at the second it may have been dead. */
    uint64_t alive_ns;           /* The time of the sample for which it was last checked. */
};

static void forget_all(struct pl_v8_bodies *bodies)
{
    for (size_t i = 0; i < bodies->known.count; i++)
        pl_v8_body_free(bodies->known.items[i].body);
    bodies->known.count = bodies->size = 0;
    pl_v8_functions_fini(&bodies->reader.functions);
}

void pl_v8_bodies_fini(struct pl_v8_bodies *bodies)
{
    forget_all(bodies);
    free(bodies->known.items);
}

static bool is_full(const struct pl_v8_bodies *bodies)
{
    return bodies->size + bodies->reader.functions.size > SIZE_LIMIT || bodies->known.count > COUNT_LIMIT;
}

void pl_v8_bodies_begin(struct pl_v8_bodies *bodies, uint64_t sampled_ns, uint64_t now_ns, bool is_stopped)
{
    if (is_full(bodies))
        forget_all(bodies);
    bodies->sampled_ns = is_stopped ? now_ns : sampled_ns;
    bodies->now_ns = now_ns;
    bodies->is_stopped = is_stopped;
    pl_v8_heap_allow(&bodies->reader.heap, now_ns);
}

/* Whether this closure ran it so shortly before the sample, and the collector hasn't been seen since. */
static bool is_recent(const struct pl_v8_bodies *bodies, const struct pl_v8_known_body *known, uint64_t function,
                      uint64_t span_ns)
{
    return known->function == function && bodies->sampled_ns < known->until_ns + span_ns &&
           bodies->collected_ns < known->alive_ns;
}

static struct pl_v8_known_body *known_at(const struct pl_v8_bodies *bodies, uint64_t proc_addr)
{
    size_t rank = PL_VEC_RANK(&bodies->known, start, proc_addr);
    return rank && proc_addr < bodies->known.items[rank - 1].body->end ? &bodies->known.items[rank - 1] : NULL;
}

bool pl_v8_bodies_saw(const struct pl_v8_bodies *bodies, uint64_t proc_addr, uint64_t function)
{
    const struct pl_v8_known_body *known = known_at(bodies, proc_addr);
    return known && known->body->tier != PL_V8_INTERPRETED && known->function == function;
}

uint64_t pl_v8_bodies_code_of(const struct pl_v8_bodies *bodies, uint64_t function)
{
    const struct pl_v8_known_body *last = NULL;
    for (size_t i = 0; i < bodies->known.count; i++) {
        const struct pl_v8_known_body *known = &bodies->known.items[i];
        if (known->body->tier == PL_V8_OPTIMISED && is_recent(bodies, known, function, TRUST_NS) &&
            (!last || known->until_ns > last->until_ns))
            last = known;
    }
    return last ? last->start : 0;
}

/* It replaces all that it overlaps. */
static void remember(struct pl_v8_bodies *bodies, struct pl_v8_known_body fresh)
{
    size_t first = PL_VEC_RANK(&bodies->known, start, fresh.start), last = first;
    first -= first && bodies->known.items[first - 1].body->end > fresh.start;
    while (last < bodies->known.count && bodies->known.items[last].start < fresh.body->end)
        last++;
    for (size_t i = first; i < last; i++) {
        bodies->size -= pl_v8_body_size(bodies->known.items[i].body);
        pl_v8_body_free(bodies->known.items[i].body);
    }
    size_t after = bodies->known.count - last;
    PL_VEC_RESERVE(&bodies->known, first + 1 + after);
    memmove(&bodies->known.items[first + 1], &bodies->known.items[last], after * sizeof(fresh));
    bodies->known.items[first] = fresh;
    bodies->known.count = first + 1 + after;
    bodies->size += pl_v8_body_size(fresh.body);
}

static bool still_holds(struct pl_v8_bodies *bodies, struct pl_v8_known_body *known, struct pl_v8_clues clues)
{
    if (is_recent(bodies, known, clues.function, TRUST_NS) ||
        (bodies->sampled_ns <= known->until_ns && bodies->collected_ns < known->alive_ns))
        return true;
    struct pl_v8_heap *heap = &bodies->reader.heap;
    if (!pl_v8_body_is_meant(heap, known->body, clues) || !pl_v8_body_is_there(heap, known->body))
        return false;
    known->until_ns = bodies->now_ns;
    known->alive_ns = bodies->sampled_ns;
    return true;
}

static struct pl_v8_body *read_body(struct pl_v8_bodies *bodies, uint64_t proc_addr, bool is_bytecode,
                                    struct pl_v8_clues clues)
{
    if (is_full(bodies))
        return NULL;
    if (is_bytecode)
        return pl_v8_body_of_bytecode(&bodies->reader, proc_addr + 1, clues);
    uint64_t code = pl_v8_code_at(&bodies->reader.heap, proc_addr);
    PL_AUTO(pl_v8_body) body = code ? pl_v8_body_of_code(&bodies->reader, code, clues, bodies->is_stopped) : NULL;
    return body && proc_addr - body->start < body->end - body->start ? PL_MOVE(body) : NULL;
}

static struct pl_v8_body *find(struct pl_v8_bodies *bodies, uint64_t proc_addr, bool is_bytecode,
                               struct pl_v8_clues clues)
{
    uint64_t sampled_ns = bodies->sampled_ns;
    struct pl_v8_known_body *known = known_at(bodies, proc_addr);
    if (known &&
        (is_bytecode != (known->body->tier == PL_V8_INTERPRETED) || (is_bytecode && known->start != proc_addr)))
        known = NULL;
    if (known && known->since_ns > sampled_ns)
        known = NULL;
    if (known && still_holds(bodies, known, clues)) {
        known->function = clues.function ? clues.function : known->function;
        return known->body;
    }
    /* The collector may have put the same closure's address to another use too, so what is there now proves nothing. */
    if (known && !bodies->is_stopped && is_recent(bodies, known, clues.function, MEMORY_NS))
        return known->body;

    struct pl_v8_body *body = read_body(bodies, proc_addr, is_bytecode, clues);
    if (body) {
        remember(bodies,
                 (struct pl_v8_known_body){body->start, body, clues.function, sampled_ns, bodies->now_ns, sampled_ns});
        return body;
    }
    /* The clues are stale, or of the caller's frame. */
    return known && pl_v8_body_is_there(&bodies->reader.heap, known->body) ? known->body : NULL;
}

struct pl_v8_body *pl_v8_bodies_find_bytecode(struct pl_v8_bodies *bodies, uint64_t bytecode, struct pl_v8_clues clues)
{
    return bytecode % PL_V8_WORD == 1 ? find(bodies, bytecode - 1, true, clues) : NULL;
}

struct pl_v8_body *pl_v8_bodies_find_code(struct pl_v8_bodies *bodies, uint64_t proc_addr, struct pl_v8_clues clues)
{
    return find(bodies, proc_addr, false, clues);
}
