/* Bringing the embedded store's stacks and contexts into a profile, each when it is first asked for. */
#pragma once

#include "store/record.h"
#include "store/sqlite/database.h"

struct pl_stored_symbols;

/* For use within one transaction, which fails if something is missing or damaged. Borrows both. */
struct pl_stored_symbols *pl_stored_symbols_new(struct pl_database *database, struct pl_profile *profile);
void pl_stored_symbols_free(struct pl_stored_symbols *symbols); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_stored_symbols, pl_stored_symbols_free)

/* Its id in the profile. */
uint32_t pl_stored_stack(struct pl_stored_symbols *symbols, uint64_t id);
/* A hint that it will soon be asked for. */
void pl_stored_stack_prefetch(struct pl_stored_symbols *symbols, uint64_t id);
/* A sample with that context, and no stack. */
struct pl_sample pl_stored_context(struct pl_stored_symbols *symbols, uint64_t id);
