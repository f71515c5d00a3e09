/* Writing flushes, each straight to the shard of its series. */
#pragma once

#include "store/clickhouse/location.h"
#include "store/store.h"

struct pl_ch_writer;

/* Borrows both. */
struct pl_ch_writer *pl_ch_writer_new(const struct pl_ch_location *location, const struct pl_store_options *options);
void pl_ch_writer_free(struct pl_ch_writer *writer); /* Accepts NULL. */

PL_MUST_USE struct pl_error *pl_ch_writer_write(struct pl_ch_writer *writer, const struct pl_flush *flush,
                                                struct pl_delivery *delivery);
