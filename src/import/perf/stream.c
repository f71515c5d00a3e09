#include "import/perf/stream.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include "codec/compress.h"
#include "import/perf/sample.h"
#include "import/perf/seekable.h"

/* perf's own records. */
enum {
    FIRST_OF_PERF = 64,
    TRACING_DATA = 66,
    FINISHED_ROUND = 68,
    AUXTRACE = 71,
    COMPRESSED = 81,
    COMPRESSED_ALIGNED = 83
};

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    UNPACK_STEP = 256 << 10,
    ROUND_SIZE_LIMIT = 64 << 20 /* Old files mark no rounds. */
};

struct waiting {
    uint64_t time_ns, round;
    uint32_t offset, size;
};

/* In a round perf empties each CPU's ring once. So when a round ends, nothing can still come that is older than the
 * newest record of the round before, and no record waits for more than two. */
struct stream {
    struct pl_read *read;
    struct pl_perf_header *header;
    struct pl_perf_receiver receiver;

    PL_VEC(struct waiting) queue;
    struct pl_buffer copies[2]; /* Of the even and the odd round. */
    uint64_t round, newest_ns, settled_ns;

    struct pl_inflater *inflater;
    struct pl_buffer unpacked;
    bool has_trace;
};

static int by_time(const void *left, const void *right)
{
    const struct waiting *a = left, *b = right;
    return a->time_ns != b->time_ns ? PL_ORDER(a->time_ns, b->time_ns)
           : a->round != b->round   ? PL_ORDER(a->round, b->round)
                                    : PL_ORDER(a->offset, b->offset);
}

static struct pl_error *end_round(struct stream *stream)
{
    PL_VEC_SORT(&stream->queue, by_time);
    size_t due = PL_VEC_RANK(&stream->queue, time_ns, stream->settled_ns);
    for (size_t i = 0; i < due; i++) {
        struct waiting next = stream->queue.items[i];
        const uint8_t *record = stream->copies[next.round % 2].data + next.offset;
        PL_TRY(stream->receiver.take(stream->receiver.self, pl_bytes_of(record, next.size)));
    }
    stream->queue.count -= due;
    if (due)
        memmove(stream->queue.items, stream->queue.items + due, stream->queue.count * sizeof(struct waiting));
    stream->settled_ns = stream->newest_ns;
    stream->copies[++stream->round % 2].size = 0;
    return NULL;
}

static struct pl_error *take_from_kernel(struct stream *stream, struct pl_bytes original)
{
    if (!stream->header->events.count)
        return pl_error_new(PL_ERR_CORRUPT, "records come before any event is described; its start is missing");
    struct pl_buffer *copies = &stream->copies[stream->round % 2];
    uint8_t *copy = memcpy(pl_buffer_room(copies, original.size), original.data, original.size);
    if (stream->header->is_swapped)
        pl_perf_record_swap(stream->header, copy, original.size);
    struct pl_bytes record = pl_bytes_of(copy, original.size);
    uint64_t time_ns = pl_perf_record_time(stream->header, record);
    if (!time_ns || time_ns == UINT64_MAX || !stream->header->events.items[0].stamps_all)
        return stream->receiver.take(stream->receiver.self, record);

    PL_VEC_PUSH(&stream->queue,
                (struct waiting){time_ns, stream->round, (uint32_t)copies->size, (uint32_t)record.size});
    copies->size += record.size;
    stream->newest_ns = PL_MAX(stream->newest_ns, time_ns);
    return copies->size < ROUND_SIZE_LIMIT ? NULL : end_round(stream);
}

static struct perf_event_header header_of(const struct stream *stream, struct pl_bytes record)
{
    struct pl_cursor in = pl_cursor_over(record);
    struct perf_event_header header = {.type = (uint32_t)pl_perf_uint(stream->header, &in, 4)};
    header.misc = (uint16_t)pl_perf_uint(stream->header, &in, 2);
    header.size = (uint16_t)pl_perf_uint(stream->header, &in, 2);
    return header;
}

static struct pl_error *take_plain(struct stream *stream, uint32_t type, struct pl_bytes record)
{
    if (type < FIRST_OF_PERF)
        return take_from_kernel(stream, record);
    return type == FINISHED_ROUND ? end_round(stream) : pl_perf_header_take(stream->header, record);
}

static struct pl_error *take_unpacked(struct stream *stream)
{
    struct pl_bytes left = pl_buffer_bytes(&stream->unpacked);
    while (left.size >= HEADER_SIZE) {
        struct perf_event_header header = header_of(stream, left);
        if (header.size < HEADER_SIZE)
            return pl_error_new(PL_ERR_CORRUPT, "a compressed record is damaged");
        if (header.size > left.size)
            break;
        PL_TRY(take_plain(stream, header.type, pl_bytes_take(left, header.size)));
        left = pl_bytes_skip(left, header.size);
    }
    if (left.size)
        memmove(stream->unpacked.data, left.data, left.size);
    stream->unpacked.size = left.size;
    return NULL;
}

/* All the compressed records together are one stream, which they cut without regard to what is in it. */
static struct pl_error *take_packed(struct stream *stream, struct pl_bytes packed)
{
    if (!stream->inflater)
        stream->inflater = pl_inflater_new(packed);
    if (!stream->inflater)
        return pl_error_new(PL_ERR_UNSUPPORTED, "its records are compressed in an unknown way; record without -z");
    for (;;) {
        size_t packed_before = packed.size, unpacked_before = stream->unpacked.size;
        PL_TRY(pl_inflater_step(stream->inflater, &packed, &stream->unpacked, UNPACK_STEP));
        if (packed.size == packed_before && stream->unpacked.size == unpacked_before)
            return NULL;
        bool is_drained = !packed.size && stream->unpacked.size - unpacked_before < UNPACK_STEP;
        PL_TRY(take_unpacked(stream));
        if (is_drained)
            return NULL;
    }
}

/* `*payload_size` is that of the bytes which follow the record without being part of it. */
static struct pl_error *take_record(struct stream *stream, uint32_t type, struct pl_bytes record,
                                    uint64_t *payload_size)
{
    struct pl_cursor body = pl_cursor_over(pl_bytes_skip(record, HEADER_SIZE));
    switch (type) {
    case TRACING_DATA:
        *payload_size = pl_perf_uint(stream->header, &body, 4);
        return NULL;
    case AUXTRACE:
        *payload_size = pl_perf_uint(stream->header, &body, 8);
        stream->has_trace = true;
        return NULL;
    case COMPRESSED:
        return take_packed(stream, body.bytes);
    case COMPRESSED_ALIGNED:
        return take_packed(stream, pl_cursor_bytes(&body, pl_perf_uint(stream->header, &body, 8)));
    default:
        return take_plain(stream, type, record);
    }
}

static bool skip(struct pl_input *input, uint64_t count)
{
    for (size_t step; count && (step = pl_bytes_take(pl_input_peek(input, 1), count).size); count -= step)
        pl_input_consume(input, step);
    return !count;
}

static struct pl_error *read_records(struct stream *stream, struct pl_input *input, struct pl_perf_span span)
{
    bool is_whole = skip(input, span.offset);
    while (is_whole && (!span.size || pl_input_offset(input) - span.offset < span.size)) {
        uint64_t offset = pl_input_offset(input);
        struct pl_bytes record = pl_input_peek(input, HEADER_SIZE);
        if (record.size < HEADER_SIZE) {
            is_whole = !record.size && !span.size;
            break;
        }
        struct perf_event_header header = header_of(stream, record);
        if (!header.type && !header.size) { /* As a file system leaves it after a crash. */
            is_whole = false;
            break;
        }
        if (header.size < HEADER_SIZE || !header.type || header.type > UINT8_MAX)
            return pl_error_new(PL_ERR_CORRUPT,
                                "offset %" PRIu64 ": this is no record; the file is damaged, or the program's own "
                                "output went into it, so record again with -o FILE",
                                offset);
        record = pl_bytes_take(pl_input_peek(input, header.size), header.size);
        if (record.size < header.size) {
            is_whole = false;
            break;
        }
        uint64_t payload_size = 0;
        struct pl_error *err = take_record(stream, header.type, record, &payload_size);
        if (err)
            return pl_error_wrap(err, "offset %" PRIu64, offset);
        pl_input_consume(input, header.size);
        is_whole = skip(input, payload_size);
    }
    stream->read->run.cut = !is_whole || stream->unpacked.size || stream->header->lacks_sections;
    stream->settled_ns = UINT64_MAX;
    return end_round(stream);
}

static struct pl_error *read_either_form(struct stream *stream)
{
    struct pl_input *input = stream->read->input;
    struct stat status;
    stream->header->written = stat(pl_input_name(input), &status) || !S_ISREG(status.st_mode) ? 0 : status.st_mtime;
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(pl_input_peek(input, PL_PERF_PIPE_HEADER_SIZE), 8));
    if (pl_perf_uint(stream->header, &in, 8) == PL_PERF_PIPE_HEADER_SIZE)
        return read_records(stream, input, (struct pl_perf_span){PL_PERF_PIPE_HEADER_SIZE});

    /* The build ids come last, and no stack can be unwound before they say with which files. */
    __attribute__((cleanup(pl_seekable_fini))) struct pl_seekable file = {.fd = -1};
    PL_TRY(pl_seekable_init(&file, input));
    struct pl_perf_span span;
    PL_TRY(pl_perf_header_read(stream->header, file.fd, &span));
    if (stream->header->is_in_folder)
        return pl_error_new(PL_ERR_UNSUPPORTED, "`perf record --threads` left its samples in the files beside it; "
                                                "use `perf script -i FOLDER | plateau top -`");
    PL_TRY(read_records(stream, file.copy ? file.copy : input, span));
    return file.copy ? pl_input_take_error(file.copy) : NULL;
}

struct pl_error *pl_perf_stream_read(struct pl_read *read, struct pl_perf_header *header,
                                     struct pl_perf_receiver receiver)
{
    struct stream stream = {read, header, receiver};
    struct pl_error *err = read_either_form(&stream);
    if (!err && stream.has_trace)
        pl_log(read->options->log, PL_LOG_WARNING,
               "%s: its hardware trace is left out; turn that into samples with `perf inject --itrace`",
               pl_input_name(read->input));
    free(stream.queue.items);
    pl_buffer_fini(&stream.copies[0]);
    pl_buffer_fini(&stream.copies[1]);
    pl_buffer_fini(&stream.unpacked);
    pl_inflater_free(stream.inflater);
    return err;
}
