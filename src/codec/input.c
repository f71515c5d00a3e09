#include "codec/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "codec/compress.h"
#include "codec/expansion.h"

#define PROGRESS_AFTER_NS (500 * PL_MS)
#define PROGRESS_EVERY_NS (100 * PL_MS)
enum {
    BLOCK_SIZE = 256 << 10,
    MAGIC_SIZE = 8,
    LAYER_LIMIT = 4,
    AT_ONCE_LIMIT = 32 << 20, /* Of a gzip file's contents, for it to be inflated in one go. */
    AT_ONCE_RATIO = 16        /* Beyond this, zlib is fast, and the guard against bombs must see it come. */
};

struct pl_input {
    char *name;
    int fd;                 /* Negative for memory. */
    struct pl_bytes memory; /* What is left of it. */
    struct pl_input *under; /* In place of either: the same stream, still compressed once more or in UTF-16. */

    struct pl_inflater *inflater;
    struct pl_buffer packed;
    struct pl_bytes packed_left;

    bool is_wide;
    iconv_t converter;

    struct pl_expansion expansion;
    const struct pl_log *progress;
    uint64_t source_offset, next_progress_ns;

    struct pl_buffer window;
    size_t window_used;
    uint64_t offset;
    bool ended;
    struct pl_error *error;
};

/* The layer that reads the source keeps the progress, the guard and the error. */
static struct pl_input *bottom_of(const struct pl_input *input)
{
    while (input->under)
        input = input->under;
    return (struct pl_input *)input;
}

static void fail(struct pl_input *input, struct pl_error *err)
{
    input = bottom_of(input);
    if (input->error)
        pl_error_free(err);
    else
        input->error = err;
}

static void tell_progress(struct pl_input *input)
{
    struct stat file;
    if (!input->progress || pl_now_ns() < input->next_progress_ns || fstat(input->fd, &file))
        return;
    input->next_progress_ns = pl_now_ns() + PROGRESS_EVERY_NS;
    if (S_ISREG(file.st_mode) && file.st_size)
        pl_log(input->progress, PL_LOG_PROGRESS, "reading %s: %.0f%%", input->name,
               100.0 * (double)input->source_offset / (double)file.st_size);
    else
        pl_log(input->progress, PL_LOG_PROGRESS, "reading %s: %.0f MB", input->name,
               (double)input->source_offset / 1e6);
}

/* Appends a block of the source to `into`. False at its end. */
static bool read_source(struct pl_input *input, struct pl_buffer *into)
{
    if (input->fd < 0) {
        struct pl_bytes block =
            pl_bytes_take(input->under ? pl_input_peek(input->under, 1) : input->memory, BLOCK_SIZE);
        pl_buffer_add(into, block);
        if (input->under)
            pl_input_consume(input->under, block.size);
        input->memory = pl_bytes_skip(input->memory, block.size);
        input->source_offset += block.size;
        return block.size;
    }
    ssize_t size = TEMP_FAILURE_RETRY(read(input->fd, pl_buffer_room(into, BLOCK_SIZE), BLOCK_SIZE));
    if (size < 0)
        fail(input, pl_error_system(errno, "can't read it"));
    into->size += PL_MAX(size, 0);
    input->source_offset += (uint64_t)PL_MAX(size, 0);
    tell_progress(input);
    return size > 0;
}

/* Appends decompressed bytes to the window. False at their end. */
static bool read_packed(struct pl_input *input)
{
    size_t before = input->window.size;
    struct pl_input *bottom = bottom_of(input);
    fail(input, pl_expansion_check(&bottom->expansion, bottom->source_offset - bottom->packed_left.size,
                                   input->offset + before - input->window_used));
    while (!bottom->error) {
        fail(input, pl_inflater_step(input->inflater, &input->packed_left, &input->window, BLOCK_SIZE));
        if (input->window.size > before)
            return true;
        if (!input->packed_left.size) {
            input->packed.size = 0;
            if (!read_source(input, &input->packed))
                break;
            input->packed_left = pl_buffer_bytes(&input->packed);
        }
    }
    return false;
}

/* Appends decoded text to the window. False at its end. */
static bool read_wide(struct pl_input *input)
{
    enum {
        UNIT = 2,
        LONGEST_CHARACTER = 4
    };
    struct pl_bytes units = pl_bytes_take(pl_input_peek(input->under, LONGEST_CHARACTER), BLOCK_SIZE);
    if (units.size < UNIT)
        return false;
    size_t left = units.size, room = 2 * units.size;
    char *from = (char *)units.data, *to = (char *)pl_buffer_room(&input->window, room);
    iconv(input->converter, &from, &left, &to, &room);
    input->window.size += 2 * units.size - room;
    if (left == units.size) { /* Half a pair. */
        pl_buffer_add_text(&input->window, "\ufffd");
        left -= UNIT;
    }
    pl_input_consume(input->under, units.size - left);
    return true;
}

/* libdeflate is twice as fast as zlib, but can't stream. If it fails, zlib starts over, and finds out why. */
static void try_at_once(struct pl_input *input)
{
    struct stat file;
    uint8_t trailer[4];
    if (!pl_is_gzip(input->packed_left) || input->fd < 0 || fstat(input->fd, &file) || file.st_size > AT_ONCE_LIMIT ||
        pread(input->fd, trailer, sizeof(trailer), file.st_size - (off_t)sizeof(trailer)) != sizeof(trailer))
        return;
    size_t size = pl_bytes_uint_at(pl_bytes_of(trailer, sizeof(trailer)), 0, sizeof(trailer));
    if (size > AT_ONCE_LIMIT || size > AT_ONCE_RATIO * (size_t)file.st_size)
        return;
    pl_buffer_room(&input->packed, (size_t)file.st_size + BLOCK_SIZE);
    pl_prefer_huge_pages(input->packed.data);
    bool has_all = false;
    while (!has_all && input->packed.size <= (size_t)file.st_size)
        has_all = !read_source(input, &input->packed);
    input->packed_left = pl_buffer_bytes(&input->packed);
    if (has_all && pl_gunzip(input->packed_left, size, &input->window)) {
        pl_buffer_fini(&input->packed);
        input->packed_left = pl_bytes_of(NULL, 0);
        input->ended = true;
    }
}

/* What `input` has been so far becomes its source. */
static void add_layer(struct pl_input *input)
{
    struct pl_input *under = PL_NEW(struct pl_input);
    *under = *input;
    *input = (struct pl_input){pl_strdup(under->name), -1, .under = under};
}

/* pprof's files are gzipped from the start, so they are often found compressed twice. */
static struct pl_input *begin(const char *name, int fd, struct pl_bytes memory)
{
    struct pl_input *input = PL_NEW(struct pl_input);
    *input = (struct pl_input){pl_strdup(name), fd, memory};
    struct pl_inflater *inflater = pl_inflater_new(pl_input_peek(input, MAGIC_SIZE));
    if (inflater) {
        input->inflater = inflater;
        input->packed = input->window;
        input->packed_left = pl_buffer_bytes(&input->packed);
        input->window = (struct pl_buffer){0};
        input->ended = false;
        try_at_once(input);
    }
    for (int layers = 1; inflater && (inflater = pl_inflater_new(pl_input_peek(input, MAGIC_SIZE))); layers++) {
        add_layer(input);
        input->inflater = inflater;
        if (layers == LAYER_LIMIT)
            fail(input,
                 pl_error_new(PL_ERR_UNSUPPORTED, "it is compressed more than %d times over, the limit", LAYER_LIMIT));
    }
    return input;
}

struct pl_error *pl_input_open(const char *path, struct pl_input **out)
{
    bool standard = !strcmp(path, "-");
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pl_error_system(errno, "%s", path);
    *out = begin(standard ? "standard input" : path, fd, pl_bytes_of(NULL, 0));
    return NULL;
}

struct pl_input *pl_input_from_memory(const char *name, struct pl_bytes bytes)
{
    return begin(name, -1, bytes);
}

void pl_input_close(struct pl_input *input)
{
    if (!input)
        return;
    if (input->is_wide)
        iconv_close(input->converter);
    pl_input_close(input->under);
    if (input->progress)
        pl_log(input->progress, PL_LOG_PROGRESS, "%s", "");
    pl_close_cleanup(&input->fd);
    pl_inflater_free(input->inflater);
    pl_buffer_fini(&input->packed);
    pl_buffer_fini(&input->window);
    pl_error_free(input->error);
    free(input->name);
    free(input);
}

const char *pl_input_name(const struct pl_input *input)
{
    return input->name;
}

void pl_input_decode_text(struct pl_input *input)
{
    struct pl_bytes head = pl_input_peek(input, 4);
    if (pl_bytes_starts_with(head, PL_LITERAL("\xef\xbb\xbf")))
        pl_input_consume(input, 3);
    if (head.size < 4)
        return;
    const uint8_t *b = head.data;
    bool is_marked = (b[0] == 0xff && b[1] == 0xfe) || (b[0] == 0xfe && b[1] == 0xff);
    bool is_wide_ascii = !b[0] == !b[2] && !b[1] == !b[3] && !b[0] != !b[1];
    if (!is_marked && !is_wide_ascii)
        return;
    iconv_t converter = iconv_open("UTF-8", b[0] == (is_marked ? 0xfe : 0) ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1) {
        fail(input, pl_error_system(errno, "can't decode UTF-16 here; save it as UTF-8"));
        return;
    }
    pl_input_consume(input, is_marked ? 2 : 0);
    add_layer(input);
    input->is_wide = true;
    input->converter = converter;
}

void pl_input_show_progress(struct pl_input *input, const struct pl_log *log)
{
    input = bottom_of(input);
    input->progress = log;
    input->next_progress_ns = pl_now_ns() + PROGRESS_AFTER_NS;
}

void pl_input_note_stored(struct pl_input *input, uint64_t size)
{
    bottom_of(input)->expansion.stored += size;
}

struct pl_bytes pl_input_peek(struct pl_input *input, size_t wanted)
{
    struct pl_buffer *window = &input->window;
    while (window->size - input->window_used < wanted && !input->ended) {
        if (input->window_used) {
            window->size -= input->window_used;
            memmove(window->data, window->data + input->window_used, window->size);
            input->window_used = 0;
        }
        input->ended = !(input->is_wide    ? read_wide(input)
                         : input->inflater ? read_packed(input)
                                           : read_source(input, window));
    }
    if (input->ended && input->window_used == window->size) { /* It may be large, and the reader has more to do. */
        pl_buffer_fini(window);
        input->window_used = 0;
    }
    return pl_bytes_skip(pl_buffer_bytes(window), input->window_used);
}

void pl_input_consume(struct pl_input *input, size_t count)
{
    input->window_used += count;
    input->offset += count;
}

uint64_t pl_input_offset(const struct pl_input *input)
{
    return input->offset;
}

bool pl_input_is_cut(const struct pl_input *input)
{
    while (input && !(input->ended && input->inflater && !pl_inflater_is_whole(input->inflater)))
        input = input->under;
    return input;
}

bool pl_input_has_failed(const struct pl_input *input)
{
    return bottom_of(input)->error;
}

struct pl_error *pl_input_take_error(struct pl_input *input)
{
    return PL_MOVE(bottom_of(input)->error);
}
