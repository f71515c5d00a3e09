#include "import/perf/header.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum feature {
    BUILD_IDS = 2,
    HOST = 3,
    RELEASE = 4,
    ARCH = 6,
    COMMAND = 11,
    EVENT_NAMES = 12,
    FOLDER_FORMAT = 24,
    CLOCK = 29,
    FEATURE_COUNT = 256
};

enum {
    RECORD_ATTR = 64,
    RECORD_BUILD_ID = 67,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    UPDATE_NAME = 2
};

enum {
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    SECTION_SIZE_LIMIT = 256 << 20,
    EVENT_LIMIT = 1 << 16,
    BUILD_ID_SIZE = 20,
    MISC_HAS_BUILD_ID_SIZE = 1 << 15,
    DEFAULT_CHAIN_LIMIT = 127
};

void pl_perf_header_fini(struct pl_perf_header *header)
{
    pl_strings_fini(&header->strings);
    free(header->events.items);
    PL_TABLE_FINI(&header->counters);
    PL_TABLE_FINI(&header->build_ids);
}

static uint64_t uint_at(const struct pl_perf_header *header, struct pl_bytes bytes, size_t offset, size_t width)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(bytes, offset));
    return pl_perf_uint(header, &in, width);
}

static struct pl_bytes up_to_nul(struct pl_bytes bytes)
{
    return pl_bytes_take(bytes, bytes.size ? strnlen((const char *)bytes.data, bytes.size) : 0);
}

static struct pl_bytes read_string(const struct pl_perf_header *header, struct pl_cursor *in)
{
    return up_to_nul(pl_cursor_bytes(in, pl_perf_uint(header, in, 4)));
}

/* Bit fields fill each byte from its other end on a big-endian machine. */
static bool flag_of(const struct pl_perf_header *header, struct pl_bytes attr, unsigned bit)
{
    uint64_t byte = pl_bytes_uint_at(attr, offsetof(struct perf_event_attr, read_format) + 8 + bit / 8, 1);
    return byte >> (header->is_swapped ? 7 - bit % 8 : bit % 8) & 1;
}

/* Fields that an older perf didn't have yet read as zero. */
static struct pl_error *add_event(struct pl_perf_header *header, struct pl_bytes attr, struct pl_bytes ids)
{
    enum {
        INHERIT = 1,
        FREQ = 10,
        SAMPLE_ID_ALL = 18
    };
    if (attr.size < PERF_ATTR_SIZE_VER0)
        return pl_error_new(PL_ERR_CORRUPT, "event %zu: its description is too short", header->events.count + 1);
    if (header->events.count == EVENT_LIMIT)
        return pl_error_new(PL_ERR_UNSUPPORTED, "more than %d events, the limit", EVENT_LIMIT);
#define FIELD(name) \
    uint_at(header, attr, offsetof(struct perf_event_attr, name), sizeof((struct perf_event_attr){0}.name))
    struct pl_perf_event event = {
        .type = (uint32_t)FIELD(type),
        .config = FIELD(config),
        .period = FIELD(sample_period),
        .sample_type = FIELD(sample_type),
        .read_format = FIELD(read_format),
        .branch_type = FIELD(branch_sample_type),
        .user_registers = FIELD(sample_regs_user),
        .chain_limit = FIELD(sample_max_stack) ? (uint32_t)FIELD(sample_max_stack) : DEFAULT_CHAIN_LIMIT,
        .by_frequency = flag_of(header, attr, FREQ),
        .is_inherited = flag_of(header, attr, INHERIT),
        .stamps_all = flag_of(header, attr, SAMPLE_ID_ALL),
    };
#undef FIELD
    struct pl_perf_counter counter = {.event = (uint32_t)PL_VEC_PUSH(&header->events, event)};
    for (struct pl_cursor in = pl_cursor_over(ids); pl_cursor_left(&in) >= 8;) {
        counter.id = pl_perf_uint(header, &in, 8);
        PL_TABLE_INTERN_KEY(&header->counters, counter, sizeof(counter.id));
    }
    return NULL;
}

const struct pl_perf_counter *pl_perf_header_counter(const struct pl_perf_header *header, uint64_t id)
{
    uint32_t at = PL_TABLE_FIND(&header->counters, &id, sizeof(id));
    return at == PL_NO_ID ? NULL : &header->counters.items[at];
}

static void add_build_id(struct pl_perf_header *header, struct pl_bytes record)
{
    uint64_t misc = uint_at(header, record, 4, 2), mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct pl_bytes field = pl_bytes_skip(record, 12), id = pl_bytes_take(field, BUILD_ID_SIZE);
    if (misc & MISC_HAS_BUILD_ID_SIZE) {
        id = pl_bytes_take(id, pl_bytes_uint_at(field, BUILD_ID_SIZE, 1));
    } else {
        while (pl_bytes_ends_with(id, PL_LITERAL("\0\0\0\0"))) /* A shorter one was padded. */
            id.size -= 4;
    }
    PL_AUTO_BUFFER hex = {0};
    pl_buffer_add_hex(&hex, id);
    struct pl_bytes path = up_to_nul(pl_bytes_skip(field, BUILD_ID_SIZE + 4));
    struct pl_perf_build_id row = {pl_strings_intern(&header->strings, path),
                                   pl_strings_intern(&header->strings, pl_buffer_bytes(&hex))};
    if (mode == PERF_RECORD_MISC_KERNEL && pl_bytes_equal(path, PL_LITERAL("[kernel.kallsyms]")))
        header->kernel_build_id = row.build_id;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    uint32_t at = PL_TABLE_INTERN_KEY(&header->build_ids, row, sizeof(row.path));
    /* Several builds had this path, as in containers, and nothing tells which process ran which. */
    if (header->build_ids.items[at].build_id != row.build_id)
        header->build_ids.items[at].build_id = 0;
}

uint32_t pl_perf_header_build_id(const struct pl_perf_header *header, uint32_t path)
{
    uint32_t at = PL_TABLE_FIND(&header->build_ids, &path, sizeof(path));
    return at == PL_NO_ID ? 0 : header->build_ids.items[at].build_id;
}

static void read_build_ids(struct pl_perf_header *header, struct pl_bytes section)
{
    for (uint64_t size; (size = uint_at(header, section, 6, 2)) >= 8 && size <= section.size;) {
        add_build_id(header, pl_bytes_take(section, size));
        section = pl_bytes_skip(section, size);
    }
}

static void read_event_names(struct pl_perf_header *header, struct pl_cursor *in)
{
    uint64_t count = pl_perf_uint(header, in, 4), attr_size = pl_perf_uint(header, in, 4);
    for (size_t i = 0; i < count && !in->failed; i++) {
        pl_cursor_bytes(in, attr_size);
        uint64_t id_count = pl_perf_uint(header, in, 4);
        struct pl_bytes name = read_string(header, in), ids = pl_cursor_bytes(in, id_count * 8);
        const struct pl_perf_counter *counter =
            id_count ? pl_perf_header_counter(header, uint_at(header, ids, 0, 8)) : NULL;
        size_t event = counter ? counter->event : i;
        if (!in->failed && event < header->events.count)
            header->events.items[event].name = pl_strings_intern(&header->strings, name);
    }
}

static void read_command(struct pl_perf_header *header, struct pl_cursor *in)
{
    PL_AUTO_BUFFER command = {0};
    for (uint64_t left = pl_perf_uint(header, in, 4); left && !in->failed; left--) {
        if (command.size)
            pl_buffer_add_byte(&command, ' ');
        pl_text_add_shell_word(&command, read_string(header, in));
    }
    header->command = in->failed ? 0 : pl_strings_intern(&header->strings, pl_buffer_bytes(&command));
}

static void read_feature(struct pl_perf_header *header, uint64_t feature, struct pl_bytes section)
{
    struct pl_cursor in = pl_cursor_over(section);
    switch (feature) {
    case BUILD_IDS:
        read_build_ids(header, section);
        break;
    case HOST:
        header->host = pl_strings_intern(&header->strings, read_string(header, &in));
        break;
    case RELEASE:
        header->release = pl_strings_intern(&header->strings, read_string(header, &in));
        break;
    case ARCH:
        header->arch = pl_strings_intern(&header->strings, read_string(header, &in));
        break;
    case COMMAND:
        read_command(header, &in);
        break;
    case EVENT_NAMES:
        read_event_names(header, &in);
        break;
    case FOLDER_FORMAT:
        header->is_in_folder = true;
        break;
    case CLOCK:
        header->clock_unix_ns = uint_at(header, section, 8, 8);
        header->clock_ns = uint_at(header, section, 16, 8);
        break;
    default:
        break;
    }
}

struct pl_error *pl_perf_header_take(struct pl_perf_header *header, struct pl_bytes record)
{
    struct pl_bytes body = pl_bytes_skip(record, sizeof(struct perf_event_header));
    uint64_t type = uint_at(header, record, 0, 4);
    if (type == RECORD_ATTR) {
        uint64_t size = uint_at(header, body, offsetof(struct perf_event_attr, size), 4);
        size = size ? size : PERF_ATTR_SIZE_VER0;
        return add_event(header, pl_bytes_take(body, size), pl_bytes_skip(body, size));
    }
    if (type == RECORD_BUILD_ID) {
        add_build_id(header, record);
    } else if (type == RECORD_FEATURE) {
        read_feature(header, uint_at(header, body, 0, 8), pl_bytes_skip(body, 8));
    } else if (type == RECORD_EVENT_UPDATE && uint_at(header, body, 0, 8) == UPDATE_NAME) {
        const struct pl_perf_counter *counter = pl_perf_header_counter(header, uint_at(header, body, 8, 8));
        if (counter)
            header->events.items[counter->event].name =
                pl_strings_intern(&header->strings, up_to_nul(pl_bytes_skip(body, 16)));
    }
    return NULL;
}

struct file {
    int fd;
    uint64_t size;
    uint64_t allowance; /* Sections don't overlap, so together they are no larger than the file. */
};

static struct pl_perf_span read_span(const struct pl_perf_header *header, struct pl_cursor *in)
{
    uint64_t offset = pl_perf_uint(header, in, 8);
    return (struct pl_perf_span){offset, pl_perf_uint(header, in, 8)};
}

/* Replaces the contents of `out`, which is left empty on failure. */
static bool fetch(struct file *file, struct pl_perf_span span, struct pl_buffer *out)
{
    out->size = 0;
    if (!span.size)
        return true;
    if (span.size > PL_MIN(file->allowance, SECTION_SIZE_LIMIT) || span.offset > file->size - span.size)
        return false;
    file->allowance -= span.size;
    if (pread(file->fd, pl_buffer_room(out, span.size), span.size, (off_t)span.offset) != (ssize_t)span.size)
        return false;
    out->size = span.size;
    return true;
}

static struct pl_error *read_events(struct pl_perf_header *header, struct file *file, struct pl_perf_span span,
                                    uint64_t entry_size)
{
    PL_AUTO_BUFFER table = {0};
    PL_AUTO_BUFFER ids = {0};
    if (entry_size < SECTION_SIZE || !fetch(file, span, &table))
        return pl_error_new(PL_ERR_CORRUPT, "offset %" PRIu64 ": its list of events is cut or damaged; record again",
                            span.offset);
    for (struct pl_cursor in = pl_cursor_over(pl_buffer_bytes(&table)); pl_cursor_left(&in) >= entry_size;) {
        struct pl_bytes attr = pl_cursor_bytes(&in, entry_size - SECTION_SIZE);
        header->lacks_sections |= !fetch(file, read_span(header, &in), &ids);
        PL_TRY(add_event(header, attr, pl_buffer_bytes(&ids)));
    }
    return NULL;
}

/* After the records comes a span for each feature that the bitmap has. */
static void read_features(struct pl_perf_header *header, struct file *file, struct pl_bytes bitmap, uint64_t offset)
{
    /* The bitmap is made of longs, of unstated size. Every perf that has features writes the host's name. */
    size_t width = header->is_swapped && !(uint_at(header, bitmap, 0, 8) >> HOST & 1) ? 4 : 8, bits = width * 8;
    PL_AUTO_BUFFER bytes = {0};
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(uint_at(header, bitmap, feature / bits * width, width) >> feature % bits & 1))
            continue;
        bool is_there = fetch(file, (struct pl_perf_span){offset, SECTION_SIZE}, &bytes);
        offset += SECTION_SIZE;
        struct pl_cursor in = pl_cursor_over(pl_buffer_bytes(&bytes));
        if (is_there && fetch(file, read_span(header, &in), &bytes))
            read_feature(header, feature, pl_buffer_bytes(&bytes));
        else
            header->lacks_sections = true;
    }
}

struct pl_error *pl_perf_header_read(struct pl_perf_header *header, int fd, struct pl_perf_span *records)
{
    struct stat status;
    struct file file = {fd, fstat(fd, &status) ? 0 : (uint64_t)status.st_size};
    file.allowance = file.size;
    PL_AUTO_BUFFER start = {0};
    if (!fetch(&file, (struct pl_perf_span){0, FILE_HEADER_SIZE}, &start))
        return pl_error_new(PL_ERR_CORRUPT, "it ends inside its header; record again");
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(pl_buffer_bytes(&start), 8));
    uint64_t size = pl_perf_uint(header, &in, 8), entry_size = pl_perf_uint(header, &in, 8);
    struct pl_perf_span events = read_span(header, &in);
    *records = read_span(header, &in);
    read_span(header, &in); /* No longer used. */
    PL_TRY(read_events(header, &file, events, entry_size));
    if (!records->size)
        header->lacks_sections = true;
    else if (size >= FILE_HEADER_SIZE)
        read_features(header, &file, pl_cursor_bytes(&in, FEATURE_COUNT / 8), records->offset + records->size);
    return NULL;
}

void pl_perf_event_add_name(const struct pl_perf_header *header, const struct pl_perf_event *event,
                            struct pl_buffer *out)
{
    static const char *const generic[][10] = {
        [PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references", "cache-misses", "branches",
                                "branch-misses", "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend",
                                "ref-cycles"},
        [PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
                                "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"},
    };
    if (event->name)
        pl_buffer_add(out, pl_strings_get(&header->strings, event->name));
    else if (event->type < PL_COUNT(generic) && event->config < PL_COUNT(generic[0]))
        pl_buffer_add_text(out, generic[event->type][event->config]);
    else
        pl_buffer_printf(out, "event-%" PRIu32 "-%#" PRIx64, event->type, event->config);
}
