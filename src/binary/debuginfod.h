/* Downloading debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod and its cache. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/log.h"

struct pl_debuginfod;

/* The library is loaded on first use, and only if the variable is set. Setting `*cancel`, from any thread,
 * ends downloads. Borrows both arguments. */
struct pl_debuginfod *pl_debuginfod_new(const struct pl_log *log, const atomic_bool *cancel);
void pl_debuginfod_free(struct pl_debuginfod *debuginfod); /* Accepts NULL. */

/* A descriptor of the file, or -1. `name` is what the user is told is being fetched. */
int pl_debuginfod_fetch(struct pl_debuginfod *debuginfod, struct pl_bytes build_id, const char *name);
