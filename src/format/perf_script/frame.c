#include "format/perf_script/syntax.h"

#include "codec/words.h"

static bool drop_offset(struct pl_bytes *text)
{
    const uint8_t *plus = text->size ? memrchr(text->data, '+', text->size) : NULL;
    struct pl_bytes digits = plus ? pl_bytes_skip(*text, (size_t)(plus - text->data)) : pl_bytes_of(NULL, 0);
    uint64_t offset;
    if (!pl_words_drop_prefix(&digits, PL_LITERAL("+0x")) || !pl_words_hex(digits, &offset))
        return false;
    text->size = (size_t)(plus - text->data);
    return true;
}

/* In text that ends with ")": where the module's "(" is, or the size if there is no module. Symbols and paths may both
 * hold spaces and parentheses, which in a path needn't pair up. */
static size_t find_module(struct pl_bytes text)
{
    size_t last_path = text.size, word = 0;
    for (size_t i = 0; i + 1 < text.size; i++) {
        if (i && !pl_is_blank(text.data[i - 1]))
            continue;
        if (text.data[i] == '(') {
            struct pl_bytes previous = pl_bytes_skip(pl_bytes_take(text, i ? i - 1 : 0), word);
            if (drop_offset(&previous) || pl_bytes_equal(previous, PL_LITERAL("[unknown]")))
                return i;
            if (text.data[i + 1] == '/' || text.data[i + 1] == '[')
                last_path = i;
        }
        word = i;
    }
    size_t open = text.size;
    for (size_t depth = 0; open--;) {
        depth += (text.data[open] == ')') - (text.data[open] == '(');
        if (!depth)
            break;
    }
    if (open >= text.size || (open && !pl_is_blank(text.data[open - 1])))
        return last_path;
    bool is_path = text.data[open + 1] == '/' || text.data[open + 1] == '[';
    return is_path || last_path == text.size ? open : last_path;
}

bool pl_script_parse_frame(struct pl_bytes line, struct pl_script_frame *frame)
{
    *frame = (struct pl_script_frame){0};
    if (!pl_words_hex(pl_words_take_first(&line), &frame->address))
        return false;
    struct pl_bytes text = pl_words_trim(line);
    size_t open = pl_bytes_ends_with(text, PL_LITERAL(")")) ? find_module(text) : text.size;
    frame->symbol = pl_words_trim(pl_bytes_take(text, open));
    frame->module = pl_bytes_skip(pl_bytes_take(text, text.size - 1), open + 1);
    drop_offset(&frame->symbol);
    drop_offset(&frame->module);
    frame->inlined = pl_bytes_equal(frame->module, PL_LITERAL("inlined"));
    frame->module.size = frame->inlined ? 0 : frame->module.size;
    return true;
}

bool pl_script_parse_source(struct pl_bytes line, struct pl_script_source *source)
{
    struct pl_bytes text = pl_words_trim(line), rest;
    *source = (struct pl_script_source){.inlined = pl_words_drop_suffix(&text, PL_LITERAL(" (inlined)"))};
    pl_words_split(text, PL_LITERAL(" (discriminator "), &text, &rest);
    if (pl_words_drop_line_number(&text, &source->line)) {
        source->file = pl_bytes_equal(text, PL_LITERAL("??")) ? pl_bytes_of(NULL, 0) : text;
        return true;
    }
    /* Without line tables perf writes "FILE:?" or "MODULE[ADDRESS]". */
    const uint8_t *open = text.size ? memrchr(text.data, '[', text.size) : NULL;
    uint64_t address;
    return pl_bytes_ends_with(text, PL_LITERAL(":?")) ||
           (open && open != text.data && pl_words_drop_suffix(&text, PL_LITERAL("]")) &&
            pl_words_hex(pl_bytes_skip(text, (size_t)(open - text.data) + 1), &address));
}
