/* A process's beginning. */
#include "start.h"

#include <errno.h>

#include "channel.h"
#include "environment.h"
#include "mappings.h"
#include "next.h"

/* Most children exec or end before their first sample, so their mappings can wait for it. */
static void introduce_child(void)
{
    pl_channel_note(PL_NOTE_STARTED);
    pl_mappings_changed();
}

/* These can't wait: the sooner the recorder opens the files, the surer it is to find them. */
static void introduce_program(void)
{
    pl_channel_note(PL_NOTE_STARTED);
    pl_mappings_check_libraries();
}

bool pl_start_child(void)
{
    return pl_channel_open(true, introduce_child);
}

__attribute__((constructor)) void pl_start(void)
{
    static atomic_bool started;
    if (!environ || atomic_exchange(&started, true)) /* Without an environment, libc itself hasn't started. */
        return;
    int saved_errno = errno;
    pl_next_find_all();
    pl_guest_find_functions();
    const char *invitation = pl_environment_init();
    bool is_heard = invitation && pl_channel_accept(invitation) && pl_channel_open(false, introduce_program);
    if (is_heard)
        pthread_atfork(NULL, NULL, pl_guest_after_fork);
    pl_guest_start(is_heard);
    errno = saved_errno;
}
