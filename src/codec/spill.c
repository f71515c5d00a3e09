#include "codec/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    RECENT_LIMIT = 4 << 20
};

const char *pl_temporary_folder(void)
{
    const char *setting = getenv("TMPDIR");
    return setting && *setting ? setting : "/tmp";
}

int pl_temporary_file(void)
{
    PL_AUTO_FREE char *path = pl_sprintf("%s/plateau-XXXXXX", pl_temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

void pl_spill_fini(struct pl_spill *spill)
{
    if (spill->has_file)
        close(spill->fd);
    pl_buffer_fini(&spill->recent);
    pl_error_free(spill->error);
}

static bool write_recent(struct pl_spill *spill)
{
    struct rlimit limit; /* A write past it would end the process. */
    if (!getrlimit(RLIMIT_FSIZE, &limit) && spill->file_size + spill->recent.size > limit.rlim_cur)
        return false;
    if (!spill->has_file)
        spill->fd = pl_temporary_file();
    spill->has_file = spill->fd >= 0;
    if (!spill->has_file ||
        TEMP_FAILURE_RETRY(write(spill->fd, spill->recent.data, spill->recent.size)) != (ssize_t)spill->recent.size)
        return false;
    spill->file_size += spill->recent.size;
    if (spill->source)
        pl_input_note_stored(spill->source, spill->recent.size);
    spill->recent.size = 0;
    return true;
}

uint64_t pl_spill_add(struct pl_spill *spill, struct pl_bytes bytes)
{
    if (spill->recent.size + bytes.size > RECENT_LIMIT && !spill->stays_in_memory)
        spill->stays_in_memory = !write_recent(spill);
    uint64_t offset = spill->file_size + spill->recent.size;
    pl_buffer_add(&spill->recent, bytes);
    return offset;
}

void pl_spill_fetch(struct pl_spill *spill, uint64_t offset, size_t size, struct pl_buffer *out)
{
    out->size = 0;
    if (offset >= spill->file_size) {
        pl_buffer_add(out, pl_bytes_of(spill->recent.data + (offset - spill->file_size), size));
        return;
    }
    ssize_t fetched = TEMP_FAILURE_RETRY(pread(spill->fd, pl_buffer_room(out, size), size, (off_t)offset));
    if (fetched == (ssize_t)size)
        out->size = size;
    else if (!spill->error)
        spill->error = pl_error_system(fetched < 0 ? errno : EIO, "can't read back what was set aside in %s",
                                       pl_temporary_folder());
}
