/* Preloaded, it keeps a program from reading its own list of mappings. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen64(const char *path, const char *mode)
{
    if (!strcmp(path, "/proc/self/maps")) {
        fputs("refused\n", stderr);
        return NULL;
    }
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen64");
    return real(path, mode);
}

FILE *fopen(const char *path, const char *mode)
{
    return fopen64(path, mode);
}
