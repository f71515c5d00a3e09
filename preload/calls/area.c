#include "area.h"

#include <sys/mman.h>
#include <unistd.h>

#include "../kernel.h"
#include "text.h"

static _Atomic uint64_t segment, token;
static struct pl_counts_area *_Atomic area;
static atomic_bool is_out_of_reach;

/* The loader runs IFUNCs' resolvers while it relocates, perhaps before our turn. */
static bool has_environment(void)
{
    static const void *volatile self = (const void *)&self;
    return self == &self && environ;
}

void pl_area_read_environment(void)
{
    for (char **entry = environ; entry && *entry && !token; entry++) {
        const char *text = pl_skip_start(*entry, PL_COUNTS_VARIABLE "=");
        if (!text)
            continue;
        segment = pl_take_number(&text, 16);
        token = pl_take_number(&text, 16);
    }
}

struct pl_counts_area *pl_area_attach(void)
{
    if (area || is_out_of_reach || (!token && !has_environment()))
        return area;
    pl_area_read_environment();
    long address = token ? PL_SYSCALL(shmat, segment) : -1;
    struct pl_counts_area *mapped = (struct pl_counts_area *)address, *none = NULL;
    if (address >= 0 && mapped->token == token && atomic_compare_exchange_strong(&area, &none, mapped)) {
        PL_SYSCALL(madvise, address, sizeof(*mapped), MADV_DONTDUMP);
        return mapped;
    }
    if (address >= 0)
        PL_SYSCALL(shmdt, address);
    is_out_of_reach = true;
    return area;
}
