#include "report/flame_html.h"

#include "analysis/estimate.h"
#include "base/text.h"
#include "codec/json_writer.h"
#include "model/amount.h"
#include "model/call_tree.h"
#include "report/info.h"
#include "report/web_page.h"

/* The page's data; web/profile.js describes it. */

static void add_function(struct pl_json *json, const struct pl_profile *profile, uint32_t id)
{
    const struct pl_function *function = &profile->functions.items[pl_call_tree_is_function(id) ? id : 0];
    const struct pl_module *module = &profile->modules.items[function->module];
    PL_AUTO_BUFFER name = {0};
    pl_text_add_printable(&name, pl_call_tree_function_name(profile, id));
    pl_json_open(json, NULL, '[');
    pl_json_string(json, NULL, pl_buffer_bytes(&name));
    pl_json_string(json, NULL, pl_text_basename(pl_profile_bytes(profile, module->path)));
    pl_json_string(json, NULL, pl_profile_bytes(profile, function->file));
    pl_json_int(json, NULL, function->line);
    pl_json_int(json, NULL, module->kind == PL_MODULE_KERNEL);
    pl_json_close(json, ']');
}

static void add_tree(struct pl_json *json, const struct pl_profile *profile, const struct pl_metric *metric)
{
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(profile, metric, NULL);
    PL_TABLE(uint32_t) functions = {0};
    pl_json_open(json, "nodes", '[');
    for (size_t i = 1; i < tree->count; i++) {
        const struct pl_call_node *node = &tree->nodes[i];
        pl_json_int(json, NULL, (int64_t)tree->nodes[i - 1].depth + 1 - node->depth);
        pl_json_int(json, NULL, (int64_t)PL_TABLE_INTERN(&functions, node->key) * 2 + node->inlined);
        pl_amount_add_exact(pl_json_raw(json, NULL), metric, node->self);
    }
    pl_json_close(json, ']');
    pl_json_open(json, "functions", '[');
    for (size_t i = 0; i < functions.count; i++)
        add_function(json, profile, functions.items[i]);
    pl_json_close(json, ']');
    PL_TABLE_FINI(&functions);
}

void pl_flame_html(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric,
                   const char *title)
{
    PL_AUTO_BUFFER headline = {0};
    struct pl_summary summary = pl_summary_of(profile);
    pl_info_headline(&headline, &summary, &profile->run);
    if (pl_estimate_was_made(profile))
        pl_buffer_add_text(&headline, ". An estimate: the profile holds calls, but no stacks.");

    pl_buffer_add_text(out, pl_web_page_before_data);
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_json_text(&json, "title", title);
    pl_json_string(&json, "headline", pl_buffer_bytes(&headline));
    pl_json_string(&json, "metric", pl_profile_bytes(profile, metric->name));
    pl_json_string(&json, "unit", pl_profile_bytes(profile, metric->unit));
    add_tree(&json, profile, metric);
    pl_json_close(&json, '}');
    pl_buffer_add_text(out, pl_web_page_after_data);
}
