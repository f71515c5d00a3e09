#include "runtime/python/scopes.h"

enum {
    NESTING_LIMIT = 100, /* Python's own. */
    PREFIX_LIMIT = 1024
};

struct scanner {
    struct pl_bytes rest;
    uint32_t line;
};

static void advance(struct scanner *in, size_t count)
{
    for (size_t i = 0; i < count && i < in->rest.size; i++)
        in->line += in->rest.data[i] == '\n';
    in->rest = pl_bytes_skip(in->rest, count);
}

static bool take(struct scanner *in, struct pl_bytes text)
{
    bool is_there = pl_bytes_starts_with(in->rest, text);
    advance(in, is_there ? text.size : 0);
    return is_there;
}

static size_t take_blanks(struct scanner *in)
{
    size_t count = 0;
    while (take(in, PL_LITERAL(" ")) || take(in, PL_LITERAL("\t")) || take(in, PL_LITERAL("\f")))
        count++;
    return count;
}

static struct pl_bytes take_word(struct scanner *in)
{
    size_t size = 0;
    while (size < in->rest.size && !strchr(" \t\n#@'\"\\()[]{}:", in->rest.data[size]))
        size++;
    struct pl_bytes word = pl_bytes_take(in->rest, size);
    advance(in, size);
    take_blanks(in);
    return word;
}

static void skip_string(struct scanner *in)
{
    bool is_long =
        pl_bytes_starts_with(in->rest, PL_LITERAL("'''")) || pl_bytes_starts_with(in->rest, PL_LITERAL("\"\"\""));
    struct pl_bytes quote = pl_bytes_take(in->rest, is_long ? 3 : 1);
    advance(in, quote.size);
    while (in->rest.size && !take(in, quote))
        advance(in, *in->rest.data == '\\' ? 2 : 1);
}

static void skip_logical_line(struct scanner *in)
{
    size_t brackets = 0;
    for (bool in_comment = false; in->rest.size;) {
        uint8_t byte = *in->rest.data;
        in_comment = byte == '#' || (in_comment && byte != '\n');
        if (!in_comment && (byte == '\'' || byte == '"')) {
            skip_string(in);
            continue;
        }
        advance(in, !in_comment && byte == '\\' ? 2 : 1);
        if (byte == '\n' && !brackets)
            return;
        if (!in_comment && (byte == '(' || byte == '[' || byte == '{'))
            brackets++;
        if (!in_comment && brackets && (byte == ')' || byte == ']' || byte == '}'))
            brackets--;
    }
}

static uint32_t inner_prefix(struct pl_py_scopes *scopes, struct pl_py_scope row, bool is_class)
{
    PL_AUTO_BUFFER text = {0};
    pl_buffer_printf(&text, "%s%s.%s", pl_strings_text(&scopes->strings, row.prefix),
                     pl_strings_text(&scopes->strings, row.defined), is_class ? "" : "<locals>.");
    return pl_strings_intern(&scopes->strings, pl_bytes_take(pl_buffer_bytes(&text), PREFIX_LIMIT));
}

void pl_py_scopes_parse(struct pl_py_scopes *scopes, struct pl_bytes source)
{
    struct {
        size_t indent;
        uint32_t prefix;
    } open[NESTING_LIMIT] = {{0, pl_strings_intern(&scopes->strings, PL_LITERAL(""))}};
    size_t depth = 0;
    uint32_t decorated_from = 0;
    for (struct scanner in = {source, 1}; in.rest.size; skip_logical_line(&in)) {
        size_t indent = take_blanks(&in);
        if (!in.rest.size || *in.rest.data == '\n' || *in.rest.data == '#')
            continue;
        while (depth && indent <= open[depth].indent)
            depth--;
        struct pl_py_scope row = {decorated_from ? decorated_from : in.line, open[depth].prefix, open[0].prefix};
        decorated_from = *in.rest.data == '@' ? row.line : 0;

        struct pl_bytes word = take_word(&in);
        if (pl_bytes_equal(word, PL_LITERAL("async")))
            word = take_word(&in);
        bool is_class = pl_bytes_equal(word, PL_LITERAL("class"));
        bool defines = (is_class || pl_bytes_equal(word, PL_LITERAL("def"))) && depth + 1 < NESTING_LIMIT;
        if (defines) {
            row.defined = pl_strings_intern(&scopes->strings, take_word(&in));
            open[++depth].indent = indent;
            open[depth].prefix = inner_prefix(scopes, row, is_class);
        }
        if (defines || !scopes->rows.count || scopes->rows.items[scopes->rows.count - 1].prefix != row.prefix)
            PL_VEC_PUSH(&scopes->rows, row);
    }
}

void pl_py_scopes_fini(struct pl_py_scopes *scopes)
{
    pl_strings_fini(&scopes->strings);
    free(scopes->rows.items);
}

const char *pl_py_scopes_prefix(const struct pl_py_scopes *scopes, const char *name, uint32_t first_line)
{
    size_t rank = PL_VEC_RANK(&scopes->rows, line, first_line);
    if (!rank || !strcmp(name, "<module>"))
        return "";
    const struct pl_py_scope *row = &scopes->rows.items[rank - 1];
    bool is_defined = row->line == first_line && !strcmp(name, pl_strings_text(&scopes->strings, row->defined));
    return is_defined || *name == '<' ? pl_strings_text(&scopes->strings, row->prefix) : "";
}
