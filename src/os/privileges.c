#include "os/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "os/proc.h"

/* The number at `index` on a line of the status file. */
static uint64_t number_of(struct pl_buffer *status, const char *field, unsigned index, int base)
{
    char *at = (char *)pl_proc_field(status, field);
    uint64_t number = 0;
    for (unsigned i = 0; at && i <= index; i++)
        number = strtoull(at, &at, base);
    return number;
}

static uint64_t capabilities_of(const char *path)
{
    struct vfs_ns_cap_data granted = {0};
    getxattr(path, "security.capability", &granted, sizeof(granted));
    return granted.data[0].permitted | (uint64_t)granted.data[1].permitted << 32;
}

enum pl_privileges pl_privileges_of(pid_t pid)
{
    enum {
        EFFECTIVE = 1
    };
    PL_AUTO_FREE char *program = pl_sprintf("/proc/%d/exe", pid);
    struct stat file;
    if (stat(program, &file))
        return errno == EACCES && pl_proc_status(pid, "NoNewPrivs") < 1 ? PL_PRIVILEGES_HIDDEN : PL_PRIVILEGES_AS_USUAL;
    bool sets_user = file.st_mode & S_ISUID, sets_group = file.st_mode & S_ISGID && file.st_mode & S_IXGRP;
    uint64_t capabilities = capabilities_of(program);
    PL_AUTO_BUFFER status = {0};
    struct statvfs mount;
    if (!(sets_user || sets_group || capabilities) || !pl_proc_read(pid, "status", &status) ||
        number_of(&status, "NoNewPrivs", 0, 10) || statvfs(program, &mount) || mount.f_flag & ST_NOSUID)
        return PL_PRIVILEGES_AS_USUAL;
    bool lacks_any = (sets_user && number_of(&status, "Uid", EFFECTIVE, 10) != file.st_uid) ||
                     (sets_group && number_of(&status, "Gid", EFFECTIVE, 10) != file.st_gid) ||
                     capabilities & number_of(&status, "CapBnd", 0, 16) & ~number_of(&status, "CapPrm", 0, 16);
    return lacks_any ? PL_PRIVILEGES_WITHHELD : PL_PRIVILEGES_AS_USUAL;
}

bool pl_privileges_is_program(pid_t pid, const char *path)
{
    PL_AUTO_FREE char *program = pl_sprintf("/proc/%d/exe", pid);
    PL_AUTO_FREE char *named = pl_sprintf("/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
    struct stat runs, found;
    return !stat(program, &runs) && !stat(named, &found) && runs.st_dev == found.st_dev && runs.st_ino == found.st_ino;
}
