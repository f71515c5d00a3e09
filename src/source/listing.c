#include "source/listing.h"

enum {
    SHORTEST_ELISION = 4 /* Fewer lines are hardly longer than the mark that would replace them. */
};

struct builder {
    struct pl_listing *listing;
    const struct pl_source_file *source;
    uint32_t declared; /* 0 if that isn't in this file. */
    uint32_t context;
    uint64_t next; /* The line after the last one added; 0 at first. */
};

static void add_cold(struct builder *builder, uint64_t first, uint64_t end)
{
    if (builder->next && first < builder->next + SHORTEST_ELISION)
        first = builder->next;
    for (uint64_t line = first; line < end && line <= builder->source->line_starts.count; line++) {
        PL_VEC_PUSH(&builder->listing->lines, (struct pl_listed_line){builder->source, (uint32_t)line, NULL});
        builder->next = line + 1;
    }
}

static size_t indent_of(struct pl_bytes text)
{
    size_t indent = 0;
    while (indent < text.size && (text.data[indent] == ' ' || text.data[indent] == '\t'))
        indent++;
    return indent;
}

/* Debug information doesn't say where a function ends. This guess only trims context. */
static bool closes_function(const struct builder *builder, uint32_t line)
{
    struct pl_bytes text = pl_source_line(builder->source, line);
    size_t indent = indent_of(text);
    return indent < text.size && text.data[indent] == '}' &&
           indent <= indent_of(pl_source_line(builder->source, builder->declared));
}

/* Adds the context that follows the last line added, up to line `limit`. */
static void add_after(struct builder *builder, uint64_t limit)
{
    uint64_t end = builder->next;
    limit = PL_MIN(limit, (uint64_t)builder->source->line_starts.count + 1);
    while (end < limit && end < builder->next + builder->context && !closes_function(builder, (uint32_t)end - 1))
        end++;
    add_cold(builder, builder->next, end);
}

static void add_file(struct builder *builder, const struct pl_line_cost *lines, size_t count)
{
    if (builder->declared && builder->declared < lines[0].line)
        add_cold(builder, builder->declared, (uint64_t)builder->declared + 1);
    for (size_t i = 0; i < count; i++) {
        uint32_t line = lines[i].line, first = line > builder->context ? line - builder->context : 1;
        if (builder->declared <= line)
            first = PL_MAX(first, builder->declared);
        add_cold(builder, first, line);
        PL_VEC_PUSH(&builder->listing->lines, (struct pl_listed_line){builder->source, line, &lines[i]});
        builder->next = (uint64_t)line + 1;
        add_after(builder, i + 1 < count ? lines[i + 1].line : UINT64_MAX);
    }
}

struct pl_listing *pl_listing_build(const struct pl_profile *profile, struct pl_source_finder *finder,
                                    const struct pl_function_cost *cost, uint32_t context)
{
    struct pl_listing *listing = PL_NEW(struct pl_listing);
    const struct pl_function *function = &profile->functions.items[cost->function];
    const struct pl_line_cost *lines = cost->lines.items;
    size_t lineless = cost->lines.count && !lines[0].line;
    for (int own = 1; own >= 0; own--) {
        for (size_t first = lineless, end; first < cost->lines.count; first = end) {
            for (end = first; end < cost->lines.count && lines[end].file == lines[first].file;)
                end++;
            if ((lines[first].file == function->file) != own)
                continue;
            struct builder builder = {listing, pl_source_find(finder, lines[first].file), own ? function->line : 0,
                                      context, 0};
            add_file(&builder, lines + first, end - first);
        }
    }
    if (lineless)
        PL_VEC_PUSH(&listing->lines, (struct pl_listed_line){.cost = lines});
    return listing;
}

void pl_listing_free(struct pl_listing *listing)
{
    if (listing)
        free(listing->lines.items);
    free(listing);
}
