#include "source/text.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "os/remote_files.h"

static void drop_carriage_returns(struct pl_buffer *text)
{
    if (!memchr(text->data, '\r', text->size))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++) {
        if (text->data[i] != '\r')
            text->data[kept++] = text->data[i];
    }
    text->size = kept;
}

bool pl_source_read(const struct pl_remote_view *view, const char *path, struct pl_buffer *text,
                    uint64_t *written_unix_ns)
{
    PL_AUTO_CLOSE int fd = pl_remote_open_file(view, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || status.st_size <= 0 || status.st_size > PL_SOURCE_SIZE_LIMIT)
        return false;
    text->size = 0;
    while (text->size < (size_t)status.st_size) {
        size_t left = (size_t)status.st_size - text->size;
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, pl_buffer_room(text, left), left));
        if (count <= 0)
            return false;
        text->size += (size_t)count;
    }
    drop_carriage_returns(text);
    *written_unix_ns = pl_written_unix_ns(&status);
    return true;
}

uint64_t pl_source_digest(struct pl_bytes text)
{
    return pl_hash_bytes(text);
}

uint64_t pl_written_unix_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * PL_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}
