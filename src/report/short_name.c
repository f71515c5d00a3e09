#include "report/short_name.h"

#include <ctype.h>

#include "base/text.h"
#include "report/columns.h"

static bool is_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

/* Whether the '<' at this place starts arguments: not an operator, nor Rust's <Type as Trait>, nor Python's <lambda>.
 */
static bool opens_arguments(struct pl_bytes name, size_t at)
{
    return at && is_word(name.data[at - 1]) && !pl_bytes_ends_with(pl_bytes_take(name, at), PL_LITERAL("operator"));
}

/* Keeps so many levels of arguments. */
static void drop_arguments(struct pl_buffer *out, struct pl_bytes name, size_t levels)
{
    size_t depth = 0;
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];
        depth -= depth && byte == '>' && name.data[i - 1] != '-';
        if (depth <= levels)
            pl_buffer_add_byte(out, byte);
        if (byte == '<' && (depth || opens_arguments(name, i)) && ++depth == levels + 1)
            pl_buffer_add_text(out, "…");
    }
}

/* Of each path a::b::c, keeps the last so many parts. */
static void drop_namespaces(struct pl_buffer *out, struct pl_bytes name, size_t parts)
{
    for (size_t at = 0; at < name.size;) {
        size_t ahead = 0, first_end = at;
        for (size_t i = at;; i += 2, ahead++) {
            size_t start = i;
            while (i < name.size && is_word(name.data[i]))
                i++;
            first_end = ahead ? first_end : i;
            if (i == start || !pl_bytes_starts_with(pl_bytes_skip(name, i), PL_LITERAL("::")))
                break;
        }
        size_t end = ahead >= parts ? first_end + 2 : PL_MAX(first_end, at + 1);
        if (ahead < parts)
            pl_buffer_add(out, pl_bytes_of(name.data + at, end - at));
        at = end;
    }
}

void pl_short_name_add_uncut(struct pl_buffer *out, struct pl_bytes name, size_t limit)
{
    static const struct {
        void (*drop)(struct pl_buffer *out, struct pl_bytes name, size_t kept);
        size_t kept;
    } steps[] = {{drop_arguments, 1}, {drop_arguments, 0}, {drop_namespaces, 2}, {drop_namespaces, 1}};
    PL_AUTO_BUFFER text = {0};
    pl_text_add_printable(&text, name);
    for (size_t i = 0; i < PL_COUNT(steps) && pl_columns_width(pl_buffer_bytes(&text)) > limit; i++) {
        struct pl_buffer shorter = {0};
        steps[i].drop(&shorter, pl_buffer_bytes(&text), steps[i].kept);
        pl_buffer_fini(&text);
        text = shorter;
    }
    pl_buffer_add(out, pl_buffer_bytes(&text));
}

size_t pl_short_name_add(struct pl_buffer *out, struct pl_bytes name, size_t limit)
{
    PL_AUTO_BUFFER text = {0};
    pl_short_name_add_uncut(&text, name, limit);
    return pl_columns_add(out, pl_buffer_bytes(&text), limit);
}
