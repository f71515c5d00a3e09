/* Finding on this machine the files that a profile's addresses belong to, and naming frames from them.
 *
 * A wrong name is worse than none, so a file is used only if all that the profile says about it holds. */
#pragma once

#include "format/format.h"
#include "record/modules.h"

/* What the profile says about a file. Zeros where it says nothing. */
struct pl_wanted_file {
    const char *path;
    const char *build_id; /* In hexadecimal, or "". If there is one, it alone decides. */
    uint64_t inode;
    uint64_t mapped_size; /* Of its code. With this, a separate debug file can stand in for it. */
    time_t not_after;     /* A file that was written later isn't the one that ran. */
    bool is_elsewhere;    /* The profile comes from another system, so an equal path or name proves nothing. */
    bool is_program;      /* The options' `exe` is meant for this file, whatever it is called. */
};

struct pl_local_file {
    struct pl_loaded_module loaded;
    struct pl_elf *elf; /* NULL if it wasn't found. */
    bool has_code;      /* Or else it is a separate debug file, whose offsets aren't those of the file that ran, */
    uint64_t code_addr; /* and this is the address that it gives to the start of the mapping. */
    bool saw_other_build, was_missed;
};

struct pl_local_files;

/* Borrows `options`. */
struct pl_local_files *pl_local_files_new(const struct pl_read_options *options);
void pl_local_files_free(struct pl_local_files *files); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_local_files, pl_local_files_free)

/* Each call searches anew. The result lives as long as `files` does. */
PL_RETURNS_NONNULL struct pl_local_file *pl_local_files_find(struct pl_local_files *files,
                                                             const struct pl_wanted_file *wanted);

/* Notes a frame to be named from `file`. If that was found, the frame's address must be as the file numbers it. */
void pl_local_files_queue(struct pl_local_files *files, struct pl_local_file *file, uint32_t frame);
/* Gives each noted frame its site, which without a file is "module+0xADDRESS". */
PL_MUST_USE struct pl_error *pl_local_files_name(struct pl_local_files *files, struct pl_profile *profile);
/* Appends to a list in words the files that frames needed, and that weren't found. */
void pl_local_files_list_missed(const struct pl_local_files *files, struct pl_buffer *list);
