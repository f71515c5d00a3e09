/* From a row of a Firefox profile's frame table to a frame of ours. */
#pragma once

#include "format/json/firefox_file.h"

/* Where a thread's indexes lead. Over the versions, one table after another has moved from the thread to "shared". */
struct pl_fx_scope {
    struct pl_profile *profile;
    const struct pl_fx_file *file;
    const struct pl_fx_process *process;
    const struct pl_fx_tables *tables; /* Those of stacks, frames and functions. */
    const pl_ids *strings;
    const pl_fx_libs *libs; /* Gecko's must be sorted by address. */
};

struct pl_fx_frame {
    uint32_t frame;    /* 0 if the row, or its name, isn't there. */
    uint32_t category; /* One of the profile's strings. */
    bool inlined, nameless;
    size_t text_size; /* Of the strings that it took. */
};

struct pl_fx_frame pl_fx_frame_add(const struct pl_fx_scope *scope, double row);

/* One of the file's strings, as one of the profile's. */
static inline uint32_t pl_fx_add_string(const struct pl_fx_scope *scope, uint32_t string)
{
    return pl_profile_add_bytes(scope->profile, pl_strings_get(&scope->file->strings, string));
}
