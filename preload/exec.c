/* Following the process into new programs, whatever environment it gives them; or saying why we can't.
 *
 * Timers end at an exec, and the kernel discards their pending signals. These functions may be called after vfork(),
 * so they take memory only from the stack. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "capture/signal/program.h"
#include "channel.h"
#include "environment.h"
#include "next.h"

/* Whether the program should be told to load the library. If it can't, its loader would complain or give up. */
static bool admits_library(const char *name, bool search)
{
    char path[PL_PROGRAM_PATH_SIZE];
    enum pl_obstacle obstacle;
    if (!pl_program_find(name, search, path))
        return true;
    if (!pl_environment_library_is_readable())
        obstacle = PL_OBSTACLE_NO_LIBRARY;
    else if (!(obstacle = pl_program_obstacle(path)) && !pl_channel_is_reachable())
        obstacle = PL_OBSTACLE_NO_RECORDER;
    if (obstacle)
        pl_channel_note_obstacle(obstacle, path);
    return obstacle != PL_OBSTACLE_NO_LIBRARY && obstacle != PL_OBSTACLE_FOREIGN;
}

static char *const *adjust(const char *name, bool search, char *const envp[], void *memory)
{
    if (!pl_channel_is_open()) /* What outlives the recording needn't pass the library on. */
        return pl_environment_has_our_invitation(envp) ? pl_environment_copy(envp, false, memory) : envp;
    int saved_errno = errno, cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    bool with_library = admits_library(name, search);
    pthread_setcancelstate(cancelling, NULL);
    errno = saved_errno;
    return with_library && pl_environment_is_complete(envp) ? envp : pl_environment_copy(envp, with_library, memory);
}

#define ENVIRONMENT_FOR(name, search, envp) \
    ({ \
        void *memory_ = __builtin_alloca(pl_environment_size(envp)); \
        adjust(name, search, envp, memory_); \
    })

PL_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    return PL_NEXT(execve)(path, argv, ENVIRONMENT_FOR(path, false, envp));
}

PL_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return PL_NEXT(execvpe)(file, argv, ENVIRONMENT_FOR(file, true, envp));
}

PL_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    return PL_NEXT(fexecve)(fd, argv, ENVIRONMENT_FOR("", false, envp));
}

/* glibc has it only from 2.34 on. */
#if __GLIBC_PREREQ(2, 34)
PL_EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    const char *name = fd == AT_FDCWD || *path == '/' ? path : "";
    return (int)syscall(SYS_execveat, fd, path, argv, ENVIRONMENT_FOR(name, false, envp), flags);
}
#endif

PL_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return PL_NEXT(posix_spawn)(pid, path, file_actions, attrp, argv, ENVIRONMENT_FOR(path, false, envp));
}

PL_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
                           const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return PL_NEXT(posix_spawnp)(pid, file, file_actions, attrp, argv, ENVIRONMENT_FOR(file, true, envp));
}

/* Within glibc, the rest reach the kernel without passing through the functions above. */

PL_EXPORT int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

PL_EXPORT int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int exec_listed(__typeof__(execve) *exec, const char *name, const char *first, va_list *rest, bool has_envp)
{
    va_list ahead;
    va_copy(ahead, *rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(ahead, const char *))
        count++;
    va_end(ahead);
    char **argv = __builtin_alloca((count + 1) * sizeof(char *));
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(*rest, char *);
    return exec(name, argv, has_envp ? va_arg(*rest, char *const *) : environ);
}

#define DEFINE_LISTED(name, path, exec, has_envp) \
    PL_EXPORT int name(const char *path, const char *arg, ...) \
    { \
        va_list rest; \
        va_start(rest, arg); \
        int result = exec_listed(exec, path, arg, &rest, has_envp); \
        va_end(rest); \
        return result; \
    }
DEFINE_LISTED(execl, path, execve, false)
DEFINE_LISTED(execle, path, execve, true)
DEFINE_LISTED(execlp, file, execvpe, false)

/* The shell gets `environ` as it is, and other threads may be reading that. If the program has cleared it, the shell
 * is asked to pass the variables on. Returns the longer command, for free(); or NULL. */
static char *extend_command(const char *command)
{
    char commands[PL_COMMANDS_SIZE], *extended;
    int saved_errno = errno;
    bool is_extended = command && pl_channel_is_open() && !pl_environment_is_complete(environ) &&
                       pl_environment_library_is_readable() && pl_environment_write_commands(commands) &&
                       asprintf(&extended, "%s%s", commands, command) >= 0;
    errno = saved_errno;
    return is_extended ? extended : NULL;
}

PL_EXPORT int system(const char *command)
{
    char *extended = extend_command(command);
    if (!extended)
        return PL_NEXT(system)(command);
    int status = PL_NEXT(system)(extended);
    free(extended);
    return status;
}

PL_EXPORT FILE *popen(const char *command, const char *modes)
{
    char *extended = extend_command(command);
    if (!extended)
        return PL_NEXT(popen)(command, modes);
    FILE *stream = PL_NEXT(popen)(extended, modes);
    free(extended);
    return stream;
}
