// Threads loop over all that takes the loader's, the unwinder's and the allocator's locks.
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "work.h"

namespace
{
const char *library_path;

void throw_and_catch()
{
    try {
        throw std::runtime_error("expected");
    } catch (const std::runtime_error &) {
    }
}

void load_and_unload()
{
    void *library = dlopen(library_path, RTLD_NOW);
    CHECK(library && !dlclose(library));
}

void trace_back()
{
    void *frames[32];
    CHECK(backtrace(frames, 32) > 2);
}

void allocate()
{
    void *volatile block = malloc(100000);
    free(block);
}

void fork_and_wait()
{
    pid_t child = fork();
    if (!child)
        _exit(7);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}
} // namespace

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    library_path = argv[1];
    std::atomic<bool> enough{false};
    std::vector<std::thread> threads;
    for (auto *job : {throw_and_catch, load_and_unload, trace_back, allocate, fork_and_wait}) {
        threads.emplace_back([job, &enough] {
            while (!enough)
                job();
        });
    }
    while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 1)
        usleep(10000);
    enough = true;
    for (auto &thread : threads)
        thread.join();
    puts("finished");
}
