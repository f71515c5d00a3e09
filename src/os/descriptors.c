#include "os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/proc.h"

/* From the kernel's list of devices. */
enum {
    MAJOR_MEMORY = 1,
    MINOR_ZERO = 5,
    MINOR_URANDOM = 9,
    MAJOR_TTY = 4,
    MAJOR_TTY_AUX = 5,
    MAJOR_PTY = 136
};

enum pl_descriptor_kind pl_descriptor_kind(pid_t tid, int fd)
{
    char link[64], protocol[32] = "";
    struct stat status;
    snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, fd);
    if (stat(link, &status))
        return PL_DESCRIPTOR_OTHER;
    unsigned device = S_ISCHR(status.st_mode) ? major(status.st_rdev) : 0;
    if (device == MAJOR_MEMORY && minor(status.st_rdev) >= MINOR_ZERO && minor(status.st_rdev) <= MINOR_URANDOM)
        return PL_DESCRIPTOR_ENDLESS;
    if (S_ISSOCK(status.st_mode))
        getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    bool is_stream = S_ISFIFO(status.st_mode) || strstr(protocol, "TCP") || strstr(protocol, "STREAM") ||
                     device == MAJOR_TTY || device == MAJOR_TTY_AUX || device == MAJOR_PTY;
    return is_stream ? PL_DESCRIPTOR_STREAM : PL_DESCRIPTOR_OTHER;
}

static bool read_info(pid_t tid, int fd, struct pl_buffer *info)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    return pl_proc_read(tid, name, info);
}

bool pl_descriptor_blocks(pid_t tid, int fd)
{
    PL_AUTO_BUFFER info = {0};
    const char *flags = read_info(tid, fd, &info) ? pl_proc_field(&info, "flags") : NULL;
    return flags && !(strtoul(flags, NULL, 8) & O_NONBLOCK);
}

enum pl_descriptor_source pl_descriptor_source(pid_t tid, int fd)
{
    static const struct {
        const char *start;
        enum pl_descriptor_source source;
    } names[] = {
        {"socket:", PL_SOURCE_SOCKET},
        {"pipe:", PL_SOURCE_PIPE},
        {"/dev/pts/", PL_SOURCE_PIPE},
        {"/dev/ptmx", PL_SOURCE_PIPE},
        {"/dev/tty", PL_SOURCE_PIPE},
        {"anon_inode:[eventfd]", PL_SOURCE_PIPE},
        {"anon_inode:[timerfd]", PL_SOURCE_TIMER},
        {"anon_inode:[pidfd]", PL_SOURCE_PROCESS},
    };
    char link[64], name[32] = "";
    snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, fd);
    if (readlink(link, name, sizeof(name) - 1) < 0)
        return PL_SOURCE_OTHER;
    for (size_t i = 0; i < PL_COUNT(names); i++) {
        if (!strncmp(name, names[i].start, strlen(names[i].start)))
            return names[i].source;
    }
    struct statx status;
    if (*name != '/' || statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status) || S_ISCHR(status.stx_mode))
        return PL_SOURCE_OTHER;
    return S_ISFIFO(status.stx_mode) ? PL_SOURCE_PIPE : PL_SOURCE_FILE;
}

bool pl_descriptor_epoll_members(pid_t tid, int fd, pl_ids *members)
{
    PL_AUTO_BUFFER info = {0};
    if (!read_info(tid, fd, &info))
        return false;
    for (const char *at = pl_buffer_text(&info); (at = strstr(at, "\ntfd:"));) {
        at += strlen("\ntfd:");
        PL_VEC_PUSH(members, (uint32_t)strtoul(at, NULL, 10));
    }
    return true;
}

int pl_descriptor_of_process(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

uint64_t pl_descriptor_timeout_ns(pid_t pid, int fd, int option)
{
    PL_AUTO_CLOSE int process = pl_descriptor_of_process(pid);
    PL_AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    struct timeval time = {0};
    socklen_t size = sizeof(time);
    getsockopt(copy, SOL_SOCKET, option, &time, &size);
    uint64_t timeout_ns = (uint64_t)time.tv_sec * PL_SECOND + (uint64_t)time.tv_usec * PL_US;
    return timeout_ns ? timeout_ns : PL_NEVER;
}

bool pl_descriptors_are_short(void)
{
    int spare[4];
    size_t count = 0;
    while (count < PL_COUNT(spare) && (spare[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    bool are_short = count < PL_COUNT(spare) && errno == EMFILE;
    while (count)
        close(spare[--count]);
    return are_short;
}

void pl_descriptors_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
