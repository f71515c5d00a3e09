#include "store/clickhouse/rows.h"

static void put_u64(struct pl_buffer *out, uint64_t value)
{
    pl_buffer_add_uint(out, value, sizeof(value));
}

static void put_string(struct pl_buffer *out, struct pl_bytes text)
{
    pl_buffer_add_varint(out, text.size);
    pl_buffer_add(out, text);
}

/* Of 64-bit numbers. */
static void put_array(struct pl_buffer *out, const void *numbers, size_t count)
{
    pl_buffer_add_varint(out, count);
    pl_buffer_add(out, pl_bytes_of(numbers, count * sizeof(uint64_t)));
}

static void put_tags(struct pl_buffer *out, struct pl_tags tags)
{
    pl_buffer_add_varint(out, tags.count);
    for (size_t i = 0; i < tags.count; i++)
        put_string(out, pl_bytes_text(tags.items[i].key));
    pl_buffer_add_varint(out, tags.count);
    for (size_t i = 0; i < tags.count; i++)
        put_string(out, pl_bytes_text(tags.items[i].value));
}

static void put_place(struct pl_buffer *out, const struct pl_ch_place *place)
{
    pl_buffer_add_uint(out, place->day, sizeof(place->day));
    pl_buffer_add_uint(out, place->expiry, sizeof(place->expiry));
    put_u64(out, place->service);
}

struct pl_ch_place pl_ch_place_of(const struct pl_flush *flush, uint64_t keep_ns)
{
    PL_AUTO_BUFFER tags = {0};
    put_tags(&tags, flush->tags);
    uint32_t day = (uint32_t)(flush->profile->run.start_unix_ns / PL_CH_DAY);
    return (struct pl_ch_place){
        .day = day,
        .expiry = keep_ns ? day + 2 + (uint32_t)((keep_ns - 1) / PL_CH_DAY) : PL_CH_NEVER,
        .service = pl_ch_service_of(flush->tags),
        .series = pl_hash_bytes(pl_buffer_bytes(&tags)),
    };
}

struct symbols {
    struct pl_buffer *out;
    const struct pl_ch_place *place;
    const struct pl_parts *parts;
    pl_ch_sent *sent;
};

/* Starts its row, unless it has been sent. */
static bool start_symbol(const struct symbols *symbols, enum pl_ch_kind kind, uint64_t hash)
{
    size_t known = symbols->sent->count;
    if (PL_TABLE_INTERN(symbols->sent, hash + kind) < known)
        return false;
    put_place(symbols->out, symbols->place);
    pl_buffer_add_byte(symbols->out, kind);
    put_u64(symbols->out, hash);
    return true;
}

/* `site` gives the names of a frame's functions, the innermost first. */
static void end_symbol(const struct symbols *symbols, const struct pl_buffer *record, const pl_hashes *frames,
                       uint32_t site)
{
    const struct pl_profile *profile = symbols->parts->profile;
    const struct pl_site *sites = profile->sites.items;
    put_string(symbols->out, record ? pl_buffer_bytes(record) : PL_LITERAL(""));
    put_array(symbols->out, frames ? frames->items : NULL, frames ? frames->count : 0);
    size_t count = 0;
    for (uint32_t at = site; at; at = sites[at].inlined_into)
        count++;
    pl_buffer_add_varint(symbols->out, count);
    for (uint32_t at = site; at; at = sites[at].inlined_into)
        put_string(symbols->out, pl_profile_bytes(profile, profile->functions.items[sites[at].function].name));
}

void pl_ch_add_symbols(struct pl_buffer *out, const struct pl_ch_place *place, const struct pl_parts *parts,
                       pl_ch_sent *sent)
{
    const struct symbols symbols = {out, place, parts, sent};
    const struct pl_profile *profile = parts->profile;
    if (start_symbol(&symbols, PL_CH_LAYOUT, pl_hash_bytes(pl_buffer_bytes(&parts->layout))))
        end_symbol(&symbols, &parts->layout, NULL, 0);

    PL_AUTO_BUFFER record = {0};
    for (size_t i = 0; i < parts->contexts.count; i++) {
        if (start_symbol(&symbols, PL_CH_CONTEXT, parts->contexts.items[i].hash)) {
            record.size = 0;
            pl_record_add_context(&record, profile, parts->contexts.items[i].id, NULL);
            end_symbol(&symbols, &record, NULL, 0);
        }
    }
    for (size_t i = 0; i < parts->frames.count; i++) {
        struct pl_part frame = parts->frames.items[i];
        if (start_symbol(&symbols, PL_CH_FRAME, frame.hash)) {
            record.size = 0;
            pl_record_add_frame(&record, profile, frame.id, parts->source_of_file, NULL);
            end_symbol(&symbols, &record, NULL, profile->frames.items[frame.id].site);
        }
    }
    pl_hashes frames = {0};
    for (size_t i = 0; i < parts->stacks.count; i++) {
        struct pl_part stack = parts->stacks.items[i];
        if (stack.hash && start_symbol(&symbols, PL_CH_STACK, stack.hash)) {
            pl_parts_list_frames(parts, stack.id, &frames);
            end_symbol(&symbols, NULL, &frames, 0);
        }
    }
    free(frames.items);
}

static int64_t magnitude_of(const struct pl_parts *parts)
{
    const struct pl_profile *profile = parts->profile;
    uint64_t most = PL_MAX(profile->run.duration_ns, profile->run.lost);
    for (size_t metric = 0; metric < profile->metrics.count; metric++) {
        uint64_t sum = 0; /* It fits, as the profile is valid. */
        for (size_t row = 0; row < parts->rows.count; row++)
            sum += (uint64_t)llabs(pl_parts_values(parts, row)[metric]);
        most = PL_MAX(most, sum);
    }
    return (int64_t)(most / PL_CH_MAGNITUDE_UNIT + 1);
}

void pl_ch_add_flush(struct pl_buffer *out, const struct pl_ch_place *place, const struct pl_parts *parts,
                     const struct pl_flush *flush)
{
    const struct pl_run *run = &flush->profile->run;
    put_place(out, place);
    put_u64(out, place->series);
    put_u64(out, run->start_unix_ns);
    put_u64(out, run->start_unix_ns + run->duration_ns);
    put_u64(out, flush->id);
    put_tags(out, flush->tags);
    put_u64(out, pl_hash_bytes(pl_buffer_bytes(&parts->layout)));

    size_t count = parts->rows.count;
    pl_buffer_add_varint(out, 1 + count);
    put_u64(out, 0);
    for (size_t i = 0; i < count; i++)
        put_u64(out, parts->stacks.items[parts->rows.items[i].stack].hash);
    pl_buffer_add_varint(out, 1 + count);
    put_u64(out, 0);
    for (size_t i = 0; i < count; i++)
        put_u64(out, parts->contexts.items[parts->rows.items[i].context].hash);

    const int64_t figures[PL_CH_FIGURES] = {
        [PL_CH_FLUSHES] = 1,
        [PL_CH_RECORDED_NS] = (int64_t)run->duration_ns,
        [PL_CH_LOST] = (int64_t)run->lost,
        [PL_CH_MAGNITUDE] = magnitude_of(parts),
    };
    pl_buffer_add_varint(out, 1 + count);
    put_array(out, figures, PL_CH_FIGURES);
    for (size_t i = 0; i < count; i++)
        put_array(out, pl_parts_values(parts, i), flush->profile->metrics.count);
}
