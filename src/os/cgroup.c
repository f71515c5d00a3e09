#include "os/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/proc.h"

/* Whoever owns a cgroup can nest others in it without end. */
enum {
    DEPTH_LIMIT = 64
};

static int open_list(int folder)
{
    int fd = openat(folder, "cgroup.threads", O_RDONLY | O_CLOEXEC);
    return fd < 0 && errno == ENOENT ? openat(folder, "tasks", O_RDONLY | O_CLOEXEC) : fd;
}

static bool is_cgroup(const struct statfs *system)
{
    return system->f_type == CGROUP_SUPER_MAGIC || system->f_type == CGROUP2_SUPER_MAGIC;
}

struct pl_error *pl_cgroup_open(const char *path, int *out)
{
    static const char advice[] = "a cgroup is a folder under /sys/fs/cgroup, and /proc/PID/cgroup names a process's";
    PL_AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    if (folder < 0 || fstatfs(folder, &system)) {
        struct pl_error *err = pl_error_system(errno, "%s", path);
        return pl_error_advise(err, "%s", err->number == EACCES ? "run plateau as root" : advice);
    }
    if (!is_cgroup(&system))
        return pl_error_new(PL_ERR_UNSUPPORTED, "%s is not a cgroup; %s", path, advice);
    PL_AUTO_CLOSE int list = open_list(folder);
    if (list < 0)
        return pl_error_advise(pl_error_system(errno, "can't list the threads in %s", path), "run plateau as root");
    *out = pl_move_fd(&folder);
    return NULL;
}

bool pl_cgroup_is_removed(int folder)
{
    return faccessat(folder, "cgroup.procs", F_OK, 0) && (errno == ENOENT || errno == ENODEV);
}

static void list_own_threads(int list, pl_ids *tids)
{
    PL_AUTO_BUFFER text = {0};
    pl_proc_read_rest(list, &text);
    for (char *rest = pl_buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
        long tid = strtol(line, NULL, 10);
        if (tid > 0)
            PL_VEC_PUSH(tids, (uint32_t)tid);
    }
}

static size_t list_tree(int parent, const char *name, unsigned depth, pl_ids *tids)
{
    PL_AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    PL_AUTO_CLOSE int list = folder < 0 ? -1 : open_list(folder);
    if (list < 0) /* One that has just been removed held nothing. */
        return errno != ENOENT && errno != ENODEV;
    list_own_threads(list, tids);

    DIR *entries = depth < DEPTH_LIMIT ? fdopendir(folder) : NULL;
    if (!entries)
        return 1;
    pl_move_fd(&folder);
    size_t unread = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            unread += list_tree(dirfd(entries), entry->d_name, depth + 1, tids);
    }
    closedir(entries);
    return unread;
}

size_t pl_cgroup_threads(int folder, pl_ids *tids)
{
    return list_tree(folder, ".", 0, tids);
}

/* The first such mount that no other hides. Later ones tend to be parts of it. */
static char *find_mount(const char *type, const char *option)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return NULL;
    char *found = NULL, line[4096];
    struct statfs system;
    for (struct mntent mount; !found && getmntent_r(mounts, &mount, line, sizeof(line));) {
        if (!strcmp(mount.mnt_type, type) && (!option || hasmntopt(&mount, option)) &&
            !statfs(mount.mnt_dir, &system) && is_cgroup(&system))
            found = pl_strdup(mount.mnt_dir);
    }
    endmntent(mounts);
    return found;
}

bool pl_cgroup_is_mounted(void)
{
    PL_AUTO_FREE char *unified = find_mount("cgroup2", NULL);
    PL_AUTO_FREE char *legacy = find_mount("cgroup", NULL);
    return unified || legacy;
}

char *pl_cgroup_find_root(void)
{
    /* The perf_event controller belongs to version 2, unless version 1 has claimed it. */
    char *legacy = find_mount("cgroup", "perf_event");
    return legacy ? legacy : find_mount("cgroup2", NULL);
}
