#include "binary/slots.h"

#include "binary/libelf_handle.h"

static const char *symbol_name(Elf *handle, size_t table_index, size_t index)
{
    Elf_Scn *table = elf_getscn(handle, table_index);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
        return NULL;
    return elf_strptr(handle, header.sh_link, symbol.st_name);
}

struct pl_slot pl_slot_find(const struct pl_elf *elf, uint64_t slot_addr)
{
    Elf *handle = pl_elf_handle(elf);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset != slot_addr)
                continue;
            size_t symbol = GELF_R_SYM(relocation.r_info);
            return symbol ? (struct pl_slot){.name = symbol_name(handle, header.sh_link, symbol)}
                          : (struct pl_slot){.elf_addr = (uint64_t)relocation.r_addend};
        }
    }
    return (struct pl_slot){0};
}
