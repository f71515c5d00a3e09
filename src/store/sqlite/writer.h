/* Adding a flush to the embedded store. */
#pragma once

#include "store/sqlite/database.h"
#include "store/store.h"

/* Remembers the ids of what was written lately, in a fixed amount of memory. */
struct pl_store_writer;

struct pl_store_writer *pl_store_writer_new(void); /* Release with free(). */

/* Within a transaction. Does nothing if the store has this flush already. */
void pl_store_writer_add(struct pl_store_writer *writer, struct pl_database *database, const struct pl_flush *flush);

/* Call it when a transaction has failed, or the file is another. */
void pl_store_writer_forget(struct pl_store_writer *writer);
