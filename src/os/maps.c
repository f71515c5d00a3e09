#include "os/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/proc.h"

/* PROCMAP_QUERY of Linux 6.11, which older headers lack. */
struct map_query {
    uint64_t size, flags, address;
    uint64_t start, end, protection, page_size, file_offset, inode;
    uint32_t device_major, device_minor, name_size, build_id_size;
    uint64_t name_address, build_id_address;
};
#define MAP_QUERY _IOWR('f', 17, struct map_query)
enum {
    QUERY_EXECUTABLE = 4
};

void pl_maps_trim_deleted(char *path)
{
    struct pl_bytes text = pl_bytes_text(path), mark = PL_LITERAL(" (deleted)");
    if (pl_bytes_ends_with(text, mark))
        path[text.size - mark.size] = 0;
}

/* Reads a number and the separator after it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t value = strtoull(*at, at, base);
    *at += **at != 0;
    return value;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_line(char *at, struct pl_mapping *mapping)
{
    mapping->start = take_number(&at, 16);
    mapping->end = take_number(&at, 16);
    if (strnlen(at, 5) < 5 || at[2] != 'x' || mapping->end <= mapping->start)
        return false;
    at += 5;
    mapping->file_offset = take_number(&at, 16);
    unsigned major = (unsigned)take_number(&at, 16);
    mapping->device = makedev(major, (unsigned)take_number(&at, 16));
    mapping->inode = take_number(&at, 10);
    at += strspn(at, " ");
    pl_maps_trim_deleted(at);
    mapping->path = at;
    return true;
}

void pl_maps_parse(char *text, pl_mapping_visitor *visit, void *self)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        struct pl_mapping mapping = {0};
        if (parse_line(line, &mapping))
            visit(self, &mapping);
    }
}

bool pl_maps_read(pid_t tid, pl_mapping_visitor *visit, void *self)
{
    PL_AUTO_BUFFER text = {0};
    if (!pl_proc_read(tid, "maps", &text) || !text.size)
        return false;
    pl_maps_parse(pl_buffer_text(&text), visit, self);
    return true;
}

struct pl_mapping_mark pl_mapping_mark_of(const struct pl_mapping *mapping)
{
    return (struct pl_mapping_mark){mapping->start, mapping->end, mapping->file_offset, mapping->inode,
                                    pl_hash_bytes(pl_bytes_text(mapping->path))};
}

void pl_maps_probe_reset(struct pl_maps_probe *probe)
{
    if (probe->opened)
        pl_close_cleanup(&probe->fd);
    *probe = (struct pl_maps_probe){0};
}

/* For older kernels: a file's mapping has a link named after its bounds. */
static bool link_confirms(pid_t tid, const struct pl_mapping_mark *mark)
{
    char link[96], path[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mark->start, mark->end);
    ssize_t size = readlink(link, path, sizeof(path) - 1);
    if (size < 0)
        return !mark->inode;
    path[size] = 0;
    pl_maps_trim_deleted(path);
    return pl_hash_bytes(pl_bytes_text(path)) == mark->path_hash;
}

bool pl_maps_probe_confirms(struct pl_maps_probe *probe, pid_t tid, uint64_t proc_addr,
                            const struct pl_mapping_mark *mark)
{
    if (!probe->opened)
        *probe = (struct pl_maps_probe){pl_proc_open(tid, "maps"), .opened = true, .can_query = true};
    if (probe->can_query) {
        struct map_query query = {.size = sizeof(query), .flags = QUERY_EXECUTABLE, .address = proc_addr};
        if (!ioctl(probe->fd, MAP_QUERY, &query))
            return mark && query.inode == mark->inode &&
                   (!query.inode || query.start - query.file_offset == mark->start - mark->file_offset);
        if (errno == ENOENT)
            return !mark;
        probe->can_query = false;
    }
    return mark && link_confirms(tid, mark);
}
