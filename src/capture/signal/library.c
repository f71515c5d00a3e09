#include "capture/signal/library.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "capture/signal/program.h"

#define INSTALLED_FOLDER "../lib/plateau"

/* `user` is what would load the library. */
static struct pl_error *refuse(const char *program, const char *user, enum pl_obstacle *obstacle)
{
    char found[PL_PROGRAM_PATH_SIZE], culprit[PL_PROGRAM_PATH_SIZE];
    if (!pl_program_find(program, true, found))
        return NULL; /* Running it will say more. */
    memcpy(culprit, found, sizeof(found));
    *obstacle = pl_program_obstacle(culprit);
    if (!*obstacle)
        return NULL;
    return pl_error_new(PL_ERR_UNSUPPORTED, "%s%s %s, so %s can't load its library there",
                        strcmp(found, culprit) ? "its interpreter " : "", culprit, pl_obstacle_text(*obstacle), user);
}

struct pl_error *pl_library_check_program(const char *program)
{
    enum pl_obstacle obstacle = PL_OBSTACLE_NONE;
    struct pl_error *err = refuse(program, "the signal engine", &obstacle);
    return err ? pl_error_advise(err, "%sallow ptrace or perf_event_open for another engine",
                                 obstacle == PL_OBSTACLE_STATIC ? "link it dynamically, or " : "")
               : NULL;
}

struct pl_error *pl_library_check_for_mode(const char *program, const char *mode)
{
    enum pl_obstacle obstacle = PL_OBSTACLE_NONE;
    PL_AUTO_FREE char *user = pl_sprintf("--mode %s", mode);
    struct pl_error *err = refuse(program, user, &obstacle);
    return err ? pl_error_advise(err, obstacle == PL_OBSTACLE_PRIVILEGED
                                          ? "record a copy without that bit"
                                          : "link it dynamically with this machine's glibc")
               : NULL;
}

/* Beside us in the build tree, or under our prefix. The caller owns the result, which may be NULL. */
static char *find_library(const char *our_folder, const char *name)
{
    static const char *const places[] = {".", INSTALLED_FOLDER};
    for (size_t i = 0; i < PL_COUNT(places); i++) {
        PL_AUTO_FREE char *path = pl_sprintf("%s/%s/%s", our_folder, places[i], name);
        if (!access(path, R_OK))
            return realpath(path, NULL);
    }
    return NULL;
}

struct pl_error *pl_library_add(struct pl_launch *launch, const char *name, int *held_fd)
{
    PL_AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);
    if (!folder)
        return pl_error_system(errno, "can't find %s: /proc/self/exe", name);
    *strrchr(folder, '/') = 0;
    PL_AUTO_FREE char *path = find_library(folder, name);
    if (!path) {
        struct pl_error *err = pl_error_new(PL_ERR_SYSTEM, "no %s in %s or %s/" INSTALLED_FOLDER, name, folder, folder);
        return pl_error_advise(err, "copy it along with plateau, or use `make install`");
    }

    /* Ours goes last, since some libraries insist on being first; unless it must stand in front of an allocator. It is
     * there already if we are being recorded. */
    bool goes_first = !strcmp(name, PL_HEAP_PRELOAD_NAME);
    const char *theirs = pl_launch_variable(launch, "LD_PRELOAD");
    PL_AUTO_BUFFER value = {0};
    if (theirs && *theirs && !goes_first)
        pl_buffer_printf(&value, "%s:", theirs);
    if (strpbrk(path, " :$")) { /* The loader gives these a meaning, and knows no quoting. */
        *strrchr(path, '/') = 0;
        if ((*held_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
            return pl_error_system(errno, "%s", path);
        pl_buffer_printf(&value, "/proc/%d/fd/%d/%s", getpid(), *held_fd, name);
    } else {
        pl_buffer_add_text(&value, path);
    }
    if (theirs && *theirs && goes_first)
        pl_buffer_printf(&value, ":%s", theirs);
    if (!theirs || !strstr(theirs, name))
        pl_launch_set_variable(launch, "LD_PRELOAD", pl_buffer_text(&value));

    const char *options = getenv("ASAN_OPTIONS"); /* It would refuse to run behind another library. */
    value.size = 0;
    pl_buffer_printf(&value, "verify_asan_link_order=0%s%s", options ? ":" : "", options ? options : "");
    pl_launch_set_variable(launch, "ASAN_OPTIONS", pl_buffer_text(&value));
    return NULL;
}

struct pl_error *pl_library_preload(struct pl_launch *launch, const struct pl_invitation *invitation, int *held_fd)
{
    PL_TRY(pl_library_add(launch, invitation->heap_interval ? PL_HEAP_PRELOAD_NAME : PL_PRELOAD_NAME, held_fd));
    PL_AUTO_BUFFER value = {0};
    pl_buffer_add_hex(&value, pl_bytes_of(invitation, sizeof(*invitation)));
    pl_launch_set_variable(launch, invitation->heap_interval ? PL_HEAP_INVITATION_VARIABLE : PL_INVITATION_VARIABLE,
                           pl_buffer_text(&value));
    return NULL;
}
