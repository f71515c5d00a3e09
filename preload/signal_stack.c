#include "signal_stack.h"

#include <errno.h>
#include <sys/mman.h>

#include "kernel.h"
#include "next.h"

enum {
    /* The program's SA_ONSTACK handlers run here too, if it has set no stack. Only pages in use cost memory. */
    STACK_SIZE = 256 << 10,
    /* A smaller stack may not hold our frame on top of one of the program's. Ours then serves in its place. */
    LEAST_SAFE_SIZE = 16 << 10,
};

static __thread stack_t ours;
static __thread stack_t theirs; /* What the program believes is set, while ours is. */

static void *map_stack(void)
{
    char *guard = pl_kernel_map(PL_LARGEST_PAGE_SIZE + STACK_SIZE, MAP_STACK | MAP_NORESERVE);
    if (!guard)
        return NULL;
    PL_SYSCALL(mprotect, guard, PL_LARGEST_PAGE_SIZE, PROT_NONE);
    return guard + PL_LARGEST_PAGE_SIZE;
}

bool pl_signal_stack_install(void **memory)
{
    if (!*memory && !(*memory = map_stack()))
        return false;
    ours = (stack_t){.ss_sp = *memory, .ss_size = STACK_SIZE};
    PL_SYSCALL(sigaltstack, NULL, &theirs);
    return theirs.ss_size >= LEAST_SAFE_SIZE || !PL_SYSCALL(sigaltstack, &ours);
}

bool pl_signal_stack_remove(void)
{
    stack_t now = {0};
    PL_SYSCALL(sigaltstack, NULL, &now);
    if (ours.ss_sp && now.ss_sp == ours.ss_sp && PL_SYSCALL(sigaltstack, &theirs))
        return false;
    ours.ss_sp = NULL;
    return true;
}

/* Those who find a stack set take it for their own: AddressSanitizer would unmap it. */
PL_EXPORT int sigaltstack(const stack_t *ss, stack_t *oss)
{
    bool ours_serves = ss && ours.ss_sp &&
                       (ss->ss_flags == SS_DISABLE ||
                        (!ss->ss_flags && ss->ss_size >= PL_LEAST_SIGNAL_STACK_SIZE && ss->ss_size < LEAST_SAFE_SIZE));
    stack_t before = {0};
    long result = PL_SYSCALL(sigaltstack, ours_serves ? &ours : ss, &before);
    if (result) {
        errno = (int)-result;
        return -1;
    }
    if (ours.ss_sp && before.ss_sp == ours.ss_sp)
        before = (stack_t){theirs.ss_sp, theirs.ss_size ? before.ss_flags : SS_DISABLE, theirs.ss_size};
    if (ours_serves)
        theirs = ss->ss_flags ? (stack_t){.ss_flags = SS_DISABLE} : *ss;
    if (oss)
        *oss = before;
    return 0;
}
