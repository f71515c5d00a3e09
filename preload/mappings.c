#include "mappings.h"

#include <fcntl.h>

#include "channel.h"
#include "kernel.h"
#include "next.h"

static atomic_uint changes, reported;

void pl_mappings_changed(void)
{
    changes++;
}

void pl_mappings_report(void)
{
    /* Two threads may both do this. If one left it to the other, its sample could arrive first. */
    unsigned seen = changes;
    if (seen == reported)
        return;
    long fd = PL_SYSCALL(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    struct pl_writer writer;
    if (fd >= 0 && pl_writer_begin(&writer, PL_NOTE_MAPPINGS)) {
        size_t size;
        long got;
        for (uint8_t *room; (room = pl_writer_room(&writer, &size)) && (got = PL_SYSCALL(read, fd, room, size)) > 0;)
            writer.last->size += (size_t)got;
        pl_writer_finish(&writer);
        reported = seen;
    }
    if (fd >= 0)
        PL_SYSCALL(close, fd);
}

PL_EXPORT int dlclose(void *handle)
{
    int result = PL_NEXT(dlclose)(handle);
    pl_mappings_changed();
    return result;
}
