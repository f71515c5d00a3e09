#include "os/remote_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/proc.h"

static bool same_file(int folder, const char *path, const char *other)
{
    struct stat a, b;
    return !fstatat(folder, path, &a, AT_EMPTY_PATH) && !stat(other, &b) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool pl_remote_view_open(pid_t tid, struct pl_remote_view *out)
{
    char root[48], mounts[48];
    snprintf(root, sizeof(root), "/proc/%d/root", tid);
    snprintf(mounts, sizeof(mounts), "/proc/%d/ns/mnt", tid);
    bool is_ours = same_file(AT_FDCWD, root, "/") && same_file(AT_FDCWD, mounts, "/proc/self/ns/mnt");
    *out = (struct pl_remote_view){is_ours ? -1 : open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    /* One who has our id in an unknown root folder may be a container's root. */
    if (pl_user_of_thread(tid, &out->user) &&
        (is_ours || out->root_fd >= 0 || out->user.is_other || !pl_user_is_privileged()))
        return true;
    out->user = pl_user_stranger();
    return false;
}

bool pl_remote_view_is_of(const struct pl_remote_view *view, pid_t tid)
{
    struct pl_remote_view now;
    bool is_known = pl_remote_view_open(tid, &now);
    PL_AUTO_CLOSE int root = now.root_fd;
    char link[48];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", root);
    return is_known && now.user.uid == view->user.uid && now.user.is_other == view->user.is_other &&
           (root < 0 ? view->root_fd < 0 : same_file(view->root_fd, "", link));
}

struct pl_remote_view pl_remote_view_outside(const struct pl_remote_view *view)
{
    return (struct pl_remote_view){-1, view->root_fd >= 0 && !view->user.is_other ? pl_user_stranger() : view->user};
}

/* Without openat2(), the only way to stay below the root is to follow neither links nor "..". */
static int descend(int root, const char *path)
{
    PL_AUTO_FREE char *names = pl_strdup(path);
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (char *rest = names, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        PL_AUTO_CLOSE int folder = fd;
        fd = strcmp(name, "..") ? openat(folder, *name ? name : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    }
    return fd;
}

static int locate(const struct pl_remote_view *view, const char *path)
{
    if (!view)
        return open(path, O_PATH | O_CLOEXEC);
    int root = view->root_fd;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_NO_MAGICLINKS | (root < 0 ? 0 : RESOLVE_IN_ROOT)};
    int fd = (int)syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path, &how, sizeof(how));
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = root < 0 ? open(path, O_PATH | O_CLOEXEC) : descend(root, path);
    return fd;
}

/* These pass for regular, but say more to root, or to the process that they are about; and reading some has effects. */
static bool is_kernels(int fd)
{
    struct statfs system;
    return !fstatfs(fd, &system) && (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
                                     system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

struct opening {
    const struct pl_remote_view *view;
    const char *path;
    int fd;
};

static void open_regular(void *argument)
{
    struct opening *opening = argument;
    /* Merely opening a device or a pipe can block, or have effects. */
    PL_AUTO_CLOSE int place = locate(opening->view, opening->path);
    struct stat status;
    if (place < 0 || fstat(place, &status) || !S_ISREG(status.st_mode) || is_kernels(place))
        return;
    char link[48];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
    opening->fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int pl_remote_open_file(const struct pl_remote_view *view, const char *path)
{
    struct opening opening = {view, path, -1};
    if (!view || !view->user.is_other) {
        open_regular(&opening);
        return opening.fd;
    }
    struct stat status;
    if (pl_user_run_as(&view->user, open_regular, &opening) ||
        (!fstat(opening.fd, &status) && status.st_mode & S_IROTH))
        return opening.fd;

    /* The kernel couldn't judge for that user, and the file isn't everybody's. It may still be their own. */
    pl_close_cleanup(&opening.fd);
    open_regular(&opening);
    if (fstat(opening.fd, &status) || status.st_uid != view->user.uid)
        pl_close_cleanup(&opening.fd);
    return opening.fd;
}

int pl_remote_open_mapped(pid_t tid, const struct pl_remote_view *view, const struct pl_mapping *mapping,
                          enum pl_file_route route)
{
    char link[96];
    switch (route) {
    case PL_ROUTE_MAPPING:
        snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
        return pl_remote_open_file(NULL, link);
    case PL_ROUTE_THEIR_PATH:
        return pl_remote_open_file(view, mapping->path);
    case PL_ROUTE_PROGRAM:
        snprintf(link, sizeof(link), "/proc/%d/exe", tid);
        return pl_remote_open_file(NULL, link);
    default: {
        struct pl_remote_view outside = pl_remote_view_outside(view);
        return pl_remote_open_file(&outside, mapping->path);
    }
    }
}

int pl_file_from_bytes(struct pl_bytes contents)
{
    PL_AUTO_CLOSE int fd = memfd_create("plateau", MFD_CLOEXEC);
    return fd >= 0 && pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size ? pl_move_fd(&fd) : -1;
}
