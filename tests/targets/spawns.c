/* spawns: clears its environment, and runs itself in every way that there is. Each child works under its way's name.
 * spawns COUNT: execs itself that many times, at all phases of the kernel's tick. */
#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static char *self;

static void await_child(void)
{
    int status;
    CHECK(wait(&status) > 0 && !status);
}

#define WORDS(way) ((char *[]){self, way, NULL})
#define IN_CHILD(how, call) \
    do { \
        if (!how()) { \
            call; \
            _exit(1); \
        } \
        await_child(); \
    } while (0)

static void run_in_every_way(void)
{
    char *own[] = {"OWN=kept", NULL}, command[4096];
    CHECK(!clearenv() && !putenv(own[0]));
    IN_CHILD(fork, execve(self, WORDS("execve"), own));
    IN_CHILD(fork, execvp(self, WORDS("execvp")));
    IN_CHILD(fork, execle(self, self, "execle", NULL, own));
    IN_CHILD(fork, execlp(self, self, "execlp", NULL));
    IN_CHILD(fork, fexecve(open(self, O_RDONLY), WORDS("fexecve"), own));
    IN_CHILD(vfork, execv(self, WORDS("vfork")));
    CHECK(!posix_spawn(NULL, self, NULL, NULL, WORDS("posix_spawn"), own));
    await_child();
    CHECK(!posix_spawnp(NULL, self, NULL, NULL, WORDS("posix_spawnp"), own));
    await_child();
    snprintf(command, sizeof(command), "%s system", self);
    CHECK(!system(command));
    snprintf(command, sizeof(command), "%s popen", self);
    CHECK(!pclose(popen(command, "r")));
}

int main(int argc, char **argv)
{
    self = argv[0];
    if (argc == 1) {
        run_in_every_way();
    } else if (!isdigit(*argv[1])) {
        const char *own = getenv("OWN");
        CHECK(own && !strcmp(own, "kept") && !prctl(PR_SET_NAME, argv[1]));
        SPIN(0.05);
    } else if (*argv[1] != '0') {
        char left[24];
        snprintf(left, sizeof(left), "%ld", strtol(argv[1], NULL, 10) - 1);
        execv(self, WORDS(left));
        CHECK(!"exec");
    }
    return 0;
}
