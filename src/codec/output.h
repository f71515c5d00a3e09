/* A file being written. It grows under a temporary name, and replaces its target only when published, so a
 * failure never harms what was there. Devices, pipes and standard output are written directly. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct pl_output;

/* NULL or "-" is standard output. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_output_open(const char *path, struct pl_output **out);
/* All that is written stays in its buffer. */
struct pl_output *pl_output_in_memory(void);
/* Removes a file that was never published. Accepts NULL. */
void pl_output_close(struct pl_output *output);
PL_DEFINE_AUTO(pl_output, pl_output_close)

/* Pending bytes: append to it, then flush. */
struct pl_buffer *pl_output_buffer(struct pl_output *output);
PL_MUST_USE struct pl_error *pl_output_flush(struct pl_output *output);
/* Flushes if much is pending. */
PL_MUST_USE struct pl_error *pl_output_spill(struct pl_output *output);

/* Flushes, and gives the file its name; writing may go on. With `keep_old`, a file that had the name
 * becomes NAME.old. */
PL_MUST_USE struct pl_error *pl_output_publish(struct pl_output *output, bool keep_old);
/* Takes back a publication with `keep_old`: removes the file, and puts the old one in its place. */
void pl_output_withdraw(struct pl_output *output);

bool pl_output_is_terminal(const struct pl_output *output);
uint64_t pl_output_size(const struct pl_output *output); /* Bytes flushed so far. */
