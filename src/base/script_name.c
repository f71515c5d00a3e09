#include "base/script_name.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"

void pl_script_add_path(struct pl_buffer *out, struct pl_bytes url)
{
    if (!pl_bytes_starts_with(url, PL_LITERAL("file:///"))) {
        pl_buffer_add(out, url);
        return;
    }
    for (size_t i = strlen("file://"); i < url.size; i++) {
        bool is_escape =
            url.data[i] == '%' && i + 2 < url.size && isxdigit(url.data[i + 1]) && isxdigit(url.data[i + 2]);
        uint8_t byte = url.data[i];
        if (is_escape) {
            byte = (uint8_t)strtoul((char[]){(char)url.data[i + 1], (char)url.data[i + 2], 0}, NULL, 16);
            i += 2;
        }
        pl_buffer_add_byte(out, byte);
    }
}

void pl_script_add_anonymous_name(struct pl_buffer *out, struct pl_bytes file, uint32_t line, uint32_t column)
{
    enum {
        LONGEST_FILE = 100 /* A data: URL holds a whole script. */
    };
    pl_buffer_add_text(out, file.size ? "(anonymous) " : "(anonymous)");
    pl_buffer_add(out, pl_bytes_take(pl_text_basename(file), LONGEST_FILE));
    if (file.size && line)
        pl_buffer_printf(out, ":%" PRIu32, line);
    if (file.size && line && column)
        pl_buffer_printf(out, ":%" PRIu32, column);
}
