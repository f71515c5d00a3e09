/* Is busy, and says so for each interrupt or request to stop that it gets. SIGTERM ends it with status 3. */
#include <signal.h>
#include <unistd.h>

#include "work.h"

static void on_signal(int number)
{
    if (number == SIGTERM)
        _exit(3);
    const char *line = number == SIGINT ? "interrupt\n" : number == SIGCONT ? "continued\n" : "stopping\n";
    (void)!write(STDOUT_FILENO, line, strlen(line));
    if (number == SIGTSTP)
        raise(SIGSTOP);
}

int main(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGTSTP, SIGCONT};
    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
        signal(numbers[i], on_signal);
    printf("ready %d\n", getpid());
    fflush(stdout);
    SPIN(60);
    return 0;
}
