#include "base/cursor.h"
#include "runtime/jit/formats.h"

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    ARCH_TIMESTAMP = 1,
    RECORD_HEAD_SIZE = 16,

    CODE_LOAD = 0,
    CODE_MOVE = 1,
    CODE_DEBUG_INFO = 2,
};

static uint32_t take_name(struct pl_jit_log *log, struct pl_cursor *in)
{
    return pl_strings_intern(&log->strings, pl_bytes_text(pl_cursor_string(in)));
}

static void add_load(struct pl_jitdump *dump, struct pl_jit_log *log, struct pl_cursor *in, uint64_t time_ns)
{
    pl_cursor_bytes(in, 16); /* The process, the thread and an address that is by default the next. */
    struct pl_jit_piece piece = {.start = pl_cursor_uint(in, 8), .since_ns = time_ns};
    piece.size = pl_cursor_uint(in, 8);
    pl_cursor_bytes(in, 8);
    piece.name = take_name(log, in);
    if (dump->lined.start == piece.start) {
        piece.first_line = dump->lined.first_line;
        piece.line_count = dump->lined.line_count;
    }
    dump->lined = (struct pl_jit_piece){0};
    if (!in->failed && piece.name)
        pl_jit_log_add(log, piece);
}

static void add_move(struct pl_jit_log *log, struct pl_cursor *in, uint64_t time_ns)
{
    pl_cursor_bytes(in, 16);
    const struct pl_jit_piece *old = pl_jit_log_find(log, pl_cursor_uint(in, 8), UINT64_MAX);
    if (!old)
        return;
    struct pl_jit_piece piece = *old;
    piece.start = pl_cursor_uint(in, 8);
    piece.since_ns = time_ns;
    if (!in->failed)
        pl_jit_log_add(log, piece);
}

static void add_lines(struct pl_jitdump *dump, struct pl_jit_log *log, struct pl_cursor *in)
{
    dump->lined = (struct pl_jit_piece){.start = pl_cursor_uint(in, 8), .first_line = (uint32_t)log->lines.count};
    uint32_t file = 0;
    for (uint64_t count = pl_cursor_uint(in, 8); count && log->lines.count < PL_JIT_ROW_LIMIT; count--) {
        uint64_t offset = pl_cursor_uint(in, 8) - dump->lined.start;
        uint32_t line = (uint32_t)pl_cursor_uint(in, 4);
        pl_cursor_bytes(in, 4); /* The column. */
        const char *path = pl_cursor_string(in);
        if (in->failed)
            return;
        if (strcmp(path, "\xff") != 0) /* That stands for the file before. */
            file = pl_strings_intern(&log->strings, pl_bytes_text(path));
        PL_VEC_PUSH(&log->lines, (struct pl_jit_line){(uint32_t)PL_MIN(offset, (uint64_t)UINT32_MAX), file, line});
        dump->lined.line_count++;
    }
}

static size_t parse_header(struct pl_jitdump *dump, struct pl_bytes bytes)
{
    uint64_t size = pl_bytes_uint_at(bytes, 8, 4);
    if (bytes.size < HEADER_SIZE)
        return 0;
    dump->is_unreadable = pl_bytes_uint_at(bytes, 0, 4) != MAGIC || size < HEADER_SIZE;
    dump->has_our_clock = !(pl_bytes_uint_at(bytes, 32, 8) & ARCH_TIMESTAMP);
    dump->has_header = size <= bytes.size;
    return dump->has_header ? size : 0;
}

size_t pl_jitdump_parse(struct pl_jitdump *dump, struct pl_jit_log *log, struct pl_bytes bytes, uint64_t now_ns)
{
    size_t done = dump->has_header ? 0 : parse_header(dump, bytes);
    while (dump->has_header && !dump->is_unreadable && bytes.size - done >= RECORD_HEAD_SIZE) {
        uint64_t kind = pl_bytes_uint_at(bytes, done, 4), size = pl_bytes_uint_at(bytes, done + 4, 4);
        uint64_t time_ns = pl_bytes_uint_at(bytes, done + 8, 8);
        dump->is_unreadable = size < RECORD_HEAD_SIZE;
        if (dump->is_unreadable || size > bytes.size - done)
            break;
        struct pl_cursor in =
            pl_cursor_over(pl_bytes_of(bytes.data + done + RECORD_HEAD_SIZE, size - RECORD_HEAD_SIZE));
        time_ns = dump->has_our_clock && time_ns <= now_ns ? time_ns : 0;
        if (kind == CODE_LOAD)
            add_load(dump, log, &in, time_ns);
        else if (kind == CODE_MOVE)
            add_move(log, &in, time_ns);
        else if (kind == CODE_DEBUG_INFO)
            add_lines(dump, log, &in);
        done += size;
    }
    return dump->is_unreadable ? bytes.size : done;
}
