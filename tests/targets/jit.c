/* jit KIND FOLDER: makes code, describes it for profilers, and runs it. It prints its id and each function's CPU time.
 *
 * `first` has 256 bytes, and `second` then takes 64 of them. KIND is map, late-map (written at the end), old-map (dated
 * 1970), new-map (written afresh each time) or dump. */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "work.h"

static uint8_t *page;
static FILE *out;
static int is_dump;

/* A loop on its argument, with a frame or without. */
static void put_loop(size_t offset, int framed)
{
    static const uint8_t bare[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    static const uint8_t full[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    memcpy(page + offset, framed ? full : bare, framed ? sizeof(full) : sizeof(bare));
}

static void put_record(uint64_t kind, const uint64_t *words, size_t count, const char *name, size_t code_size)
{
    size_t name_size = name ? strlen(name) + 1 : 0;
    uint64_t head[] = {kind | (16 + 8 * count + name_size + code_size) << 32,
                       (uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9)};
    fwrite(head, sizeof(head), 1, out);
    fwrite(words, 8, count, out);
    fwrite(name ? name : "", 1, name_size, out);
    fwrite(page, 1, code_size, out);
}

static void describe(size_t offset, size_t size, const char *name, uint64_t line)
{
    uint64_t at = (uint64_t)page + offset;
    if (is_dump) {
        put_record(2, (uint64_t[]){at, 1, at, line}, 4, "/scripts/made up.lang", 0);
        put_record(0, (uint64_t[]){0, at, at, size, line}, 5, name, size);
    } else {
        fprintf(out, line % 2 ? "%lx %zx %s\n" : "not a line\n0x%lX 0x%zX %s\r\n", at, size, name);
    }
    fflush(out);
}

NOINLINE static double run_at(size_t offset)
{
    double began = cpu_seconds();
    FOR_CPU_SECONDS (0.15)
        ((void (*)(long))(page + offset))(1000000);
    return cpu_seconds() - began;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    is_dump = !strcmp(argv[1], "dump");
    int is_late = !strcmp(argv[1], "late-map");
    usleep(20000); /* So that the recorder has seen the mappings without the dump's. */
    char path[4096];
    snprintf(path, sizeof(path), is_dump ? "%s/jit-%d.dump" : "%s/perf-%d.map", is_dump ? argv[2] : "/tmp", getpid());
    CHECK(page != MAP_FAILED && (out = fopen(path, "w+")));
    if (is_dump) {
        fwrite((uint32_t[]){0x4a695444, 1, 40, 62, 0, (uint32_t)getpid(), 0, 0, 0, 0}, 40, 1, out);
        CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) != MAP_FAILED);
    }
    put_loop(0x50, 1);
    put_loop(0x90, 0);
    put_loop(0x850, 1);

    double first = 0, second = 0;
    if (!is_late)
        describe(0, 0x100, "first", 7);
    if (is_dump)
        first += run_at(0x50);
    if (!strcmp(argv[1], "new-map")) {
        first += run_at(0x90);
        CHECK(freopen(path, "w", out));
    }
    if (!is_late)
        describe(0x40, 0x40, "second (its own name)", 20);
    if (!strcmp(argv[1], "old-map"))
        CHECK(!futimens(fileno(out), (struct timespec[2]){0}));
    second += run_at(0x50);
    first += run_at(0x90);
    if (is_dump) {
        uint64_t from = (uint64_t)page + 0x40, to = from + 0x800;
        put_record(1, (uint64_t[]){0, to, from, to, 0x40, 20}, 6, NULL, 0);
        fflush(out);
        second += run_at(0x850);
    }
    if (is_late) {
        second += run_at(0x50) + run_at(0x50) + run_at(0x50); /* Long enough for the first frames to be in the file. */
        describe(0, 0x100, "first", 7);
        describe(0x40, 0x40, "second (its own name)", 20);
    }
    printf("%d %f %f\n", getpid(), first, second);
    return 0;
}
