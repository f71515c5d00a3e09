/* A profile as the view shows it: under one metric, perhaps for one thread, and with a search's matches.
 *
 * A live view gets a new profile again and again, with other ids. So what it remembers, it remembers by keys, which are
 * hashes of names. */
#pragma once

#include "analysis/call_graph.h"
#include "analysis/line_costs.h"
#include "analysis/summary.h"
#include "report/function_label.h"
#include "source/finder.h"
#include "tui/boxes.h"
#include "tui/pen.h"

struct pl_scene_thread {
    uint64_t key; /* Never 0. */
    uint32_t row; /* In the profile, under its last name. */
    int64_t cost;
};

struct pl_scene {
    struct pl_profile *whole;
    struct pl_summary summary;
    struct pl_origins *origins;
    struct pl_function_labels *labels;
    struct pl_source_finder *finder;
    uint64_t *keys; /* By function. */

    /* The rest is of the latest choice. */
    const struct pl_metric *chosen;         /* Among those of `whole`. */
    PL_VEC(struct pl_scene_thread) threads; /* Those with a cost, the largest first. */
    struct pl_scale scale;                  /* Its profile and metric are the ones to analyse. */
    struct pl_profile narrowed;             /* Shares all that it has with `whole`. */
    struct pl_metric masked;
    struct pl_boxes *boxes; /* These three are built when first asked for. */
    struct pl_call_graph *graph;
    struct pl_line_costs *lines;

    bool *matches; /* By function, then for the two stand-ins; NULL without a search. */
    size_t match_count;
    int64_t matched; /* The cost of the samples that have a match on their stack. */
};

/* Takes over `profile`, also on failure. `own` is as for pl_origins_find(). Borrows `source_folders`. Call
 * pl_scene_choose() next. */
PL_MUST_USE struct pl_error *pl_scene_new(struct pl_profile *profile, const char *own,
                                          const char *const *source_folders, struct pl_scene **out);
void pl_scene_free(struct pl_scene *scene); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_scene, pl_scene_free)

/* `thread` is a key, or 0 for all. Search again afterwards. */
void pl_scene_choose(struct pl_scene *scene, const struct pl_metric *metric, uint64_t thread);
/* An empty pattern, or a bad one, ends the search. */
PL_MUST_USE struct pl_error *pl_scene_search(struct pl_scene *scene, const char *pattern);

const struct pl_boxes *pl_scene_boxes(struct pl_scene *scene, bool by_name);
const struct pl_call_graph *pl_scene_graph(struct pl_scene *scene);
/* NULL if it is in no sample. Valid until the next call. */
const struct pl_function_cost *pl_scene_lines(struct pl_scene *scene, uint32_t function);

/* Here a function may be one of call_tree.h's stand-ins. The key of function 0 is 0. */
uint64_t pl_scene_key(const struct pl_scene *scene, uint32_t function);
bool pl_scene_matches(const struct pl_scene *scene, uint32_t function);
/* NULL if it has no cost. */
const struct pl_graph_node *pl_scene_node(struct pl_scene *scene, uint64_t key);

/* The name, and the place if both fit. With a `name_width` the place starts in a column of its own. */
void pl_scene_write_function(const struct pl_scene *scene, struct pl_pen *pen, uint32_t function, bool inlined,
                             int name_width);
void pl_scene_add_thread_name(const struct pl_scene *scene, struct pl_buffer *out, uint32_t row);
