#include "analysis/outline.h"

#include "analysis/estimate.h"
#include "model/call_tree.h"

/* A node of the call tree, and the cost that it brings to a row. */
struct member {
    uint32_t node;
    int64_t self, total;
};

/* A row whose own branches are yet to be found. */
struct branch {
    struct pl_outline_row row;
    PL_VEC(struct member) members;
};

struct builder {
    const struct pl_profile *profile;
    const struct pl_outline_request *request;
    const struct pl_call_tree *tree;
    struct pl_outline *outline;
    uint32_t *parent_of, *end_of; /* For each node of the tree. Its descendants come before `end_of`. */
    PL_VEC(struct branch) pending;
    uint32_t *branch_of; /* For each slot, one more than its index in `pending`, while siblings are gathered. */
};

/* The two stand-ins wrap around to come first. */
static uint32_t slot_of(uint32_t function)
{
    return function - PL_CALL_UNKNOWN;
}

static size_t slot_count(const struct pl_profile *profile)
{
    return slot_of((uint32_t)profile->functions.count);
}

static void link_tree(struct builder *builder)
{
    const struct pl_call_tree *tree = builder->tree;
    for (uint32_t i = 1; i <= tree->count; i++) {
        uint32_t depth = i < tree->count ? tree->nodes[i].depth : 1, open = i - 1;
        for (; tree->nodes[open].depth >= depth; open = builder->parent_of[open])
            builder->end_of[open] = i;
        builder->parent_of[i] = open;
    }
}

static struct member whole_node(const struct builder *builder, uint32_t node)
{
    return (struct member){node, builder->tree->nodes[node].self, builder->tree->nodes[node].total};
}

static void gather(struct builder *builder, struct member member)
{
    const struct pl_call_node *node = &builder->tree->nodes[member.node];
    uint32_t *known = &builder->branch_of[slot_of(node->key)];
    if (!*known)
        *known = 1 + PL_VEC_PUSH(&builder->pending, (struct branch){.row = {.function = node->key, .inlined = true}});
    struct branch *branch = &builder->pending.items[*known - 1];
    branch->row.self += member.self;
    branch->row.total += member.total;
    branch->row.inlined &= node->inlined;
    PL_VEC_PUSH(&branch->members, member);
}

static void gather_roots(struct builder *builder)
{
    const struct pl_outline_request *request = builder->request;
    PL_AUTO_FREE uint32_t *covered_until = pl_alloc(builder->profile->functions.count, sizeof(*covered_until));
    for (uint32_t i = 1; i < builder->tree->count; i++) {
        const struct pl_call_node *node = &builder->tree->nodes[i];
        if (request->roots) {
            if (!pl_call_tree_is_function(node->key) || !request->roots[node->key] || i < covered_until[node->key])
                continue;
            covered_until[node->key] = builder->end_of[i];
            gather(builder, whole_node(builder, i));
        } else if (request->bottom_up && node->self) {
            gather(builder, (struct member){i, node->self, node->self});
        } else if (!request->bottom_up && node->depth == 1) {
            gather(builder, whole_node(builder, i));
        }
    }
}

static void gather_next(struct builder *builder, struct member member)
{
    if (builder->request->bottom_up) {
        member.node = builder->parent_of[member.node];
        if (member.node)
            gather(builder, member);
        return;
    }
    for (uint32_t child = member.node + 1; child < builder->end_of[member.node]; child = builder->end_of[child])
        gather(builder, whole_node(builder, child));
}

static void leave_out(struct pl_outline *outline, uint32_t parent)
{
    outline->left_out++;
    if (parent != PL_NO_ID)
        outline->rows.items[parent].left_out++;
}

/* Branches are taken from the end. */
static int costliest_last(const void *left, const void *right, void *profile)
{
    const struct pl_outline_row *a = &((const struct branch *)left)->row, *b = &((const struct branch *)right)->row;
    if (a->total != b->total)
        return PL_ORDER(a->total, b->total);
    int order = strcmp((const char *)pl_call_tree_function_name(profile, b->function).data,
                       (const char *)pl_call_tree_function_name(profile, a->function).data);
    return order ? order : PL_ORDER(b->function, a->function);
}

/* Prunes and orders the siblings that have been gathered from `first` on. */
static void finish_siblings(struct builder *builder, size_t first, uint32_t parent, uint32_t depth)
{
    size_t kept = first;
    for (size_t i = first; i < builder->pending.count; i++) {
        struct branch branch = builder->pending.items[i];
        builder->branch_of[slot_of(branch.row.function)] = 0;
        branch.row.parent = parent;
        branch.row.depth = depth;
        if (depth < builder->request->depth && llabs(branch.row.total) >= builder->request->least) {
            builder->pending.items[kept++] = branch;
        } else {
            leave_out(builder->outline, parent);
            free(branch.members.items);
        }
    }
    builder->pending.count = kept;
    if (kept > first)
        qsort_r(builder->pending.items + first, kept - first, sizeof(struct branch), costliest_last,
                (void *)builder->profile);
}

static void grow(struct builder *builder)
{
    gather_roots(builder);
    finish_siblings(builder, 0, PL_NO_ID, 0);
    while (builder->pending.count) {
        size_t first = --builder->pending.count;
        struct branch branch = builder->pending.items[first];
        uint32_t row = (uint32_t)PL_VEC_PUSH(&builder->outline->rows, branch.row);
        for (size_t i = 0; i < branch.members.count; i++)
            gather_next(builder, branch.members.items[i]);
        free(branch.members.items);
        finish_siblings(builder, first, row, branch.row.depth + 1);
    }
}

/* A parent comes before its children in this order too, unless costs are negative. */
static int costliest_first(const void *left, const void *right, void *context)
{
    const struct pl_outline_row *rows = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (rows[a].total != rows[b].total)
        return PL_ORDER(rows[b].total, rows[a].total);
    return rows[a].depth != rows[b].depth ? PL_ORDER(rows[a].depth, rows[b].depth) : PL_ORDER(a, b);
}

static void keep_costliest(struct pl_outline *outline, size_t most)
{
    struct pl_outline_row *rows = outline->rows.items;
    size_t count = outline->rows.count;
    PL_AUTO_FREE uint32_t *order = pl_alloc(count, sizeof(*order));
    PL_AUTO_FREE uint32_t *new_id = pl_alloc(count, sizeof(*new_id));
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), costliest_first, rows);
    for (size_t i = most; i < count; i++)
        new_id[order[i]] = PL_NO_ID;

    outline->rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pl_outline_row row = rows[i];
        bool is_orphan = row.parent != PL_NO_ID && new_id[row.parent] == PL_NO_ID;
        row.parent = row.parent == PL_NO_ID ? PL_NO_ID : new_id[row.parent];
        if (!is_orphan && new_id[i] != PL_NO_ID) {
            new_id[i] = (uint32_t)outline->rows.count++;
            rows[new_id[i]] = row;
            continue;
        }
        new_id[i] = PL_NO_ID;
        outline->left_out -= row.left_out;
        if (!is_orphan)
            leave_out(outline, row.parent);
    }
}

struct pl_outline *pl_outline_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                    const struct pl_outline_request *request)
{
    struct pl_outline *outline = PL_NEW(struct pl_outline);
    outline->bottom_up = request->bottom_up;
    outline->estimated = pl_estimate_was_made(profile);
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(profile, metric, NULL);
    PL_AUTO_FREE uint32_t *parent_of = pl_alloc(tree->count + 1, sizeof(*parent_of));
    PL_AUTO_FREE uint32_t *end_of = pl_alloc(tree->count, sizeof(*end_of));
    PL_AUTO_FREE uint32_t *branch_of = pl_alloc(slot_count(profile), sizeof(*branch_of));
    struct builder builder = {profile, request, tree, outline, parent_of, end_of, .branch_of = branch_of};
    link_tree(&builder);
    grow(&builder);
    free(builder.pending.items);
    if (request->rows && outline->rows.count > request->rows)
        keep_costliest(outline, request->rows);
    return outline;
}

void pl_outline_free(struct pl_outline *outline)
{
    if (outline)
        free(outline->rows.items);
    free(outline);
}
