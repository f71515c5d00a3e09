#include "analysis/waits.h"

#include "base/buffer.h"
#include "model/builder.h"

enum {
    CALLS_NAMING_A_LOCK = 10
};

/* What a row's threads waited for one lock while one thread held it. */
struct link {
    uint32_t tid, lock, row;
    uint32_t holder; /* In the row. */
    int64_t ns;
};

typedef PL_TABLE(struct link) link_table;

struct holder_index {
    uint32_t tid, row, index;
};

typedef PL_TABLE(struct holder_index) holder_table;

static void add_holder(const struct pl_profile *profile, size_t sample, struct link link, struct pl_wait_row *row,
                       holder_table *holders, link_table *links)
{
    link.tid =
        (uint32_t)strtoul(pl_profile_text(profile, pl_profile_label(profile, sample, PL_LABEL_HOLDER_TID)), NULL, 10);
    link.lock = pl_profile_label(profile, sample, PL_LABEL_LOCK);
    if (!link.tid)
        return;
    struct holder_index key = {link.tid, link.row, (uint32_t)row->holders.count};
    uint32_t id = PL_TABLE_INTERN_KEY(holders, key, offsetof(struct holder_index, index));
    link.holder = holders->items[id].index;
    if (link.holder == row->holders.count)
        PL_VEC_PUSH(&row->holders, (struct pl_wait_holder){link.tid});
    row->holders.items[link.holder].name = pl_profile_label(profile, sample, PL_LABEL_HOLDER);
    row->holders.items[link.holder].ns += link.ns;
    size_t known = links->count;
    id = PL_TABLE_INTERN_KEY(links, link, offsetof(struct link, holder));
    links->items[id].ns += id < known ? link.ns : 0;
}

static void add_reason(struct pl_waits *waits, uint32_t name, int64_t ns)
{
    size_t at = 0;
    while (at < waits->reasons.count && waits->reasons.items[at].name != name)
        at++;
    if (at == waits->reasons.count)
        PL_VEC_PUSH(&waits->reasons, (struct pl_wait_reason){name});
    waits->reasons.items[at].ns += ns;
    waits->total_ns += ns;
}

static void add_rows(struct pl_waits *waits, const struct pl_origins *origins, const struct pl_profile *profile,
                     const struct pl_metric *metric, link_table *links)
{
    holder_table holders = {0};
    PL_TABLE(struct pl_wait_row) rows = {0};
    PL_TABLE(uint64_t) waiters = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t ns = metric->values[i];
        if (!ns)
            continue;
        struct pl_wait_row key = {pl_profile_label(profile, i, PL_LABEL_REASON),
                                  pl_profile_label(profile, i, PL_LABEL_SYSCALL),
                                  pl_origins_own_call(origins, profile, profile->samples.stack[i])};
        uint32_t id = PL_TABLE_INTERN_KEY(&rows, key, offsetof(struct pl_wait_row, ns));
        struct pl_wait_row *row = &rows.items[id];
        size_t known = waiters.count;
        row->threads += PL_TABLE_INTERN(&waiters, (uint64_t)id << 32 |
                                                      profile->threads.items[profile->samples.thread[i]].tid) == known;
        row->ns += ns;
        add_holder(profile, i, (struct link){.row = id, .ns = ns}, row, &holders, links);
    }
    for (size_t i = 0; i < rows.count; i++)
        PL_VEC_PUSH(&waits->rows, rows.items[i]);
    PL_TABLE_FINI(&rows);
    PL_TABLE_FINI(&waiters);
    PL_TABLE_FINI(&holders);
}

#define DEFINE_LARGEST_FIRST(name, type) \
    static int name(const void *left, const void *right) \
    { \
        return PL_ORDER(((const struct type *)right)->ns, ((const struct type *)left)->ns); \
    }
DEFINE_LARGEST_FIRST(order_rows, pl_wait_row)
DEFINE_LARGEST_FIRST(order_reasons, pl_wait_reason)
DEFINE_LARGEST_FIRST(order_holders, pl_wait_holder)
DEFINE_LARGEST_FIRST(order_activities, pl_wait_activity)

/* What one thread did at one place while it held one lock. */
struct holding {
    uint32_t tid, lock;
    struct pl_own_call place;
    int64_t ns;
    uint64_t order; /* Of the first two. */
};

static int order_holdings(const void *left, const void *right)
{
    return PL_ORDER(((const struct holding *)left)->order, ((const struct holding *)right)->order);
}

static void add_activity(struct pl_wait_holder *holder, struct pl_own_call place, int64_t ns)
{
    size_t at = 0;
    while (at < holder->activities.count && memcmp(&holder->activities.items[at].place, &place, sizeof(place)) != 0)
        at++;
    if (at == holder->activities.count)
        PL_VEC_PUSH(&holder->activities, (struct pl_wait_activity){place});
    holder->activities.items[at].ns += ns;
}

/* Each link's time is split as its holder's time with that lock is. */
static void add_activities(struct pl_waits *waits, const struct pl_origins *origins, const struct pl_profile *profile,
                           const link_table *links)
{
    const struct pl_metric *held = pl_profile_find_metric(profile, PL_METRIC_HELD);
    PL_TABLE(struct holding) holdings = {0};
    for (size_t i = 0; held && i < profile->samples.count; i++) {
        if (held->values[i] <= 0)
            continue;
        struct holding key = {profile->threads.items[profile->samples.thread[i]].tid,
                              pl_profile_label(profile, i, PL_LABEL_LOCK),
                              pl_origins_own_call(origins, profile, profile->samples.stack[i])};
        key.order = (uint64_t)key.tid << 32 | key.lock;
        uint32_t id = PL_TABLE_INTERN_KEY(&holdings, key, offsetof(struct holding, ns));
        holdings.items[id].ns += held->values[i];
    }
    PL_VEC_SORT(&holdings, order_holdings);
    for (const struct link *link = links->items; link && link < links->items + links->count; link++) {
        uint64_t order = (uint64_t)link->tid << 32 | link->lock;
        size_t first = PL_VEC_RANK(&holdings, order, order - 1), end = PL_VEC_RANK(&holdings, order, order);
        double held_ns = 0;
        for (size_t i = first; i < end; i++)
            held_ns += (double)holdings.items[i].ns;
        for (size_t i = first; i < end; i++)
            add_activity(&waits->rows.items[link->row].holders.items[link->holder], holdings.items[i].place,
                         (int64_t)((double)link->ns * ((double)holdings.items[i].ns / held_ns)));
    }
    PL_TABLE_FINI(&holdings);
    for (size_t i = 0; i < waits->rows.count; i++) {
        struct pl_wait_row *row = &waits->rows.items[i];
        PL_VEC_SORT(&row->holders, order_holders);
        for (size_t j = 0; j < row->holders.count; j++)
            PL_VEC_SORT(&row->holders.items[j].activities, order_activities);
    }
}

struct pl_waits *pl_waits_build(const struct pl_profile *profile, const struct pl_origins *origins,
                                const struct pl_metric *metric)
{
    struct pl_waits *waits = PL_NEW(struct pl_waits);
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (metric->values[i])
            add_reason(waits, pl_profile_label(profile, i, PL_LABEL_REASON), metric->values[i]);
    }
    if (origins) {
        link_table links = {0};
        add_rows(waits, origins, profile, metric, &links);
        add_activities(waits, origins, profile, &links);
        PL_TABLE_FINI(&links);
    }
    PL_VEC_SORT(&waits->rows, order_rows);
    PL_VEC_SORT(&waits->reasons, order_reasons);
    return waits;
}

void pl_waits_free(struct pl_waits *waits)
{
    if (!waits)
        return;
    for (size_t i = 0; i < waits->rows.count; i++) {
        struct pl_wait_row *row = &waits->rows.items[i];
        for (size_t j = 0; j < row->holders.count; j++)
            free(row->holders.items[j].activities.items);
        free(row->holders.items);
    }
    free(waits->rows.items);
    free(waits->reasons.items);
    free(waits);
}

/* A futex serves locks and condition variables alike; the functions above it tell which. */
bool pl_waits_is_for_a_signal(const struct pl_profile *profile, size_t sample)
{
    if (pl_profile_label(profile, sample, PL_LABEL_LOCK) ||
        strcmp(pl_profile_text(profile, pl_profile_label(profile, sample, PL_LABEL_SYSCALL)), "futex") != 0)
        return false;
    struct pl_calls calls = pl_calls_of(profile, profile->samples.stack[sample]);
    for (int i = 0; calls.site && i < CALLS_NAMING_A_LOCK; i++, pl_calls_next(profile, &calls)) {
        const char *name =
            pl_profile_text(profile, profile->functions.items[profile->sites.items[calls.site].function].name);
        if (strcasestr(name, "cond"))
            break;
        if (strcasestr(name, "mutex") || strcasestr(name, "rwlock"))
            return false;
    }
    return true;
}

void pl_waits_add_reason_frames(struct pl_profile *profile)
{
    PL_AUTO_FREE uint32_t *frame_of_labels = pl_alloc(profile->labels.count, sizeof(*frame_of_labels));
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t *frame = &frame_of_labels[profile->samples.labels[i]];
        uint32_t reason = *frame ? 0 : pl_profile_label(profile, i, PL_LABEL_REASON);
        if (reason) {
            const char *syscall = pl_profile_text(profile, pl_profile_label(profile, i, PL_LABEL_SYSCALL));
            PL_AUTO_FREE char *name =
                pl_sprintf("[%s%s%s]", pl_profile_text(profile, reason), *syscall ? ": " : "", syscall);
            *frame = pl_profile_add_named_frame(profile, pl_bytes_text(name), 0);
        }
        if (*frame)
            profile->samples.stack[i] = pl_profile_add_stack(profile, profile->samples.stack[i], *frame);
    }
}
