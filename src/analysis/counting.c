#include "analysis/counting.h"

#include "base/text.h"
#include "model/builder.h"

static bool is_our_module(const struct pl_profile *profile, uint32_t module)
{
    struct pl_bytes path = pl_profile_bytes(profile, profile->modules.items[module].path);
    return pl_bytes_equal(pl_text_basename(path), PL_LITERAL(PL_MODULE_COUNTING));
}

static bool is_our_function(const struct pl_profile *profile, const struct pl_function *function)
{
    static const char *const stubs[] = {"mcount@plt", "_mcount@plt", "__fentry__@plt", "__cyg_profile_func_enter@plt",
                                        "__cyg_profile_func_exit@plt"};
    const char *name = pl_profile_text(profile, function->name);
    for (size_t i = 0; i < PL_COUNT(stubs); i++) {
        if (!strcmp(name, stubs[i]))
            return true;
    }
    return is_our_module(profile, function->module);
}

/* What one stack becomes. */
struct folded {
    uint32_t as_path; /* On the way to other code: a signal's handler, or libc's dlclose(). */
    uint32_t as_end;
};

void pl_counting_fold(struct pl_profile *profile)
{
    uint32_t module = (uint32_t)profile->modules.count - 1;
    while (module && !is_our_module(profile, module))
        module--;
    if (!module)
        return;
    uint32_t counting = pl_profile_add_named_frame(profile, PL_LITERAL(PL_NAME_COUNTING), module);
    PL_AUTO_FREE bool *is_ours = pl_alloc(profile->functions.count, sizeof(*is_ours));
    for (size_t i = 1; i < profile->functions.count; i++)
        is_ours[i] = is_our_function(profile, &profile->functions.items[i]);

    size_t count = profile->stacks.count;
    PL_AUTO_FREE struct folded *folded = pl_alloc(count, sizeof(*folded));
    for (size_t i = 1; i < count; i++) {
        struct pl_stack stack = profile->stacks.items[i];
        struct folded parent = folded[stack.parent];
        uint32_t function = profile->sites.items[profile->frames.items[stack.frame].site].function;
        if (is_ours[function] || (parent.as_end != parent.as_path && pl_profile_is_kernel(profile, function)))
            folded[i] = (struct folded){parent.as_path, pl_profile_add_stack(profile, parent.as_path, counting)};
        else
            folded[i].as_path = folded[i].as_end = pl_profile_add_stack(profile, parent.as_path, stack.frame);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.stack[i] = folded[profile->samples.stack[i]].as_end;
}

void pl_counting_forget_counts(struct pl_profile *profile)
{
    const struct pl_metric *calls = pl_profile_find_metric(profile, PL_METRIC_CALLS);
    for (size_t i = 0; calls && i < profile->samples.count; i++)
        calls->values[i] = 0;
}
