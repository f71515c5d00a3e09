#include "os/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static struct pl_error *explain(const char *command, int number, bool exists)
{
    struct pl_error *err = pl_error_system(number, "can't run %s", command);
    if (number == ENOENT && exists)
        return pl_error_advise(err, "the file is there, so its interpreter or loader is missing");
    if (number == ENOENT && !strchr(command, '/') && !access(command, F_OK))
        return pl_error_advise(err, "for the file in this folder, write ./%s", command);
    if (number == ENOENT)
        return pl_error_advise(err, "check the name%s", strchr(command, '/') ? "" : ", and PATH");
    return number == EACCES ? pl_error_advise(err, "it must be a file that you may execute") : err;
}

static int check_file(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno == EACCES && strchr(path, '/') ? EACCES : ENOENT;
    return S_ISREG(status.st_mode) && !access(path, X_OK) ? 0 : EACCES;
}

static int search_path(const char *command)
{
    const char *setting = getenv("PATH");
    PL_AUTO_FREE char *folders = pl_strdup(setting ? setting : "/bin:/usr/bin");
    int number = ENOENT;
    for (char *rest = folders, *folder; number && (folder = strsep(&rest, ":"));) {
        PL_AUTO_FREE char *path = pl_sprintf("%s/%s", *folder ? folder : ".", command);
        if (!access(path, F_OK))
            number = check_file(path);
    }
    return number;
}

struct pl_error *pl_launch_check(const char *command)
{
    int number = !*command ? ENOENT : strchr(command, '/') ? check_file(command) : search_path(command);
    return number ? explain(command, number, false) : NULL;
}

/* The go-ahead is a size, and that many bytes of variables. */
static bool await_release(int channel)
{
    size_t size;
    if (TEMP_FAILURE_RETRY(recv(channel, &size, sizeof(size), MSG_WAITALL)) != sizeof(size))
        return false;
    char *variables = pl_alloc(size + 1, 1); /* It becomes part of the environment. */
    for (ssize_t done = 0, got; (size_t)done < size; done += got) {
        if ((got = TEMP_FAILURE_RETRY(read(channel, variables + done, size - done))) <= 0)
            return false;
    }
    for (char *at = variables; *at; at += strlen(at) + 1)
        putenv(at);
    return true;
}

static _Noreturn void run_child(char *const argv[], const struct pl_inherited *inherited, int channel)
{
    if (!await_release(channel))
        _exit(125);
    if (inherited->ignores_children)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(argv[0], argv);
    int number = errno;
    send(channel, &number, sizeof(number), MSG_NOSIGNAL);
    _exit(number == ENOENT ? 127 : 126);
}

struct pl_error *pl_launch_prepare(char *const argv[], const struct pl_inherited *inherited, struct pl_launch *out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return pl_error_system(errno, "can't start %s", argv[0]);
    PL_AUTO_CLOSE int ours = ends[0];
    PL_AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return pl_error_system(errno, "can't start %s", argv[0]);
    if (!pid) {
        close(ours);
        run_child(argv, inherited, theirs);
    }
    *out = (struct pl_launch){pid, pl_move_fd(&ours)};
    return NULL;
}

void pl_launch_set_variable(struct pl_launch *launch, const char *name, const char *value)
{
    pl_buffer_printf(&launch->variables, "%s=%s", name, value);
    pl_buffer_add_byte(&launch->variables, 0);
}

const char *pl_launch_variable(const struct pl_launch *launch, const char *name)
{
    const char *value = getenv(name), *all = (const char *)launch->variables.data;
    size_t length = strlen(name);
    for (size_t at = 0; at < launch->variables.size; at += strlen(all + at) + 1) {
        if (!strncmp(all + at, name, length) && all[at + length] == '=')
            value = all + at + length + 1;
    }
    return value;
}

struct pl_error *pl_launch_release(struct pl_launch *launch, const char *command)
{
    PL_AUTO_CLOSE int channel = pl_move_fd(&launch->channel);
    int number;
    send(channel, &launch->variables.size, sizeof(launch->variables.size), MSG_NOSIGNAL);
    if (launch->variables.size)
        send(channel, launch->variables.data, launch->variables.size, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    if (TEMP_FAILURE_RETRY(recv(channel, &number, sizeof(number), MSG_WAITALL)) != sizeof(number))
        return NULL;
    return explain(command, number, true);
}

void pl_launch_abandon(struct pl_launch *launch)
{
    pl_close_cleanup(&launch->channel);
    pl_buffer_fini(&launch->variables);
}
