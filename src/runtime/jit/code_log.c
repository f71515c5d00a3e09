#include "runtime/jit/code_log.h"

enum {
    PAGE_SHIFT = 12
};

void pl_jit_log_fini(struct pl_jit_log *log)
{
    pl_strings_fini(&log->strings);
    free(log->pieces.items);
    free(log->lines.items);
    PL_TABLE_FINI(&log->pages);
    free(log->links.items);
}

void pl_jit_log_add(struct pl_jit_log *log, struct pl_jit_piece piece)
{
    if (!piece.size || piece.size > PL_JIT_PIECE_SIZE_LIMIT || piece.size > UINT64_MAX - piece.start ||
        log->links.count >= PL_JIT_ROW_LIMIT)
        return;
    uint32_t index = (uint32_t)PL_VEC_PUSH(&log->pieces, piece);
    for (uint64_t number = piece.start >> PAGE_SHIFT; number <= (piece.start + piece.size - 1) >> PAGE_SHIFT;
         number++) {
        uint32_t id = PL_TABLE_INTERN_KEY(&log->pages, (struct pl_jit_page){number}, sizeof(number));
        struct pl_jit_page *page = &log->pages.items[id];
        page->link = (uint32_t)PL_VEC_PUSH(&log->links, (struct pl_jit_link){index, page->link}) + 1;
    }
}

const struct pl_jit_piece *pl_jit_log_find(const struct pl_jit_log *log, uint64_t proc_addr, uint64_t time_ns)
{
    uint64_t number = proc_addr >> PAGE_SHIFT;
    uint32_t page = PL_TABLE_FIND(&log->pages, &number, sizeof(number));
    for (uint32_t link = page == PL_NO_ID ? 0 : log->pages.items[page].link; link;
         link = log->links.items[link - 1].next) {
        const struct pl_jit_piece *piece = &log->pieces.items[log->links.items[link - 1].piece];
        if (proc_addr - piece->start < piece->size && piece->since_ns <= time_ns)
            return piece;
    }
    return NULL;
}

struct pl_jit_line pl_jit_log_line(const struct pl_jit_log *log, const struct pl_jit_piece *piece, uint64_t proc_addr)
{
    struct pl_jit_line found = {0};
    for (uint32_t i = 0; i < piece->line_count; i++) {
        struct pl_jit_line line = log->lines.items[piece->first_line + i];
        if (line.offset <= proc_addr - piece->start && line.offset >= found.offset)
            found = line;
    }
    return found;
}
