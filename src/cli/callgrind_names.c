#include "cli/callgrind_names.h"

#include <ctype.h>

#include "base/text.h"
#include "model/builder.h"

enum {
    STUB_INSTRUCTIONS_MOST = 5
};

/* What a function did. */
struct conduct {
    uint64_t calls_made, own_instructions;
    uint32_t callee;
    bool has_more_callees;
};

static void name_metrics(struct pl_profile *profile)
{
    static const struct {
        const char *event, *metric;
    } names[] = {
        {"Ir", PL_METRIC_INSTRUCTIONS},
        {"Dr", "reads"},
        {"Dw", "writes"},
        {"I1mr", "l1_instruction_misses"},
        {"D1mr", "l1_read_misses"},
        {"D1mw", "l1_write_misses"},
        {"ILmr", "ll_instruction_misses"},
        {"DLmr", "ll_read_misses"},
        {"DLmw", "ll_write_misses"},
        {"Bc", "branches"},
        {"Bcm", "branch_misses"},
        {"Bi", "indirect_branches"},
        {"Bim", "indirect_branch_misses"},
    };
    for (size_t i = 0; i < PL_COUNT(names); i++) {
        const struct pl_metric *metric = pl_profile_find_metric(profile, names[i].event);
        if (metric)
            profile->metrics.items[metric - profile->metrics.items].name =
                pl_profile_add_text(profile, names[i].metric);
    }
}

static bool is_nameless(const char *name)
{
    return !strncmp(name, "0x", 2) && isxdigit((uint8_t)name[2]);
}

static void name_in_module(struct pl_profile *profile, struct pl_function *function)
{
    const char *name = pl_profile_text(profile, function->name);
    struct pl_bytes module = pl_text_basename(pl_profile_bytes(profile, profile->modules.items[function->module].path));
    PL_AUTO_FREE char *usual =
        is_nameless(name)
            ? pl_sprintf("%.*s+0x%llx", (int)module.size, (const char *)module.data, strtoull(name, NULL, 16))
            : pl_strndup(name, strstr(name, "@GLIBC") ? strcspn(name, "@") : strlen(name));
    function->name = pl_profile_add_text(profile, usual);
}

/* One for each function. The caller frees them. */
static struct conduct *observe(const struct pl_profile *profile)
{
    struct conduct *all = pl_alloc(profile->functions.count, sizeof(*all));
    const struct pl_site *sites = profile->sites.items;
    for (size_t i = 0; i < profile->samples.count; i++)
        all[sites[pl_calls_of(profile, profile->samples.stack[i]).site].function].own_instructions +=
            (uint64_t)profile->metrics.items[0].values[i];
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct pl_edge *edge = &profile->edges.items[i];
        struct conduct *caller = &all[sites[edge->caller].function];
        uint32_t callee = sites[edge->callee].function;
        caller->has_more_callees |= caller->callee && caller->callee != callee;
        caller->callee = callee;
        caller->calls_made += edge->calls;
    }
    return all;
}

/* Valgrind knows no module for code outside .text, and calls it by an address that moves with every change, which a
 * diff would report. One name for it all would join unrelated paths of calls, so that is only for what calls nothing.
 */
static void name_outside_modules(struct pl_profile *profile, struct pl_function *function, struct conduct conduct)
{
    const struct pl_function *callee = &profile->functions.items[conduct.callee];
    bool is_stub = callee->module && !conduct.has_more_callees &&
                   conduct.own_instructions <= STUB_INSTRUCTIONS_MOST * conduct.calls_made;
    PL_AUTO_FREE char *stub = is_stub ? pl_sprintf("%s@plt", pl_profile_text(profile, callee->name)) : NULL;
    if (stub || !conduct.callee)
        function->name = pl_profile_add_text(profile, stub ? stub : PL_NAME_UNKNOWN);
}

void pl_callgrind_rename(struct pl_profile *profile)
{
    name_metrics(profile);
    struct pl_function *functions = profile->functions.items;
    for (size_t i = 1; i < profile->functions.count; i++) {
        if (functions[i].module)
            name_in_module(profile, &functions[i]);
    }
    PL_AUTO_FREE struct conduct *conduct = observe(profile);
    for (size_t i = 1; i < profile->functions.count; i++) {
        if (!functions[i].module && is_nameless(pl_profile_text(profile, functions[i].name)))
            name_outside_modules(profile, &functions[i], conduct[i]);
    }
    for (size_t i = 1; i < profile->threads.count; i++) /* A process's threads are counted as one. */
        profile->threads.items[i].tid = profile->threads.items[i].pid;
}
