/* Prints the nanoseconds that a frame takes to unwind with a warm cache: ours, then libgcc's through backtrace().
 * The stack passes through 64 different functions, with frames of different sizes, and through libc. */
#include <execinfo.h>
#include <stdio.h>

#include "../tests/unit/own_stack.h"
#include "base/clock.h"
#include "os/remote.h"

enum {
    ROUNDS = 100000,
    PEER_ROUNDS = 5000
};

static void measure(void)
{
    static uint8_t copy[64 << 10];
    struct own_code own;
    struct pl_registers registers;
    struct pl_unwinder unwinder = {0};
    pid_t self = getpid();
    struct pl_memory memory = pl_remote_memory(&self);
    own_code_init(&own);
    OWN_REGISTERS(&registers);
    size_t size = pl_memory_read(&memory, registers.value[PL_REG_SP], copy, sizeof(copy));
    struct pl_unwind_input input = {&registers, .code = &own.space.code, .stack = pl_bytes_of(copy, size)};
    if (pl_unwind(&unwinder, &input) != PL_WALK_ROOT)
        abort();

    uint64_t began_ns = pl_now_ns();
    for (int i = 0; i < ROUNDS; i++)
        pl_unwind(&unwinder, &input);
    double ours = (double)(pl_now_ns() - began_ns) / ROUNDS / (double)unwinder.frames.count;

    void *frames[256];
    int depth = backtrace(frames, PL_COUNT(frames));
    began_ns = pl_now_ns();
    for (int i = 0; i < PEER_ROUNDS; i++)
        backtrace(frames, PL_COUNT(frames));
    printf("%f %f\n", ours, (double)(pl_now_ns() - began_ns) / PEER_ROUNDS / depth);
    pl_unwinder_fini(&unwinder);
    own_code_fini(&own);
}

#define LINK(name, next) \
    __attribute__((noinline)) static void name(void) \
    { \
        char locals[16 + __COUNTER__ * 24 % 200]; \
        __asm__ volatile("" : : "r"(locals) : "rbx", "r12", "memory"); \
        next(); \
        __asm__ volatile(""); \
    }
#define LINK_4(name, next) LINK(name##c, next) LINK(name##b, name##c) LINK(name##a, name##b) LINK(name, name##a)
#define LINK_16(name, next) \
    LINK_4(name##3, next) LINK_4(name##2, name##3) LINK_4(name##1, name##2) LINK_4(name, name##1)

LINK_16(fourth, measure)
LINK_16(third, fourth)
LINK_16(second, third)
LINK_16(first, second)

static int compare(const void *left, const void *right)
{
    first();
    return left != right;
}

int main(void)
{
    int pair[2] = {0};
    qsort(pair, 2, sizeof(*pair), compare);
    return 0;
}
