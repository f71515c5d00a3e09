/* A flush as rows of the tables in store/clickhouse/schema.c. */
#pragma once

#include "store/clickhouse/schema.h"
#include "store/parts.h"

/* Where its rows go. */
struct pl_ch_place {
    uint32_t day, expiry;
    uint64_t service, series;
};

/* `keep_ns` may be 0, for ever. */
struct pl_ch_place pl_ch_place_of(const struct pl_flush *flush, uint64_t keep_ns);

/* The symbols that a server has been given for one place. */
typedef PL_TABLE(uint64_t) pl_ch_sent;

/* Appends the flush's symbols that aren't in `sent`, and puts them there. */
void pl_ch_add_symbols(struct pl_buffer *out, const struct pl_ch_place *place, const struct pl_parts *parts,
                       pl_ch_sent *sent);
void pl_ch_add_flush(struct pl_buffer *out, const struct pl_ch_place *place, const struct pl_parts *parts,
                     const struct pl_flush *flush);
