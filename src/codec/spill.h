/* Bytes that are set aside, to be fetched later. Past a few megabytes they go to a file without a name, in $TMPDIR or
 * /tmp. Where that can't be written they stay in memory, so adding never fails. A zeroed spill is empty. */
#pragma once

#include "base/buffer.h"
#include "codec/input.h"

struct pl_spill {
    struct pl_input *source; /* What the bytes come from, which is told of them; or NULL. */
    struct pl_error *error;  /* Of the first fetch that failed. The owner may take it. */

    struct pl_buffer recent; /* What follows the file's part. */
    uint64_t file_size;
    int fd;
    bool has_file, stays_in_memory;
};

void pl_spill_fini(struct pl_spill *spill);

/* Returns their offset. */
uint64_t pl_spill_add(struct pl_spill *spill, struct pl_bytes bytes);

/* Replaces the contents of `out` with what one call added; after an error, with nothing. */
void pl_spill_fetch(struct pl_spill *spill, uint64_t offset, size_t size, struct pl_buffer *out);

const char *pl_temporary_folder(void);

/* Opens a new file there, which has no name. Negative, with errno set, if it can't. */
int pl_temporary_file(void);
