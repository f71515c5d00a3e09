/* Sending a flush in parts that keep within a server's limits, so that a later try goes on where this one stopped.
 *
 * The parts are found anew at each try, so the flush must come with its samples in the same order. */
#pragma once

#include "base/buffer.h"
#include "format/groups.h"
#include "store/store.h"

/* One try at one flush. */
struct pl_split {
    struct pl_groups *groups;
    struct pl_delivery *delivery;
    const struct pl_log *log;
    uint64_t deadline_ns;
    uint32_t part; /* The next one's number. It counts those of earlier tries too. */
};

void pl_split_init(struct pl_split *split, const struct pl_flush *flush, struct pl_delivery *delivery,
                   const struct pl_log *log);
void pl_split_fini(struct pl_split *split);
#define PL_AUTO_SPLIT __attribute__((cleanup(pl_split_fini))) struct pl_split

/* Some metrics that travel together. A flush may be several such loads, which must come in the same order each time. */
struct pl_load {
    const struct pl_metric *const *metrics; /* Rows with none of these are left out. Ends with NULL. */
    size_t row_limit, size_limit;           /* Of a part. */
    void *self;
    void (*encode)(void *self, struct pl_group_list rows, uint32_t part, struct pl_buffer *out);
    /* The part that was last encoded. */
    struct pl_error *(*send)(void *self, struct pl_group_list rows, struct pl_bytes encoded);
};

/* Stops at the first failure. A row too large for any part is dropped, counted and logged. */
PL_MUST_USE struct pl_error *pl_split_send(struct pl_split *split, const struct pl_load *load);

/* The sum of their "samples". */
uint64_t pl_split_samples_in(struct pl_group_list rows);
