#include "net/loaded_pages.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

struct walk {
    size_t seen, spared;
};

/* Its code then differs from its file, and must stay. */
static bool has_text_relocations(const struct dl_phdr_info *object)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++) {
            if (entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
                return true;
        }
    }
    return false;
}

static int visit(struct dl_phdr_info *object, size_t size, void *self)
{
    (void)size;
    struct walk *walk = self;
    if (walk->seen++ < walk->spared || has_text_relocations(object))
        return 0;
    uintptr_t page_size = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t address = object->dlpi_addr + segment->p_vaddr;
        uintptr_t start = (address + page_size - 1) & -page_size, end = (address + segment->p_filesz) & -page_size;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

size_t pl_loaded_count(void)
{
    struct walk walk = {.spared = SIZE_MAX};
    dl_iterate_phdr(visit, &walk);
    return walk.seen;
}

/* Objects are listed in the order in which they were loaded. */
void pl_loaded_release_after(size_t count)
{
    dl_iterate_phdr(visit, &(struct walk){.spared = count});
}
