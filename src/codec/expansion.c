#include "codec/expansion.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    SUSPECT_SIZE = 1 << 20,
    SUSPECT_RATIO = 100,
    MEMORY_FOR_ANY_FILE = 128 << 20,
    MEMORY_FOR_EACH_BYTE = 256,
    DISK_FOR_ANY_FILE = 64 << 20,
    DISK_FOR_EACH_BYTE = 1024
};

/* What is resident, without mapped files; 0 where there is no /proc. */
static uint64_t memory_used(void)
{
    char text[128] = "", *at = text;
    PL_AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return 0;
    uint64_t pages[3]; /* Mapped, resident, and resident for files. */
    for (size_t i = 0; i < PL_COUNT(pages); i++)
        pages[i] = strtoull(at, &at, 10);
    return (pages[1] - PL_MIN(pages[2], pages[1])) * (uint64_t)getpagesize();
}

struct pl_error *pl_expansion_check(struct pl_expansion *guard, uint64_t packed, uint64_t unpacked)
{
    if (unpacked < SUSPECT_SIZE || unpacked / SUSPECT_RATIO < packed)
        return NULL;
    uint64_t used = memory_used();
    guard->first_used = guard->first_used ? guard->first_used : used;
    uint64_t grown = used - PL_MIN(guard->first_used, used);
    /* Tables that earlier files have filled may double at any time. */
    bool in_memory = grown > MEMORY_FOR_ANY_FILE + MEMORY_FOR_EACH_BYTE * packed + guard->first_used;
    if (!in_memory && guard->stored <= DISK_FOR_ANY_FILE + DISK_FOR_EACH_BYTE * packed)
        return NULL;
    return pl_error_new(PL_ERR_UNSUPPORTED,
                        "its first %" PRIu64 " bytes have expanded to fill %" PRIu64 " MiB of %s, as a decompression "
                        "bomb would; if it is a real profile, decompress it first",
                        packed, (in_memory ? grown : guard->stored) >> 20, in_memory ? "memory" : "disk");
}
