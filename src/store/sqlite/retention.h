/* Keeping the embedded store within its limits. */
#pragma once

#include "store/sqlite/database.h"
#include "store/store.h"

/* Within a transaction: drops the oldest flushes, though never the newest, and in time all that only they used, and
 * shrinks the file. Returns whether it is within its size. */
bool pl_retention_apply(struct pl_database *database, const struct pl_store_options *options, uint64_t now_unix_ns);
