#include "store/push/split.h"

#include "base/clock.h"

#define TRY_NS (20 * PL_SECOND) /* No part but a try's first is begun after this long. */

void pl_split_init(struct pl_split *split, const struct pl_flush *flush, struct pl_delivery *delivery,
                   const struct pl_log *log)
{
    *delivery = (struct pl_delivery){.parts_done = delivery->parts_done};
    *split = (struct pl_split){pl_groups_of(flush->profile), delivery, log, PL_NEVER};
}

void pl_split_fini(struct pl_split *split)
{
    pl_groups_free(split->groups);
}

uint64_t pl_split_samples_in(struct pl_group_list rows)
{
    const struct pl_metric *counts = pl_profile_find_metric(rows.groups->profile, PL_METRIC_SAMPLES);
    int64_t sum = 0;
    for (size_t i = 0; counts && i < rows.count; i++)
        sum += pl_groups_sum(rows.groups, pl_group_list_row(rows, i), counts);
    return (uint64_t)PL_MAX(sum, 0);
}

static void list_rows(const struct pl_groups *groups, const struct pl_load *load, pl_ids *rows)
{
    for (uint32_t row = 0; row < groups->rows.count; row++) {
        const struct pl_metric *const *metric = load->metrics;
        while (*metric && !pl_groups_sum(groups, row, *metric))
            metric++;
        if (*metric)
            PL_VEC_PUSH(rows, row);
    }
}

/* A row that is in several loads is counted with the one that has its samples. */
static void count_dropped(struct pl_split *split, const struct pl_load *load, struct pl_group_list rows)
{
    for (const struct pl_metric *const *metric = load->metrics; *metric; metric++) {
        if (!strcmp(pl_profile_text(split->groups->profile, (*metric)->name), PL_METRIC_SAMPLES))
            split->delivery->dropped_samples += pl_split_samples_in(rows);
    }
}

static struct pl_error *send_part(struct pl_split *split, const struct pl_load *load, struct pl_group_list rows,
                                  struct pl_bytes encoded)
{
    if (pl_now_ns() > split->deadline_ns)
        return pl_error_new(PL_ERR_SYSTEM, "the server is too slow to take all of a flush's parts in one try");
    split->deadline_ns = PL_MIN(split->deadline_ns, pl_now_ns() + TRY_NS);
    if (encoded.size <= load->size_limit)
        return load->send(load->self, rows, encoded);
    count_dropped(split, load, rows);
    pl_log(split->log, PL_LOG_WARNING, "dropped a stack that takes %zu bytes, as a push may have only %zu",
           encoded.size, load->size_limit);
    return NULL;
}

struct pl_error *pl_split_send(struct pl_split *split, const struct pl_load *load)
{
    PL_AUTO_IDS all = {0};
    PL_AUTO_BUFFER encoded = {0};
    list_rows(split->groups, load, &all);
    size_t step = load->row_limit;
    for (size_t done = 0; done < all.count; split->part++) {
        struct pl_group_list rows = {split->groups, all.items + done, PL_MIN(step, all.count - done)};
        for (;; rows.count = (rows.count + 1) / 2) {
            encoded.size = 0;
            load->encode(load->self, rows, split->part, &encoded);
            if (encoded.size <= load->size_limit || rows.count == 1)
                break;
        }
        /* The next part is likely to be much like this one. */
        bool has_room = encoded.size < load->size_limit / 2 || rows.count == 1;
        step = PL_MIN(has_room ? 2 * rows.count : rows.count, load->row_limit);
        done += rows.count;
        if (split->part < split->delivery->parts_done)
            continue;
        PL_TRY(send_part(split, load, rows, pl_buffer_bytes(&encoded)));
        split->delivery->parts_done++;
    }
    return NULL;
}
