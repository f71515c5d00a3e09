#include "analysis/plumbing.h"

#include "analysis/pattern.h"
#include "model/builder.h"

enum role {
    KEPT,
    LANGUAGE,
    GLUE,     /* Folded where it leads to a language's frame. */
    PLUMBING, /* Folded there, and also where a language's frame leads to it. */
};

/* The last that matches decides. A frame goes by its outermost function. */
static const struct rule {
    enum role role;
    const char *module, *name;
} rules[] = {
    {LANGUAGE, "^\\[(python|java|javascript)\\]$", ""},

    /* Python. Work that a script asks for by name stays at the end of a stack. */
    {PLUMBING, "(^|/)(lib)?python[\\d.]*[dt]*(\\.so[\\d.]*)?$", "^(?!_start$)"},
    {GLUE, "(^|/)(lib)?python[\\d.]*[dt]*(\\.so[\\d.]*)?$",
     "^(builtin_(sorted|compile)|list_sort|sre_(ucs\\d_)?(match|search)|gc_collect_main|collect)(_impl)?(\\.|$"
     ")"},
    {GLUE, "^\\[jit\\]$", "^py::"}, /* The trampolines of -X perf. */
    {GLUE, "/_(asyncio|contextvars)\\.cpython", ""},
    {PLUMBING, "^/", /* Where the interpreter is linked into a program. */
     "^_?Py(Eval|Run|Vectorcall|Function)_|^_?PyObject_\\w*[Cc]all|^_TAIL_CALL_|^(cfunction|method)_(vector)?call|"
     "^(run_mod|run_eval_code_obj|pyrun_file)\\b|^__tls_get_addr|^_?Py\\w+@plt$"},

    /* Java */
    {GLUE, "(^|/)libjli\\.so$", ""},
    {GLUE, "(^|/)libjvm\\.so$",
     "^(JavaCalls|JavaThread|Thread|Reflection|os)::|^(jni_(invoke|Call|NewObject)|thread_(native_)?entry|invoke$)"},
    {GLUE, "^\\[java\\]$", "^call_stub$|^upcall_stub|Runtime1 stub$|^C[12] Runtime |^[^.]*(_Java|Blob)$"},
    {PLUMBING, "^\\[java\\]$",
     "^call adapter$|\\$\\$Lambda\\.|^java\\.lang\\.invoke\\.(LambdaForm\\$\\w?MH|\\w+\\$Holder)\\.|"
     "^java\\.lang\\.invoke\\.MethodHandle\\.(linkTo|invokeBasic)"},

    /* Node */
    {GLUE, "(^|/)(lib)?node(js)?(\\.so[\\d.]*)?$", "^(?!Builtins_)"},
    {GLUE, "",
     "^(v8|node)::|^Builtins_(.*(Microtask|Promise|Async|Generator|Api|Reflect|FunctionPrototype|Lazy|Proxy))"},
    {PLUMBING, "",
     "^Builtins_(.*Handler$|.*Baseline|.*Trampoline|.*IC(_NoFeedback)?$|Call|Construct|Interpreter|CEntry|JS(Entry|"
     "Construct|Builtins|Run)|"
     "Adaptor|DirectCEntry|RecordWrite|Allocate|FastNew|To[A-Z]|(Strict)?Equal|InstanceOf$|OrdinaryHasInstance)"},
};

static struct pl_error *apply_rule(const struct pl_profile *profile, const struct rule *rule, uint8_t *roles, bool *any)
{
    PL_AUTO(pl_pattern) module = NULL;
    PL_AUTO(pl_pattern) name = NULL;
    PL_TRY(pl_pattern_compile(profile, rule->module, &module));
    PL_AUTO_FREE bool *in_module = pl_alloc(profile->modules.count, sizeof(bool));
    for (size_t i = 1; i < profile->modules.count; i++)
        *any |= in_module[i] = pl_pattern_matches(module, pl_profile_bytes(profile, profile->modules.items[i].path));
    if (!*any)
        return NULL;
    PL_TRY(pl_pattern_compile(profile, rule->name, &name));
    for (size_t i = 1; i < profile->functions.count; i++) {
        const struct pl_function *function = &profile->functions.items[i];
        if (in_module[function->module] && pl_pattern_matches(name, pl_profile_bytes(profile, function->name)))
            roles[i] = rule->role;
    }
    return NULL;
}

static enum role role_of(const struct pl_profile *profile, const uint8_t *roles, uint32_t frame)
{
    const struct pl_site *site = &profile->sites.items[profile->frames.items[frame].site];
    while (site->inlined_into)
        site = &profile->sites.items[site->inlined_into];
    return roles[site->function];
}

/* What one stack becomes. */
struct folded {
    uint32_t as_path; /* On the way to a language's frame. */
    uint32_t as_end;
    bool has_language, leads_to_language;
};

static void fold_stacks(struct pl_profile *profile, const uint8_t *roles)
{
    PL_AUTO_FREE uint8_t *role_of_frame = pl_alloc(profile->frames.count, 1);
    for (uint32_t i = 1; i < profile->frames.count; i++)
        role_of_frame[i] = role_of(profile, roles, i);
    /* The folded stacks take the place of these, which no sample will use. */
    size_t count = profile->stacks.count;
    PL_AUTO_FREE struct pl_stack *stacks = pl_alloc(count, sizeof(*stacks));
    memcpy(stacks, profile->stacks.items, count * sizeof(*stacks));
    pl_profile_forget_stacks(profile);
    PL_AUTO_FREE struct folded *folded = pl_alloc(count, sizeof(*folded));
    for (size_t i = count; --i;) {
        struct pl_stack stack = stacks[i];
        folded[i].leads_to_language |= role_of_frame[stack.frame] == LANGUAGE;
        folded[stack.parent].leads_to_language |= folded[i].leads_to_language;
    }
    for (size_t i = 1; i < count; i++) {
        struct pl_stack stack = stacks[i];
        const struct folded *parent = &folded[stack.parent];
        enum role role = role_of_frame[stack.frame];
        folded[i].has_language = parent->has_language || role == LANGUAGE;
        if (folded[i].leads_to_language)
            folded[i].as_path =
                role >= GLUE ? parent->as_path : pl_profile_add_stack(profile, parent->as_path, stack.frame);
        folded[i].as_end = role == LANGUAGE ? folded[i].as_path
                           : role == PLUMBING && parent->has_language
                               ? parent->as_end
                               : pl_profile_add_stack(profile, parent->as_end, stack.frame);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.stack[i] = folded[profile->samples.stack[i]].as_end;
}

struct pl_error *pl_plumbing_fold(struct pl_profile *profile)
{
    PL_AUTO_FREE uint8_t *roles = pl_alloc(profile->functions.count, 1);
    for (size_t i = 0; i < PL_COUNT(rules); i++) {
        bool any = false;
        PL_TRY(apply_rule(profile, &rules[i], roles, &any));
        if (!any && rules[i].role == LANGUAGE)
            return NULL;
    }
    fold_stacks(profile, roles);
    return NULL;
}
