/* The self and total cost of each key, for reports that need no tree: building one takes several times as long. */
#pragma once

#include "model/call_tree.h"

struct pl_call_cost {
    int64_t self, total; /* A sample counts once in `total`, however often the key is on its stack. */
    bool has_own_frame;  /* Somewhere it isn't inlined. */
};

/* An array by key, which the caller frees. Every key must be below `key_limit`. */
struct pl_call_cost *pl_call_costs(const struct pl_profile *profile, const struct pl_metric *metric,
                                   const struct pl_call_keys *keys, size_t key_limit);
