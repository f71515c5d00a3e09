/* The executable mappings of a process. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"

struct pl_mapping {
    uint64_t start, end; /* Addresses in the process. */
    uint64_t file_offset;
    uint64_t device, inode;   /* 0 if unknown, or if there is no file. */
    struct pl_bytes build_id; /* Empty if unknown. */
    const char *path;         /* Or a name such as "[vdso]", or "". Never ends in " (deleted)". */
};

/* The mapping is valid only during the call. */
typedef void pl_mapping_visitor(void *self, const struct pl_mapping *mapping);

/* Visits the executable mappings that thread `tid` sees. False if they can't be read. */
bool pl_maps_read(pid_t tid, pl_mapping_visitor *visit, void *self);
/* The same for the text of a maps file, which it cuts up. */
void pl_maps_parse(char *text, pl_mapping_visitor *visit, void *self);

/* Removes the mark that the kernel puts after the path of an unlinked file. */
void pl_maps_trim_deleted(char *path);

/* Enough to tell later whether a mapping is still there. */
struct pl_mapping_mark {
    uint64_t start, end, file_offset, inode, path_hash;
};

struct pl_mapping_mark pl_mapping_mark_of(const struct pl_mapping *mapping);

/* Asks about single addresses, far faster than reading the whole list. Valid until the process execs. */
struct pl_maps_probe {
    int fd;
    bool opened, can_query;
};

void pl_maps_probe_reset(struct pl_maps_probe *probe); /* A zeroed probe is ready, too. */

/* Whether `proc_addr` is still in the marked mapping; with a NULL `mark`, whether it is still in no executable
 * one. False also where the kernel can't say. */
bool pl_maps_probe_confirms(struct pl_maps_probe *probe, pid_t tid, uint64_t proc_addr,
                            const struct pl_mapping_mark *mark);
