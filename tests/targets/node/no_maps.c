/* Preloaded, it keeps a program from reading its own list of mappings. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen64(const char *filename, const char *modes)
{
    if (!strcmp(filename, "/proc/self/maps")) {
        fputs("refused\n", stderr);
        return NULL;
    }
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen64");
    return real(filename, modes);
}

FILE *fopen(const char *filename, const char *modes)
{
    return fopen64(filename, modes);
}
