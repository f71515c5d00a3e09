#include "format/callgrind/writer.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "format/callgrind/events.h"
#include "format/callgrind/names.h"
#include "model/call_tree.h"

/* A cost line. Functions are the profile's or the call tree's stand-ins. */
struct entry {
    uint32_t function, file, line;
    uint32_t callee; /* 0 for a self cost. */

    uint32_t index; /* Of its costs. */
    uint32_t times_on_path;
    uint64_t calls;
};

/* Readers know a function by these three, so functions that share them need their line in their name. */
struct namesake {
    uint32_t name, module, file;
    uint32_t count;
};

struct writer {
    const struct pl_profile *profile;
    struct pl_buffer *out;
    const struct pl_metric *events[PL_METRIC_LIMIT];
    size_t event_count;
    PL_TABLE(struct entry) entries;
    PL_VEC(int64_t) costs; /* For each entry, one for each event. */
    PL_TABLE(struct namesake) namesakes;
    PL_TABLE(uint32_t) numbered[PL_CALLGRIND_SPACES];
};

static struct pl_site site_of(const struct pl_profile *profile, uint32_t site)
{
    return pl_call_tree_is_function(site) ? profile->sites.items[site] : (struct pl_site){.function = site};
}

static struct pl_function function_of(const struct pl_profile *profile, uint32_t function)
{
    return profile->functions.items[pl_call_tree_is_function(function) ? function : 0];
}

static uint32_t add_cost(struct writer *writer, uint32_t site, uint32_t callee_site, size_t event, int64_t cost)
{
    struct pl_site from = site_of(writer->profile, site);
    struct entry entry = {from.function, from.file, from.line, site_of(writer->profile, callee_site).function,
                          .index = (uint32_t)writer->entries.count};
    uint32_t id = PL_TABLE_INTERN_KEY(&writer->entries, entry, offsetof(struct entry, index));
    PL_VEC_RESIZE(&writer->costs, writer->entries.count * writer->event_count);
    writer->costs.items[id * writer->event_count + event] += cost;
    return id;
}

/* Returns whether they have costs. */
static bool add_edges(struct writer *writer, size_t event)
{
    bool costly = false;
    for (size_t i = 0; i < writer->profile->edges.count; i++) {
        struct pl_edge edge = writer->profile->edges.items[i];
        int64_t cost = writer->events[event]->edge_values.items[i];
        if (!edge.caller || !edge.callee)
            continue;
        uint32_t id = add_cost(writer, edge.caller, edge.callee, event, cost);
        writer->entries.items[id].calls += event ? 0 : edge.calls;
        costly |= cost != 0;
    }
    return costly;
}

static uint32_t site_itself(void *self, uint32_t site)
{
    (void)self;
    return site;
}

/* Viewers take a function's inclusive cost to be the sum of the calls to it. So a stack counts once for each call, and
 * not at all for a function's calls to itself. */
static void add_stacks(struct writer *writer, size_t event, bool with_calls)
{
    const struct pl_profile *profile = writer->profile;
    PL_AUTO(pl_call_tree) tree =
        pl_call_tree_build(profile, writer->events[event], &(struct pl_call_keys){.of_site = site_itself});
    PL_AUTO_FREE uint32_t *site_at = pl_alloc(tree->count, sizeof(*site_at)); /* By depth. */
    PL_AUTO_IDS path = {0};
    for (const struct pl_call_node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
        if (node->self)
            add_cost(writer, node->key, 0, event, node->self);
        site_at[node->depth] = node->key;
        if (!with_calls || node->depth == 1)
            continue;
        while (path.count > node->depth - 2)
            writer->entries.items[path.items[--path.count]].times_on_path--;
        uint32_t id = add_cost(writer, site_at[node->depth - 1], node->key, event, 0);
        PL_VEC_PUSH(&path, id);
        struct entry *call = &writer->entries.items[id];
        if (!call->times_on_path++ && call->function != call->callee)
            writer->costs.items[id * writer->event_count + event] += node->total;
    }
    while (path.count)
        writer->entries.items[path.items[--path.count]].times_on_path--;
}

static struct namesake *namesake_of(struct writer *writer, struct pl_function function)
{
    struct namesake namesake = {function.name, function.module, function.file};
    uint32_t id = PL_TABLE_INTERN_KEY(&writer->namesakes, namesake, offsetof(struct namesake, count));
    return &writer->namesakes.items[id];
}

/* Writes "KEY=(NUMBER)", and returns whether the number is new and needs its name. */
static bool add_number(struct writer *writer, const char *key, enum pl_callgrind_space space, uint32_t id)
{
    size_t known = writer->numbered[space].count;
    uint32_t number = PL_TABLE_INTERN(&writer->numbered[space], id);
    pl_buffer_printf(writer->out, "%s=(%" PRIu32 ")%s", key, number + 1, number == known ? " " : "");
    return number == known;
}

static void add_name(struct pl_buffer *out, struct pl_bytes name)
{
    size_t blanks = 0;
    while (blanks < name.size && name.data[blanks] == ' ')
        blanks++;
    pl_text_add_printable(out, blanks < name.size ? name : PL_LITERAL("???"));
}

static void add_path_line(struct writer *writer, const char *key, enum pl_callgrind_space space, uint32_t string)
{
    if (add_number(writer, key, space, string))
        add_name(writer->out, pl_profile_bytes(writer->profile, string));
    pl_buffer_add_byte(writer->out, '\n');
}

/* Object and file are always given, as readers disagree on what they default to. */
static void add_function_lines(struct writer *writer, uint32_t id, bool called)
{
    struct pl_function function = function_of(writer->profile, id);
    add_path_line(writer, called ? "cob" : "ob", PL_CALLGRIND_OBJECTS,
                  writer->profile->modules.items[function.module].path);
    add_path_line(writer, called ? "cfi" : "fl", PL_CALLGRIND_FILES, function.file);
    if (add_number(writer, called ? "cfn" : "fn", PL_CALLGRIND_FUNCTIONS, id)) {
        add_name(writer->out, pl_call_tree_function_name(writer->profile, id));
        if (function.line && namesake_of(writer, function)->count > 1)
            pl_buffer_printf(writer->out, ":%" PRIu32, function.line);
    }
    pl_buffer_add_byte(writer->out, '\n');
}

/* Costs are whole numbers, so a metric with decimals is counted in its smallest step, and its name says so. */
static void add_event_name(struct writer *writer, const struct pl_metric *metric)
{
    struct pl_buffer *out = writer->out;
    size_t start = out->size;
    add_name(out, pl_profile_bytes(writer->profile, metric->name));
    for (size_t i = start; i < out->size; i++)
        out->data[i] = out->data[i] == ' ' ? '_' : out->data[i];
    if (metric->decimals)
        pl_buffer_printf(out, "_(%.*f)", (int)metric->decimals, pow(10, -(double)metric->decimals));
}

static void add_header(struct writer *writer)
{
    const struct pl_profile *profile = writer->profile;
    struct pl_buffer *out = writer->out;
    pl_buffer_add_text(out, "# callgrind format\nversion: 1\ncreator: plateau\n");
    if (profile->run.command) {
        pl_buffer_add_text(out, "cmd: ");
        add_name(out, pl_profile_bytes(profile, profile->run.command));
        pl_buffer_add_byte(out, '\n');
    }
    if (!profile->edges.count)
        pl_buffer_add_text(out, "desc: Calls: not counted; each is given as 1\n");
    pl_buffer_add_text(out, "positions: line\n");
    for (size_t i = 0; i < writer->event_count; i++) {
        pl_buffer_add_text(out, "event: ");
        add_event_name(writer, writer->events[i]);
        pl_buffer_add_text(out, writer->events[i]->sampled ? PL_CALLGRIND_SAMPLED : " : ");
        add_event_name(writer, writer->events[i]);
        pl_buffer_add_text(out, " (");
        add_name(out, pl_profile_bytes(profile, writer->events[i]->unit));
        pl_buffer_add_text(out, ")\n");
    }
    pl_buffer_add_text(out, "events:");
    for (size_t i = 0; i < writer->event_count; i++) {
        pl_buffer_add_byte(out, ' ');
        add_event_name(writer, writer->events[i]);
    }
    pl_buffer_add_byte(out, '\n');
}

static void add_costs(struct writer *writer, const int64_t *costs)
{
    for (size_t i = 0; i < writer->event_count; i++)
        pl_buffer_printf(writer->out, " %" PRId64, costs[i]);
    pl_buffer_add_byte(writer->out, '\n');
}

static int by_position(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->function != b->function)
        return PL_ORDER(a->function, b->function);
    if (a->file != b->file)
        return PL_ORDER(a->file, b->file);
    return a->line != b->line ? PL_ORDER(a->line, b->line) : PL_ORDER(a->callee, b->callee);
}

static struct pl_error *write_entries(struct writer *writer, struct pl_output *output)
{
    int64_t totals[PL_METRIC_LIMIT] = {0};
    uint32_t function = 0, file = 0;
    PL_VEC_SORT(&writer->entries, by_position);
    for (size_t i = 0; i < writer->entries.count; i++) {
        const struct entry *entry = &writer->entries.items[i];
        const int64_t *costs = &writer->costs.items[entry->index * writer->event_count];
        if (entry->function != function) {
            function = entry->function;
            file = function_of(writer->profile, function).file;
            pl_buffer_add_byte(writer->out, '\n');
            add_function_lines(writer, function, false);
        }
        if (entry->file != file)
            add_path_line(writer, "fi", PL_CALLGRIND_FILES, file = entry->file);
        if (entry->callee) {
            add_function_lines(writer, entry->callee, true);
            /* After a count of 0, callgrind_annotate would take the cost for the caller's own. */
            pl_buffer_printf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n", PL_MAX(entry->calls, UINT64_C(1)),
                             function_of(writer->profile, entry->callee).line);
        }
        for (size_t event = 0; !entry->callee && event < writer->event_count; event++)
            totals[event] += costs[event];
        pl_buffer_printf(writer->out, "%" PRIu32, entry->line);
        add_costs(writer, costs);
        PL_TRY(pl_output_spill(output));
    }
    pl_buffer_add_text(writer->out, "\ntotals:");
    add_costs(writer, totals);
    return NULL;
}

struct pl_error *pl_callgrind_write(const struct pl_write *write)
{
    const struct pl_profile *profile = write->profile;
    struct writer writer = {profile, pl_output_buffer(write->output), {write->metric}, 1};
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (profile->metrics.items[i].name != write->metric->name)
            writer.events[writer.event_count++] = &profile->metrics.items[i];
    }
    for (size_t i = 1; i < profile->functions.count; i++)
        namesake_of(&writer, profile->functions.items[i])->count++;
    /* Where edges have costs, they are exact, and any stacks were only estimated from them. */
    for (size_t event = 0; event < writer.event_count; event++)
        add_stacks(&writer, event, !add_edges(&writer, event));

    add_header(&writer);
    struct pl_error *err = write_entries(&writer, write->output);
    PL_TABLE_FINI(&writer.entries);
    PL_TABLE_FINI(&writer.namesakes);
    for (size_t i = 0; i < PL_CALLGRIND_SPACES; i++)
        PL_TABLE_FINI(&writer.numbered[i]);
    free(writer.costs.items);
    return err;
}
