#include "format/json/v8_tree.h"

void pl_v8_tree_fini(struct pl_v8_tree *tree)
{
    free(tree->nodes.items);
    free(tree->ticks.items);
    free(tree->links.items);
    pl_ids_fini(&tree->node_of_small_id);
    PL_TABLE_FINI(&tree->ids);
}

/* A callFrame counts lines and columns from 0. Before there was one, nodes held the same keys and counted from 1. */
static bool read_place(struct pl_profile *profile, struct pl_json_reader *json, struct pl_v8_node *node, int first)
{
    if (PL_JSON_KEY_IS(json, "functionName"))
        node->name = pl_profile_add_bytes(profile, pl_json_read_string(json));
    else if (PL_JSON_KEY_IS(json, "url"))
        node->file = pl_document_add_script(profile, pl_json_read_string(json));
    else if (PL_JSON_KEY_IS(json, "lineNumber"))
        node->line = pl_document_uint(pl_json_read_number(json) + 1 - first);
    else if (PL_JSON_KEY_IS(json, "columnNumber"))
        node->column = pl_document_uint(pl_json_read_number(json) + 1 - first);
    else
        return false;
    return true;
}

static void read_ticks(struct pl_v8_tree *tree, struct pl_json_reader *json, struct pl_v8_node *node)
{
    node->first_tick = (uint32_t)tree->ticks.count;
    for (pl_json_enter(json, '['); pl_json_next_item(json);) {
        struct pl_v8_tick tick = {0};
        for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
            if (PL_JSON_KEY_IS(json, "line"))
                tick.line = pl_document_uint(pl_json_read_number(json));
            else if (PL_JSON_KEY_IS(json, "ticks"))
                tick.count = pl_document_uint(pl_json_read_number(json));
            else
                pl_json_skip(json);
        }
        if (tick.count && !json->stopped)
            PL_VEC_PUSH(&tree->ticks, tick);
    }
    node->tick_count = (uint32_t)tree->ticks.count - node->first_tick;
}

static void read_field(struct pl_v8_tree *tree, struct pl_json_reader *json, uint32_t index)
{
    struct pl_v8_node *node = &tree->nodes.items[index];
    if (PL_JSON_KEY_IS(json, "id")) {
        struct pl_v8_id id = {pl_json_read_number(json), index};
        (void)PL_TABLE_INTERN_KEY(&tree->ids, id, sizeof(id.id));
    } else if (PL_JSON_KEY_IS(json, "callFrame")) {
        for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
            if (!read_place(tree->profile, json, node, 0))
                pl_json_skip(json);
        }
    } else if (PL_JSON_KEY_IS(json, "hitCount")) {
        node->hits = pl_document_uint(pl_json_read_number(json));
    } else if (PL_JSON_KEY_IS(json, "selfSize")) {
        node->bytes = pl_json_read_number(json);
        tree->has_sizes = true;
    } else if (PL_JSON_KEY_IS(json, "positionTicks")) {
        read_ticks(tree, json, node);
    } else if (PL_JSON_KEY_IS(json, "parent")) {
        PL_VEC_PUSH(&tree->links, (struct pl_v8_link){pl_json_read_number(json), index, true});
    } else if (!read_place(tree->profile, json, node, 1)) {
        pl_json_skip(json);
    }
}

static uint32_t open_node(struct pl_v8_tree *tree, struct pl_json_reader *json, uint32_t parent)
{
    pl_json_enter(json, '{');
    return (uint32_t)PL_VEC_PUSH(&tree->nodes, (struct pl_v8_node){.parent = parent});
}

/* Children are ids in a list of nodes, and objects in a tree. Their parents lead back up, so nothing recurses. */
void pl_v8_tree_read(struct pl_v8_tree *tree, struct pl_json_reader *json)
{
    bool in_children = false;
    for (uint32_t node = open_node(tree, json, PL_NO_ID); node != PL_NO_ID;) {
        if (in_children && !pl_json_next_item(json)) {
            in_children = false;
        } else if (in_children && pl_json_peek(json) == PL_JSON_OBJECT) {
            node = open_node(tree, json, node);
            in_children = false;
        } else if (in_children) {
            PL_VEC_PUSH(&tree->links, (struct pl_v8_link){pl_json_read_number(json), node, false});
        } else if (!pl_json_next_key(json)) {
            node = tree->nodes.items[node].parent;
            in_children = true;
        } else if (PL_JSON_KEY_IS(json, "children")) {
            pl_json_enter(json, '[');
            in_children = true;
        } else {
            read_field(tree, json, node);
        }
    }
}

uint32_t pl_v8_tree_stack_at(const struct pl_v8_tree *tree, const struct pl_v8_node *node, uint32_t line)
{
    struct pl_profile *profile = tree->profile;
    bool is_top = node->parent == PL_NO_ID;
    if (is_top && pl_bytes_equal(pl_profile_bytes(profile, node->name), PL_LITERAL("(root)")))
        return 0;
    struct pl_function function = {.name = node->name, .file = node->file, .line = node->line};
    struct pl_site site = {pl_profile_add_function(profile, function), node->file, line};
    uint32_t frame = pl_profile_add_frame(profile, (struct pl_frame){.site = pl_profile_add_site(profile, site)});
    return pl_profile_add_stack(profile, is_top ? 0 : tree->nodes.items[node->parent].stack, frame);
}

struct pl_error *pl_v8_tree_link(struct pl_v8_tree *tree)
{
    struct pl_v8_node *nodes = tree->nodes.items;
    PL_VEC_RESIZE(&tree->node_of_small_id, tree->ids.count + 1);
    for (size_t i = 0; i < tree->ids.count; i++) {
        struct pl_v8_id id = tree->ids.items[i];
        if (pl_document_uint(id.id) == id.id && id.id <= (double)tree->ids.count)
            tree->node_of_small_id.items[(size_t)id.id] = id.node + 1;
    }
    for (size_t i = 0; i < tree->links.count; i++) {
        struct pl_v8_link link = tree->links.items[i];
        uint32_t other = pl_v8_tree_find(tree, link.other);
        if (other != PL_NO_ID)
            nodes[link.to_parent ? link.node : other].parent = link.to_parent ? other : link.node;
    }
    PL_AUTO_FREE bool *done = pl_alloc(tree->nodes.count, sizeof(*done));
    PL_AUTO_IDS path = {0};
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        for (uint32_t at = i; at != PL_NO_ID && !done[at]; at = nodes[at].parent) {
            if (PL_VEC_PUSH(&path, at) == tree->nodes.count)
                return pl_error_new(PL_ERR_CORRUPT, "a node is among its own descendants; the file is damaged");
        }
        while (path.count) {
            uint32_t at = path.items[--path.count];
            if (pl_document_is_anonymous(pl_profile_bytes(tree->profile, nodes[at].name)))
                nodes[at].name =
                    pl_document_anonymous_name(tree->profile, nodes[at].file, nodes[at].line, nodes[at].column);
            nodes[at].stack = pl_v8_tree_stack_at(tree, &nodes[at], 0);
            done[at] = true;
        }
    }
    return NULL;
}
