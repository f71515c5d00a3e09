/* Finding, on this machine, the very build of a module that a profile recorded. */
#pragma once

#include "model/profile.h"

struct pl_elf;

/* Tries each of `places`, a file or a folder that holds one of the module's name, and then the recorded path. `places`
 * ends with NULL. The caller owns *out and *path. */
PL_MUST_USE struct pl_error *pl_module_file_open(const struct pl_profile *profile, uint32_t module_id,
                                                 const char *const *places, struct pl_elf **out, char **path);
