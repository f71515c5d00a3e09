/* A process's beginning. */
#include "start.h"

#include <errno.h>

#include "channel.h"
#include "environment.h"
#include "go.h"
#include "guarded_calls.h"
#include "handler.h"
#include "mappings.h"
#include "next.h"
#include "timers.h"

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

static void after_fork(void)
{
    pl_go_stop_searching();
    pl_timers_after_fork(pl_channel_open(true, introduce_child));
}

__attribute__((constructor)) void pl_start(void)
{
    static atomic_bool started;
    if (!environ || atomic_exchange(&started, true)) /* Without an environment, libc itself hasn't started. */
        return;
    int saved_errno = errno;
    pl_next_find_all();
    pl_guarded_calls_find_all();
    const char *invitation = pl_environment_init();
    if (invitation && pl_channel_accept(invitation) && pl_channel_open(false, introduce_program)) {
        pthread_atfork(NULL, NULL, after_fork);
        pl_handler_install();
        pl_timers_start();
        pl_go_start();
    }
    errno = saved_errno;
}
