#include "binary/loaded_image.h"

#include <elf.h>

enum {
    SEGMENT_LIMIT = 64
};

static bool is_address(int64_t tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_JMPREL ||
           tag == DT_RELA;
}

/* glibc's loader adds the load address to some entries in place. */
static void undo_relocation(struct pl_buffer *image, const Elf64_Phdr *dynamic, uint64_t bias)
{
    uint64_t end = PL_MIN(dynamic->p_offset + dynamic->p_filesz, image->size);
    for (uint64_t at = dynamic->p_offset; at < end && end - at >= sizeof(Elf64_Dyn); at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, image->data + at, sizeof(entry));
        if (is_address(entry.d_tag) && entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(image->data + at, &entry, sizeof(entry));
    }
}

static void copy_segment(const struct pl_memory *memory, const Elf64_Phdr *segment, uint64_t bias, size_t limit,
                         struct pl_buffer *out)
{
    if (segment->p_offset >= limit)
        return;
    size_t size = PL_MIN(segment->p_filesz, limit - segment->p_offset), end = segment->p_offset + size;
    if (end > out->size) {
        memset(pl_buffer_room(out, end - out->size), 0, end - out->size);
        out->size = end;
    }
    if (size)
        pl_memory_read(memory, bias + segment->p_vaddr, out->data + segment->p_offset, size);
}

bool pl_loaded_image_copy(const struct pl_memory *memory, uint64_t base, size_t limit, struct pl_buffer *out)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENT_LIMIT];
    if (pl_memory_read(memory, base, &header, sizeof(header)) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > SEGMENT_LIMIT)
        return false;
    size_t table_size = header.e_phnum * sizeof(*segments);
    if (pl_memory_read(memory, base + header.e_phoff, segments, table_size) != table_size)
        return false;

    uint64_t bias = 0;
    out->size = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        if (!out->size)
            bias = base - (segments[i].p_vaddr - segments[i].p_offset);
        copy_segment(memory, &segments[i], bias, limit, out);
    }
    if (out->size < sizeof(header))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (segments[i].p_type == PT_DYNAMIC)
            undo_relocation(out, &segments[i], bias);
    }
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(out->data, &header, sizeof(header));
    return true;
}
