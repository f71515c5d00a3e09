#include "codec/json_writer.h"

#include "base/text.h"

struct pl_buffer *pl_json_raw(struct pl_json *json, const char *key)
{
    if (json->needs_comma)
        pl_buffer_add_byte(json->out, ',');
    json->needs_comma = true;
    if (key)
        pl_buffer_printf(json->out, "\"%s\":", key);
    return json->out;
}

void pl_json_open(struct pl_json *json, const char *key, char bracket)
{
    pl_buffer_add_byte(pl_json_raw(json, key), (uint8_t)bracket);
    json->needs_comma = false;
}

void pl_json_close(struct pl_json *json, char bracket)
{
    pl_buffer_add_byte(json->out, (uint8_t)bracket);
    json->needs_comma = true;
}

void pl_json_string(struct pl_json *json, const char *key, struct pl_bytes text)
{
    struct pl_buffer *out = pl_json_raw(json, key);
    pl_buffer_add_byte(out, '"');
    while (text.size) {
        uint32_t character = pl_text_next(&text);
        /* Only "</" and "<!" can end or confuse a script element. */
        bool opens_tag = character == '<' && text.size && (text.data[0] == '/' || text.data[0] == '!');
        if (character < 0x20 || (character >= 0x7f && character < 0xa0) || opens_tag) {
            pl_buffer_printf(out, "\\u%04x", character);
            continue;
        }
        if (character == '"' || character == '\\')
            pl_buffer_add_byte(out, '\\');
        pl_text_add_character(out, character);
    }
    pl_buffer_add_byte(out, '"');
}

void pl_json_text(struct pl_json *json, const char *key, const char *text)
{
    pl_json_string(json, key, pl_bytes_text(text));
}

void pl_json_int(struct pl_json *json, const char *key, int64_t value)
{
    /* Some formats are little but integers, and printf() would take most of the time. */
    char text[sizeof("-9223372036854775808")], *end = text + sizeof(text), *at = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    pl_buffer_add(pl_json_raw(json, key), pl_bytes_of(at, (size_t)(end - at)));
}

void pl_json_double(struct pl_json *json, const char *key, double value)
{
    pl_buffer_printf(pl_json_raw(json, key), "%.6g", value);
}

void pl_json_bool(struct pl_json *json, const char *key, bool value)
{
    pl_buffer_add_text(pl_json_raw(json, key), value ? "true" : "false");
}

void pl_json_null(struct pl_json *json, const char *key)
{
    pl_buffer_add_text(pl_json_raw(json, key), "null");
}
