#include "binary/elf.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "binary/libelf_handle.h"

struct section {
    const char *name;
    struct pl_elf_part part;
};

struct pl_elf {
    Elf *handle;
    int fd, owned_fd;
    bool is_mapped;
    struct pl_buffer owned_image;
    struct pl_bytes image, build_id;
    GElf_Ehdr header;
    PL_VEC(GElf_Phdr) segments;
    PL_VEC(struct section) sections;
    PL_VEC(struct pl_elf_part) stubs;
};

static struct pl_bytes slice(const struct pl_elf *elf, uint64_t file_offset, uint64_t size)
{
    return pl_bytes_take(pl_bytes_skip(elf->image, file_offset), size);
}

static struct pl_bytes find_build_id(struct pl_bytes notes)
{
    for (struct pl_cursor in = pl_cursor_over(notes); pl_cursor_left(&in) && !in.failed;) {
        uint64_t name_size = pl_cursor_uint(&in, 4), size = pl_cursor_uint(&in, 4), type = pl_cursor_uint(&in, 4);
        struct pl_bytes name = pl_cursor_bytes(&in, (name_size + 3) & ~UINT64_C(3));
        struct pl_bytes contents = pl_cursor_bytes(&in, size);
        if (type == NT_GNU_BUILD_ID && pl_bytes_equal(name, PL_LITERAL("GNU\0")))
            return contents;
        pl_cursor_bytes(&in, -size & 3);
    }
    return pl_bytes_of(NULL, 0);
}

static void read_sections(struct pl_elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf->handle, &names))
        return;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf->handle, at));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(at, &header) ? elf_strptr(elf->handle, names, header.sh_name) : NULL;
        if (!name || header.sh_type == SHT_NOBITS || !header.sh_size)
            continue;
        struct pl_elf_part part = {header.sh_addr, slice(elf, header.sh_offset, header.sh_size),
                                   header.sh_flags & SHF_COMPRESSED};
        PL_VEC_PUSH(&elf->sections, (struct section){name, part});
        if (part.bytes.size && (!strncmp(name, ".plt", 4) || !strcmp(name, ".iplt")))
            PL_VEC_PUSH(&elf->stubs, part);
    }
}

static bool read_headers(struct pl_elf *elf)
{
    if (!elf->handle || elf_kind(elf->handle) != ELF_K_ELF || !gelf_getehdr(elf->handle, &elf->header))
        return false;
    elf->image.data = (const uint8_t *)elf_rawfile(elf->handle, &elf->image.size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++)
        PL_VEC_PUSH(&elf->segments, segment);
    read_sections(elf);

    elf->build_id = find_build_id(pl_elf_section(elf, ".note.gnu.build-id").bytes);
    struct pl_bytes notes;
    for (size_t i = 0; !elf->build_id.size && (notes = pl_elf_segment(elf, PT_NOTE, 0, i).bytes).size; i++)
        elf->build_id = find_build_id(notes);
    return true;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static struct pl_elf *create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    struct pl_elf *elf = PL_NEW(struct pl_elf);
    elf->fd = elf->owned_fd = -1;
    return elf;
}

struct pl_elf *pl_elf_open(int fd)
{
    if (fd < 0)
        return NULL;
    PL_AUTO(pl_elf) elf = create();
    elf->fd = fd;
    elf->handle = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!read_headers(elf))
        return NULL;
    /* Where a file can't be mapped, libelf reads it into the heap, where a block that large doesn't start a page. */
    elf->is_mapped = (uintptr_t)elf->image.data % (uintptr_t)getpagesize() == 0;
    return PL_MOVE(elf);
}

struct pl_elf *pl_elf_adopt(int fd)
{
    struct pl_elf *elf = pl_elf_open(fd);
    if (elf)
        elf->owned_fd = fd;
    else
        pl_close_cleanup(&fd);
    return elf;
}

struct pl_elf *pl_elf_from_buffer(struct pl_buffer *image)
{
    PL_AUTO(pl_elf) elf = create();
    elf->owned_image = *image;
    *image = (struct pl_buffer){0};
    elf->handle = elf_memory((char *)elf->owned_image.data, elf->owned_image.size);
    return read_headers(elf) ? PL_MOVE(elf) : NULL;
}

void pl_elf_close(struct pl_elf *elf)
{
    if (!elf)
        return;
    elf_end(elf->handle);
    pl_close_cleanup(&elf->owned_fd);
    pl_buffer_fini(&elf->owned_image);
    free(elf->segments.items);
    free(elf->sections.items);
    free(elf->stubs.items);
    free(elf);
}

static void fill_hole(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)info->si_addr & -page_size);
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void pl_elf_survive_truncation(void)
{
    struct sigaction action = {.sa_sigaction = fill_hole, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

Elf *pl_elf_handle(const struct pl_elf *elf)
{
    return elf->handle;
}

int pl_elf_fd(const struct pl_elf *elf)
{
    return elf->fd;
}

struct pl_bytes pl_elf_image(const struct pl_elf *elf)
{
    return elf->image;
}

struct pl_bytes pl_elf_build_id(const struct pl_elf *elf)
{
    return elf->build_id;
}

void pl_elf_release(const struct pl_elf *elf, struct pl_bytes bytes)
{
    uintptr_t page_size = (uintptr_t)getpagesize(), start = ((uintptr_t)bytes.data + page_size - 1) & -page_size;
    uintptr_t end = ((uintptr_t)bytes.data + bytes.size) & -page_size;
    if (elf->is_mapped && start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

/* But for the section headers, which libelf changes in place when it decompresses. */
void pl_elf_release_all(const struct pl_elf *elf)
{
    pl_elf_release(elf, elf->header.e_shoff ? pl_bytes_take(elf->image, elf->header.e_shoff) : elf->image);
}

bool pl_elf_is_native(const struct pl_elf *elf)
{
    return elf->header.e_machine == PL_ARCH_ELF_MACHINE && elf->header.e_ident[EI_CLASS] == ELFCLASS64 &&
           elf->header.e_ident[EI_DATA] == ELFDATA2LSB;
}

uint64_t pl_elf_entry(const struct pl_elf *elf)
{
    return elf->header.e_entry;
}

uint64_t pl_elf_mapped_addr(const struct pl_elf *elf, uint64_t file_offset, uint64_t size)
{
    /* A mapping starts on a page, which it may share with the segment before: lld and mold pack them so. */
    const GElf_Phdr *best = NULL;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        bool overlaps = segment->p_offset < file_offset + size && file_offset < segment->p_offset + segment->p_filesz;
        if (segment->p_type == PT_LOAD && overlaps && (!best || (segment->p_flags & ~best->p_flags & PF_X)))
            best = segment;
    }
    return best ? best->p_vaddr - best->p_offset + file_offset : file_offset;
}

static struct pl_elf_part part_of(const struct pl_elf *elf, const GElf_Phdr *segment)
{
    return (struct pl_elf_part){segment->p_vaddr, slice(elf, segment->p_offset, segment->p_filesz)};
}

static struct pl_elf_part segment_at(const struct pl_elf *elf, uint64_t elf_addr)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_filesz)
            return part_of(elf, segment);
    }
    return (struct pl_elf_part){0};
}

struct pl_bytes pl_elf_bytes_from(const struct pl_elf *elf, uint64_t elf_addr)
{
    struct pl_elf_part segment = segment_at(elf, elf_addr);
    return pl_bytes_skip(segment.bytes, elf_addr - segment.elf_addr);
}

struct pl_bytes pl_elf_bytes_before(const struct pl_elf *elf, uint64_t elf_addr)
{
    struct pl_elf_part segment = segment_at(elf, elf_addr - 1);
    return pl_bytes_take(segment.bytes, elf_addr - segment.elf_addr);
}

struct pl_elf_part pl_elf_section(const struct pl_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        if (!strcmp(elf->sections.items[i].name, name))
            return elf->sections.items[i].part;
    }
    return (struct pl_elf_part){0};
}

bool pl_elf_is_writable(const struct pl_elf *elf, uint64_t elf_addr)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && elf_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

uint64_t pl_elf_section_start(const struct pl_elf *elf, uint64_t elf_addr)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        struct pl_elf_part part = elf->sections.items[i].part;
        if (part.elf_addr && elf_addr - part.elf_addr < part.bytes.size)
            return part.elf_addr;
    }
    return 0;
}

struct pl_elf_part pl_elf_segment(const struct pl_elf *elf, uint32_t type, uint32_t flags, size_t index)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == type && (segment->p_flags & flags) == flags && segment->p_filesz && !index--)
            return part_of(elf, segment);
    }
    return (struct pl_elf_part){0};
}

struct pl_elf_part pl_elf_stubs(const struct pl_elf *elf, size_t index)
{
    return index < elf->stubs.count ? elf->stubs.items[index] : (struct pl_elf_part){0};
}

struct pl_elf_part pl_elf_stubs_at(const struct pl_elf *elf, uint64_t elf_addr)
{
    for (size_t i = 0; i < elf->stubs.count; i++) {
        if (elf_addr - elf->stubs.items[i].elf_addr < elf->stubs.items[i].bytes.size)
            return elf->stubs.items[i];
    }
    return (struct pl_elf_part){0};
}

uint64_t pl_elf_dynamic(const struct pl_elf *elf, int64_t tag)
{
    struct pl_cursor in = pl_cursor_over(pl_elf_segment(elf, PT_DYNAMIC, 0, 0).bytes);
    for (int64_t next; pl_elf_is_native(elf) && (next = pl_cursor_int(&in, 8)) != DT_NULL;) {
        uint64_t value = pl_cursor_uint(&in, 8);
        if (next == tag)
            return value;
    }
    return 0;
}
