/* Linked into a program with one thread, this makes up for two things in qemu-user that would defeat the signal engine.
 */
#include <link.h>
#include <sys/mman.h>
#include <sys/personality.h>

#include "../../preload/handler.h"
#include "../../preload/kernel.h"

static struct pl_kernel_action libraries;
static int timer_id;

/* A program gets its own ids for timers, but the host's in their signals. */
static void translate(int number, siginfo_t *info, void *context)
{
    info->si_timerid = timer_id;
    libraries.handler(number, info, context);
}

/* To the host, and so to the recorder, the program's code is only data. */
static int show_code(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        uint64_t start = file->dlpi_addr + part->p_vaddr, lead = start % PL_PAGE_SIZE;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            mprotect((void *)(start - lead), lead + part->p_memsz, PROT_READ | PROT_EXEC);
    }
    return 0;
}

__attribute__((constructor)) static void intervene(void)
{
    int before = personality(READ_IMPLIES_EXEC);
    dl_iterate_phdr(show_code, NULL);
    personality((unsigned long)before);

    PL_SYSCALL(timer_create, CLOCK_MONOTONIC, NULL, &timer_id);
    timer_id--; /* The library's was made just before. */
    PL_SYSCALL(rt_sigaction, PL_OUR_SIGNAL, NULL, &libraries, sizeof(libraries.mask));
    struct pl_kernel_action ours = libraries;
    ours.handler = translate;
    PL_SYSCALL(rt_sigaction, PL_OUR_SIGNAL, &ours, NULL, sizeof(ours.mask));
}
