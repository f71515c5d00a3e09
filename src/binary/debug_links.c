#include "binary/debug_links.h"

#include <dwarf.h>
#include <stdio.h>
#include <sys/stat.h>

#include "binary/libelf_handle.h"

#define NAMES "\0.debug_info"

Dwarf *pl_debug_links_begin_empty(struct pl_elf **elf)
{
    struct file {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[sizeof(NAMES)], contents;
    } file = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct file, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections = {[1] = {0, SHT_STRTAB, .sh_offset = offsetof(struct file, names), .sh_size = sizeof(NAMES)},
                     [2] = {1, SHT_PROGBITS, .sh_offset = offsetof(struct file, contents), .sh_size = 1}},
        .names = NAMES,
    };
    PL_AUTO_BUFFER image = {0};
    pl_buffer_add(&image, pl_bytes_of(&file, sizeof(file)));
    *elf = pl_elf_from_buffer(&image);
    return dwarf_begin_elf(pl_elf_handle(*elf), DWARF_C_READ, NULL);
}

/* Takes `path`. */
static bool is_special(char *path)
{
    struct stat status;
    bool special = !stat(path, &status) && !S_ISREG(status.st_mode);
    free(path);
    return special;
}

static const char *text_of(Dwarf_Die *unit, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, name, &attribute));
}

/* Whether a pipe or a device is in any of the places that libdw tries, in libdw_find_split_unit.c. */
static bool leads_astray(Dwarf_Die *unit, int fd)
{
    const char *name = text_of(unit, DW_AT_dwo_name), *folder = text_of(unit, DW_AT_comp_dir);
    name = name ? name : text_of(unit, DW_AT_GNU_dwo_name);
    char link[48];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    PL_AUTO_FREE char *binary = realpath(link, NULL);
    if (!name || (binary && is_special(pl_sprintf("%s.dwp", binary))))
        return true;
    if (*name == '/')
        return is_special(pl_strdup(name));
    if (folder && *folder == '/' && is_special(pl_sprintf("%s/%s", folder, name)))
        return true;
    if (!binary)
        return false;
    *strrchr(binary, '/') = 0;
    return is_special(pl_sprintf("%s/%s", binary, name)) ||
           (folder && *folder != '/' && is_special(pl_sprintf("%s/%s/%s", binary, folder, name)));
}

struct splitting {
    Dwarf_Die *skeleton, split;
    int fd;
};

static void find_split(void *argument)
{
    struct splitting *splitting = argument;
    if (!leads_astray(splitting->skeleton, splitting->fd))
        dwarf_cu_info(splitting->skeleton->cu, NULL, NULL, NULL, &splitting->split, NULL, NULL, NULL);
}

bool pl_debug_links_enter_split(Dwarf_Die *unit, int fd, struct pl_debug_guard guard)
{
    struct splitting splitting = {unit, .fd = fd};
    if (guard.run)
        guard.run(guard.self, find_split, &splitting);
    else
        find_split(&splitting);
    if (splitting.split.addr)
        *unit = splitting.split;
    return splitting.split.addr;
}
