/* How JavaScript's files and anonymous functions are named, alike in recordings and in other tools' profiles. */
#pragma once

#include "base/buffer.h"

/* Appends a script's URL. A file: URL becomes a path, so that the source can be opened. */
void pl_script_add_path(struct pl_buffer *out, struct pl_bytes url);

/* Appends "(anonymous) FILE:LINE:COLUMN", less what is empty or 0. */
void pl_script_add_anonymous_name(struct pl_buffer *out, struct pl_bytes file, uint32_t line, uint32_t column);
