/* Reading a source file whose path comes from debug information or a profile, and so may lead anywhere. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

struct pl_remote_view;

enum {
    PL_SOURCE_SIZE_LIMIT = 16 << 20
};

/* Replaces `text` with the file's, less its carriage returns, which depend on the checkout. `view` is as for
 * pl_remote_open_file(). False unless it is a readable regular file, neither empty nor past the limit. */
bool pl_source_read(const struct pl_remote_view *view, const char *path, struct pl_buffer *text,
                    uint64_t *written_unix_ns);

/* Of what pl_source_read() gave. It is stored in files. */
uint64_t pl_source_digest(struct pl_bytes text);

uint64_t pl_written_unix_ns(const struct stat *status);
