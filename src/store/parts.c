#include "store/parts.h"

enum {
    EXACT_ROWS = 100,
    GRAINS_IN_SAMPLE = 2,
};

static uint64_t hash_of(struct pl_bytes bytes)
{
    uint64_t hash = pl_hash_bytes(bytes);
    return hash ? hash : 1;
}

#define INTERN_PART(table, hash, id) PL_TABLE_INTERN_KEY(table, ((struct pl_part){hash, id}), sizeof(uint64_t))

static bool has_values(const struct pl_profile *profile, size_t sample)
{
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (profile->metrics.items[i].values[sample])
            return true;
    }
    return false;
}

static uint64_t hash_frame(struct pl_parts *parts, uint32_t frame, struct pl_buffer *record)
{
    if (!parts->frame_hashes[frame]) {
        record->size = 0;
        pl_record_add_frame(record, parts->profile, frame, parts->source_of_file, NULL);
        parts->frame_hashes[frame] = hash_of(pl_buffer_bytes(record));
        INTERN_PART(&parts->frames, parts->frame_hashes[frame], frame);
    }
    return parts->frame_hashes[frame];
}

static void hash_stacks(struct pl_parts *parts, struct pl_buffer *record)
{
    const struct pl_profile *profile = parts->profile;
    const struct pl_stack *stacks = profile->stacks.items;
    uint64_t *hashes = parts->stack_hashes;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t stack = has_values(profile, i) ? profile->samples.stack[i] : 0;
        for (; stack && !hashes[stack]; stack = stacks[stack].parent)
            hashes[stack] = 1;
    }
    for (size_t i = 1; i < profile->stacks.count; i++) {
        if (hashes[i]) {
            uint64_t pair[] = {hashes[stacks[i].parent], hash_frame(parts, stacks[i].frame, record)};
            hashes[i] = hash_of(pl_bytes_of(pair, sizeof(pair)));
        }
    }
}

static void add_sample(struct pl_parts *parts, uint32_t sample, struct pl_buffer *record)
{
    const struct pl_profile *profile = parts->profile;
    record->size = 0;
    pl_record_add_context(record, profile, sample, NULL);
    uint32_t stack = profile->samples.stack[sample];
    struct pl_part_row key = {.stack = INTERN_PART(&parts->stacks, parts->stack_hashes[stack], stack)};
    key.context = INTERN_PART(&parts->contexts, hash_of(pl_buffer_bytes(record)), sample);
    size_t row = PL_TABLE_INTERN(&parts->rows, key), width = profile->metrics.count;
    PL_VEC_RESIZE(&parts->values, parts->rows.count * width);
    for (size_t i = 0; i < width; i++)
        parts->values.items[row * width + i] += profile->metrics.items[i].values[sample];
}

/* The values of the first row, to be stepped through by the number of metrics; or NULL. */
static int64_t *column_of(const struct pl_parts *parts, const char *name)
{
    const struct pl_metric *metric = pl_profile_find_metric(parts->profile, name);
    return metric && !metric->decimals ? parts->values.items + (metric - parts->profile->metrics.items) : NULL;
}

static void round_cpu(struct pl_parts *parts)
{
    const int64_t *counts = column_of(parts, PL_METRIC_SAMPLES);
    int64_t *cpu = column_of(parts, PL_METRIC_CPU), *wall = column_of(parts, PL_METRIC_WALL);
    size_t width = parts->profile->metrics.count;
    PL_AUTO_IDS rows = {0};
    uint64_t samples = 0, left_ns = 0;
    for (uint32_t row = 0; counts && cpu && row < parts->rows.count; row++) {
        if (counts[row * width] <= 0 || cpu[row * width] <= 0)
            continue;
        samples += (uint64_t)counts[row * width];
        left_ns += (uint64_t)cpu[row * width];
        size_t at = PL_VEC_PUSH(&rows, row);
        if (at && cpu[rows.items[at - 1] * width] > cpu[row * width]) { /* The largest stays last. */
            rows.items[at] = rows.items[at - 1];
            rows.items[at - 1] = row;
        }
    }
    uint64_t grain_ns = rows.count > EXACT_ROWS ? left_ns / samples / GRAINS_IN_SAMPLE : 0, carried_ns = grain_ns / 2;
    for (size_t i = 0; grain_ns && i < rows.count; i++) {
        size_t at = rows.items[i] * width;
        carried_ns += (uint64_t)cpu[at];
        uint64_t rounded_ns = i + 1 < rows.count ? carried_ns - carried_ns % grain_ns : left_ns;
        if (wall)
            wall[at] = (int64_t)((uint64_t)wall[at] - (uint64_t)cpu[at] + rounded_ns);
        cpu[at] = (int64_t)rounded_ns;
        carried_ns -= rounded_ns;
        left_ns -= rounded_ns;
    }
}

struct pl_parts *pl_parts_of(const struct pl_profile *profile)
{
    struct pl_parts *parts = PL_NEW(struct pl_parts);
    parts->profile = profile;
    parts->frame_hashes = pl_alloc(profile->frames.count, sizeof(uint64_t));
    parts->stack_hashes = pl_alloc(profile->stacks.count, sizeof(uint64_t));
    parts->source_of_file = pl_alloc(pl_strings_count(&profile->strings), sizeof(uint32_t));
    for (uint32_t i = 1; i < profile->sources.count; i++)
        parts->source_of_file[profile->sources.items[i].file] = i;
    pl_record_add_layout(&parts->layout, profile);
    for (size_t i = 0; i < profile->metrics.count; i++)
        parts->has_levels |= pl_metric_is_level(pl_profile_text(profile, profile->metrics.items[i].name));

    PL_AUTO_BUFFER record = {0};
    hash_stacks(parts, &record);
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        if (has_values(profile, i))
            add_sample(parts, i, &record);
    }
    if (parts->rows.count)
        round_cpu(parts);
    return parts;
}

void pl_parts_free(struct pl_parts *parts)
{
    if (!parts)
        return;
    PL_TABLE_FINI(&parts->frames);
    PL_TABLE_FINI(&parts->stacks);
    PL_TABLE_FINI(&parts->contexts);
    PL_TABLE_FINI(&parts->rows);
    free(parts->values.items);
    pl_buffer_fini(&parts->layout);
    free(parts->frame_hashes);
    free(parts->stack_hashes);
    free(parts->source_of_file);
    free(parts);
}

void pl_parts_list_frames(const struct pl_parts *parts, uint32_t stack, pl_hashes *out)
{
    const struct pl_stack *stacks = parts->profile->stacks.items;
    size_t depth = 0;
    for (uint32_t at = stack; at; at = stacks[at].parent)
        depth++;
    PL_VEC_RESIZE(out, depth);
    for (uint32_t at = stack; at; at = stacks[at].parent)
        out->items[--depth] = parts->frame_hashes[stacks[at].frame];
}
