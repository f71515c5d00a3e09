#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/clock.h"

#define LIBRARY "libdebuginfod.so.1"

struct pl_debuginfod {
    const struct pl_log *log;
    const atomic_bool *cancel;
    bool tried;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_end) *end;

    const char *fetching; /* Until the user has been told. */
    uint64_t tell_at_ns;
};

/* The library's callback takes no argument of ours. */
static _Thread_local struct pl_debuginfod *current;

struct pl_debuginfod *pl_debuginfod_new(const struct pl_log *log, const atomic_bool *cancel)
{
    struct pl_debuginfod *debuginfod = PL_NEW(struct pl_debuginfod);
    debuginfod->log = log;
    debuginfod->cancel = cancel;
    return debuginfod;
}

void pl_debuginfod_free(struct pl_debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        debuginfod->end(debuginfod->client);
    free(debuginfod);
}

static int on_progress(debuginfod_client *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    if (current->fetching && pl_now_ns() > current->tell_at_ns)
        pl_log(current->log, PL_LOG_NOTE, "downloading debug information for %s; unset DEBUGINFOD_URLS to skip this",
               PL_MOVE(current->fetching));
    return *current->cancel;
}

static void load(struct pl_debuginfod *debuginfod)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return;
    void *library = dlopen(LIBRARY, RTLD_NOW); /* Never unloaded: libcurl doesn't take that well. */
    if (!library) {
        pl_log(debuginfod->log, PL_LOG_WARNING,
               "DEBUGINFOD_URLS is set, but " LIBRARY " isn't installed, so nothing is downloaded");
        return;
    }
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    __typeof__(debuginfod_set_progressfn) *set_progress = dlsym(library, "debuginfod_set_progressfn");
    debuginfod->find = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->end = dlsym(library, "debuginfod_end");
    if (begin && set_progress && debuginfod->find && debuginfod->end && (debuginfod->client = begin()))
        set_progress(debuginfod->client, on_progress);
}

int pl_debuginfod_fetch(struct pl_debuginfod *debuginfod, struct pl_bytes build_id, const char *name)
{
    if (!debuginfod->tried)
        load(debuginfod);
    debuginfod->tried = true;
    if (!debuginfod->client || *debuginfod->cancel)
        return -1;
    current = debuginfod;
    debuginfod->fetching = name;
    debuginfod->tell_at_ns = pl_now_ns() + PL_SECOND;
    int fd = debuginfod->find(debuginfod->client, build_id.data, (int)build_id.size, NULL);
    return fd < 0 ? -1 : fd;
}
