/* Where the loader, a sanitizer and the end of the process call either library. */
#include "channel.h"
#include "mappings.h"
#include "next.h"
#include "start.h"

/* Every library calls this as it is loaded, if it is defined: it is meant for gprof. So we start ahead of other
 * libraries' constructors, and learn of dlopen() without replacing it, which would change whose search path it uses. */
PL_EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    pl_start();
    pl_mappings_check_libraries();
}

/* AddressSanitizer refuses to run unless it is the first library, but we replace nothing that it must see first.
 * The recorder sets ASAN_OPTIONS too: a program may have its own of these, and a script may set the variable. */
PL_EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

__attribute__((destructor)) static void note_exit(void)
{
    if (pl_channel_is_ours())
        pl_channel_note(PL_NOTE_EXITING);
}

PL_EXPORT void _exit(int status)
{
    note_exit();
    PL_NEXT(_exit)(status);
    __builtin_unreachable();
}
