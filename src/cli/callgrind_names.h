/* Gives what callgrind counted the names that plateau's other recordings use. */
#pragma once

#include "model/profile.h"

/* Rows may become equal, and nothing may be added afterwards but strings and sources. Readers of the native file merge
 * such rows. */
void pl_callgrind_rename(struct pl_profile *profile);
