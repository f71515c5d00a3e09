#include "agent/backlog.h"

#include <inttypes.h>

#include "analysis/metric.h"
#include "base/clock.h"

#define REPEAT_WARNING_NS (60 * PL_SECOND)
enum {
    MEMORY_LIMIT = 4 << 20,
    BLOCK_SIZE = 4096 /* A file takes whole ones. */
};

/* A flush in memory, which the queues share. */
struct held {
    struct pl_buffer parcel;
    char *totals;
    uint64_t added_ns;
    size_t holders;
    bool was_spooled, was_dropped;
};

struct entry {
    struct pl_spool_file file;
    struct held *held;   /* NULL once it is in the spool. */
    uint32_t parts_done; /* The file's name may lag behind. */
};

struct count {
    uint64_t flushes, samples;
};

struct queue {
    uint64_t key;
    const char *name;
    PL_VEC(struct entry) entries; /* Oldest first. */
    bool is_sending;              /* The first. */
    struct count delivered, dropped;
    uint64_t next_warning_ns;
};

struct pl_backlog {
    struct pl_backlog_options options;
    PL_VEC(struct queue) queues; /* After recovery the last is for destinations that we don't have. */
    size_t destinations;
    uint64_t in_memory, in_spool; /* Bytes. */
    uint64_t next_spool_warning_ns;
};

struct pl_backlog *pl_backlog_new(const struct pl_backlog_options *options)
{
    struct pl_backlog *backlog = PL_NEW(struct pl_backlog);
    backlog->options = *options;
    return backlog;
}

static uint64_t in_blocks(uint64_t size)
{
    return (size / BLOCK_SIZE + 1) * BLOCK_SIZE;
}

static void let_go(struct pl_backlog *backlog, struct held *held)
{
    if (--held->holders)
        return;
    if (backlog->options.verbose && !held->was_dropped)
        pl_log(backlog->options.log, PL_LOG_NOTE, "finished %s in=%s", held->totals,
               held->was_spooled ? "spool" : "store");
    backlog->in_memory -= in_blocks(held->parcel.size);
    pl_buffer_fini(&held->parcel);
    free(held->totals);
    free(held);
}

static void remove_entry(struct pl_backlog *backlog, struct queue *queue, size_t index)
{
    struct entry *entry = &queue->entries.items[index];
    if (entry->held) {
        let_go(backlog, entry->held);
    } else {
        pl_spool_remove(backlog->options.spool, &entry->file);
        backlog->in_spool -= in_blocks(entry->file.size);
    }
    memmove(entry, entry + 1, (--queue->entries.count - index) * sizeof(*entry));
}

void pl_backlog_free(struct pl_backlog *backlog)
{
    if (!backlog)
        return;
    for (size_t i = 0; i < backlog->queues.count; i++)
        free(backlog->queues.items[i].entries.items);
    free(backlog->queues.items);
    free(backlog);
}

/* A fault that lasts mustn't flood the journal. */
static bool is_time_to_warn(uint64_t *next_ns)
{
    if (pl_now_ns() < *next_ns)
        return false;
    *next_ns = pl_now_ns() + REPEAT_WARNING_NS;
    return true;
}

static const char *flushes(uint64_t count)
{
    return count == 1 ? "flush" : "flushes";
}

static void tell(const struct pl_backlog *backlog, const char *fate, const struct queue *queue, uint64_t id,
                 uint64_t samples)
{
    if (backlog->options.verbose)
        pl_log(backlog->options.log, PL_LOG_NOTE, "%s flush=%016" PRIx64 " samples=%" PRIu64 " destination=%s", fate,
               id, samples, queue->name);
}

static void count_dropped(struct pl_backlog *backlog, struct queue *queue, uint64_t id, struct count count,
                          const char *why)
{
    queue->dropped.flushes += count.flushes;
    queue->dropped.samples += count.samples;
    tell(backlog, "dropped", queue, id, count.samples);
    if (is_time_to_warn(&queue->next_warning_ns))
        pl_log(backlog->options.log, PL_LOG_WARNING, "%s: dropped %" PRIu64 " %s and %" PRIu64 " samples so far: %s",
               queue->name, queue->dropped.flushes, flushes(queue->dropped.flushes), queue->dropped.samples, why);
}

static void drop(struct pl_backlog *backlog, struct queue *queue, size_t index, const char *why)
{
    const struct entry *entry = &queue->entries.items[index];
    count_dropped(backlog, queue, entry->file.id, (struct count){1, entry->file.samples}, why);
    if (entry->held)
        entry->held->was_dropped = true;
    remove_entry(backlog, queue, index);
}

/* Of those in memory, or of those in the spool. False if there is none but what is being sent. */
static bool drop_oldest(struct pl_backlog *backlog, bool in_memory, const char *why)
{
    struct queue *chosen = NULL;
    size_t chosen_index = 0;
    for (struct queue *queue = backlog->queues.items; queue < backlog->queues.items + backlog->queues.count; queue++) {
        size_t index = queue->is_sending;
        while (index < queue->entries.count && !!queue->entries.items[index].held != in_memory)
            index++;
        if (index < queue->entries.count && (!chosen || queue->entries.items[index].file.start_unix_ns <
                                                            chosen->entries.items[chosen_index].file.start_unix_ns)) {
            chosen = queue;
            chosen_index = index;
        }
    }
    if (chosen)
        drop(backlog, chosen, chosen_index, why);
    return chosen;
}

static bool make_room(struct pl_backlog *backlog, uint64_t size)
{
    if (size > backlog->options.spool_size)
        return false;
    while (backlog->in_spool + size > backlog->options.spool_size) {
        if (!drop_oldest(backlog, false, "the spool is full; raise --spool-size to keep more"))
            return false;
    }
    return true;
}

void pl_backlog_add_queue(struct pl_backlog *backlog, uint64_t key, const char *name)
{
    backlog->destinations = PL_VEC_PUSH(&backlog->queues, (struct queue){key, name}) + 1;
}

void pl_backlog_recover(struct pl_backlog *backlog)
{
    PL_VEC_PUSH(&backlog->queues, (struct queue){.name = "destinations that this agent doesn't have"});
    pl_spool_files files = {0};
    pl_spool_list(backlog->options.spool, &files);
    for (size_t i = 0; i < files.count; i++) {
        size_t queue = 0;
        while (queue < backlog->destinations && backlog->queues.items[queue].key != files.items[i].destination)
            queue++;
        PL_VEC_PUSH(&backlog->queues.items[queue].entries,
                    (struct entry){files.items[i], .parts_done = files.items[i].parts_done});
        backlog->in_spool += in_blocks(files.items[i].size);
    }
    free(files.items);
    make_room(backlog, 0);
    for (size_t i = 0; i < backlog->queues.count; i++) {
        size_t count = backlog->queues.items[i].entries.count;
        if (count)
            pl_log(backlog->options.log, i < backlog->destinations ? PL_LOG_NOTE : PL_LOG_WARNING,
                   "%s holds %zu %s for %s", pl_spool_path(backlog->options.spool), count, flushes(count),
                   backlog->queues.items[i].name);
    }
}

static char *describe(const struct pl_flush *flush)
{
    const struct pl_profile *profile = flush->profile;
    struct pl_buffer text = {0};
    pl_buffer_printf(&text, "flush=%016" PRIx64 " start_unix_ns=%" PRIu64 " duration_ns=%" PRIu64 " lost=%" PRIu64,
                     flush->id, profile->run.start_unix_ns, profile->run.duration_ns, profile->run.lost);
    for (size_t i = 0; i < profile->metrics.count; i++)
        pl_buffer_printf(&text, " %s=%" PRId64, pl_profile_text(profile, profile->metrics.items[i].name),
                         pl_metric_total(profile, &profile->metrics.items[i]));
    return pl_buffer_text(&text);
}

void pl_backlog_add(struct pl_backlog *backlog, const struct pl_flush *flush, struct pl_buffer *parcel)
{
    /* A single flush may pass the limit. */
    while (backlog->in_memory + in_blocks(parcel->size) > MEMORY_LIMIT &&
           drop_oldest(backlog, true, "neither the spool nor memory has room"))
        continue;
    struct held *held = PL_NEW(struct held);
    *held = (struct held){*parcel, describe(flush), pl_now_ns(), backlog->destinations};
    *parcel = (struct pl_buffer){0};
    backlog->in_memory += in_blocks(held->parcel.size);
    const struct pl_profile *profile = flush->profile;
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    struct pl_spool_file file = {
        .start_unix_ns = profile->run.start_unix_ns,
        .id = flush->id,
        .samples = counts ? (uint64_t)pl_metric_total(profile, counts) : 0,
        .size = held->parcel.size,
    };
    for (size_t i = 0; i < backlog->destinations; i++) {
        file.destination = backlog->queues.items[i].key;
        PL_VEC_PUSH(&backlog->queues.items[i].entries, (struct entry){file, held});
    }
}

size_t pl_backlog_length(const struct pl_backlog *backlog, size_t queue)
{
    return backlog->queues.items[queue].entries.count;
}

static struct entry *oldest_in_memory(const struct queue *queue)
{
    for (size_t i = 0; i < queue->entries.count; i++) {
        if (queue->entries.items[i].held)
            return &queue->entries.items[i];
    }
    return NULL;
}

static struct pl_error *spill_oldest(struct pl_backlog *backlog, struct queue *queue)
{
    uint64_t size = in_blocks(oldest_in_memory(queue)->file.size);
    if (!make_room(backlog, size))
        return pl_error_new(PL_ERR_SYSTEM, "--spool-size leaves no room for a flush of %" PRIu64 " bytes", size);
    struct entry *entry = oldest_in_memory(queue); /* It has moved if others were dropped. */
    entry->file.parts_done = entry->parts_done;
    PL_TRY(pl_spool_add(backlog->options.spool, &entry->file, pl_buffer_bytes(&entry->held->parcel)));
    backlog->in_spool += size;
    entry->held->was_spooled = true;
    let_go(backlog, PL_MOVE(entry->held));
    return NULL;
}

void pl_backlog_spill(struct pl_backlog *backlog, size_t queue, uint64_t added_by_ns)
{
    struct queue *chosen = &backlog->queues.items[queue];
    for (const struct entry *entry;
         backlog->in_memory && (entry = oldest_in_memory(chosen)) && entry->held->added_ns <= added_by_ns;) {
        PL_AUTO(pl_error) err = spill_oldest(backlog, chosen);
        if (err && is_time_to_warn(&backlog->next_spool_warning_ns))
            pl_log(backlog->options.log, PL_LOG_WARNING, "%s; up to %d MiB of flushes wait in memory", err->message,
                   MEMORY_LIMIT >> 20);
        if (err)
            return;
    }
}

struct pl_error *pl_backlog_begin(struct pl_backlog *backlog, size_t queue, struct pl_buffer *parcel,
                                  struct pl_delivery *delivery)
{
    backlog->queues.items[queue].is_sending = true;
    const struct entry *entry = backlog->queues.items[queue].entries.items;
    *delivery = (struct pl_delivery){.parts_done = entry->parts_done};
    if (!entry->held)
        return pl_spool_read(backlog->options.spool, &entry->file, parcel);
    pl_buffer_add(parcel, pl_buffer_bytes(&entry->held->parcel));
    return NULL;
}

/* Returns how many samples of the flush are left. */
static uint64_t end_attempt(struct pl_backlog *backlog, struct queue *queue, const struct pl_delivery *delivery)
{
    queue->is_sending = false;
    const struct pl_spool_file *file = &queue->entries.items[0].file;
    if (delivery->dropped_samples)
        count_dropped(backlog, queue, file->id, (struct count){0, delivery->dropped_samples}, "it left them out");
    return pl_excess(file->samples, delivery->dropped_samples);
}

void pl_backlog_delivered(struct pl_backlog *backlog, size_t queue, const struct pl_delivery *delivery)
{
    struct queue *chosen = &backlog->queues.items[queue];
    uint64_t samples = end_attempt(backlog, chosen, delivery), id = chosen->entries.items[0].file.id;
    chosen->delivered.flushes++;
    chosen->delivered.samples += samples;
    remove_entry(backlog, chosen, 0);
    tell(backlog, "delivered", chosen, id, samples);
}

void pl_backlog_postpone(struct pl_backlog *backlog, size_t queue, const struct pl_delivery *delivery)
{
    struct queue *chosen = &backlog->queues.items[queue];
    end_attempt(backlog, chosen, delivery);
    struct entry *entry = chosen->entries.items;
    entry->parts_done = delivery->parts_done;
    if (!entry->held && entry->file.parts_done != entry->parts_done)
        pl_spool_note_parts(backlog->options.spool, &entry->file, entry->parts_done);
}

void pl_backlog_give_up(struct pl_backlog *backlog, size_t queue, const char *why)
{
    backlog->queues.items[queue].is_sending = false;
    drop(backlog, &backlog->queues.items[queue], 0, why);
}

static void tell_totals(const struct pl_backlog *backlog, const struct queue *queue)
{
    PL_AUTO_BUFFER text = {0};
    pl_buffer_printf(&text, "%s: delivered %" PRIu64 " %s and %" PRIu64 " samples", queue->name,
                     queue->delivered.flushes, flushes(queue->delivered.flushes), queue->delivered.samples);
    bool has_dropped = queue->dropped.flushes || queue->dropped.samples;
    if (has_dropped)
        pl_buffer_printf(&text, "; dropped %" PRIu64 " %s and %" PRIu64 " samples", queue->dropped.flushes,
                         flushes(queue->dropped.flushes), queue->dropped.samples);
    if (queue->entries.count)
        pl_buffer_printf(&text, "; left %zu %s in %s for the next run", queue->entries.count,
                         flushes(queue->entries.count), pl_spool_path(backlog->options.spool));
    pl_log(backlog->options.log, has_dropped || queue->entries.count ? PL_LOG_WARNING : PL_LOG_NOTE, "%s",
           pl_buffer_text(&text));
}

void pl_backlog_finish(struct pl_backlog *backlog)
{
    for (size_t i = 0; i < backlog->destinations; i++) {
        backlog->queues.items[i].is_sending = false;
        pl_backlog_spill(backlog, i, PL_NEVER);
    }
    while (drop_oldest(backlog, true, "the agent is ending, and the spool can't take them"))
        continue;
    for (size_t i = 0; i < backlog->queues.count; i++) {
        if (i < backlog->destinations || backlog->queues.items[i].dropped.flushes)
            tell_totals(backlog, &backlog->queues.items[i]);
    }
}
