#include "source/finder.h"

#include <limits.h>
#include <unistd.h>

#include "source/jvm_sources.h"
#include "source/text.h"

struct entry {
    uint32_t file;
    struct pl_source_file *source;
};

struct pl_source_finder {
    const struct pl_profile *profile;
    const char *const *folders;
    PL_TABLE(struct entry) entries;
    bool has_roots;
    glob_t given_roots, local_roots; /* Of a JVM's packages: under those folders, and under the current one. */
};

struct search {
    const struct pl_profile *profile;
    struct pl_source_file *best;
    bool settled;        /* The best has a recorded digest. */
    const char *package; /* For a JVM's file: its recorded path, whose package the text must declare. */
};

/* How a text compares with the recorded digests. */
struct comparison {
    bool matches, differs, is_newer;
};

static struct comparison compare(const struct pl_profile *profile, uint32_t file, struct pl_bytes text)
{
    struct comparison result = {0};
    uint64_t digest = pl_source_digest(text);
    for (size_t i = 1; i < profile->sources.count; i++) {
        const struct pl_source *recorded = &profile->sources.items[i];
        if (recorded->file != file)
            continue;
        result.matches |= recorded->digest == digest;
        result.differs |= recorded->digest != digest;
        result.is_newer |= recorded->is_newer;
    }
    return result;
}

enum trust {
    IF_PROVEN, /* A guess of ours: only a digest can vouch for it. */
    AS_COPY,   /* Its time says when it was copied. */
    AS_ORIGINAL,
};

/* The first file found stands, until one turns up that has a recorded digest. */
static void consider(struct search *search, const char *path, enum trust trust)
{
    PL_AUTO_BUFFER text = {0};
    uint64_t written_unix_ns, start_unix_ns = search->profile->run.start_unix_ns;
    if (search->settled || !pl_source_read(NULL, path, &text, &written_unix_ns))
        return;
    if (search->package && !pl_jvm_source_fits(search->package, pl_buffer_bytes(&text)))
        return;
    struct pl_source_file *best = search->best;
    struct comparison found = compare(search->profile, best->file, pl_buffer_bytes(&text));
    if (!found.matches && (best->path || trust == IF_PROVEN))
        return;
    search->settled = found.matches;
    if (found.differs)
        best->state = PL_SOURCE_CHANGED;
    else if (found.matches)
        best->state = found.is_newer ? PL_SOURCE_NEWER_THAN_PROGRAM : PL_SOURCE_SAME;
    else if (trust == AS_ORIGINAL && start_unix_ns && written_unix_ns > start_unix_ns)
        best->state = PL_SOURCE_NEWER_THAN_PROFILE;
    else
        best->state = PL_SOURCE_UNCHECKED;
    free(best->path);
    best->path = pl_strdup(path);
    pl_buffer_fini(&best->text);
    best->text = text;
    text = (struct pl_buffer){0};
}

/* Longer endings of the path come first, whichever folder has them: many files are called mod.rs or util.c. */
static void consider_folders(struct search *search, const char *const *folders, const char *path, enum trust trust)
{
    for (const char *ending = path; *(ending += strspn(ending, "/")); ending += strcspn(ending, "/")) {
        for (const char *const *folder = folders; *folder; folder++) {
            PL_AUTO_FREE char *candidate = pl_sprintf("%s/%s", *folder, ending);
            consider(search, candidate, trust);
        }
    }
}

static void find_roots(struct pl_source_finder *finder)
{
    for (const char *const *folder = finder->folders; *folder; folder++)
        pl_jvm_source_roots_add(*folder, &finder->given_roots);
    pl_jvm_source_roots_add(".", &finder->local_roots);
    finder->has_roots = true;
}

static void consider_roots(struct search *search, const glob_t *roots, enum trust trust)
{
    PL_AUTO_FREE char *found = NULL;
    for (size_t i = 0; search->package && i < roots->gl_pathc; i++) {
        PL_AUTO_FREE char *candidate = pl_sprintf("%s/%s", roots->gl_pathv[i], search->package);
        if (access(candidate, F_OK))
            continue;
        if (found) /* Of two modules with the same class, nothing says which ran. */
            return;
        found = PL_MOVE(candidate);
    }
    if (found)
        consider(search, found, trust);
}

static void index_lines(struct pl_source_file *source)
{
    for (size_t i = 0; i < source->text.size; i++) {
        if (!i || source->text.data[i - 1] == '\n')
            PL_VEC_PUSH(&source->line_starts, (uint32_t)i);
    }
}

static bool lacks_a_line(const struct pl_profile *profile, const struct pl_source_file *source)
{
    for (size_t i = 1; i < profile->sites.count; i++) {
        if (profile->sites.items[i].file == source->file && profile->sites.items[i].line > source->line_starts.count)
            return true;
    }
    return false;
}

static struct pl_source_file *look_for(struct pl_source_finder *finder, uint32_t file)
{
    static const char *const here[] = {".", NULL};
    struct pl_source_file *source = PL_NEW(struct pl_source_file);
    source->file = file;
    const char *path = pl_profile_text(finder->profile, file);
    if (strlen(path) >= PATH_MAX)
        return source;
    struct search search = {.profile = finder->profile, .best = source};
    search.package = pl_jvm_source_is_by_package(path) ? path : NULL;
    consider_folders(&search, finder->folders, path, AS_COPY);
    if (search.package && !finder->has_roots)
        find_roots(finder);
    consider_roots(&search, &finder->given_roots, AS_COPY);
    consider(&search, path, AS_ORIGINAL);
    consider_roots(&search, &finder->local_roots, AS_ORIGINAL);
    consider_folders(&search, here, path, search.package ? AS_ORIGINAL : IF_PROVEN);
    index_lines(source);
    if (source->path && !search.settled && lacks_a_line(finder->profile, source))
        source->state = PL_SOURCE_CHANGED;
    return source;
}

struct pl_source_finder *pl_source_finder_new(const struct pl_profile *profile, const char *const *folders)
{
    struct pl_source_finder *finder = PL_NEW(struct pl_source_finder);
    *finder = (struct pl_source_finder){.profile = profile, .folders = folders};
    return finder;
}

void pl_source_finder_free(struct pl_source_finder *finder)
{
    if (!finder)
        return;
    for (size_t i = 0; i < finder->entries.count; i++) {
        struct pl_source_file *source = finder->entries.items[i].source;
        free(source->path);
        pl_buffer_fini(&source->text);
        pl_ids_fini(&source->line_starts);
        free(source);
    }
    PL_TABLE_FINI(&finder->entries);
    globfree(&finder->given_roots);
    globfree(&finder->local_roots);
    free(finder);
}

const struct pl_source_file *pl_source_find(struct pl_source_finder *finder, uint32_t file)
{
    uint32_t id = PL_TABLE_INTERN_KEY(&finder->entries, ((struct entry){file, NULL}), sizeof(file));
    if (!finder->entries.items[id].source)
        finder->entries.items[id].source = look_for(finder, file);
    return finder->entries.items[id].source;
}

const struct pl_source_file *pl_source_finder_at(const struct pl_source_finder *finder, size_t index)
{
    return index < finder->entries.count ? finder->entries.items[index].source : NULL;
}

struct pl_bytes pl_source_line(const struct pl_source_file *source, uint32_t line)
{
    if (!line || line > source->line_starts.count)
        return PL_LITERAL("");
    struct pl_bytes rest = pl_bytes_skip(pl_buffer_bytes(&source->text), source->line_starts.items[line - 1]);
    const uint8_t *end = rest.size ? memchr(rest.data, '\n', rest.size) : NULL;
    return end ? pl_bytes_take(rest, (size_t)(end - rest.data)) : rest;
}
