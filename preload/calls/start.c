/* The functions of libc that this library stands in for, but for the entry stubs. */
#include <dlfcn.h>
#include <pthread.h>

#include "area.h"
#include "cache.h"
#include "lanes.h"

#define EXPORT __attribute__((visibility("default")))

static void after_fork(void)
{
    pl_lanes_note_process();
    pl_cache_after_fork();
}

__attribute__((constructor)) static void start(void)
{
    pl_area_read_environment();
    pl_lanes_note_process();
    pthread_atfork(NULL, NULL, after_fork);
}

EXPORT int dlclose(void *handle)
{
    int result = ((__typeof__(dlclose) *)dlsym(RTLD_NEXT, "dlclose"))(handle);
    pl_cache_after_unload();
    return result;
}

/* glibc's own start a SIGPROF timer and write gmon.out. Their arguments are of no use here. */
#define DO_NOTHING(name) \
    EXPORT void name(void); \
    void name(void) \
    { \
    }
DO_NOTHING(__monstartup)
DO_NOTHING(monstartup)
DO_NOTHING(moncontrol)
DO_NOTHING(_mcleanup)

EXPORT void __cyg_profile_func_exit(void *function, void *from);
void __cyg_profile_func_exit(void *function, void *from)
{
    (void)function, (void)from;
}
