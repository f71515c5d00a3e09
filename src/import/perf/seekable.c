#include "import/perf/seekable.h"

#include <errno.h>
#include <unistd.h>

#include "codec/spill.h"
#include "os/remote_files.h"

enum {
    COMPARED_SIZE = 64 << 10,
    IN_MEMORY_LIMIT = 4 << 20
};

static int reopen(struct pl_input *input)
{
    PL_AUTO_CLOSE int fd = pl_remote_open_file(NULL, pl_input_name(input));
    struct pl_bytes head = pl_bytes_take(pl_input_peek(input, COMPARED_SIZE), COMPARED_SIZE);
    PL_AUTO_FREE uint8_t *stored = pl_alloc(1, COMPARED_SIZE);
    ssize_t size = fd < 0 ? -1 : pread(fd, stored, COMPARED_SIZE, 0);
    return size > 0 && pl_bytes_equal(head, pl_bytes_of(stored, (size_t)size)) ? pl_move_fd(&fd) : -1;
}

static struct pl_error *copy_to_disk(struct pl_seekable *file, struct pl_input *input)
{
    file->fd = pl_temporary_file();
    int number = file->fd < 0 ? errno : 0;
    for (struct pl_bytes block; !number && (block = pl_input_peek(input, 1)).size;) {
        ssize_t size = TEMP_FAILURE_RETRY(write(file->fd, block.data, block.size));
        number = size < 0 ? errno : 0;
        pl_input_consume(input, (size_t)PL_MAX(size, 0));
        pl_input_note_stored(input, (size_t)PL_MAX(size, 0));
    }
    if (number)
        return pl_error_advise(pl_error_system(number, "can't keep a copy of it in %s", pl_temporary_folder()),
                               "set TMPDIR, or name the file itself, uncompressed");
    PL_TRY(pl_input_take_error(input));
    PL_AUTO_FREE char *link = pl_sprintf("/proc/self/fd/%d", file->fd);
    return pl_input_open(link, &file->copy);
}

struct pl_error *pl_seekable_init(struct pl_seekable *file, struct pl_input *input)
{
    file->fd = reopen(input);
    if (file->fd >= 0)
        return NULL;
    struct pl_bytes start = pl_input_peek(input, IN_MEMORY_LIMIT);
    if (start.size < IN_MEMORY_LIMIT)
        file->fd = pl_file_from_bytes(start);
    return file->fd >= 0 ? NULL : copy_to_disk(file, input);
}

void pl_seekable_fini(struct pl_seekable *file)
{
    pl_close_cleanup(&file->fd);
    pl_input_close(file->copy);
}
