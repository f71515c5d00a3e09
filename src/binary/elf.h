/* One ELF file, mapped into memory.
 *
 * Nothing in this folder is thread-safe: a thread that needs a file opens its own pl_elf. Bytes and names that
 * come from the file stay valid until it is closed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct pl_elf;

/* Borrows `fd` until the file is closed. Returns NULL if `fd` is negative or not an ELF file. */
struct pl_elf *pl_elf_open(int fd);
/* The same, but it takes `fd`, also on failure. */
struct pl_elf *pl_elf_adopt(int fd);
/* Takes the contents of `image`. Returns NULL if that isn't an ELF file. */
struct pl_elf *pl_elf_from_buffer(struct pl_buffer *image);
void pl_elf_close(struct pl_elf *elf); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_elf, pl_elf_close)

/* Call once, early. If a mapped file is cut short, reading it then yields zeros in place of SIGBUS. */
void pl_elf_survive_truncation(void);

int pl_elf_fd(const struct pl_elf *elf); /* -1 if it came from a buffer. */
struct pl_bytes pl_elf_image(const struct pl_elf *elf);
struct pl_bytes pl_elf_build_id(const struct pl_elf *elf); /* Empty if it has none. */
/* Gives back the memory behind some of the file's bytes. They are read again if they are used again. */
void pl_elf_release(const struct pl_elf *elf, struct pl_bytes bytes);
void pl_elf_release_all(const struct pl_elf *elf);
bool pl_elf_is_native(const struct pl_elf *elf); /* Whether it is for this CPU and word size. */
uint64_t pl_elf_entry(const struct pl_elf *elf);

/* The address that the file gives to the start of an executable mapping of it. */
uint64_t pl_elf_mapped_addr(const struct pl_elf *elf, uint64_t file_offset, uint64_t size);

/* Whether the address is among the file's variables. */
bool pl_elf_is_writable(const struct pl_elf *elf, uint64_t elf_addr);

/* The loaded bytes from `elf_addr` to the end of its segment, and from the segment's start up to it. */
struct pl_bytes pl_elf_bytes_from(const struct pl_elf *elf, uint64_t elf_addr);
struct pl_bytes pl_elf_bytes_before(const struct pl_elf *elf, uint64_t elf_addr);

struct pl_elf_part {
    uint64_t elf_addr;
    struct pl_bytes bytes; /* As stored: empty if the part is absent. */
    bool is_compressed;
};

struct pl_elf_part pl_elf_section(const struct pl_elf *elf, const char *name);
/* Where the loaded section that holds `elf_addr` starts, or 0. */
uint64_t pl_elf_section_start(const struct pl_elf *elf, uint64_t elf_addr);
/* The `index`th program header of a type such as PT_DYNAMIC, counting only those with all of `flags`. */
struct pl_elf_part pl_elf_segment(const struct pl_elf *elf, uint32_t type, uint32_t flags, size_t index);
/* The `index`th section of linkage stubs (.plt and its kin). */
struct pl_elf_part pl_elf_stubs(const struct pl_elf *elf, size_t index);
/* The section of linkage stubs that holds `elf_addr`. */
struct pl_elf_part pl_elf_stubs_at(const struct pl_elf *elf, uint64_t elf_addr);

/* A value from the dynamic section, or 0. */
uint64_t pl_elf_dynamic(const struct pl_elf *elf, int64_t tag);
