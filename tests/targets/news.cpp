// Every form of new and delete, for heap mode. It is a program, or a library for one without C++.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <malloc.h>
#include <new>
#include <vector>

#define SITE extern "C" __attribute__((noinline))

struct Plain {
    char bytes[100];
};

struct alignas(256) Aligned {
    char bytes[256];
};

static void *volatile last;

template <typename T> __attribute__((always_inline)) inline T *used(T *block)
{
    last = block;
    if (reinterpret_cast<std::uintptr_t>(last) % alignof(T))
        std::abort();
    return block;
}

SITE void deleted()
{
    delete used(new Plain);
    delete used(new (std::nothrow) Plain);
    delete used(new Aligned);
    delete used(new (std::nothrow) Aligned);
    delete[] used(new Plain[2]);
    delete[] used(new (std::nothrow) Plain[2]);
    delete[] used(new Aligned[2]);
    delete[] used(new (std::nothrow) Aligned[2]);
}

SITE void leaked()
{
    used(new Plain);
    used(new Aligned[3]);
    used(static_cast<char *>(std::malloc(32)));
}

SITE void in_vector()
{
    std::vector<int> numbers;
    numbers.reserve(1000);
    used(numbers.data());
}

// It says whose memory it got.
SITE int play()
{
    used(new Plain);
    std::puts(mallinfo2().arena && !dlsym(RTLD_DEFAULT, "tc_malloc") ? "glibc"
              : dlsym(RTLD_DEFAULT, "mallocx")                       ? "jemalloc"
                                                                     : "tcmalloc");
    volatile std::size_t too_much = std::size_t{1} << 60;
    try {
        used(new char[too_much]);
        return 1;
    } catch (const std::bad_alloc &) {
    }
    for (int i = 0; i < 10; i++) {
        deleted();
        leaked();
        in_vector();
    }
    return used(new (std::nothrow) char[too_much]) != nullptr;
}

int main()
{
    return play();
}
