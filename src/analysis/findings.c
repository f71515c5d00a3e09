#include "analysis/findings.h"

#include "analysis/metric.h"

enum {
    SMALLEST_ONE_IN = 33, /* Anything smaller is left out, unless it is the largest. */
    SCATTERED_CALLERS = 3,
    SCATTERED_LEAST_ONE_IN = 10,
    RECURSION_WALK_LIMIT = 512,
    FINDINGS_LIMIT = 100,
};

/* What lies between a stack's innermost own call and its leaf. */
struct descent {
    uint32_t own_site, callee, leaf;
    uint32_t cause_function;
};

/* All the cost of one kind under one of the user's functions. */
struct group {
    uint32_t own_function;
    uint32_t cause, callee; /* The second only where there is no first. */
    int64_t cost;
    uint32_t finding; /* Plus one. */
};

/* A stack with a cost in a group. */
struct member {
    uint32_t group, stack, lock, holder;
    int64_t cost;
};

struct study {
    const struct pl_profile *profile;
    const struct pl_origins *origins;
    const struct pl_verdict *verdict;
    uint8_t *causes;
    struct descent *descents; /* For each stack. */
    PL_TABLE(struct group) groups;
    PL_TABLE(struct member) members;
    struct pl_findings *findings;
};

static uint32_t function_of(const struct study *study, uint32_t site)
{
    return study->profile->sites.items[site].function;
}

static bool is_own(const struct study *study, uint32_t site)
{
    return study->origins->of_function[function_of(study, site)] == PL_ORIGIN_OWN;
}

static void trace_descents(struct study *study)
{
    const struct pl_profile *profile = study->profile;
    PL_AUTO_IDS sites = {0};
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct descent descent = study->descents[profile->stacks.items[i].parent];
        for (uint32_t site = profile->frames.items[profile->stacks.items[i].frame].site; site;
             site = profile->sites.items[site].inlined_into)
            PL_VEC_PUSH(&sites, site);
        while (sites.count) {
            uint32_t site = sites.items[--sites.count], function = function_of(study, site);
            if (is_own(study, site)) {
                descent = (struct descent){site, .leaf = function};
                continue;
            }
            if (study->origins->of_function[function] == PL_ORIGIN_NONE) {
                if (!strcmp(pl_profile_text(profile, profile->functions.items[function].name), PL_NAME_COUNTING))
                    descent = (struct descent){0}; /* No code of the user's is to blame for it. */
                continue;
            }
            descent.leaf = function;
            descent.callee = descent.callee ? descent.callee : function;
            descent.cause_function =
                !descent.cause_function && study->causes[function] ? function : descent.cause_function;
        }
        study->descents[i] = descent;
    }
}

/* The function that a finding is named for. */
static uint32_t culprit_of(const struct descent *descent)
{
    return descent->cause_function                ? descent->cause_function
           : descent->own_site && descent->callee ? descent->callee
                                                  : descent->leaf;
}

static void gather_groups(struct study *study)
{
    const struct pl_verdict *verdict = study->verdict;
    const struct pl_profile *profile = study->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t cost = verdict->metric->values[i];
        if (!cost || (cost < 0 && !verdict->is_heap) || pl_verdict_ignores(verdict, profile, i))
            continue;
        study->findings->total += cost;
        const struct descent *descent = &study->descents[profile->samples.stack[i]];
        if (!descent->leaf)
            continue;
        uint32_t reason = pl_profile_has_waits(profile) ? pl_profile_label(profile, i, PL_LABEL_REASON) : 0;
        uint32_t cause =
            reason ? pl_cause_of_wait(pl_profile_text(profile, reason)) : study->causes[descent->cause_function];
        struct group key = {function_of(study, descent->own_site), cause, cause ? 0 : culprit_of(descent)};
        uint32_t group = PL_TABLE_INTERN_KEY(&study->groups, key, 3 * sizeof(uint32_t));
        struct member member = {group, profile->samples.stack[i], pl_profile_label(profile, i, PL_LABEL_LOCK),
                                pl_profile_label(profile, i, PL_LABEL_HOLDER_TID)};
        uint32_t id = PL_TABLE_INTERN_KEY(&study->members, member, offsetof(struct member, cost));
        study->groups.items[group].cost += cost;
        study->members.items[id].cost += cost;
    }
    for (size_t i = 0; i < study->groups.count; i++) /* What shrank in a range of time is no part of what grew. */
        study->findings->total -= PL_MIN(study->groups.items[i].cost, INT64_C(0));
}

/* One kind of cost, under all its callers; or else on all the stacks that have none of the user's code. */
struct spread {
    uint32_t cause, callee;
    uint64_t has_caller; /* As wide as this, so that the key has no padding. */
    int64_t cost, largest;
    uint32_t callers, finding;
};

static uint32_t add_finding(struct study *study, uint32_t cause, int64_t cost, bool is_scattered)
{
    struct pl_finding finding = {.cause = pl_cause_at((uint8_t)cause), .cost = cost, .is_scattered = is_scattered};
    return (uint32_t)PL_VEC_PUSH(&study->findings->list, finding) + 1;
}

/* A cost that no one caller dominates is a single finding. Each of the others has its own. */
static void assign_findings(struct study *study)
{
    PL_TABLE(struct spread) spreads = {0};
    PL_AUTO_FREE uint32_t *spread_of = pl_alloc(study->groups.count, sizeof(*spread_of));
    for (size_t i = 0; i < study->groups.count; i++) {
        const struct group *group = &study->groups.items[i];
        struct spread key = {group->cause, group->callee, group->own_function != 0};
        spread_of[i] = PL_TABLE_INTERN_KEY(&spreads, key, offsetof(struct spread, cost));
        struct spread *spread = &spreads.items[spread_of[i]];
        spread->cost += group->cost;
        spread->largest = PL_MAX(spread->largest, group->cost);
        spread->callers++;
    }
    int64_t total = study->findings->total;
    for (size_t i = 0; i < study->groups.count; i++) {
        struct group *group = &study->groups.items[i];
        struct spread *spread = &spreads.items[spread_of[i]];
        /* Waits of one kind in several places have several causes. */
        bool is_wait = spread->cause && !pl_cause_at((uint8_t)spread->cause)->pattern;
        bool is_scattered = spread->callers >= SCATTERED_CALLERS && spread->largest < spread->cost / 3 * 2 &&
                            (!is_wait || spread->largest < total / SCATTERED_LEAST_ONE_IN);
        if (is_scattered && !spread->finding)
            spread->finding = add_finding(study, spread->cause, spread->cost, true);
        group->finding = is_scattered ? spread->finding : add_finding(study, group->cause, group->cost, false);
    }
    PL_TABLE_FINI(&spreads);
}

typedef PL_TABLE(struct pl_part) tally;

static void tally_add(tally *parts, uint32_t key, int64_t cost)
{
    uint32_t id = PL_TABLE_INTERN_KEY(parts, (struct pl_part){key}, sizeof(key));
    parts->items[id].cost += cost;
}

static int largest_part_first(const void *left, const void *right)
{
    const struct pl_part *a = left, *b = right;
    return a->cost != b->cost ? PL_ORDER(b->cost, a->cost) : PL_ORDER(a->site, b->site);
}

/* One part for each function, at its costliest line. It uses the tally up. */
static pl_parts by_function(const struct study *study, tally *sites)
{
    pl_parts parts = {0};
    PL_TABLE(uint32_t) functions = {0};
    PL_VEC_SORT(sites, largest_part_first);
    for (size_t i = 0; i < sites->count; i++) {
        uint32_t id = PL_TABLE_INTERN(&functions, function_of(study, sites->items[i].site));
        if (id == parts.count)
            PL_VEC_PUSH(&parts, (struct pl_part){sites->items[i].site});
        parts.items[id].cost += sites->items[i].cost;
    }
    PL_VEC_SORT(&parts, largest_part_first);
    PL_TABLE_FINI(&functions);
    PL_TABLE_FINI(sites);
    return parts;
}

/* It uses the tally up. */
static struct pl_part largest(tally *parts)
{
    PL_VEC_SORT(parts, largest_part_first);
    struct pl_part part = parts->count ? parts->items[0] : (struct pl_part){0};
    PL_TABLE_FINI(parts);
    return part;
}

/* A line, whatever it was inlined into. */
static uint32_t canonical_site(const struct study *study, tally *seen, uint32_t site)
{
    const struct pl_site *sites = study->profile->sites.items;
    for (size_t i = 0; i < seen->count && i < RECURSION_WALK_LIMIT; i++) {
        if (!memcmp(&sites[seen->items[i].site], &sites[site], offsetof(struct pl_site, inlined_into)))
            return seen->items[i].site;
    }
    return site;
}

static void tally_line(const struct study *study, tally *lines, uint32_t site, int64_t cost)
{
    if (site)
        tally_add(lines, canonical_site(study, lines, site), cost);
}

/* Above a stack's innermost own call. */
struct ancestry {
    uint32_t caller; /* The user's call that leads into the function, from outside it. */
    uint32_t recursive_call;
    unsigned depth;
};

static struct ancestry ancestry_of(const struct study *study, uint32_t stack)
{
    struct ancestry ancestry = {0};
    uint32_t own_function = function_of(study, study->descents[stack].own_site);
    struct pl_calls calls = pl_calls_of(study->profile, stack);
    for (size_t steps = 0; calls.site && steps < RECURSION_WALK_LIMIT; pl_calls_next(study->profile, &calls), steps++) {
        if (function_of(study, calls.site) == own_function) {
            ancestry.recursive_call = ++ancestry.depth == 2 ? calls.site : ancestry.recursive_call;
            ancestry.caller = 0;
        } else if (ancestry.depth && !ancestry.caller && is_own(study, calls.site)) {
            ancestry.caller = calls.site;
        }
    }
    return ancestry;
}

static int64_t total_under(const struct study *study, uint32_t function)
{
    const struct pl_profile *profile = study->profile;
    PL_AUTO_FREE bool *passes = pl_alloc(profile->stacks.count, sizeof(bool));
    for (size_t i = 1; i < profile->stacks.count; i++) {
        passes[i] = passes[profile->stacks.items[i].parent];
        for (uint32_t site = profile->frames.items[profile->stacks.items[i].frame].site; site;
             site = profile->sites.items[site].inlined_into)
            passes[i] |= function_of(study, site) == function;
    }
    int64_t total = 0;
    for (size_t i = 0; i < study->members.count; i++)
        total += passes[study->members.items[i].stack] ? study->members.items[i].cost : 0;
    return total;
}

/* Processes may each have a lock at one address, so a lock goes with its holder. */
static uint64_t holding_key(uint32_t lock, uint32_t tid)
{
    return (uint64_t)lock << 32 | tid;
}

static void find_holder(const struct study *study, uint32_t id, struct pl_finding *finding)
{
    const struct pl_profile *profile = study->profile;
    const struct pl_metric *held = pl_profile_find_metric(profile, PL_METRIC_HELD);
    PL_TABLE(uint64_t) awaited = {0};
    for (size_t i = 0; i < study->members.count; i++) {
        const struct member *member = &study->members.items[i];
        if (member->holder && study->groups.items[member->group].finding == id)
            PL_TABLE_INTERN(
                &awaited,
                holding_key(member->lock, (uint32_t)strtoul(pl_profile_text(profile, member->holder), NULL, 10)));
    }
    tally threads = {0}, lines = {0};
    for (size_t i = 0; held && awaited.count && i < profile->samples.count; i++) {
        uint32_t thread = profile->samples.thread[i];
        uint64_t key = holding_key(pl_profile_label(profile, i, PL_LABEL_LOCK), profile->threads.items[thread].tid);
        if (!held->values[i] || PL_TABLE_FIND(&awaited, &key, sizeof(key)) == PL_NO_ID)
            continue;
        finding->held_total += held->values[i];
        tally_add(&threads, thread, held->values[i]);
        tally_line(study, &lines, study->descents[profile->samples.stack[i]].own_site, held->values[i]);
    }
    PL_TABLE_FINI(&awaited);
    struct pl_part holder = largest(&threads);
    finding->holder = holder.cost > finding->held_total / 2 ? profile->threads.items[holder.site].name : 0;
    pl_parts parts = by_function(study, &lines);
    finding->holding = parts.count ? parts.items[0] : (struct pl_part){0};
    free(parts.items);
}

static void add_heap_figures(const struct study *study, uint32_t id, struct pl_finding *finding)
{
    const struct pl_profile *profile = study->profile;
    struct pl_heap_metrics heap;
    pl_heap_metrics_find(profile, &heap);
    for (size_t i = 0; study->groups.items && i < profile->samples.count; i++) {
        const struct descent *descent = &study->descents[profile->samples.stack[i]];
        struct group key = {function_of(study, descent->own_site), 0, culprit_of(descent)};
        uint32_t group = PL_TABLE_FIND(&study->groups, &key, 3 * sizeof(uint32_t));
        if (group != PL_NO_ID && study->groups.items[group].finding == id)
            pl_heap_figures_add(&finding->heap, &heap, i);
    }
    bool is_of_allocations = finding->metric == heap.alloc_space || finding->metric == heap.alloc_objects;
    finding->is_churn = is_of_allocations && pl_heap_figures_churn(&finding->heap);
}

static void describe(const struct study *study, uint32_t id, struct pl_finding *finding)
{
    tally culprits = {0}, lines = {0}, callers = {0}, recursive_calls = {0};
    double recursive_cost = 0, depths = 0;
    for (size_t i = 0; i < study->members.count; i++) {
        const struct member *member = &study->members.items[i];
        if (study->groups.items[member->group].finding != id)
            continue;
        const struct descent *descent = &study->descents[member->stack];
        tally_add(&culprits, culprit_of(descent), member->cost);
        tally_line(study, &lines, descent->own_site, member->cost);
        struct ancestry ancestry =
            descent->own_site && !finding->is_scattered ? ancestry_of(study, member->stack) : (struct ancestry){0};
        tally_line(study, &callers, ancestry.caller, member->cost);
        tally_line(study, &recursive_calls, ancestry.recursive_call, member->cost);
        recursive_cost += ancestry.recursive_call ? (double)member->cost : 0;
        depths += (double)member->cost * ancestry.depth;
    }
    struct pl_part culprit = largest(&culprits);
    finding->function = culprit.site;
    finding->function_cost = culprit.cost;
    pl_parts own = by_function(study, &lines), outer = by_function(study, &callers);
    finding->own_site = own.count ? own.items[0].site : 0;
    finding->callers = finding->is_scattered ? own : outer;
    free(finding->is_scattered ? outer.items : own.items);

    uint32_t own_function = function_of(study, finding->own_site), recursive_call = largest(&recursive_calls).site;
    finding->own_total = own_function ? total_under(study, own_function) : 0;
    if (study->verdict->is_heap) {
        add_heap_figures(study, id, finding);
    } else if (finding->function == own_function && recursive_cost > (double)finding->cost / 2) {
        finding->own_site = recursive_call;
        finding->recursion_depth = (unsigned)(depths / (double)finding->cost + 0.5);
    }
    find_holder(study, id, finding);
}

static void keep_largest(struct study *study, size_t most)
{
    struct pl_findings *findings = study->findings;
    __typeof__(findings->list) all = findings->list;
    pl_parts order = {0};
    for (uint32_t i = 0; i < all.count; i++)
        PL_VEC_PUSH(&order, (struct pl_part){i, all.items[i].cost});
    PL_VEC_SORT(&order, largest_part_first);
    findings->list = (__typeof__(all)){0};
    for (size_t i = 0; i < order.count && i < (most ? most : FINDINGS_LIMIT); i++) {
        struct pl_finding *finding = &all.items[order.items[i].site];
        if (finding->cost <= 0 || (i && most && finding->cost < findings->total / SMALLEST_ONE_IN))
            break;
        finding->metric = study->verdict->metric;
        finding->total = findings->total;
        finding->draws = study->verdict->draws;
        describe(study, order.items[i].site + 1, finding);
        PL_VEC_PUSH(&findings->list, *finding);
    }
    free(order.items);
    free(all.items);
}

static struct pl_findings *find(struct study study, const struct pl_verdict *verdict, size_t most)
{
    study.verdict = verdict;
    study.findings = PL_NEW(struct pl_findings);
    gather_groups(&study);
    assign_findings(&study);
    keep_largest(&study, most);
    PL_TABLE_FINI(&study.groups);
    PL_TABLE_FINI(&study.members);
    return study.findings;
}

static int largest_share_first(const void *left, const void *right)
{
    const struct pl_finding *a = left, *b = right;
    int order = PL_ORDER((double)b->cost / (double)b->total, (double)a->cost / (double)a->total);
    return order ? order : PL_ORDER(a->is_churn, b->is_churn);
}

/* Neither kind may crowd the other out, so `most` applies to each. */
static void add_churn(struct study study, struct pl_verdict verdict, size_t most, struct pl_findings *findings)
{
    verdict.metric = verdict.churn_metric;
    verdict.draws = pl_metric_draws(study.profile, verdict.metric);
    PL_AUTO(pl_findings) more = find(study, &verdict, most);
    for (size_t i = 0; i < more->list.count; i++) {
        if (!more->list.items[i].is_churn)
            continue;
        PL_VEC_PUSH(&findings->list, more->list.items[i]);
        more->list.items[i].callers.items = NULL;
    }
    PL_VEC_SORT(&findings->list, largest_share_first);
}

struct pl_error *pl_findings_build(const struct pl_profile *profile, const struct pl_origins *origins,
                                   const struct pl_verdict *verdict, size_t most, struct pl_findings **out)
{
    PL_AUTO_FREE uint8_t *causes = NULL;
    if (verdict->is_heap) /* They are causes of time. */
        causes = pl_alloc(profile->functions.count, sizeof(*causes));
    else
        PL_TRY(pl_causes_of_functions(profile, &causes));
    PL_AUTO_FREE struct descent *descents = pl_alloc(profile->stacks.count, sizeof(*descents));
    struct study study = {profile, origins, verdict, causes, descents};
    trace_descents(&study);
    *out = find(study, verdict, most);
    if (verdict->churn_metric)
        add_churn(study, *verdict, most, *out);
    return NULL;
}

void pl_findings_free(struct pl_findings *findings)
{
    if (!findings)
        return;
    for (size_t i = 0; i < findings->list.count; i++)
        free(findings->list.items[i].callers.items);
    free(findings->list.items);
    free(findings);
}
