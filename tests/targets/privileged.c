/* privileged WORD...: to be installed setuid or setgid. Works a little, and prints who it is and what it was given. */
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char **argv)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    SPIN(0.02);
    printf("%d %d %s %s", geteuid(), getegid(), name, getenv("GIVEN"));
    for (int i = 0; i < argc; i++)
        printf(" [%s]", argv[i]);
    printf("\n");
    return 0;
}
