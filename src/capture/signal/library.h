/* Getting the preloaded library into the command. */
#pragma once

#include "base/error.h"
#include "capture/signal/protocol.h"
#include "os/launch.h"

/* Fails if `program` wouldn't load a library, and says why. */
PL_MUST_USE struct pl_error *pl_library_check_program(const char *program);
/* The same, for a mode that has no other way. */
PL_MUST_USE struct pl_error *pl_library_check_for_mode(const char *program, const char *mode);

/* Finds our library of this name, and has the command preload it. `*held_fd` is -1, or must stay open for as long as
 * programs are to load it. */
PL_MUST_USE struct pl_error *pl_library_add(struct pl_launch *launch, const char *name, int *held_fd);

/* Does so with the library that the invitation is for, and adds the invitation to the environment. */
PL_MUST_USE struct pl_error *pl_library_preload(struct pl_launch *launch, const struct pl_invitation *invitation,
                                                int *held_fd);
