#include "report/page/excerpts.h"

#include "analysis/ranking.h"
#include "base/text.h"
#include "model/call_tree.h"
#include "source/listing.h"

enum {
    HOT_ONE_IN = 200, /* A function is hot with this part of some metric in or under it. */
    CONTEXT_LINES = 8,
    LINE_SIZE_LIMIT = 400, /* A minified script is all one line. */
};

enum outcome {
    EMBEDDED,
    MISSING,
    CHANGED,
    UNPROVEN,
};

struct excerpt {
    uint32_t file;
    enum outcome outcome;
    const struct pl_source_file *source;
    bool *is_wanted; /* By line number, if it is embedded. */
};

struct pl_excerpts {
    const struct pl_profile *profile;
    const char *const *folders;
    struct pl_source_finder *finder;
    PL_TABLE(struct excerpt) files;
};

/* Whatever links and ".." it goes through. Hidden files, such as .env and those in .ssh, don't count. */
static bool is_inside(const char *path, const char *folder)
{
    PL_AUTO_FREE char *real_path = realpath(path, NULL);
    PL_AUTO_FREE char *real_folder = realpath(folder, NULL);
    if (!real_path || !real_folder)
        return false;
    size_t size = strcmp(real_folder, "/") != 0 ? strlen(real_folder) : 0;
    return !strncmp(real_path, real_folder, size) && real_path[size] == '/' && !strstr(real_path + size, "/.");
}

static enum outcome judge(const struct pl_excerpts *excerpts, const struct pl_source_file *source)
{
    switch (source->state) {
    case PL_SOURCE_MISSING:
        return MISSING;
    case PL_SOURCE_CHANGED:
        return CHANGED;
    case PL_SOURCE_SAME:
    case PL_SOURCE_NEWER_THAN_PROGRAM:
        return EMBEDDED;
    default:
        for (const char *const *folder = excerpts->folders; *folder; folder++) {
            if (is_inside(source->path, *folder))
                return EMBEDDED;
        }
        return UNPROVEN;
    }
}

static void want_line(struct pl_excerpts *excerpts, const struct pl_source_file *source, uint32_t line)
{
    uint32_t id = PL_TABLE_INTERN_KEY(&excerpts->files, (struct excerpt){source->file}, sizeof(source->file));
    struct excerpt *excerpt = &excerpts->files.items[id];
    if (!excerpt->source) {
        *excerpt = (struct excerpt){source->file, judge(excerpts, source), source};
        if (excerpt->outcome == EMBEDDED)
            excerpt->is_wanted = pl_alloc(source->line_starts.count + 1, sizeof(bool));
    }
    if (excerpt->is_wanted && line <= source->line_starts.count)
        excerpt->is_wanted[line] = true;
}

static void gather_for(struct pl_excerpts *excerpts, const struct pl_metric *metric)
{
    const struct pl_profile *profile = excerpts->profile;
    PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, metric, PL_BY_FUNCTION, PL_SORT_TOTAL);
    int64_t least = PL_MAX(ranking->total / HOT_ONE_IN, INT64_C(1));
    PL_AUTO_IDS hot = {0};
    for (size_t i = 0; i < ranking->rows.count && ranking->rows.items[i].total >= least; i++) {
        if (pl_call_tree_is_function(ranking->rows.items[i].function))
            PL_VEC_PUSH(&hot, ranking->rows.items[i].function);
    }
    PL_AUTO(pl_line_costs) costs = pl_line_costs_build(profile, metric, &hot);
    for (size_t i = 0; i < costs->functions.count; i++) {
        PL_AUTO(pl_listing) listing =
            pl_listing_build(profile, excerpts->finder, &costs->functions.items[i], CONTEXT_LINES);
        for (size_t j = 0; j < listing->lines.count; j++) {
            if (listing->lines.items[j].source)
                want_line(excerpts, listing->lines.items[j].source, listing->lines.items[j].line);
        }
    }
}

static bool has_lines(const struct pl_profile *profile)
{
    for (size_t i = 1; i < profile->sites.count; i++) {
        if (profile->sites.items[i].file && profile->sites.items[i].line)
            return true;
    }
    return false;
}

struct pl_excerpts *pl_excerpts_gather(const struct pl_profile *profile, const char *const *folders)
{
    struct pl_excerpts *excerpts = PL_NEW(struct pl_excerpts);
    *excerpts = (struct pl_excerpts){profile, folders, pl_source_finder_new(profile, folders)};
    for (size_t i = 0, count = has_lines(profile) ? profile->metrics.count : 0; i < count; i++)
        gather_for(excerpts, &profile->metrics.items[i]);
    return excerpts;
}

void pl_excerpts_free(struct pl_excerpts *excerpts)
{
    if (!excerpts)
        return;
    for (size_t i = 0; i < excerpts->files.count; i++)
        free(excerpts->files.items[i].is_wanted);
    PL_TABLE_FINI(&excerpts->files);
    pl_source_finder_free(excerpts->finder);
    free(excerpts);
}

/* Tabs stay, for the page to lay out. */
static void add_source_line(struct pl_json *json, struct pl_bytes text)
{
    PL_AUTO_BUFFER shown = {0};
    while (text.size && shown.size < LINE_SIZE_LIMIT) {
        struct pl_bytes before = text;
        if (pl_text_next(&text) == '\t')
            pl_buffer_add_byte(&shown, '\t');
        else
            pl_text_add_printable(&shown, pl_bytes_take(before, before.size - text.size));
    }
    pl_buffer_add_text(&shown, text.size ? "…" : "");
    pl_json_string(json, NULL, pl_buffer_bytes(&shown));
}

void pl_page_add_excerpts(struct pl_page *page, const struct pl_excerpts *excerpts)
{
    static const char *const outcomes[] = {"embedded", "missing", "changed", "unproven"};
    struct pl_json *json = &page->json;
    pl_json_open(json, "excerpts", '[');
    for (size_t i = 0; i < excerpts->files.count; i++) {
        const struct excerpt *excerpt = &excerpts->files.items[i];
        pl_json_open(json, NULL, '{');
        pl_json_int(json, "file", pl_page_text(page, pl_profile_bytes(excerpts->profile, excerpt->file)));
        pl_json_text(json, "outcome", outcomes[excerpt->outcome]);
        pl_json_bool(json, "sure", excerpt->source->state == PL_SOURCE_SAME);
        pl_json_open(json, "lines", '[');
        for (uint32_t line = 1; excerpt->is_wanted && line <= excerpt->source->line_starts.count; line++) {
            if (!excerpt->is_wanted[line])
                continue;
            pl_json_open(json, NULL, '[');
            pl_json_int(json, NULL, line);
            add_source_line(json, pl_source_line(excerpt->source, line));
            pl_json_close(json, ']');
        }
        pl_json_close(json, ']');
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
}

static struct pl_bytes folder_of(const char *path)
{
    return pl_bytes_of(path, strlen(path) - pl_text_basename(pl_bytes_text(path)).size);
}

static int by_folder_and_name(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    size_t a_size = folder_of(a).size, b_size = folder_of(b).size;
    int order = strncmp(a, b, PL_MIN(a_size, b_size));
    return order ? order : a_size != b_size ? PL_ORDER(a_size, b_size) : strcmp(a, b);
}

/* As in "/src/{a.c,b.c}, /usr/include/c.h". Returns how many. */
static size_t list_files(struct pl_buffer *out, const struct pl_excerpts *excerpts, enum outcome outcome)
{
    PL_VEC(const char *) paths = {0};
    for (size_t i = 0; i < excerpts->files.count; i++) {
        if (excerpts->files.items[i].outcome == outcome)
            PL_VEC_PUSH(&paths, excerpts->files.items[i].source->path);
    }
    PL_VEC_SORT(&paths, by_folder_and_name);
    for (size_t first = 0, end = 0; first < paths.count; first = end) {
        struct pl_bytes folder = folder_of(paths.items[first]);
        while (end < paths.count && pl_bytes_equal(folder_of(paths.items[end]), folder))
            end++;
        bool are_several = end - first > 1;
        pl_buffer_add_text(out, first ? ", " : "");
        pl_buffer_add(out, folder);
        for (size_t i = first; i < end; i++)
            pl_buffer_printf(out, "%s%s", i > first ? "," : are_several ? "{" : "", paths.items[i] + folder.size);
        pl_buffer_add_text(out, are_several ? "}" : "");
    }
    free(paths.items);
    return paths.count;
}

void pl_excerpts_report(const struct pl_excerpts *excerpts, const struct pl_log *log)
{
    PL_AUTO_BUFFER embedded = {0};
    PL_AUTO_BUFFER changed = {0};
    PL_AUTO_BUFFER unproven = {0};
    if (list_files(&embedded, excerpts, EMBEDDED))
        pl_log(log, PL_LOG_NOTE, "the page holds source lines from %s; --no-source leaves them out",
               pl_buffer_text(&embedded));
    if (list_files(&changed, excerpts, CHANGED))
        pl_log(log, PL_LOG_WARNING,
               "left out source that has changed since the recording: %s; give the version that ran with --source-path",
               pl_buffer_text(&changed));
    if (list_files(&unproven, excerpts, UNPROVEN))
        pl_log(log, PL_LOG_NOTE,
               "left out files that the profile names, but can't show to be its source: %s; if they are, name their "
               "folder with --source-path",
               pl_buffer_text(&unproven));
}
