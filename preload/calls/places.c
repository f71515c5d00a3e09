#include "places.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "../kernel.h"
#include "lanes.h"
#include "text.h"

enum {
    RANGE_LIMIT = 1 << 14,
    TEXT_SIZE = 32 << 10, /* More than any line. */
};

/* Only ever added, so nothing needs a lock. Two threads may add the same one. */
static struct range {
    _Atomic uint64_t generation; /* The last in which it was seen; 0 until the rest is filled in. */
    uint64_t start, size, file_plus_one;
} ranges[RANGE_LIMIT];
static _Atomic uint64_t range_count;

/* It is mapped for each reading, since the thread may be short of stack. */
struct reading {
    struct pl_counts_file file;
    char text[TEXT_SIZE];
};

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH". False unless it is code. */
static bool parse(const char *line, struct pl_counts_file *file)
{
    file->start = pl_take_number(&line, 16);
    file->size = pl_take_number(&line, 16) - file->start;
    if (!line[0] || !line[1] || line[2] != 'x')
        return false;
    line += sizeof("r-xp");
    file->file_offset = pl_take_number(&line, 16);
    uint64_t major = pl_take_number(&line, 16), minor = pl_take_number(&line, 16);
    file->device = major << 8 | (minor & 0xff) | (minor & ~UINT64_C(0xff)) << 12;
    file->inode = pl_take_number(&line, 10);
    while (*line == ' ')
        line++;
    size_t size = 0;
    for (const char *rest; *line && size + 1 < sizeof(file->path); file->path[size++] = *line++) {
        if ((rest = pl_skip_start(line, " (deleted)")) && !*rest)
            break;
    }
    file->path[size] = 0;
    return true;
}

/* A new build may get the old one's inode. And on an overlay, the list's device isn't the file's. */
static void date(struct pl_counts_file *file)
{
    struct stat status; /* An initialiser might become a call of memset(). */
    status.st_ino = status.st_dev = 0;
    status.st_mtim.tv_sec = status.st_mtim.tv_nsec = 0;
    file->written_unix_ns = 0;
    if (*file->path != '/' || PL_SYSCALL(newfstatat, AT_FDCWD, file->path, &status) || status.st_ino != file->inode)
        return;
    file->device = status.st_dev;
    file->written_unix_ns = pl_timespec_ns(status.st_mtim);
}

static bool is_same(const struct pl_counts_file *known, const struct pl_counts_file *file)
{
    if (!known->is_ready || known->inode != file->inode || known->file_offset != file->file_offset ||
        known->size != file->size || (file->written_unix_ns && known->written_unix_ns != file->written_unix_ns))
        return false;
    const char *rest = pl_skip_start(known->path, file->path);
    return rest && !*rest;
}

/* Its index plus one, or 0. */
static uint64_t publish(struct pl_counts_area *area, struct pl_counts_file *file)
{
    for (uint64_t i = pl_counts_in_use(&area->file_count, PL_COUNTS_FILE_LIMIT); i; i--) {
        if (is_same(&area->files[i - 1], file))
            return i;
    }
    uint64_t index = area->file_count++;
    if (index >= PL_COUNTS_FILE_LIMIT)
        return 0;
    file->pid = (int32_t)PL_SYSCALL(getpid);
    file->pid_namespace = pl_lanes_pid_namespace();
    for (size_t i = offsetof(struct pl_counts_file, pid); i < sizeof(*file); i++)
        ((volatile char *)&area->files[index])[i] = ((const char *)file)[i];
    area->files[index].is_ready = true;
    return index + 1;
}

static void note(struct pl_counts_area *area, struct pl_counts_file *file, uint64_t generation)
{
    date(file);
    uint64_t file_plus_one = publish(area, file), index = 0, count = pl_counts_in_use(&range_count, RANGE_LIMIT);
    while (index < count && !(ranges[index].generation && ranges[index].start == file->start &&
                              ranges[index].file_plus_one == file_plus_one))
        index++;
    if (index == count) {
        if ((index = range_count++) >= RANGE_LIMIT)
            return;
        ranges[index].start = file->start;
        ranges[index].size = file->size;
        ranges[index].file_plus_one = file_plus_one;
    }
    uint64_t seen = ranges[index].generation; /* Another thread may be ahead of us. */
    while (seen < generation && !atomic_compare_exchange_weak(&ranges[index].generation, &seen, generation))
        continue;
}

/* Returns whether there were any. */
static bool read_lines(struct pl_counts_area *area, const char *path, struct reading *reading, uint64_t generation)
{
    long fd = PL_SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char *text = reading->text;
    bool any = false;
    for (long kept = 0, got; (got = PL_SYSCALL(read, fd, text + kept, TEXT_SIZE - kept)) > 0; any = true) {
        char *line = text, *end = text + kept + got;
        for (char *at = text + kept; at < end; at++) {
            if (*at != '\n')
                continue;
            *at = 0;
            if (parse(line, &reading->file))
                note(area, &reading->file, generation);
            line = at + 1;
        }
        for (kept = 0; line < end;)
            ((volatile char *)text)[kept++] = *line++;
    }
    PL_SYSCALL(close, fd);
    return any;
}

static void read_mappings(struct pl_counts_area *area, uint64_t generation)
{
    struct reading *reading = pl_kernel_map(sizeof(*reading), 0);
    if (!reading)
        return;
    /* The first is empty once the first thread has ended, and emulators imitate only that one. */
    if (!read_lines(area, "/proc/self/maps", reading, generation))
        read_lines(area, "/proc/thread-self/maps", reading, generation);
    PL_SYSCALL(munmap, reading, sizeof(*reading));
}

/* Of those that have held the address, the last seen; or NULL. */
static const struct range *find_range(uint64_t proc_addr)
{
    const struct range *best = NULL, *end = ranges + pl_counts_in_use(&range_count, RANGE_LIMIT);
    for (const struct range *range = ranges; range < end; range++) {
        if (range->generation && proc_addr - range->start < range->size &&
            (!best || range->generation >= best->generation))
            best = range;
    }
    return best;
}

uint64_t pl_places_find(struct pl_counts_area *area, uint64_t proc_addr, uint64_t generation)
{
    const struct range *range = find_range(proc_addr);
    if (!range || range->generation < generation) {
        read_mappings(area, generation);
        range = find_range(proc_addr);
    }
    if (!range || !range->file_plus_one)
        return 0;
    return range->file_plus_one << PL_COUNTS_OFFSET_BITS | (proc_addr - range->start);
}
