/* children COUNT: runs itself that many times, two at once, each for less than a sampling period.
 * children from-thread: execs from a second thread. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

NOINLINE static void brief_work(void)
{
    SPIN_TURNS(400000);
}

NOINLINE static void work_after_exec(void)
{
    SPIN(0.2);
}

static void *exec_again(void *program)
{
    SPIN(0.2);
    execl(program, program, "after-exec", NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        brief_work();
    } else if (!strcmp(argv[1], "after-exec")) {
        work_after_exec();
    } else if (!strcmp(argv[1], "from-thread")) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, exec_again, argv[0]));
        pause();
    }
    for (long i = 0, count = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i < count; i++) {
        if (!fork()) {
            execl(argv[0], argv[0], NULL);
            _exit(1);
        }
        int status = 0;
        CHECK(!i || (wait(&status) > 0 && !status));
    }
    wait(NULL);
    return 0;
}
