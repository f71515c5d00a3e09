#include "runtime/v8/builtins.h"

#include "base/clock.h"

#define TRUST_NS (10 * PL_MS) /* A copy goes with its worker. */
enum {
    PAGE = 4 << 10,
    COPIES_LIMIT = 1024,
    CHECKED_SIZE = 128,
};

struct pl_v8_copy {
    uint64_t start; /* Where the first of the image's builtins would be. */
    uint64_t checked_ns;
};

void pl_v8_builtins_fini(struct pl_v8_builtins *builtins)
{
    free(builtins->copies.items);
}

/* One that can't be read has gone since the sample, or its process has. */
static bool was_replaced(struct pl_v8_reader *reader, struct pl_v8_copy *copy)
{
    uint64_t now_ns = reader->heap.allowed_at_ns, middle = reader->image->builtins.size / 2;
    uint8_t theirs[CHECKED_SIZE];
    if (now_ns - copy->checked_ns < TRUST_NS)
        return false;
    copy->checked_ns = now_ns;
    return pl_v8_read(&reader->heap, copy->start + middle, theirs, sizeof(theirs)) &&
           !pl_bytes_starts_with(pl_bytes_skip(reader->image->builtins, middle), pl_bytes_of(theirs, sizeof(theirs)));
}

enum pl_v8_region pl_v8_builtins_locate(struct pl_v8_builtins *builtins, struct pl_v8_reader *reader,
                                        const pl_code_map *code, uint64_t proc_addr, struct pl_unwound_frame *frame)
{
    const struct pl_v8_image *image = reader->image;
    const struct pl_code_range *range = pl_code_map_find(code, proc_addr);
    if (range && range->rules) {
        *frame = (struct pl_unwound_frame){proc_addr - range->bias, range->module, range->tag};
        return range->module == reader->host->module &&
                       frame->elf_addr - image->builtins_elf_addr < image->builtins.size
                   ? PL_V8_IN_BUILTINS
                   : PL_V8_IN_OTHER_FILE_CODE;
    }
    for (size_t i = builtins->copies.count; i--;) {
        struct pl_v8_copy *copy = &builtins->copies.items[i];
        if (proc_addr - copy->start >= image->builtins.size)
            continue;
        if (!was_replaced(reader, copy)) {
            *frame =
                (struct pl_unwound_frame){image->builtins_elf_addr + proc_addr - copy->start, reader->host->module};
            return PL_V8_IN_BUILTINS;
        }
        *copy = builtins->copies.items[--builtins->copies.count];
    }
    return PL_V8_IN_NO_FILE;
}

/* Builtins start at a page's start, in the file as in a copy. */
bool pl_v8_builtins_discover(struct pl_v8_builtins *builtins, struct pl_v8_reader *reader, uint64_t proc_addr)
{
    const struct pl_v8_image *image = reader->image;
    uint64_t page_addr = proc_addr - proc_addr % PAGE;
    uint8_t page[PAGE];
    if (!pl_v8_read(&reader->heap, page_addr, page, sizeof(page)))
        return false;
    for (size_t at = -image->builtins_elf_addr % PAGE; at + PAGE <= image->builtins.size; at += PAGE) {
        if (memcmp(image->builtins.data + at, page, PAGE) != 0)
            continue;
        if (builtins->copies.count == COPIES_LIMIT)
            builtins->copies.count = 0;
        PL_VEC_PUSH(&builtins->copies, (struct pl_v8_copy){page_addr - at, reader->heap.allowed_at_ns});
        return true;
    }
    return false;
}
