#include "analysis/diff_match.h"

#include <math.h>

#include "base/text.h"

/* A function as it was last seen. */
struct function {
    uint32_t name, module, place; /* Strings. The place is its file's name, or failing that its module's. */
    uint32_t line;
    const char *file, *full_name;
    double share;
};

struct pl_matcher {
    bool names_only;
    struct pl_strings strings;
    PL_VEC(struct function) known;
};

/* Functions that agree in these ways are paired in the order of the source. What is left goes on to the next rule. */
static const struct rule {
    bool module, place, line;
    bool moved_together; /* There are as many as before, and all have moved by the same number of lines. */
} rules[] = {
    {.module = true, .place = true, .moved_together = true},
    {.place = true, .moved_together = true},
    {.module = true, .place = true, .line = true},
    {.place = true, .line = true},
    {.module = true, .place = true},
    {.place = true},
    {.module = true},
    {0},
};

/* A function that has no partner yet. */
struct single {
    uint32_t key[4];
    bool arrives;   /* It is of the ranking being added, not a known one. */
    uint32_t index; /* Its row there, or its id. */
    const struct function *function;
};

struct pairing {
    struct pl_matcher *matcher;
    const struct function *arrivals;
    size_t arrival_count;
    uint32_t *ids;
    bool *taken;     /* For each known function. */
    bool *had, *has; /* For each string: whether it is a known function's place, or an arrival's. */
};

struct pl_matcher *pl_matcher_new(bool names_only)
{
    struct pl_matcher *matcher = PL_NEW(struct pl_matcher);
    matcher->names_only = names_only;
    return matcher;
}

void pl_matcher_free(struct pl_matcher *matcher)
{
    if (!matcher)
        return;
    pl_strings_fini(&matcher->strings);
    free(matcher->known.items);
    free(matcher);
}

/* Without what changes from build to build: a nameless function's module, a clone's suffix, Rust's hash. */
static struct pl_bytes lasting_name(struct pl_bytes name, struct pl_bytes module)
{
    static const char *const suffixes[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm."};
    const size_t hash_digits = 16;
    if (pl_bytes_starts_with(name, module) && pl_bytes_starts_with(pl_bytes_skip(name, module.size), PL_LITERAL("+0x")))
        return pl_bytes_skip(name, module.size);
    struct pl_bytes unhashed = pl_bytes_take(name, name.size - PL_MIN(name.size, hash_digits));
    if (pl_bytes_ends_with(unhashed, PL_LITERAL("::h")) &&
        strspn((const char *)name.data + unhashed.size, "0123456789abcdef") == hash_digits)
        return pl_bytes_take(name, unhashed.size - strlen("::h"));
    for (size_t i = 0; i < PL_COUNT(suffixes); i++) {
        const uint8_t *at = memmem(name.data, name.size, suffixes[i], strlen(suffixes[i]));
        if (at && strspn((const char *)at + strlen(suffixes[i]), "0123456789"))
            name.size = (size_t)(at - name.data);
    }
    return name;
}

static struct function describe(struct pl_matcher *matcher, const struct pl_rank_row *row, int64_t total)
{
    struct pl_bytes module = pl_text_basename(row->module);
    return (struct function){
        .name = pl_strings_intern(&matcher->strings, lasting_name(row->name, module)),
        .module = pl_strings_intern(&matcher->strings, module),
        .place = pl_strings_intern(&matcher->strings, row->file.size ? pl_text_basename(row->file) : module),
        .line = row->line,
        .file = row->file.size ? (const char *)row->file.data : "",
        .full_name = (const char *)row->name.data,
        .share = total ? fabs((double)row->total / (double)total) : 0,
    };
}

static int in_source_order(const void *left, const void *right)
{
    const struct single *a = left, *b = right;
    int order = strcmp(a->function->file, b->function->file);
    order = order ? order : PL_ORDER(a->function->line, b->function->line);
    order = order ? order : strcmp(a->function->full_name, b->function->full_name);
    return order ? order : PL_ORDER(b->function->share, a->function->share);
}

static int by_key(const void *left, const void *right)
{
    const struct single *a = left, *b = right;
    int order = memcmp(a->key, b->key, sizeof(a->key));
    order = order ? order : PL_ORDER(a->arrives, b->arrives);
    return order ? order : in_source_order(a, b);
}

static int by_share(const void *left, const void *right)
{
    const struct single *a = left, *b = right;
    int order = PL_ORDER(b->function->share, a->function->share);
    return order ? order : in_source_order(a, b);
}

/* Namesakes that one side lacks are most likely the small ones, which its samples missed. */
static void keep_largest(struct single *singles, size_t count, size_t kept)
{
    qsort(singles, count, sizeof(*singles), by_share);
    qsort(singles, kept, sizeof(*singles), in_source_order);
}

static bool moved_together(const struct single *known, const struct single *arrivals, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (arrivals[i].function->line - known[i].function->line != arrivals->function->line - known->function->line)
            return false;
    }
    return true;
}

/* A place that both sides have wasn't renamed, so a namesake from elsewhere is another function. */
static bool are_strangers(const struct pairing *pairing, const struct function *known, const struct function *arrival)
{
    return known->place != arrival->place && !*known->file == !*arrival->file &&
           (pairing->has[known->place] || pairing->had[arrival->place]);
}

static void pair_group(struct pairing *pairing, const struct rule *rule, struct single *known, size_t known_count,
                       size_t arrival_count)
{
    struct single *arrivals = known + known_count;
    size_t pairs = PL_MIN(known_count, arrival_count);
    if (!pairs || (rule->moved_together && (known_count != arrival_count || !moved_together(known, arrivals, pairs))))
        return;
    keep_largest(known, known_count, pairs);
    keep_largest(arrivals, arrival_count, pairs);
    for (size_t i = 0; i < pairs; i++) {
        if (are_strangers(pairing, known[i].function, arrivals[i].function))
            continue;
        pairing->ids[arrivals[i].index] = known[i].index;
        pairing->taken[known[i].index] = true;
    }
}

static struct single single_of(const struct rule *rule, const struct function *function, bool arrives, size_t index)
{
    return (struct single){
        {function->name, rule->module ? function->module : 0, rule->place ? function->place : 0,
         rule->line ? function->line : 0},
        arrives,
        (uint32_t)index,
        function,
    };
}

static void apply_rule(struct pairing *pairing, const struct rule *rule)
{
    PL_VEC(struct single) singles = {0};
    for (size_t i = 0; i < pairing->matcher->known.count; i++) {
        if (!pairing->taken[i])
            PL_VEC_PUSH(&singles, single_of(rule, &pairing->matcher->known.items[i], false, i));
    }
    for (size_t i = 0; i < pairing->arrival_count; i++) {
        if (pairing->ids[i] == PL_NO_ID)
            PL_VEC_PUSH(&singles, single_of(rule, &pairing->arrivals[i], true, i));
    }
    PL_VEC_SORT(&singles, by_key);
    for (size_t first = 0, end = 0; first < singles.count; first = end) {
        struct single *group = &singles.items[first];
        size_t arrival_count = 0;
        for (; end < singles.count && !memcmp(singles.items[end].key, group->key, sizeof(group->key)); end++)
            arrival_count += singles.items[end].arrives;
        pair_group(pairing, rule, group, end - first - arrival_count, arrival_count);
    }
    free(singles.items);
}

void pl_matcher_add(struct pl_matcher *matcher, const struct pl_ranking *ranking, uint32_t *ids)
{
    size_t count = ranking->rows.count;
    if (matcher->names_only) {
        for (size_t i = 0; i < count; i++) /* No row's name is empty, so none is string 0. */
            ids[i] = pl_strings_intern(&matcher->strings, ranking->rows.items[i].name) - 1;
        return;
    }
    PL_AUTO_FREE struct function *arrivals = pl_alloc(count, sizeof(*arrivals));
    for (size_t i = 0; i < count; i++) {
        arrivals[i] = describe(matcher, &ranking->rows.items[i], ranking->total);
        ids[i] = PL_NO_ID;
    }
    PL_AUTO_FREE bool *taken = pl_alloc(matcher->known.count, sizeof(*taken));
    PL_AUTO_FREE bool *had = pl_alloc(pl_strings_count(&matcher->strings), sizeof(*had));
    PL_AUTO_FREE bool *has = pl_alloc(pl_strings_count(&matcher->strings), sizeof(*has));
    for (size_t i = 0; i < matcher->known.count; i++)
        had[matcher->known.items[i].place] = true;
    for (size_t i = 0; i < count; i++)
        has[arrivals[i].place] = true;

    struct pairing pairing = {matcher, arrivals, count, ids, taken, had, has};
    for (size_t i = 0; i < PL_COUNT(rules); i++)
        apply_rule(&pairing, &rules[i]);
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == PL_NO_ID)
            ids[i] = (uint32_t)PL_VEC_PUSH(&matcher->known, arrivals[i]);
        else
            matcher->known.items[ids[i]] = arrivals[i];
    }
}
