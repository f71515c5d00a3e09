#include "binary/debug_unpack.h"

#include "binary/libelf_handle.h"
#include "codec/compress.h"

/* Neither method gets near this on real data, so a larger claim isn't worth the memory. */
enum {
    RATIO_LIMIT = 1000,
    COMPRESSED_WITH_ZSTD = 2
};

static const char *const needed[] = {
    ".debug_info",        ".debug_abbrev", ".debug_line",   ".debug_line_str", ".debug_str",
    ".debug_str_offsets", ".debug_addr",   ".debug_ranges", ".debug_rnglists",
};

struct section {
    struct pl_bytes stored;
    Elf64_Chdr packing; /* Its type is 0 if the section isn't compressed. */
};

static struct section find_section(const struct pl_elf *elf, const char *name)
{
    struct pl_elf_part part = pl_elf_section(elf, name);
    struct section section = {part.bytes, {.ch_size = part.bytes.size}};
    if (part.is_compressed && part.bytes.size > sizeof(section.packing)) {
        memcpy(&section.packing, part.bytes.data, sizeof(section.packing));
        section.stored = pl_bytes_skip(part.bytes, sizeof(section.packing));
    }
    return section;
}

static bool add_contents(struct pl_buffer *image, const struct section *section)
{
    if (!section->packing.ch_type) {
        pl_buffer_add(image, section->stored);
        return true;
    }
    return pl_inflate_block(section->packing.ch_type == COMPRESSED_WITH_ZSTD, section->stored, section->packing.ch_size,
                            image);
}

uint64_t pl_debug_unpacked_size(const struct pl_elf *elf)
{
    uint64_t size = 0;
    bool any_packed = false;
    for (size_t i = 0; i < PL_COUNT(needed); i++) {
        struct section section = find_section(elf, needed[i]);
        size += PL_MIN(section.packing.ch_size, (uint64_t)UINT32_MAX * 256);
        any_packed |= section.packing.ch_type != 0;
    }
    return any_packed ? size : 0;
}

struct pl_elf *pl_debug_unpack(const struct pl_elf *elf)
{
    struct section sections[PL_COUNT(needed)];
    size_t size = 4096; /* For the headers and names. */
    bool any_packed = false;
    for (size_t i = 0; i < PL_COUNT(needed); i++) {
        sections[i] = find_section(elf, needed[i]);
        if (sections[i].packing.ch_size / RATIO_LIMIT > sections[i].stored.size)
            return NULL;
        size += sections[i].packing.ch_size;
        any_packed |= sections[i].packing.ch_type != 0;
    }
    Elf64_Ehdr header;
    if (!any_packed || !pl_elf_is_native(elf) || !gelf_getehdr(pl_elf_handle(elf), &header))
        return NULL;

    /* The file's header, the section headers, the sections, and their names. */
    Elf64_Shdr table[PL_COUNT(needed) + 2] = {0};
    PL_AUTO_BUFFER image = {0};
    PL_AUTO_BUFFER names = {0};
    pl_buffer_room(&image, size);
    image.size = sizeof(header) + sizeof(table);
    pl_buffer_add_byte(&names, 0);
    for (size_t i = 0; i < PL_COUNT(needed); i++) {
        table[i + 1] = (Elf64_Shdr){(uint32_t)names.size, SHT_PROGBITS, .sh_offset = image.size,
                                    .sh_size = sections[i].packing.ch_size};
        pl_buffer_add(&names, pl_bytes_of(needed[i], strlen(needed[i]) + 1));
        if (!add_contents(&image, &sections[i]))
            return NULL;
        pl_elf_release(elf, sections[i].stored);
    }
    table[PL_COUNT(table) - 1] = (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = image.size, .sh_size = names.size};
    pl_buffer_add(&image, pl_buffer_bytes(&names));

    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = sizeof(header);
    header.e_shnum = PL_COUNT(table);
    header.e_shstrndx = PL_COUNT(table) - 1;
    memcpy(image.data, &header, sizeof(header));
    memcpy(image.data + sizeof(header), table, sizeof(table));
    return pl_elf_from_buffer(&image);
}
