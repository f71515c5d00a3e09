/* The files whose code the targets run. Each is opened when it is first mapped, checked to be the very build that
 * runs, and kept open: by the time its addresses are named, its path may lead elsewhere or nowhere. */
#pragma once

#include <sys/stat.h>

#include "os/maps.h"
#include "unwind/unwind.h"

/* Any thread may read one. */
struct pl_loaded_module {
    uint32_t id;
    char *path, *build_id; /* The second is in hexadecimal. */
    int fd;                /* Negative if there is no file, or it couldn't be had. */
    int root_fd;           /* The target's root folder, where that isn't ours; or negative. */
    struct stat opened;
};

enum {
    PL_KERNEL_MODULE_ID = 0
};

/* Whether the file has been written to since it was opened, so that it is no longer the build that ran. */
bool pl_loaded_module_changed(const struct pl_loaded_module *module);

/* For one thread only. */
struct pl_modules;

struct pl_modules *pl_modules_new(void);
void pl_modules_free(struct pl_modules *modules); /* Accepts NULL. */

/* Valid as long as `modules` is. NULL past the last. */
const struct pl_loaded_module *pl_modules_at(const struct pl_modules *modules, uint32_t id);

/* The code that thread `tid` has in this mapping. */
struct pl_code_range pl_modules_resolve(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping);

/* Takes out the frames of plateau's own preloaded library. Where the stack ends in it, one stays: it bears the name of
 * the function that the program called. */
void pl_modules_drop_our_frames(const struct pl_modules *modules, pl_unwound_frames *frames);
