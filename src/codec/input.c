#include "codec/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "codec/compress.h"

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

    struct pl_buffer window;
    size_t window_used;
    uint64_t offset;
    bool ended;
    struct pl_error *error;
};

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

struct pl_bytes pl_input_peek(struct pl_input *input, size_t wanted)
{
    struct pl_buffer *window = &input->window;
    while (window->size - input->window_used < wanted && !input->ended) {
        if (input->window_used) {
            window->size -= input->window_used;
            memmove(window->data, window->data + input->window_used, window->size);
            input->window_used = 0;
        }
        input->ended = !(input->inflater ? read_packed(input) : read_source(input, window));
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
    return input->ended && input->inflater && !pl_inflater_is_whole(input->inflater);
}

struct pl_error *pl_input_take_error(struct pl_input *input)
{
    return PL_MOVE(input->error);
}
