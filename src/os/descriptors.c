#include "os/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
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

bool pl_descriptor_blocks(pid_t tid, int fd)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    PL_AUTO_BUFFER info = {0};
    const char *flags = pl_proc_read(tid, name, &info) ? pl_proc_field(&info, "flags") : NULL;
    return flags && !(strtoul(flags, NULL, 8) & O_NONBLOCK);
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

void pl_descriptors_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
