/* Turns the sections of a native file's chunks into rows of a profile. */
#pragma once

#include "format/format.h"

struct pl_native_sections;

/* Borrows `read`. */
struct pl_native_sections *pl_native_sections_new(struct pl_read *read);
void pl_native_sections_free(struct pl_native_sections *sections); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_native_sections, pl_native_sections_free)

/* `chunk` is one chunk's decompressed payload. */
PL_MUST_USE struct pl_error *pl_native_sections_read(struct pl_native_sections *sections, struct pl_bytes chunk);

/* After the last chunk: names, by their addresses, the frames whose sites never came. */
void pl_native_sections_finish(struct pl_native_sections *sections);
