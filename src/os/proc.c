#include "os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

int pl_proc_open(pid_t tid, const char *name)
{
    char path[96];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool pl_proc_read_rest(int fd, struct pl_buffer *out)
{
    enum {
        BLOCK_SIZE = 16 << 10
    };
    out->size = 0;
    ssize_t size = -1;
    while (fd >= 0 && (size = TEMP_FAILURE_RETRY(read(fd, pl_buffer_room(out, BLOCK_SIZE), BLOCK_SIZE))) > 0)
        out->size += (size_t)size;
    return !size;
}

bool pl_proc_read_path(const char *path, struct pl_buffer *out)
{
    PL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return pl_proc_read_rest(fd, out);
}

bool pl_proc_read(pid_t tid, const char *name, struct pl_buffer *out)
{
    PL_AUTO_CLOSE int fd = pl_proc_open(tid, name);
    return pl_proc_read_rest(fd, out);
}

long pl_proc_setting(const char *name, long fallback)
{
    PL_AUTO_FREE char *path = pl_sprintf("/proc/sys/kernel/%s", name);
    PL_AUTO_BUFFER text = {0};
    return pl_proc_read_path(path, &text) ? strtol(pl_buffer_text(&text), NULL, 10) : fallback;
}

const char *pl_proc_field(struct pl_buffer *status, const char *field)
{
    char label[48];
    int size = snprintf(label, sizeof(label), "\n%s:\t", field);
    const char *at = strstr(pl_buffer_text(status), label);
    return at ? at + size : NULL;
}

const char *pl_proc_status_text(pid_t tid, const char *field, struct pl_buffer *status)
{
    return pl_proc_read(tid, "status", status) ? pl_proc_field(status, field) : NULL;
}

long pl_proc_status(pid_t tid, const char *field)
{
    PL_AUTO_BUFFER status = {0};
    const char *value = pl_proc_status_text(tid, field, &status);
    return value ? strtol(value, NULL, 10) : -1;
}

bool pl_proc_catches(pid_t tid, int signal)
{
    PL_AUTO_BUFFER status = {0};
    const char *caught = pl_proc_status_text(tid, "SigCgt", &status);
    return caught && strtoull(caught, NULL, 16) >> (signal - 1) & 1;
}

char pl_proc_state(pid_t tid)
{
    PL_AUTO_BUFFER status = {0};
    const char *state = pl_proc_status_text(tid, "State", &status);
    return *(state ? state : "X");
}

bool pl_proc_is_thread_alive(pid_t tid)
{
    return !strchr("ZX", pl_proc_state(tid));
}

bool pl_proc_is_alive(pid_t pid)
{
    /* The first thread stays as a zombie until the others end, or until one of them runs exec and takes its place. */
    return pl_proc_is_thread_alive(pid) || pl_proc_status(pid, "Threads") > 1 || pl_proc_is_thread_alive(pid);
}

pid_t pl_proc_inner_id(pid_t tid)
{
    PL_AUTO_BUFFER status = {0};
    const char *ids = pl_proc_status_text(tid, "NSpid", &status);
    const char *last = ids ? memrchr(ids - 1, '\t', strcspn(ids, "\n") + 1) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : tid;
}

uint64_t pl_proc_stat_field(const char *stat, unsigned number)
{
    const char *at = strrchr(stat, ')'); /* The name is the second, and may hold anything. */
    for (unsigned i = 2; at && i < number; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t pl_proc_ticks_ns(uint64_t ticks)
{
    return ticks * (PL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t pl_proc_auxiliary(pid_t pid, uint64_t type)
{
    PL_AUTO_BUFFER vector = {0};
    pl_proc_read(pid, "auxv", &vector);
    for (size_t at = 0; at < vector.size; at += 16) {
        if (pl_bytes_uint_at(pl_buffer_bytes(&vector), at, 8) == type)
            return pl_bytes_uint_at(pl_buffer_bytes(&vector), at + 8, 8);
    }
    return 0;
}

uint64_t pl_proc_start_unix_ns(pid_t pid)
{
    enum {
        START_TICKS = 22
    };
    PL_AUTO_BUFFER stat = {0};
    if (!pl_proc_read(pid, "stat", &stat))
        return 0;
    uint64_t since_boot_ns = pl_proc_ticks_ns(pl_proc_stat_field(pl_buffer_text(&stat), START_TICKS));
    return pl_clock_ns(CLOCK_REALTIME) - pl_excess(pl_clock_ns(CLOCK_BOOTTIME), since_boot_ns);
}

bool pl_proc_thread_name(pid_t tid, char name[PL_THREAD_NAME_SIZE])
{
    PL_AUTO_CLOSE int fd = pl_proc_open(tid, "comm");
    ssize_t size = fd < 0 ? -1 : read(fd, name, PL_THREAD_NAME_SIZE);
    if (size > 0)
        name[size - 1] = 0; /* The newline. */
    return size > 0;
}

char *pl_proc_command_line(pid_t pid)
{
    PL_AUTO_BUFFER text = {0};
    pl_proc_read(pid, "cmdline", &text);
    while (text.size && !text.data[text.size - 1])
        text.size--;
    for (size_t i = 0; i < text.size; i++)
        text.data[i] = text.data[i] ? text.data[i] : ' ';
    return pl_strdup(pl_buffer_text(&text));
}

/* The first namespace of each kind has a fixed inode: see the kernel's proc_ns.h. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

static bool is_other_namespace(const char *path, ino_t first)
{
    struct stat status;
    return !stat(path, &status) && status.st_ino != first;
}

bool pl_proc_in_pid_namespace(void)
{
    return is_other_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

bool pl_proc_in_user_namespace(void)
{
    return is_other_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE);
}

static void list_numbers(const char *path, pl_ids *numbers)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long number = strtol(entry->d_name, NULL, 10);
        if (number > 0)
            PL_VEC_PUSH(numbers, (uint32_t)number);
    }
    closedir(folder);
}

void pl_proc_threads(pid_t pid, pl_ids *tids)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    list_numbers(path, tids);
}

void pl_proc_all_threads(pl_ids *tids)
{
    PL_AUTO_IDS pids = {0};
    list_numbers("/proc", &pids);
    for (size_t i = 0; i < pids.count; i++)
        pl_proc_threads((pid_t)pids.items[i], tids);
}

void pl_proc_family(pid_t pid, pl_ids *pids)
{
    /* The `children` files are optional, so ask every process for its parent. */
    PL_AUTO_IDS all = {0};
    PL_AUTO_IDS parents = {0};
    list_numbers("/proc", &all);
    for (size_t i = 0; i < all.count; i++) {
        pid_t other = (pid_t)all.items[i];
        PL_VEC_PUSH(&parents, other == getpid() || other == pid ? 0 : (uint32_t)pl_proc_status(other, "PPid"));
    }
    for (size_t next = PL_VEC_PUSH(pids, (uint32_t)pid); next < pids->count; next++) {
        for (size_t i = 0; i < all.count; i++) {
            if (parents.items[i] == pids->items[next])
                PL_VEC_PUSH(pids, all.items[i]);
        }
    }
}
