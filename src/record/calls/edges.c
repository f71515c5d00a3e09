#include "record/calls/edges.h"

#include "base/text.h"
#include "capture/signal/protocol.h"
#include "model/builder.h"

/* The first hook of -finstrument-functions in a function's own name, when it was called from one place. Any others are
 * calls to itself that were inlined. */
struct entry {
    uint32_t function, from;
    uint64_t elf_addr;
};

struct builder {
    struct pl_profile *profile;
    PL_TABLE(struct entry) entries;
    PL_TABLE(struct pl_edge) edges;
};

static uint32_t site_of(const struct pl_profile *profile, uint32_t frame)
{
    return profile->frames.items[frame].site;
}

static uint32_t outermost_site(const struct pl_profile *profile, uint32_t frame)
{
    uint32_t site = site_of(profile, frame);
    while (profile->sites.items[site].inlined_into)
        site = profile->sites.items[site].inlined_into;
    return site;
}

/* A function's address may be that of a stub, or of a copy in another module. */
static struct pl_bytes plain_name(const struct pl_profile *profile, uint32_t frame)
{
    uint32_t function = profile->sites.items[outermost_site(profile, frame)].function;
    const char *name = pl_profile_text(profile, profile->functions.items[function].name);
    return pl_bytes_of(name, strcspn(name, "@"));
}

static struct entry entry_at(const struct pl_profile *profile, const struct pl_counted_call *call)
{
    return (struct entry){profile->sites.items[outermost_site(profile, call->hook)].function, call->from,
                          profile->frames.items[call->hook].elf_addr};
}

static const struct entry *find_entry(const struct builder *builder, const struct pl_counted_call *call)
{
    struct entry key = entry_at(builder->profile, call);
    uint32_t id = PL_TABLE_FIND(&builder->entries, &key, offsetof(struct entry, elf_addr));
    return id == PL_NO_ID ? NULL : &builder->entries.items[id];
}

static bool may_be_entry(const struct pl_profile *profile, const struct pl_counted_call *call)
{
    return !profile->sites.items[site_of(profile, call->hook)].inlined_into &&
           pl_bytes_equal(plain_name(profile, call->hook), plain_name(profile, call->function));
}

static void note_entry(struct builder *builder, const struct pl_counted_call *call)
{
    struct entry entry = entry_at(builder->profile, call);
    uint32_t id = PL_TABLE_INTERN_KEY(&builder->entries, entry, offsetof(struct entry, elf_addr));
    builder->entries.items[id].elf_addr = PL_MIN(builder->entries.items[id].elf_addr, entry.elf_addr);
}

/* Stacks leave out the signal engine's library, which starts threads. */
static uint32_t caller_at(const struct pl_profile *profile, uint32_t from)
{
    struct pl_bytes path = pl_profile_bytes(profile, profile->modules.items[profile->frames.items[from].module].path);
    return pl_bytes_equal(pl_text_basename(path), PL_LITERAL(PL_PRELOAD_NAME)) ? 0 : site_of(profile, from);
}

/* Its `calls` is 0 where another hook counts the same calls. */
static struct pl_edge edge_of(const struct builder *builder, const struct pl_counted_call *call)
{
    struct pl_profile *profile = builder->profile;
    struct pl_edge edge = {caller_at(profile, call->from), outermost_site(profile, call->hook), call->count};
    if (!call->hook)
        return (struct pl_edge){edge.caller, pl_profile_add_nameless_site(profile, 0, 0), call->count};
    const struct entry *entry = find_entry(builder, call);
    if (!call->function) /* -pg, which counts nothing that is inlined. */
        return entry ? (struct pl_edge){0} : edge;
    bool has_debug_info = profile->sites.items[edge.callee].line;
    if (entry && may_be_entry(profile, call) &&
        (has_debug_info || entry->elf_addr == profile->frames.items[call->hook].elf_addr))
        return edge;

    /* An inlined call. Its `from` is that of the function around it, so it says nothing. */
    uint32_t site = site_of(profile, call->hook), inlined_into = profile->sites.items[site].inlined_into;
    return inlined_into ? (struct pl_edge){inlined_into, site, call->count}
                        : (struct pl_edge){site, outermost_site(profile, call->function), call->count};
}

static struct pl_error *add_edge(struct pl_profile *profile, uint32_t metric, struct pl_edge edge)
{
    pl_profile_add_edge(profile, edge);
    uint32_t function = profile->sites.items[edge.callee].function;
    struct pl_function called = profile->functions.items[function];
    struct pl_frame frame = {.module = called.module,
                             .site =
                                 pl_profile_add_site(profile, (struct pl_site){function, called.file, called.line})};
    /* The label takes the caller into formats that have no edges. */
    uint32_t caller = profile->functions.items[profile->sites.items[edge.caller].function].name;
    struct pl_label label = {0, pl_profile_add_text(profile, PL_LABEL_CALLER), caller};
    struct pl_sample sample = {.time_ns = profile->run.duration_ns,
                               .stack = pl_profile_add_stack(profile, 0, pl_profile_add_frame(profile, frame)),
                               .labels = caller ? pl_profile_add_label(profile, label) : 0};
    return pl_profile_add_value(profile, pl_profile_add_sample(profile, sample), metric,
                                (int64_t)PL_MIN(edge.calls, (uint64_t)INT64_MAX), 0);
}

struct pl_error *pl_counted_calls_add(const pl_counted_calls *calls, struct pl_profile *profile)
{
    uint32_t metric;
    PL_TRY(pl_profile_add_metric(profile, PL_METRIC_CALLS, PL_UNIT_COUNT, false, &metric));
    struct builder builder = {profile};
    const struct pl_counted_call *end = calls->items + calls->count;
    for (const struct pl_counted_call *call = calls->items; call < end; call++) {
        if (call->hook && call->function && may_be_entry(profile, call))
            note_entry(&builder, call);
    }
    for (const struct pl_counted_call *call = calls->items; call < end; call++) {
        struct pl_edge edge = edge_of(&builder, call);
        if (!edge.calls)
            continue;
        uint32_t id = PL_TABLE_INTERN_KEY(&builder.edges, ((struct pl_edge){edge.caller, edge.callee}),
                                          offsetof(struct pl_edge, calls));
        builder.edges.items[id].calls += edge.calls;
    }
    struct pl_error *err = NULL;
    for (size_t i = 0; i < builder.edges.count && !err; i++)
        err = add_edge(profile, metric, builder.edges.items[i]);
    PL_TABLE_FINI(&builder.entries);
    PL_TABLE_FINI(&builder.edges);
    return err;
}
