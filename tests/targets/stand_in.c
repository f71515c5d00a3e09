/* The program that the manual's commands record. Given "forever", it runs until it is killed. */
#include "work.h"

NOINLINE void parse(void)
{
    FOR_CPU_SECONDS (0.001) {
        for (int i = 0; i < 200; i++) {
            char *volatile block = malloc(4000);
            free(block);
        }
    }
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 150 || (argc > 1 && !strcmp(argv[1], "forever")); round++)
        parse();
    return 0;
}
