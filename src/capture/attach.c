#include "capture/attach.h"

#include <errno.h>
#include <poll.h>

#include "base/table.h"
#include "os/descriptors.h"
#include "os/proc.h"

/* A program that makes threads faster than we list them would keep us here; its new ones are followed anyway. */
enum {
    PASS_LIMIT = 8,
    RETRY_LIMIT = 3,
    EXEC_WITHIN_MS = 2000
};

struct attachment {
    const struct pl_engine_options *options;
    int (*take)(void *self, struct pl_thread_id thread);
    void *self;
    PL_TABLE(uint32_t) seen;
    size_t taken;
    bool is_unsettled; /* The last pass took a thread, or missed one that may have another id now. */
};

/* While another thread runs exec, the first one's id leads to a dead thread, and a moment later to a living one. */
static int take_thread(struct attachment *attachment, struct pl_thread_id thread)
{
    int number = attachment->take(attachment->self, thread);
    for (int i = 0; number && thread.tid == thread.pid && i < RETRY_LIMIT && pl_proc_is_thread_alive(thread.tid); i++)
        number = attachment->take(attachment->self, thread);
    return number && !pl_proc_is_thread_alive(thread.tid) ? ESRCH : number;
}

static int take_process(struct attachment *attachment, pid_t pid)
{
    const struct pl_sink *sink = attachment->options->sink;
    PL_AUTO_IDS tids = {0};
    pl_proc_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        if (PL_TABLE_FIND(&attachment->seen, &tids.items[i], sizeof(*tids.items)) != PL_NO_ID)
            continue;
        struct pl_thread_id thread = {pid, (pid_t)tids.items[i]};
        int number = take_thread(attachment, thread);
        attachment->is_unsettled |= !number || (number == ESRCH && thread.tid != pid);
        if (number == ESRCH)
            continue;
        PL_TABLE_INTERN(&attachment->seen, tids.items[i]);
        if (number)
            return number;
        attachment->taken++;
        sink->created(sink->self, thread, (struct pl_thread_id){0});
    }
    return 0;
}

static int take_family(struct attachment *attachment)
{
    PL_AUTO_IDS pids = {0};
    pl_proc_family(attachment->options->pid, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        int number = take_process(attachment, (pid_t)pids.items[i]);
        if (number && !i)
            return number;
        if (number)
            pl_log(attachment->options->log, PL_LOG_WARNING, "leaving out child process %u: %s", pids.items[i],
                   strerror(number));
    }
    return 0;
}

int pl_attach_all(const struct pl_engine_options *options, int (*take)(void *self, struct pl_thread_id thread),
                  void *self)
{
    struct attachment attachment = {.options = options, .take = take, .self = self};
    int number = 0;
    /* In an exec there may be no thread to take for a moment. */
    for (int ms = 0; !number && !attachment.taken && ms < EXEC_WITHIN_MS && pl_proc_is_alive(options->pid); ms++) {
        poll(NULL, 0, ms > 0);
        number = take_process(&attachment, options->pid);
    }
    for (int pass = 0; pass < PASS_LIMIT && !number && attachment.is_unsettled; pass++) {
        attachment.is_unsettled = false;
        number = take_family(&attachment);
    }
    PL_TABLE_FINI(&attachment.seen);
    if (!number && pl_descriptors_are_short()) /* Threads that we couldn't look at have passed for ended. */
        return EMFILE;
    return number || attachment.taken ? number : ESRCH;
}
