/* The questions of pl_store_type, as SQL. The servers do the summing. */
#pragma once

#include "store/clickhouse/server.h"
#include "store/store.h"

PL_MUST_USE struct pl_error *pl_ch_query_profile(struct pl_ch_server *server, const struct pl_selection *selection,
                                                 const struct pl_log *log, struct pl_profile *profile,
                                                 pl_periods *periods);
PL_MUST_USE struct pl_error *pl_ch_query_costs(struct pl_ch_server *server, const struct pl_selection *selection,
                                               const char *function, const char *metric, pl_periods *periods);
PL_MUST_USE struct pl_error *pl_ch_query_periods(struct pl_ch_server *server, const struct pl_selection *selection,
                                                 pl_periods *periods);
PL_MUST_USE struct pl_error *pl_ch_query_tags(struct pl_ch_server *server, const struct pl_selection *selection,
                                              void (*each)(void *context, struct pl_tag tag, uint64_t flushes),
                                              void *context);
