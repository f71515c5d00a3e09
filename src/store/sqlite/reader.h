/* Answering queries from the embedded store, as pl_store_type describes them. Each needs a transaction, and fails it if
 * something is wrong. */
#pragma once

#include "store/sqlite/database.h"
#include "store/store.h"

void pl_store_read_profile(struct pl_database *database, const struct pl_selection *selection,
                           struct pl_profile *profile, pl_periods *periods);
/* With no function, only the flushes are counted. */
void pl_store_read_costs(struct pl_database *database, const struct pl_selection *selection, const char *function,
                         const char *metric, pl_periods *periods);
void pl_store_read_tags(struct pl_database *database, const struct pl_selection *selection,
                        void (*each)(void *context, struct pl_tag tag, uint64_t flushes), void *context);
