/* A profile's samples for formats that have only whole numbers, and no times: those that are otherwise equal are one.
 */
#pragma once

#include "model/profile.h"

struct pl_group {
    uint32_t stack, thread, labels, truncated;
};

struct pl_groups {
    const struct pl_profile *profile;
    PL_TABLE(struct pl_group) rows;
    PL_VEC(int64_t) sums; /* Row by row, one for each metric. Rounded so that each metric's total stays right. */
};

/* Borrows the profile. */
struct pl_groups *pl_groups_of(const struct pl_profile *profile);
void pl_groups_free(struct pl_groups *groups); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_groups, pl_groups_free)

/* `metric` is one of the profile's. */
static inline int64_t pl_groups_sum(const struct pl_groups *groups, size_t row, const struct pl_metric *metric)
{
    return groups->sums.items[row * groups->profile->metrics.count + (size_t)(metric - groups->profile->metrics.items)];
}

/* Some of the rows. */
struct pl_group_list {
    const struct pl_groups *groups;
    const uint32_t *rows; /* NULL stands for 0, 1, 2 and so on. */
    size_t count;
};

static inline struct pl_group_list pl_groups_all(const struct pl_groups *groups)
{
    return (struct pl_group_list){groups, NULL, groups->rows.count};
}

static inline size_t pl_group_list_row(struct pl_group_list list, size_t index)
{
    return list.rows ? list.rows[index] : index;
}
