/* Telling one build of a program from another. */
#pragma once

#include "base/buffer.h"

/* Appends the file's build id in hexadecimal; or a hash of its start if it has none, as a script hasn't; or nothing if
 * it can't be read. */
void pl_program_id_add(struct pl_buffer *out, const char *path);
