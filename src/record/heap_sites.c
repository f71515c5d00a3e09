#include "record/heap_sites.h"

#include "base/clock.h"
#include "base/table.h"
#include "runtime/runtime.h"

/* A slice ends once it is this part of the run so far, in time or in bytes allocated; at a peak that is this
 * part above the last to end one, so that the curve shows it; or with its batch. */
enum {
    SLICE_ONE_IN = 24,
    LEAST_SLICE_BYTES = 64 << 10,
    LEAST_SITES_TO_SWEEP = 1 << 14,
};
#define LEAST_SLICE_NS (10 * PL_MS)

/* Its ids in a batch are plus one, and good while `batch` is the current one. */
struct in_batch {
    uint32_t batch, id;
};

struct thread {
    struct pl_batch_thread key;
    struct in_batch listed;
};

struct node {
    struct pl_batch_node key; /* The parent is one of these, plus one. */
    struct in_batch listed;
};

struct site {
    struct site_key {
        uint32_t thread, node; /* The second is plus one. */
        uint8_t end, size_bits;
        uint16_t marks;
    } key;
    bool is_spare, is_pinned;
    uint64_t slice; /* The last that it has a row in, */
    size_t row;     /* and that row. */
    struct pl_heap_amount in_use;
    /* A new peak doesn't visit the sites. Each catches up before its next change: `in_use` is still as it was then. */
    uint64_t peak;
    struct pl_heap_amount at_peak;
};

struct pl_heap_sites {
    PL_TABLE(struct thread) threads;
    PL_TABLE(struct node) nodes;
    PL_TABLE(struct site) sites;
    pl_ids spare_sites, path; /* The second is the last stack's nodes, root first. */
    size_t sweep_at;

    PL_VEC(struct pl_batch_heap_row) rows; /* Their threads and nodes are ours. */
    uint32_t batch;
    uint64_t slice, slice_ns, start_ns;
    int64_t allocated, allocated_before_slice;

    int64_t in_use, most, most_shown;
    uint64_t peak, peak_ns;
};

struct pl_heap_sites *pl_heap_sites_new(void)
{
    struct pl_heap_sites *sites = PL_NEW(struct pl_heap_sites);
    *sites = (struct pl_heap_sites){.sweep_at = LEAST_SITES_TO_SWEEP, .batch = 1, .slice = 1};
    sites->start_ns = sites->slice_ns = pl_now_ns();
    return sites;
}

void pl_heap_sites_free(struct pl_heap_sites *sites)
{
    PL_TABLE_FINI(&sites->threads);
    PL_TABLE_FINI(&sites->nodes);
    PL_TABLE_FINI(&sites->sites);
    pl_ids_fini(&sites->spare_sites);
    pl_ids_fini(&sites->path);
    free(sites->rows.items);
    free(sites);
}

/* The innermost frame is in our library, whose frames are left out. */
static uint32_t node_of(struct pl_heap_sites *sites, const pl_unwound_frames *frames)
{
    pl_ids *path = &sites->path;
    uint32_t node = 0;
    for (size_t i = frames->count, depth = 0; i--;) {
        struct node wanted = {{frames->items[i].elf_addr, frames->items[i].module, node}};
        if (wanted.key.module == frames->items[0].module)
            continue;
        if (depth == path->count ||
            memcmp(&sites->nodes.items[path->items[depth] - 1], &wanted, sizeof(wanted.key)) != 0) {
            path->count = depth;
            uint32_t id = PL_TABLE_INTERN_KEY(&sites->nodes, wanted, sizeof(wanted.key));
            PL_VEC_PUSH(path, id + 1);
        }
        node = path->items[depth++];
    }
    return node;
}

static void end_at_nul(char *name, size_t size)
{
    size_t length = strnlen(name, size);
    memset(name + length, 0, size - length);
}

uint32_t pl_heap_sites_find(struct pl_heap_sites *sites, const struct pl_tracked_stack *stack, uint64_t size)
{
    struct thread thread = {*stack->thread};
    end_at_nul(thread.key.name, sizeof(thread.key.name));
    end_at_nul(thread.key.process_name, sizeof(thread.key.process_name));
    struct site_key key = {PL_TABLE_INTERN_KEY(&sites->threads, thread, sizeof(thread.key)),
                           node_of(sites, stack->frames), (uint8_t)stack->end,
                           (uint8_t)(size > 1 ? 64 - __builtin_clzll(size - 1) : 0), stack->marks & PL_MARK_UNREAD};
    uint32_t id = PL_TABLE_FIND(&sites->sites, &key, sizeof(key));
    if (id != PL_NO_ID)
        return id;
    id = sites->spare_sites.count ? sites->spare_sites.items[--sites->spare_sites.count]
                                  : (uint32_t)PL_VEC_PUSH(&sites->sites, (struct site){0});
    sites->sites.items[id] = (struct site){key};
    pl_index_add(&sites->sites.index, pl_hash_key(&key, sizeof(key)), id);
    return id;
}

void pl_heap_sites_pin(struct pl_heap_sites *sites, uint32_t site)
{
    sites->sites.items[site].is_pinned = true;
}

static struct pl_batch_heap_row *row_of(struct pl_heap_sites *sites, struct site *site)
{
    if (site->slice != sites->slice) {
        struct pl_batch_heap_row row = {
            {sites->slice_ns, 0, site->key.thread, site->key.node, site->key.end, site->key.marks},
            site->key.size_bits};
        site->slice = sites->slice;
        site->row = PL_VEC_PUSH(&sites->rows, row);
    }
    return &sites->rows.items[site->row];
}

static void add(struct pl_heap_amount *sum, struct pl_heap_amount amount)
{
    sum->bytes += amount.bytes;
    sum->objects += amount.objects;
}

static void catch_up(const struct pl_heap_sites *sites, struct site *site)
{
    if (site->peak != sites->peak)
        site->at_peak = site->in_use;
    site->peak = sites->peak;
}

static void begin_slice(struct pl_heap_sites *sites, uint64_t now_ns)
{
    sites->slice++;
    sites->slice_ns = now_ns;
    sites->allocated_before_slice = sites->allocated;
}

void pl_heap_sites_change(struct pl_heap_sites *sites, uint32_t id, struct pl_heap_amount amount)
{
    struct site *site = &sites->sites.items[id];
    if (amount.bytes < 0 &&
        sites->most - sites->most_shown > PL_MAX(sites->most / SLICE_ONE_IN, (int64_t)LEAST_SLICE_BYTES)) {
        sites->most_shown = sites->most;
        begin_slice(sites, pl_now_ns());
    }
    catch_up(sites, site);
    add(&site->in_use, amount);
    add(&row_of(sites, site)->amounts[PL_HEAP_NET], amount);
    sites->in_use += amount.bytes;
    if (sites->in_use > sites->most) {
        sites->most = sites->in_use;
        sites->peak++;
        sites->peak_ns = sites->slice_ns;
    }
}

void pl_heap_sites_allocate(struct pl_heap_sites *sites, uint32_t site, struct pl_heap_amount amount, uint64_t now_ns)
{
    int64_t bytes = sites->allocated - sites->allocated_before_slice;
    if (bytes > PL_MAX(sites->allocated / SLICE_ONE_IN, (int64_t)LEAST_SLICE_BYTES) ||
        pl_excess(now_ns, sites->slice_ns) > PL_MAX((now_ns - sites->start_ns) / SLICE_ONE_IN, LEAST_SLICE_NS))
        begin_slice(sites, now_ns);
    struct pl_batch_heap_row *row = row_of(sites, &sites->sites.items[site]);
    row->samples++;
    add(&row->amounts[PL_HEAP_ALLOCATED], amount);
    sites->allocated += amount.bytes;
    pl_heap_sites_change(sites, site, amount);
}

void pl_heap_sites_leave(struct pl_heap_sites *sites, uint32_t site, struct pl_heap_amount amount)
{
    add(&row_of(sites, &sites->sites.items[site])->amounts[PL_HEAP_LEFT], amount);
}

static void add_peak(struct pl_heap_sites *sites)
{
    begin_slice(sites, sites->peak_ns);
    for (struct site *site = sites->sites.items; site < sites->sites.items + sites->sites.count; site++) {
        catch_up(sites, site);
        if (site->at_peak.objects)
            row_of(sites, site)->amounts[PL_HEAP_AT_PEAK] = site->at_peak;
    }
}

static void add_levels(struct pl_heap_sites *sites)
{
    for (size_t i = 0; i < sites->rows.count; i++)
        sites->rows.items[i].amounts[PL_HEAP_LEFT] = (struct pl_heap_amount){0};
    for (struct site *site = sites->sites.items; site < sites->sites.items + sites->sites.count; site++) {
        if (site->in_use.objects)
            row_of(sites, site)->amounts[PL_HEAP_LEFT] = site->in_use;
    }
}

static uint32_t list_thread(struct pl_heap_sites *sites, struct pl_batch *batch, uint32_t id)
{
    struct thread *thread = &sites->threads.items[id];
    if (thread->listed.batch != sites->batch)
        thread->listed = (struct in_batch){sites->batch, (uint32_t)PL_VEC_PUSH(&batch->threads, thread->key) + 1};
    return thread->listed.id;
}

static uint32_t list_node(struct pl_heap_sites *sites, struct pl_batch *batch, uint32_t id, pl_ids *unlisted)
{
    struct node *nodes = sites->nodes.items;
    for (; id && nodes[id - 1].listed.batch != sites->batch; id = nodes[id - 1].key.parent)
        PL_VEC_PUSH(unlisted, id);
    uint32_t parent = id ? nodes[id - 1].listed.id : 0;
    while (unlisted->count) {
        struct node *node = &nodes[unlisted->items[--unlisted->count] - 1];
        struct pl_batch_node listed = {node->key.elf_addr, node->key.module, parent};
        parent = (uint32_t)PL_VEC_PUSH(&batch->nodes, listed) + 1;
        node->listed = (struct in_batch){sites->batch, parent};
    }
    return parent;
}

/* Threads and processes come and go without end, and each has sites of its own. */
static void sweep(struct pl_heap_sites *sites)
{
    pl_index_clear(&sites->sites.index);
    for (uint32_t id = 0; id < sites->sites.count; id++) {
        struct site *site = &sites->sites.items[id];
        catch_up(sites, site);
        if (site->in_use.objects || site->at_peak.objects || site->is_pinned) {
            pl_index_add(&sites->sites.index, pl_hash_key(&site->key, sizeof(site->key)), id);
        } else if (!site->is_spare) {
            site->is_spare = true;
            PL_VEC_PUSH(&sites->spare_sites, id);
        }
        site->is_pinned = false;
    }
    sites->sweep_at = 2 * sites->sites.index.count + LEAST_SITES_TO_SWEEP;
}

void pl_heap_sites_add_rows(struct pl_heap_sites *sites, struct pl_batch *batch, enum pl_heap_report report)
{
    if (report == PL_HEAP_AND_PEAK)
        add_peak(sites);
    if (report == PL_HEAP_AND_LEVELS)
        add_levels(sites);
    PL_AUTO_IDS unlisted = {0};
    for (size_t i = 0; i < sites->rows.count; i++) {
        struct pl_batch_heap_row row = sites->rows.items[i];
        row.sample.thread = list_thread(sites, batch, row.sample.thread);
        row.sample.node = list_node(sites, batch, row.sample.node, &unlisted);
        PL_VEC_PUSH(&batch->heap_rows, row);
    }
    sites->rows.count = 0;
    sites->batch++;
    begin_slice(sites, pl_now_ns());
    if (sites->sites.index.count >= sites->sweep_at)
        sweep(sites);
}

/* `new_ids` has those of the nodes that have been carried so far. */
static uint32_t carry_node(struct pl_heap_sites *sites, const struct node *old, uint32_t *new_ids, uint32_t id,
                           const struct pl_frame_keeper *keeper)
{
    pl_ids *path = &sites->path;
    for (uint32_t at = id; at && !new_ids[at]; at = old[at - 1].key.parent)
        PL_VEC_PUSH(path, at);
    while (path->count) {
        uint32_t at = path->items[--path->count];
        struct pl_batch_node key = old[at - 1].key;
        struct pl_unwound_frame frame = pl_frame_keep(keeper, (struct pl_unwound_frame){key.elf_addr, key.module});
        struct node node = {{frame.elf_addr, frame.module, new_ids[key.parent]}};
        new_ids[at] = PL_TABLE_INTERN_KEY(&sites->nodes, node, sizeof(node.key)) + 1;
    }
    return new_ids[id];
}

void pl_heap_sites_forget(struct pl_heap_sites *sites, const struct pl_frame_keeper *keeper)
{
    struct pl_heap_sites old = *sites;
    memset(&sites->threads, 0, sizeof(sites->threads));
    memset(&sites->nodes, 0, sizeof(sites->nodes));
    sites->path.count = 0;
    PL_AUTO_FREE uint32_t *new_ids = pl_alloc(old.nodes.count + 1, sizeof(*new_ids));
    for (struct site *site = sites->sites.items; site < sites->sites.items + sites->sites.count; site++) {
        site->peak = sites->peak;
        site->at_peak = (struct pl_heap_amount){0};
        if (!site->in_use.objects && !site->is_pinned)
            continue;
        struct thread thread = old.threads.items[site->key.thread];
        site->key.thread = PL_TABLE_INTERN_KEY(&sites->threads, thread, sizeof(thread.key));
        site->key.node = carry_node(sites, old.nodes.items, new_ids, site->key.node, keeper);
    }
    PL_TABLE_FINI(&old.threads);
    PL_TABLE_FINI(&old.nodes);
    sweep(sites);
}
