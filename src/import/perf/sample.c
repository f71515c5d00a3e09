#include "import/perf/sample.h"

#include "capture/perf/records.h"

/* Newer than some systems' headers. */
enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19
};

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    /* A word each: the fields that end other records, and those before a sample's id. */
    STAMP_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                   PERF_SAMPLE_IDENTIFIER,
    BEFORE_ID = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
};

static size_t size_of(uint64_t fields)
{
    return 8 * (size_t)__builtin_popcountll(fields);
}

static bool is_sample(struct pl_bytes record)
{
    return pl_bytes_uint_at(record, 0, 4) == PERF_RECORD_SAMPLE;
}

/* perf sees to it that all events have their id in the same place. The records that it makes up have id 0. */
static const struct pl_perf_event *event_of(const struct pl_perf_header *header, struct pl_bytes record)
{
    const struct pl_perf_event *first = header->events.items;
    uint64_t fields = first->sample_type;
    if (header->events.count == 1 || !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
        return first;
    size_t offset;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        offset = is_sample(record) ? HEADER_SIZE : record.size - 8;
    else if (is_sample(record))
        offset = HEADER_SIZE + size_of(fields & BEFORE_ID);
    else
        offset = record.size - size_of(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    uint64_t id = pl_bytes_uint_at(record, offset, 8);
    const struct pl_perf_counter *counter = pl_perf_header_counter(header, id);
    return counter ? &header->events.items[counter->event] : id && is_sample(record) ? NULL : first;
}

uint64_t pl_perf_record_time(const struct pl_perf_header *header, struct pl_bytes record)
{
    const struct pl_perf_event *event = event_of(header, record);
    if (!event || !(event->sample_type & PERF_SAMPLE_TIME))
        return 0;
    uint64_t fields = event->sample_type;
    if (is_sample(record))
        return pl_bytes_uint_at(
            record, HEADER_SIZE + size_of(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)), 8);
    return event->stamps_all
               ? pl_bytes_uint_at(record, record.size - size_of(fields & STAMP_FIELDS & ~PERF_SAMPLE_TID), 8)
               : 0;
}

static void reverse(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        uint8_t byte = bytes[i];
        bytes[i] = bytes[count - 1 - i];
        bytes[count - 1 - i] = byte;
    }
}

/* Each digit of `widths` is a field. */
static void reverse_fields(uint8_t *bytes, size_t size, const char *widths)
{
    for (size_t at = 0; *widths && at + (size_t)(*widths - '0') <= size; at += (size_t)(*widths++ - '0'))
        reverse(bytes + at, (size_t)(*widths - '0'));
}

/* Samples, and the stamps of other records, are swapped as whole words. So where a word holds two fields, they change
 * places. */
void pl_perf_record_swap(const struct pl_perf_header *header, uint8_t *record, size_t size)
{
    reverse_fields(record, size, "422");
    struct pl_bytes bytes = pl_bytes_of(record, size);
    uint64_t type = pl_bytes_uint_at(bytes, 0, 4);
    bool has_build_id = pl_bytes_uint_at(bytes, 4, 2) & PERF_RECORD_MISC_MMAP_BUILD_ID;
    const char *const layouts[] = {
        [PERF_RECORD_MMAP] = "44888",     [PERF_RECORD_MMAP2] = has_build_id ? "44888" : "44888448",
        [PERF_RECORD_COMM] = "44",        [PERF_RECORD_FORK] = "4444",
        [PERF_RECORD_EXIT] = "4444",      [PERF_RECORD_LOST] = "88",
        [PERF_RECORD_LOST_SAMPLES] = "8",
    };
    if (type < PL_COUNT(layouts) && layouts[type])
        reverse_fields(record + HEADER_SIZE, size - HEADER_SIZE, layouts[type]);

    const struct pl_perf_event *first = header->events.items;
    size_t words_size = is_sample(bytes) ? size : first->stamps_all ? size_of(first->sample_type & STAMP_FIELDS) : 0;
    words_size = PL_MIN(words_size, size - HEADER_SIZE);
    for (size_t at = size - words_size; at + 8 <= size; at += 8)
        reverse(record + at, 8);
}

static struct pl_bytes read_array(struct pl_cursor *in, uint64_t count, size_t size)
{
    return pl_cursor_bytes(in, count > UINT16_MAX ? UINT64_MAX : count * size);
}

static void read_counters(struct pl_cursor *in, uint64_t format, struct pl_perf_sample *out)
{
    size_t times_size = size_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    uint64_t count = 1;
    if (format & PERF_FORMAT_GROUP) {
        count = pl_cursor_uint(in, 8);
        pl_cursor_bytes(in, times_size);
        times_size = 0;
    }
    out->reading_id_offset = 8 + times_size;
    out->reading_size = out->reading_id_offset + size_of(format & (PERF_FORMAT_ID | FORMAT_LOST));
    struct pl_bytes readings = read_array(in, count, out->reading_size);
    if (format & PERF_FORMAT_ID)
        out->readings = readings;
}

static void read_branches(struct pl_cursor *in, uint64_t branch_type, struct pl_perf_sample *out)
{
    uint64_t count = pl_cursor_uint(in, 8);
    pl_cursor_bytes(in, size_of(branch_type & BRANCH_HW_INDEX));
    struct pl_bytes branches = read_array(in, count, PL_PERF_BRANCH_SIZE);
    read_array(in, count, size_of(branch_type & BRANCH_COUNTERS));
    if (branch_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        out->calls = branches;
}

/* The file has those of `mask`; we want those that our own engine asks for. */
static void read_registers(struct pl_cursor *in, uint64_t mask, struct pl_registers *out)
{
    uint64_t words[PL_PERF_REGISTER_COUNT] = {0};
    size_t count = 0;
    for (uint64_t left = mask | PL_PERF_REGISTER_MASK; left; left &= left - 1) {
        uint64_t bit = left & -left, value = mask & bit ? pl_cursor_uint(in, 8) : 0;
        if (bit & PL_PERF_REGISTER_MASK)
            words[count++] = value;
    }
    pl_arch_registers_from_perf(pl_bytes_of(words, sizeof(words)), out);
}

static uint64_t word_if(struct pl_cursor *in, uint64_t is_there)
{
    return is_there ? pl_cursor_uint(in, 8) : 0;
}

bool pl_perf_sample_parse(const struct pl_perf_header *header, struct pl_bytes record, struct pl_perf_sample *out)
{
    const struct pl_perf_event *event = event_of(header, record);
    if (!event)
        return false;
    *out = (struct pl_perf_sample){.event = (uint32_t)(event - header->events.items),
                                   .mode = pl_bytes_uint_at(record, 4, 2) & PERF_RECORD_MISC_CPUMODE_MASK};
    struct pl_raw_sample *raw = &out->raw;
    struct pl_cursor cursor = pl_cursor_over(pl_bytes_skip(record, HEADER_SIZE)), *in = &cursor;
    uint64_t fields = event->sample_type;
    unsigned first_half = header->is_swapped ? 32 : 0;

    word_if(in, fields & PERF_SAMPLE_IDENTIFIER);
    out->ip = word_if(in, fields & PERF_SAMPLE_IP);
    uint64_t ids = word_if(in, fields & PERF_SAMPLE_TID);
    raw->thread = (struct pl_thread_id){(pid_t)(ids >> first_half), (pid_t)(ids >> (32 - first_half))};
    raw->time_ns = word_if(in, fields & PERF_SAMPLE_TIME);
    pl_cursor_bytes(in,
                    size_of(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
    out->period = fields & PERF_SAMPLE_PERIOD ? pl_cursor_uint(in, 8) : event->by_frequency ? 1 : event->period;
    if (fields & PERF_SAMPLE_READ)
        read_counters(in, event->read_format, out);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        pl_perf_chain_split(read_array(in, pl_cursor_uint(in, 8), 8), raw);
        out->chain_is_full = (raw->kernel_chain.size + raw->user_chain.size) / 8 >= event->chain_limit;
    }
    if (fields & PERF_SAMPLE_RAW) { /* Its size is in the first half of a word, which it goes on to fill. */
        uint64_t size = (uint32_t)(pl_cursor_uint(in, 8) >> first_half);
        pl_cursor_bytes(in, size > 4 ? size - 4 : 0);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        read_branches(in, event->branch_type, out);

    uint64_t abi = word_if(in, fields & PERF_SAMPLE_REGS_USER);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        read_registers(in, event->user_registers, &raw->registers);
    raw->stack = pl_cursor_bytes(in, word_if(in, fields & PERF_SAMPLE_STACK_USER));
    raw->stack = pl_bytes_take(raw->stack, word_if(in, raw->stack.size));
    out->has_registers = fields & PERF_SAMPLE_STACK_USER && abi != PERF_SAMPLE_REGS_ABI_NONE;
    pl_perf_sample_classify(raw, abi);
    return !in->failed;
}
