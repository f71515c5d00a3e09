#include "analysis/rewrite.h"

#include "model/builder.h"

static void move_samples(struct pl_profile *profile, const uint32_t *new_stack)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.stack[i] = new_stack[profile->samples.stack[i]];
}

void pl_rewrite_hide(struct pl_profile *profile, const bool *hidden)
{
    size_t site_count = profile->sites.count, stack_count = profile->stacks.count;
    PL_AUTO_FREE uint32_t *new_site = pl_alloc(site_count, sizeof(*new_site));
    for (uint32_t i = 1; i < site_count; i++) {
        struct pl_site site = profile->sites.items[i];
        site.inlined_into = new_site[site.inlined_into];
        new_site[i] = hidden[site.function] ? site.inlined_into : pl_profile_add_site(profile, site);
    }
    PL_AUTO_FREE uint32_t *new_stack = pl_alloc(stack_count, sizeof(*new_stack));
    for (uint32_t i = 1; i < stack_count; i++) {
        struct pl_stack stack = profile->stacks.items[i];
        struct pl_frame frame = profile->frames.items[stack.frame];
        frame.site = new_site[frame.site];
        new_stack[i] =
            frame.site ? pl_profile_add_stack(profile, new_stack[stack.parent], pl_profile_add_frame(profile, frame))
                       : new_stack[stack.parent];
    }
    move_samples(profile, new_stack);
}

static uint32_t top_site(const struct pl_profile *profile, uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].site;
}

/* The folded `stack`, with one more call on it. `joins` is whether that is inlined into the top frame: compilers
 * inline a recursive function into itself, so cycles are cut inside frames too. */
static uint32_t push_call(struct pl_profile *profile, uint32_t stack, struct pl_frame frame, struct pl_site call,
                          bool joins)
{
    uint32_t below = stack, site = 0;
    call.inlined_into = 0;
    for (size_t steps = 0; below && steps < PL_CYCLE_LIMIT; below = profile->stacks.items[below].parent, steps++) {
        for (site = top_site(profile, below); site && profile->sites.items[site].function != call.function;)
            site = profile->sites.items[site].inlined_into;
        if (site)
            break;
    }
    if (site) { /* It takes the earlier call's place. */
        call.inlined_into = profile->sites.items[site].inlined_into;
        stack = profile->stacks.items[below].parent;
    } else if (joins) {
        call.inlined_into = top_site(profile, stack);
        stack = profile->stacks.items[stack].parent;
    }
    frame.site = pl_profile_add_site(profile, call);
    return pl_profile_add_stack(profile, stack, pl_profile_add_frame(profile, frame));
}

void pl_rewrite_fold_recursion(struct pl_profile *profile)
{
    size_t stack_count = profile->stacks.count;
    PL_AUTO_FREE uint32_t *new_stack = pl_alloc(stack_count, sizeof(*new_stack));
    PL_AUTO_IDS sites = {0};
    for (uint32_t i = 1; i < stack_count; i++) {
        struct pl_frame frame = profile->frames.items[profile->stacks.items[i].frame];
        for (uint32_t site = frame.site; site; site = profile->sites.items[site].inlined_into)
            PL_VEC_PUSH(&sites, site);
        new_stack[i] = new_stack[profile->stacks.items[i].parent];
        for (bool joins = false; sites.count; joins = true)
            new_stack[i] =
                push_call(profile, new_stack[i], frame, profile->sites.items[sites.items[--sites.count]], joins);
    }
    move_samples(profile, new_stack);
}

void pl_rewrite_drop_samples(struct pl_profile *profile, const bool *dropped)
{
    struct pl_samples *samples = &profile->samples;
    size_t kept = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (dropped[i])
            continue;
        samples->time_ns[kept] = samples->time_ns[i];
        samples->thread[kept] = samples->thread[i];
        samples->stack[kept] = samples->stack[i];
        samples->labels[kept] = samples->labels[i];
        samples->end[kept] = samples->end[i];
        for (size_t j = 0; j < profile->metrics.count; j++)
            profile->metrics.items[j].values[kept] = profile->metrics.items[j].values[i];
        kept++;
    }
    samples->count = kept;
}
