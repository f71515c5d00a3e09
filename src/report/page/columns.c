#include "report/page/columns.h"

#include "codec/compress.h"

void pl_page_columns_fini(struct pl_page_columns *columns)
{
    pl_buffer_fini(&columns->finished);
    pl_buffer_fini(&columns->open);
}

static void add_counted(struct pl_buffer *out, struct pl_bytes bytes)
{
    pl_buffer_add_uint(out, bytes.size, sizeof(uint32_t));
    pl_buffer_add(out, bytes);
}

void pl_page_columns_finish(struct pl_page_columns *columns, const char *name)
{
    add_counted(&columns->finished, pl_bytes_text(name));
    add_counted(&columns->finished, pl_buffer_bytes(&columns->open));
    columns->open.size = 0;
}

static void add_base64(struct pl_buffer *out, struct pl_bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = PL_MIN(bytes.size - at, (size_t)3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        uint8_t *room = pl_buffer_room(out, 4);
        for (size_t i = 0; i < 4; i++)
            room[i] = i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=';
        out->size += 4;
    }
}

void pl_page_columns_write(struct pl_buffer *out, const struct pl_page_columns *columns)
{
    PL_AUTO_BUFFER packed = {0};
    pl_gzip_compress(pl_buffer_bytes(&columns->finished), &packed);
    add_base64(out, pl_buffer_bytes(&packed));
}
