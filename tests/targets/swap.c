/* swap SECONDS LIBRARY FUNCTION...: runs each function in turn, unloading its library, and prints where it was. */
#include <dlfcn.h>

#include "work.h"

int main(int argc, char **argv)
{
    for (int i = 2; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);
        CHECK(library);
        void (*function)(double) = dlsym(library, argv[i + 1]);
        CHECK(function);
        printf("%p\n", (void *)function);
        function(strtod(argv[1], NULL));
        dlclose(library);
    }
    return 0;
}
