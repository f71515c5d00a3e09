/* Rebuilding an ELF file from a process's memory, for when the file itself is gone or out of reach.
 *
 * The result has the build id, the unwind tables and the exported symbols, but no sections. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* `base` is where the file's header lies. At most the file's first `limit` bytes are rebuilt, into `out`. */
bool pl_loaded_image_copy(const struct pl_memory *memory, uint64_t base, size_t limit, struct pl_buffer *out);
