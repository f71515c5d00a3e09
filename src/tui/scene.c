#include "tui/scene.h"

#include "analysis/pattern.h"
#include "base/text.h"
#include "model/call_tree.h"

#define INLINED_MARK " (inlined)"
enum {
    STAND_INS = 2,
    NAME_WIDTH_LEAST = 24
};

static uint64_t key_of(const struct pl_profile *profile, const struct pl_function *function)
{
    uint64_t parts[] = {pl_hash_bytes(pl_profile_bytes(profile, function->name)),
                        pl_hash_bytes(pl_profile_bytes(profile, function->file)),
                        pl_hash_bytes(pl_profile_bytes(profile, profile->modules.items[function->module].path)),
                        pl_hash_bytes(pl_profile_bytes(profile, profile->modules.items[function->module].build_id)),
                        function->line};
    return pl_hash_bytes(pl_bytes_of(parts, sizeof(parts)));
}

struct pl_error *pl_scene_new(struct pl_profile *profile, const char *own, const char *const *source_folders,
                              struct pl_scene **out)
{
    PL_AUTO(pl_scene) scene = PL_NEW(struct pl_scene);
    scene->whole = profile;
    PL_TRY(pl_origins_find(profile, own, &scene->origins));
    scene->summary = pl_summary_of(profile);
    scene->labels = pl_function_labels_new(profile);
    scene->finder = pl_source_finder_new(profile, source_folders);
    scene->keys = pl_alloc(profile->functions.count, sizeof(*scene->keys));
    for (size_t i = 1; i < profile->functions.count; i++)
        scene->keys[i] = key_of(profile, &profile->functions.items[i]);
    *out = PL_MOVE(scene);
    return NULL;
}

static void forget_choice(struct pl_scene *scene)
{
    pl_boxes_free(PL_MOVE(scene->boxes));
    pl_call_graph_free(PL_MOVE(scene->graph));
    pl_line_costs_free(PL_MOVE(scene->lines));
    free(PL_MOVE(scene->masked.values));
    free(PL_MOVE(scene->matches));
}

void pl_scene_free(struct pl_scene *scene)
{
    if (!scene)
        return;
    forget_choice(scene);
    free(scene->threads.items);
    free(scene->keys);
    pl_source_finder_free(scene->finder);
    pl_function_labels_free(scene->labels);
    pl_origins_free(scene->origins);
    pl_profile_free(scene->whole);
    free(scene);
}

/* Some formats know a thread only by its name. */
static uint64_t key_of_thread(const struct pl_profile *profile, uint32_t row)
{
    const struct pl_thread *thread = &profile->threads.items[row];
    uint64_t id = (uint64_t)thread->pid << 32 | thread->tid;
    return thread->tid ? id : (id ^ pl_hash_bytes(pl_profile_bytes(profile, thread->name))) | UINT64_C(1) << 63;
}

static int by_cost(const void *left, const void *right)
{
    const struct pl_scene_thread *a = left, *b = right;
    return a->cost != b->cost ? PL_ORDER(b->cost, a->cost) : PL_ORDER(a->key, b->key);
}

static void list_threads(struct pl_scene *scene)
{
    const struct pl_profile *profile = scene->whole;
    PL_AUTO_FREE int64_t *costs = pl_alloc(profile->threads.count, sizeof(*costs));
    for (size_t i = 0; i < profile->samples.count; i++)
        costs[profile->samples.thread[i]] += scene->chosen->values[i];
    PL_TABLE(struct pl_scene_thread) threads = {0};
    for (uint32_t row = 1; row < profile->threads.count; row++) {
        struct pl_scene_thread thread = {key_of_thread(profile, row)};
        uint32_t id = PL_TABLE_INTERN_KEY(&threads, thread, sizeof(thread.key));
        threads.items[id].row = row;
        threads.items[id].cost += costs[row];
    }
    scene->threads.count = 0;
    for (size_t i = 0; i < threads.count; i++) {
        if (threads.items[i].cost)
            PL_VEC_PUSH(&scene->threads, threads.items[i]);
    }
    PL_TABLE_FINI(&threads);
    PL_VEC_SORT(&scene->threads, by_cost);
}

/* Other threads' samples count as 0. Edges tell of all threads, so they go. */
static void narrow(struct pl_scene *scene, uint64_t thread)
{
    const struct pl_profile *profile = scene->whole;
    PL_AUTO_FREE bool *wanted = pl_alloc(profile->threads.count, sizeof(*wanted));
    for (uint32_t row = 1; row < profile->threads.count; row++)
        wanted[row] = key_of_thread(profile, row) == thread;
    scene->narrowed = *profile;
    scene->narrowed.edges.count = 0;
    scene->masked = *scene->chosen;
    scene->masked.edge_values.count = 0;
    scene->masked.values = pl_alloc(profile->samples.count, sizeof(*scene->masked.values));
    for (size_t i = 0; i < profile->samples.count; i++)
        scene->masked.values[i] = wanted[profile->samples.thread[i]] ? scene->chosen->values[i] : 0;
}

void pl_scene_choose(struct pl_scene *scene, const struct pl_metric *metric, uint64_t thread)
{
    forget_choice(scene);
    scene->chosen = metric;
    list_threads(scene);
    if (thread)
        narrow(scene, thread);
    scene->scale = thread ? pl_scale_of(&scene->narrowed, &scene->masked) : pl_scale_of(scene->whole, metric);
}

static size_t index_of(const struct pl_scene *scene, uint32_t function)
{
    return pl_call_tree_is_function(function) ? function : scene->whole->functions.count + (UINT32_MAX - function);
}

static void count_matches(struct pl_scene *scene)
{
    const struct pl_boxes *boxes = scene->boxes ? scene->boxes : pl_scene_boxes(scene, false);
    PL_AUTO_FREE bool *is_under = pl_alloc(boxes->count, sizeof(*is_under));
    PL_AUTO_FREE bool *is_counted = pl_alloc(scene->whole->functions.count + STAND_INS, sizeof(*is_counted));
    scene->matched = 0;
    scene->match_count = 0;
    for (size_t i = 1; i < boxes->count; i++) {
        const struct pl_box *box = &boxes->items[i];
        size_t function = index_of(scene, box->function);
        is_under[i] = is_under[box->parent] || scene->matches[function];
        scene->matched += is_under[i] ? box->self : 0;
        scene->match_count += scene->matches[function] && !is_counted[function];
        is_counted[function] = true;
    }
}

struct pl_error *pl_scene_search(struct pl_scene *scene, const char *pattern)
{
    const struct pl_profile *profile = scene->whole;
    free(PL_MOVE(scene->matches));
    if (!*pattern)
        return NULL;
    PL_AUTO(pl_pattern) compiled = NULL;
    PL_TRY(pl_pattern_compile(profile, pattern, &compiled));
    scene->matches = pl_alloc(profile->functions.count + STAND_INS, sizeof(*scene->matches));
    for (uint32_t function = 1; function < profile->functions.count; function++)
        scene->matches[function] = pl_pattern_matches_function(compiled, profile, function);
    /* As with --focus, these match only their whole names. */
    scene->matches[index_of(scene, PL_CALL_TRUNCATED)] = !strcmp(pattern, PL_NAME_TRUNCATED);
    scene->matches[index_of(scene, PL_CALL_UNKNOWN)] = !strcmp(pattern, PL_NAME_UNKNOWN);
    count_matches(scene);
    return NULL;
}

const struct pl_boxes *pl_scene_boxes(struct pl_scene *scene, bool by_name)
{
    if (scene->boxes && scene->boxes->by_name != by_name)
        pl_boxes_free(PL_MOVE(scene->boxes));
    if (!scene->boxes)
        scene->boxes = pl_boxes_build(scene->scale.profile, scene->scale.metric, by_name);
    return scene->boxes;
}

const struct pl_call_graph *pl_scene_graph(struct pl_scene *scene)
{
    if (!scene->graph)
        scene->graph = pl_call_graph_build(scene->scale.profile, scene->scale.metric);
    return scene->graph;
}

const struct pl_function_cost *pl_scene_lines(struct pl_scene *scene, uint32_t function)
{
    if (!scene->lines || !scene->lines->functions.count || scene->lines->functions.items[0].function != function) {
        pl_line_costs_free(scene->lines);
        scene->lines = pl_line_costs_build(scene->scale.profile, scene->scale.metric, &(pl_ids){&function, 1, 1});
    }
    return scene->lines->functions.count ? scene->lines->functions.items : NULL;
}

uint64_t pl_scene_key(const struct pl_scene *scene, uint32_t function)
{
    return pl_call_tree_is_function(function) ? scene->keys[function] : function;
}

bool pl_scene_matches(const struct pl_scene *scene, uint32_t function)
{
    return scene->matches && scene->matches[index_of(scene, function)];
}

const struct pl_graph_node *pl_scene_node(struct pl_scene *scene, uint64_t key)
{
    const struct pl_call_graph *graph = pl_scene_graph(scene);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (pl_scene_key(scene, graph->nodes.items[i].function) == key)
            return &graph->nodes.items[i];
    }
    return NULL;
}

void pl_scene_write_function(const struct pl_scene *scene, struct pl_pen *pen, uint32_t function, bool inlined,
                             int name_width)
{
    struct pl_bytes name = pl_call_tree_function_name(scene->whole, function);
    PL_AUTO_BUFFER place = {0};
    PL_AUTO_BUFFER spelt = {0};
    pl_function_labels_add_place(&place, scene->labels, function);
    int start = pen->column, room = name_width ? name_width : pl_pen_room(pen);
    int mark = inlined && room >= NAME_WIDTH_LEAST ? (int)strlen(INLINED_MARK) : 0;
    int place_width = 2 + pl_screen_spell(pen->screen, &spelt, pl_buffer_bytes(&place));
    if (!name_width && place.size && room - mark - place_width >= NAME_WIDTH_LEAST)
        room -= place_width;
    pl_pen_name(pen, name, room - mark);
    pl_pen_write_as(pen, PL_STYLE_DIM, pl_bytes_of(INLINED_MARK, (size_t)mark));
    pl_pen_pad(pen, start + name_width);
    if (place.size && pl_pen_room(pen) >= PL_MIN(place_width, NAME_WIDTH_LEAST / 2)) {
        pl_pen_write_as(pen, PL_STYLE_PLAIN, PL_LITERAL("  "));
        pl_pen_write_as(pen, PL_STYLE_DIM, pl_buffer_bytes(&place));
    }
}

void pl_scene_add_thread_name(const struct pl_scene *scene, struct pl_buffer *out, uint32_t row)
{
    const struct pl_thread *thread = &scene->whole->threads.items[row];
    pl_buffer_add(out, thread->name ? pl_profile_bytes(scene->whole, thread->name) : PL_LITERAL("thread"));
    if (thread->tid)
        pl_buffer_printf(out, " %u", thread->tid);
}
