/* The folder in which flushes wait: a file for each flush and destination, which is whole or absent. A lock keeps a
 * second agent out. Other files there are left alone. For one thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

/* All but the size is in the file's name, so that even a damaged flush can be counted. */
struct pl_spool_file {
    uint64_t destination, start_unix_ns, id, samples;
    uint32_t parts_done;
    uint64_t size;
};
typedef PL_VEC(struct pl_spool_file) pl_spool_files;

struct pl_spool;

/* Makes the folder if need be. */
PL_MUST_USE struct pl_error *pl_spool_open(const char *path, struct pl_spool **out);
/* One of STEM.1, STEM.2 and so on: one that an earlier agent has left, or else a new one, made when it is first needed.
 * Closing removes it if it is empty. */
struct pl_spool *pl_spool_open_any(const char *stem);
void pl_spool_close(struct pl_spool *spool); /* Accepts NULL. */

const char *pl_spool_path(const struct pl_spool *spool);
/* Appends what is there, oldest first. */
void pl_spool_list(struct pl_spool *spool, pl_spool_files *files);

/* On success it is on the disk. */
PL_MUST_USE struct pl_error *pl_spool_add(struct pl_spool *spool, const struct pl_spool_file *file,
                                          struct pl_bytes contents);
PL_MUST_USE struct pl_error *pl_spool_read(struct pl_spool *spool, const struct pl_spool_file *file,
                                           struct pl_buffer *out);
/* Leaves `file` as it is if that fails. */
void pl_spool_note_parts(struct pl_spool *spool, struct pl_spool_file *file, uint32_t parts_done);
void pl_spool_remove(struct pl_spool *spool, const struct pl_spool_file *file);
