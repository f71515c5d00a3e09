#include "codec/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "codec/compress.h"

#define PROGRESS_AFTER_NS (500 * PL_MS)
#define PROGRESS_EVERY_NS (100 * PL_MS)
enum {
    BLOCK_SIZE = 256 << 10,
    MAGIC_SIZE = 8
};

struct pl_input {
    char *name;
    int fd;                 /* Negative for memory. */
    struct pl_bytes memory; /* What is left of it. */

    struct pl_inflater *inflater;
    struct pl_buffer packed;
    struct pl_bytes packed_left;

    struct pl_input *wide; /* The same stream, still in UTF-16. */
    iconv_t converter;

    const struct pl_log *progress;
    uint64_t source_offset, next_progress_ns;

    struct pl_buffer window;
    size_t window_used;
    uint64_t offset;
    bool ended;
    struct pl_error *error;
};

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
        struct pl_bytes block = pl_bytes_take(input->memory, BLOCK_SIZE);
        pl_buffer_add(into, block);
        input->memory = pl_bytes_skip(input->memory, block.size);
        return block.size;
    }
    ssize_t size = TEMP_FAILURE_RETRY(read(input->fd, pl_buffer_room(into, BLOCK_SIZE), BLOCK_SIZE));
    if (size < 0 && !input->error)
        input->error = pl_error_system(errno, "can't read it");
    into->size += PL_MAX(size, 0);
    input->source_offset += (uint64_t)PL_MAX(size, 0);
    tell_progress(input);
    return size > 0;
}

/* Appends decompressed bytes to the window. False at their end. */
static bool read_packed(struct pl_input *input)
{
    size_t before = input->window.size;
    while (!input->error) {
        input->error = pl_inflater_step(input->inflater, &input->packed_left, &input->window, BLOCK_SIZE);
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
    struct pl_bytes units = pl_bytes_take(pl_input_peek(input->wide, LONGEST_CHARACTER), BLOCK_SIZE);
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
    pl_input_consume(input->wide, units.size - left);
    return true;
}

static struct pl_input *begin(const char *name, int fd, struct pl_bytes memory)
{
    struct pl_input *input = PL_NEW(struct pl_input);
    input->name = pl_strdup(name);
    input->fd = fd;
    input->memory = memory;
    input->inflater = pl_inflater_new(pl_input_peek(input, MAGIC_SIZE));
    if (input->inflater) {
        input->packed = input->window;
        input->packed_left = pl_buffer_bytes(&input->packed);
        input->window = (struct pl_buffer){0};
        input->ended = false;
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
    if (input->wide)
        iconv_close(input->converter);
    pl_input_close(input->wide);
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
        input->error =
            input->error ? input->error : pl_error_system(errno, "can't decode UTF-16 here; save it as UTF-8");
        return;
    }
    pl_input_consume(input, is_marked ? 2 : 0);
    struct pl_input *wide = PL_NEW(struct pl_input);
    *wide = *input;
    *input = (struct pl_input){pl_strdup(wide->name), -1, .wide = wide, .converter = converter};
}

void pl_input_show_progress(struct pl_input *input, const struct pl_log *log)
{
    input->progress = log;
    input->next_progress_ns = pl_now_ns() + PROGRESS_AFTER_NS;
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
        input->ended = !(input->wide       ? read_wide(input)
                         : input->inflater ? read_packed(input)
                                           : read_source(input, window));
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
    input = input->wide ? input->wide : input;
    return input->ended && input->inflater && !pl_inflater_is_whole(input->inflater);
}

struct pl_error *pl_input_take_error(struct pl_input *input)
{
    input = input->wide ? input->wide : input;
    return PL_MOVE(input->error);
}
