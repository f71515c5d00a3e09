/* Giving back the memory that loading a library took.
 *
 * libcurl brings some thirty libraries with it. To link and start them maps 7 MiB of their files, little of which is
 * used again. */
#pragma once

#include <stddef.h>

/* How many objects the process has loaded so far. */
size_t pl_loaded_count(void);

/* Unmaps the read-only pages of all but the first `count` objects. Those that are needed come back from their files. */
void pl_loaded_release_after(size_t count);
