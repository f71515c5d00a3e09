/* The embedded store's tables: making them, telling them from other files', and bringing old ones up to date.
 * docs/query.md describes them. */
#pragma once

#include "store/sqlite/database.h"

/* Step i takes a store from version i to i + 1, and version 0 is an empty file. */
struct pl_schema {
    const char *const *steps;
    size_t version;
};

extern const struct pl_schema pl_schema_current;

/* For writing, the file is created or upgraded, wholly or not at all. For reading it is never changed, as an older
 * agent may still be writing it: a copy is upgraded. */
PL_MUST_USE struct pl_error *pl_schema_open(const struct pl_schema *schema, const char *path, bool for_writing,
                                            struct pl_database **out);

/* Begins a transaction, which fails if the store has been upgraded since it was opened. */
void pl_schema_begin(const struct pl_schema *schema, struct pl_database *database, bool for_writing);
