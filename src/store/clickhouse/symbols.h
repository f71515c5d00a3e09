/* Fetching the symbols that a query's sums refer to, and giving them to an assembly. */
#pragma once

#include "store/assembly.h"
#include "store/clickhouse/schema.h"

struct pl_ch_symbol {
    uint64_t hash;
    uint32_t layout; /* The assembly's number for it, if it is one. */
    bool is_found;
};

/* Zero it, and set the first four. */
struct pl_ch_symbols {
    struct pl_ch_server *server;
    const char *table, *condition; /* Where to look. */
    struct pl_assembly *assembly;

    PL_TABLE(struct pl_ch_symbol) wanted[PL_CH_KINDS];
    size_t missing; /* Those that got a stand-in. */
};

void pl_ch_symbols_fini(struct pl_ch_symbols *symbols);

void pl_ch_symbols_want(struct pl_ch_symbols *symbols, enum pl_ch_kind kind, uint64_t hash);

/* Call it once. Stacks bring their frames. A server that lost power may lack some: a frame or a stack is then
 * [unknown], and a context is empty. */
PL_MUST_USE struct pl_error *pl_ch_symbols_fetch(struct pl_ch_symbols *symbols);

/* The number of a layout that was wanted. */
uint32_t pl_ch_symbols_layout(const struct pl_ch_symbols *symbols, uint64_t hash);
