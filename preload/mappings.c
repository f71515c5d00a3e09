#include "mappings.h"

#include <fcntl.h>
#include <link.h>

#include "channel.h"
#include "kernel.h"
#include "next.h"

enum {
    EAGER_SHARE_ONE_IN = 50 /* Of the time. Beyond that, a report waits until a sample needs it. */
};

static atomic_uint changes, reported;
static _Atomic uint64_t library_events, eager_from_ns;

void pl_mappings_changed(void)
{
    changes++;
}

unsigned pl_mappings_version(void)
{
    return changes;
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

static int count_events(struct dl_phdr_info *program, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = program->dlpi_adds + program->dlpi_subs;
    return 1;
}

/* The recorder also unwinds threads that wait, and opens files that may soon be deleted. So sooner is better. */
void pl_mappings_check_libraries(void)
{
    uint64_t events = 0;
    if (pl_channel_is_open())
        dl_iterate_phdr(count_events, &events);
    if (atomic_exchange(&library_events, events) == events)
        return;
    pl_mappings_changed();
    uint64_t began_ns = pl_kernel_clock_ns(CLOCK_MONOTONIC);
    if (began_ns < eager_from_ns || !pl_channel_is_ours())
        return;
    pl_mappings_report();
    eager_from_ns = began_ns + (pl_kernel_clock_ns(CLOCK_MONOTONIC) - began_ns) * EAGER_SHARE_ONE_IN;
}

PL_EXPORT int dlclose(void *handle)
{
    int result = PL_NEXT(dlclose)(handle);
    pl_mappings_check_libraries();
    return result;
}
