#include "capture/attach.h"

#include <errno.h>

#include "base/table.h"
#include "os/proc.h"

/* A program that makes threads faster than we list them would keep us here; its new ones are followed anyway. */
enum {
    PASS_LIMIT = 8
};

struct attachment {
    const struct pl_engine_options *options;
    int (*take)(void *self, struct pl_thread_id thread);
    void *self;
    PL_TABLE(uint32_t) seen;
    size_t taken;
};

static int take_process(struct attachment *attachment, pid_t pid)
{
    const struct pl_sink *sink = attachment->options->sink;
    PL_AUTO_IDS tids = {0};
    pl_proc_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        size_t seen_before = attachment->seen.count;
        if (PL_TABLE_INTERN(&attachment->seen, tids.items[i]) < seen_before)
            continue;
        struct pl_thread_id thread = {pid, (pid_t)tids.items[i]};
        int number = attachment->take(attachment->self, thread);
        if (number && number != ESRCH && pl_proc_is_thread_alive(thread.tid))
            return number;
        if (!number) {
            attachment->taken++;
            sink->created(sink->self, thread, (struct pl_thread_id){0});
        }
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
    size_t taken_before = SIZE_MAX;
    for (int pass = 0; pass < PASS_LIMIT && !number && attachment.taken != taken_before; pass++) {
        taken_before = attachment.taken;
        number = take_family(&attachment);
    }
    PL_TABLE_FINI(&attachment.seen);
    return number || attachment.taken ? number : ESRCH;
}
