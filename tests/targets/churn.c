/* churn [COMMAND...]: until its input ends, runs short-lived programs that are each a new file, and after every fourth
 * the command. It prints a dot for each. */
#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

NOINLINE static void short_life(void)
{
    SPIN(0.004);
}

static void run(char **argv)
{
    pid_t pid = fork();
    if (!pid) {
        execvp(argv[0], argv);
        _exit(127);
    }
    int status;
    CHECK(waitpid(pid, &status, 0) == pid && !status);
}

static void copy_self(const char *path)
{
    int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);
    CHECK(from >= 0 && to >= 0);
    while (sendfile(to, from, NULL, 1 << 20) > 0)
        continue;
    close(from);
    close(to);
}

int main(int argc, char **argv)
{
    if (strstr(argv[0], "./life-")) {
        short_life();
        return 0;
    }
    for (long round = 0; !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0); round++) {
        char path[32];
        snprintf(path, sizeof(path), "./life-%ld", round);
        copy_self(path);
        run((char *[]){path, NULL});
        snprintf(path, sizeof(path), "./life-%ld", round - 32); /* A slow recorder has had time to open it. */
        unlink(path);
        if (argc > 1 && round % 4 == 3)
            run(argv + 1);
        CHECK(write(STDOUT_FILENO, ".", 1) == 1);
    }
    return 0;
}
