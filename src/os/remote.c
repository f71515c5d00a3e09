#include "os/remote.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

static bool has_usual_privileges(pid_t pid)
{
    PL_AUTO_CLOSE int fd = pl_proc_open(pid, "auxv");
    for (Elf64_auxv_t entry; read(fd, &entry, sizeof(entry)) == sizeof(entry);) {
        if (entry.a_type == AT_SECURE)
            return !entry.a_un.a_val;
    }
    return false;
}

int pl_remote_open_memory(pid_t pid)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/mem", pid);
    PL_AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    /* In this order, the answer is about the descriptor's program, unless that is gone. */
    return fd >= 0 && has_usual_privileges(pid) ? pl_move_fd(&fd) : -1;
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
