/* Our own readers of a binary: notes, exports, stubs, the bounds in .eh_frame, Go's table, and loaded images. */
#include "binary/elf.h"
#include "binary/debug_unpack.h"
#include "binary/extents.h"
#include "binary/go_table.h"
#include "binary/loaded_image.h"
#include "binary/symtab.h"
#include "fuzz.h"

static size_t read_input(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    struct pl_bytes there = pl_bytes_take(pl_bytes_skip(*(const struct pl_bytes *)self, proc_addr), size);
    if (there.size)
        memcpy(into, there.data, there.size);
    return there.size;
}

static void look_into(struct pl_buffer *image)
{
    PL_AUTO(pl_elf) elf = pl_elf_from_buffer(image);
    if (!elf)
        return;
    pl_elf_close(pl_debug_unpack(elf));
    pl_extents extents = {0};
    pl_source_frames frames = {0};
    pl_extents_load(elf, &extents);
    struct pl_symtab *symtab = pl_symtab_load(elf, NULL, NULL);
    struct pl_go_table *go = pl_go_table_open(elf);
    for (uint64_t i = 0, elf_addr = pl_elf_mapped_addr(elf, 0, 1); i < 200; elf_addr += ++i * 37) {
        struct pl_go_frame frame;
        pl_extents_start(&extents, elf_addr);
        pl_symtab_find(symtab, elf_addr);
        if (go && pl_go_table_frame(go, elf_addr, &frame))
            pl_go_table_find(go, elf_addr, &frames);
    }
    pl_go_table_close(go);
    pl_symtab_free(symtab);
    free(frames.items);
    free(extents.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pl_bytes input = pl_bytes_of(data, size);
    PL_AUTO_BUFFER file = copy_of(data, size);
    PL_AUTO_BUFFER loaded = {0};
    look_into(&file);
    if (pl_loaded_image_copy(&(struct pl_memory){read_input, &input}, 0, 1 << 20, &loaded))
        look_into(&loaded);
    return 0;
}
