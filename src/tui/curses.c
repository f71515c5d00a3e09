#include "tui/curses.h"

#include <dlfcn.h>

static void *find(void *library, const char *name, const char **missing)
{
    void *symbol = dlsym(library, name);
    *missing = symbol ? *missing : name;
    return symbol;
}

struct pl_error *pl_curses_load(struct pl_curses *out)
{
    PL_AUTO_FREE char *file = pl_sprintf("libncursesw.so.%d", NCURSES_VERSION_MAJOR);
    void *library = dlopen(file, RTLD_NOW);
    if (!library)
        return pl_error_new(PL_ERR_UNSUPPORTED, "ncurses can't be loaded (%s); install libncursesw%d, or ncurses",
                            dlerror(), NCURSES_VERSION_MAJOR);
    const char *missing = NULL;
#define FIND(name) out->name = find(library, #name, &missing);
    PL_CURSES_FUNCTIONS(FIND)
    out->window = find(library, "stdscr", &missing);
    return missing ? pl_error_new(PL_ERR_UNSUPPORTED, "%s lacks %s; install a full build of ncurses", file, missing)
                   : NULL;
}
