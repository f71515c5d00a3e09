#include "report/page/columns.h"

#include "codec/base64.h"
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

void pl_page_columns_write(struct pl_buffer *out, const struct pl_page_columns *columns)
{
    PL_AUTO_BUFFER packed = {0};
    pl_gzip_compress(pl_buffer_bytes(&columns->finished), &packed);
    pl_base64_add(out, pl_buffer_bytes(&packed));
}
