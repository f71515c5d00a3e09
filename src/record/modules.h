/* The files whose code the targets run. Each is opened when it is first mapped, checked to be the very build that
 * runs, and kept open: by the time its addresses are named, its path may lead elsewhere or nowhere. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "os/remote_files.h"
#include "runtime/sites.h"
#include "unwind/unwind.h"

/* Any thread may read one. */
struct pl_loaded_module {
    uint32_t id;
    char *path, *build_id;         /* The second is in hexadecimal. */
    int fd;                        /* Negative if there is no file, or it couldn't be had. */
    struct pl_remote_view view;    /* That of the first target to map it, for the paths that the file holds. */
    atomic_bool has_other_authors; /* Some of its runtime's sites came from a target with another view. */
    struct stat opened;
};

enum {
    PL_KERNEL_MODULE_ID = 0
};

/* Whether the file has been written to since it was opened, so that it is no longer the build that ran. */
bool pl_loaded_module_changed(const struct pl_loaded_module *module);

/* For the paths in the sites that it is host to. Borrows from `module`. */
struct pl_remote_view pl_loaded_module_sites_view(const struct pl_loaded_module *module);

void pl_loaded_module_free(struct pl_loaded_module *module); /* For one that has been retired. Accepts NULL. */
typedef PL_VEC(struct pl_loaded_module *) pl_loaded_modules;

/* For one thread only. */
struct pl_modules;

struct pl_modules *pl_modules_new(void);
void pl_modules_free(struct pl_modules *modules); /* Accepts NULL. */

/* Valid until it is retired, or `modules` is freed. NULL if no module has that id. */
const struct pl_loaded_module *pl_modules_at(const struct pl_modules *modules, uint32_t id);

/* Appends those that are new since the last call. */
void pl_modules_take_new(struct pl_modules *modules, pl_loaded_modules *out);

/* Forgetting. Call the second for all that are in use, and then the third. That appends to `retired`, and hands over,
 * those that were last in use before `idle_since_ns`, and sooner if they are many. New modules will get their ids. */
bool pl_modules_are_crowded(const struct pl_modules *modules);
void pl_modules_keep(struct pl_modules *modules, uint32_t id);
void pl_modules_sweep(struct pl_modules *modules, uint64_t idle_since_ns, pl_loaded_modules *retired);

/* The code that thread `tid` has in this mapping. */
struct pl_code_range pl_modules_resolve(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping);

/* The thread has just added the sites from index `first` on. Call before they are named. */
void pl_modules_note_author(struct pl_modules *modules, const struct pl_runtime_sites *sites, size_t first, pid_t tid);

/* Takes out the frames of plateau's own preloaded library. Where the stack ends in it, one stays: it bears the name of
 * the function that the program called. */
void pl_modules_drop_our_frames(const struct pl_modules *modules, pl_unwound_frames *frames);
