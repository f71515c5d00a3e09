#include "go.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>

#include "channel.h"
#include "handler.h"
#include "kernel.h"
#include "timers.h"

enum {
    SEARCH_EVERY_NS = 8000000 /* Of the process's CPU time. */
};

static bool is_present;
static atomic_int search_timer = -1;
static atomic_flag searching;

static bool has_go_note(const char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) + sizeof("Go") <= size;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        if (!memcmp(note + 1, "Go", sizeof("Go")))
            return true;
        at += sizeof(*note) + (note->n_namesz + 3UL) / 4 * 4 + (note->n_descsz + 3UL) / 4 * 4;
    }
    return false;
}

static int inspect_program(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &program->dlpi_phdr[i];
        if (part->p_type == PT_NOTE)
            is_present |= has_go_note((const char *)(program->dlpi_addr + part->p_vaddr), part->p_memsz);
    }
    return 1; /* The program comes first. */
}

void pl_go_start(void)
{
    /* This timer's signal may go to a thread that waits. Go's runtime expects that of any signal; C doesn't. */
    int timer = -1;
    dl_iterate_phdr(inspect_program, NULL);
    if (is_present)
        pl_handler_start_timer(pl_cpu_clock(0, PL_CLOCK_PROCESS_TICKS), 0, PL_TIMER_OF_SEARCH, SEARCH_EVERY_NS, &timer);
    search_timer = timer;
}

void pl_go_stop_searching(void)
{
    int timer = atomic_exchange(&search_timer, -1);
    if (timer >= 0 && pl_channel_is_ours())
        PL_SYSCALL(timer_delete, timer);
}

bool pl_go_is_present(void)
{
    return is_present;
}

static void adopt_listed(const char *entries, long size)
{
    long pid = PL_SYSCALL(getpid);
    for (long at = 0; at < size;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        pid_t tid = 0;
        for (const char *digit = entry->d_name; *digit >= '0' && *digit <= '9'; digit++)
            tid = tid * 10 + (*digit - '0');
        if (tid && !PL_SYSCALL(tgkill, pid, tid, 0)) /* /proc may be another namespace's. */
            pl_timers_adopt(tid);
        at += entry->d_reclen;
    }
}

void pl_go_search(void)
{
    if (!pl_channel_is_open())
        pl_go_stop_searching();
    if (search_timer < 0 || atomic_flag_test_and_set(&searching))
        return;
    pl_timers_adopt((pid_t)PL_SYSCALL(gettid));
    long fd = PL_SYSCALL(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        static _Alignas(struct dirent64) char entries[4 << 10];
        for (long size; (size = PL_SYSCALL(getdents64, fd, entries, sizeof(entries))) > 0;)
            adopt_listed(entries, size);
        PL_SYSCALL(close, fd);
    }
    atomic_flag_clear(&searching);
}
