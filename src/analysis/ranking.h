/* Self and total cost, by function or by something coarser or finer. */
#pragma once

#include "base/bytes.h"
#include "model/profile.h"

enum pl_rank_by {
    PL_BY_FUNCTION,
    PL_BY_LINE,
    PL_BY_FILE,
    PL_BY_MODULE,
    PL_BY_THREAD,
    PL_BY_PROCESS,
};

enum pl_rank_order {
    PL_SORT_SELF,
    PL_SORT_TOTAL,
};

/* What doesn't apply to a kind of ranking, or isn't known, is empty or 0. */
struct pl_rank_row {
    struct pl_bytes name, module, file; /* Borrowed from the profile. */
    uint32_t line, pid, tid;
    uint32_t function;   /* Or one of call_tree.h's stand-ins. */
    bool inlined;        /* Wherever it was seen. */
    bool at_most;        /* The total is only an upper bound; see flow.h. */
    int64_t self, total; /* A sample counts once in `total`, however often the row is on its stack. */
};

struct pl_ranking {
    enum pl_rank_by by;
    const struct pl_metric *metric;
    int64_t total;
    PL_VEC(struct pl_rank_row) rows;
};

/* Borrows from `profile`. */
struct pl_ranking *pl_ranking_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                    enum pl_rank_by by, enum pl_rank_order order);
void pl_ranking_free(struct pl_ranking *ranking); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_ranking, pl_ranking_free)
