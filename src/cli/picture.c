#include "cli/picture.h"

#include <fcntl.h>
#include <spawn.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

/* A launcher that finds no browser ends at once, while a browser stays. */
enum {
    LOOKS = 100,
    LOOK_GAP_US = 10000
};

bool pl_picture_is_svg(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && !strcasecmp(ending, ".svg");
}

struct pl_error *pl_picture_check(const struct pl_arguments *arguments, const char *path)
{
    if (pl_arguments_text(arguments, "open") && (!path || !strcmp(path, "-")))
        return pl_error_new(PL_ERR_USAGE, "--open needs a file to show; name one with -o");
    return NULL;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* Apart from our terminal and pipes, which it would hold open. Returns an errno. */
static int start(char *const *words, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int number = posix_spawnp(pid, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* `command` is words with spaces between, of which "%s" stands for the file. It is used up. */
static bool try_browser(char *command, char *path)
{
    PL_AUTO_FREE char **words = pl_alloc(strlen(command) + 2, sizeof(*words));
    size_t count = 0;
    bool has_path = false;
    for (char *word; (word = strsep(&command, " "));) {
        has_path |= !strcmp(word, "%s");
        if (*word)
            words[count++] = strcmp(word, "%s") != 0 ? word : path;
    }
    words[count] = has_path ? NULL : path;
    pid_t pid;
    if (!count || words[0] == path || start(words, &pid))
        return false;
    int status = 0;
    for (int i = 0; i < LOOKS && !waitpid(pid, &status, WNOHANG); i++)
        usleep(LOOK_GAP_US);
    return !status;
}

struct pl_error *pl_picture_show(const struct pl_arguments *arguments, const char *path)
{
    if (!pl_arguments_text(arguments, "open"))
        return NULL;
    if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "wrote %s, but there is no desktop to show it on; copy it to one, or set BROWSER", path);
    const char *browsers = is_set("BROWSER") ? getenv("BROWSER") : "xdg-open";
    PL_AUTO_FREE char *whole_path = realpath(path, NULL);
    PL_AUTO_FREE char *list = pl_strdup(browsers);
    for (char *rest = list, *command; whole_path && (command = strsep(&rest, ":"));) {
        if (try_browser(command, whole_path))
            return NULL;
    }
    return pl_error_new(PL_ERR_UNSUPPORTED, "wrote %s, but %s didn't open it; set BROWSER to your browser's command",
                        path, browsers);
}
