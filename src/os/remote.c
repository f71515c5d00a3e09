#include "os/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/proc.h"

static size_t read_memory(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    pid_t tid = *(const pid_t *)self;
    struct iovec ours = {into, size}, theirs = {(void *)proc_addr, size};
    ssize_t got = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);
    if (got < 0 && (errno == EPERM || errno == ENOSYS)) { /* Some sandboxes refuse only this call. */
        PL_AUTO_CLOSE int fd = pl_proc_open(tid, "mem");
        got = pread(fd, into, size, (off_t)proc_addr);
    }
    return (size_t)PL_MAX(got, 0);
}

static size_t read_blocks(const void *self, const uint64_t *proc_addrs, size_t count, size_t size, void *into)
{
    struct iovec theirs[UIO_MAXIOV];
    count = PL_MIN(count, PL_COUNT(theirs));
    for (size_t i = 0; i < count; i++)
        theirs[i] = (struct iovec){(void *)proc_addrs[i], size};
    ssize_t got = process_vm_readv(*(const pid_t *)self, &(struct iovec){into, count * size}, 1, theirs, count, 0);
    return (size_t)PL_MAX(got, 0) / size;
}

struct pl_memory pl_remote_memory(const pid_t *tid)
{
    return (struct pl_memory){read_memory, tid, read_blocks};
}

static size_t read_process(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    const struct pl_remote_process *process = self;
    errno = 0;
    size_t got = read_memory(&process->pid, proc_addr, into, size);
    return got || errno == EFAULT ? got : read_memory(&process->other_tid, proc_addr, into, size);
}

static size_t read_process_blocks(const void *self, const uint64_t *proc_addrs, size_t count, size_t size, void *into)
{
    const struct pl_remote_process *process = self;
    errno = 0;
    size_t got = read_blocks(&process->pid, proc_addrs, count, size, into);
    return errno == ESRCH ? read_blocks(&process->other_tid, proc_addrs, count, size, into) : got;
}

struct pl_memory pl_remote_process_memory(const struct pl_remote_process *process)
{
    return (struct pl_memory){read_process, process, read_process_blocks};
}

bool pl_remote_write(pid_t tid, uint64_t proc_addr, struct pl_bytes bytes)
{
    struct iovec ours = {(void *)bytes.data, bytes.size}, theirs = {(void *)proc_addr, bytes.size};
    return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)bytes.size;
}

static bool same_file(const char *path, const char *other)
{
    struct stat a, b;
    return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int pl_remote_open_root(pid_t tid)
{
    char root[48], mounts[48];
    snprintf(root, sizeof(root), "/proc/%d/root", tid);
    snprintf(mounts, sizeof(mounts), "/proc/%d/ns/mnt", tid);
    if (same_file(root, "/") && same_file(mounts, "/proc/self/ns/mnt"))
        return -1;
    return open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int locate(int root, const char *path)
{
    if (root < 0)
        return open(path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = openat(root, path + strspn(path, "/"), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd;
}

int pl_remote_open_file(int root, const char *path)
{
    /* Merely opening a device or a pipe can block, or have effects. */
    PL_AUTO_CLOSE int place = locate(root, path);
    struct stat status;
    if (place < 0 || fstat(place, &status) || !S_ISREG(status.st_mode))
        return -1;
    char link[48];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int pl_remote_open_mapped(pid_t tid, const struct pl_mapping *mapping, enum pl_file_route route)
{
    char link[96];
    switch (route) {
    case PL_ROUTE_MAPPING:
        snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
        return pl_remote_open_file(-1, link);
    case PL_ROUTE_THEIR_PATH: {
        PL_AUTO_CLOSE int root = pl_remote_open_root(tid);
        return pl_remote_open_file(root, mapping->path);
    }
    case PL_ROUTE_PROGRAM:
        snprintf(link, sizeof(link), "/proc/%d/exe", tid);
        return pl_remote_open_file(-1, link);
    default:
        return pl_remote_open_file(-1, mapping->path);
    }
}

uint64_t pl_remote_file_base(pid_t tid, const struct pl_mapping *mapping)
{
    /* Linkers leave gaps between segments that their files don't have, so the header may lie a little lower
     * than the offset suggests. */
    enum {
        SEARCH_PAGES = 1024
    };
    uint64_t page_size = (uint64_t)getpagesize(), base = mapping->start - mapping->file_offset;
    for (int i = 0; i < SEARCH_PAGES && base; i++, base -= page_size) {
        char magic[4];
        if (read_memory(&tid, base, magic, sizeof(magic)) == sizeof(magic) && !memcmp(magic, "\177ELF", 4))
            return base;
    }
    return 0;
}

int pl_file_from_bytes(struct pl_bytes contents)
{
    PL_AUTO_CLOSE int fd = memfd_create("plateau", MFD_CLOEXEC);
    return fd >= 0 && pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size ? pl_move_fd(&fd) : -1;
}
