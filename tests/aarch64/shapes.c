/* Functions with every shape of frame. stepper.c stops at each of their instructions, so they do little. */
#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline, visibility("hidden")))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static volatile int one = 1;

APART int leaf(int x)
{
    return x * 3 + one;
}

APART int leaf_with_locals(int x)
{
    volatile int locals[20];
    for (int i = 0; i <= one; i++)
        locals[i] = x;
    return locals[one];
}

APART int many_saved(int a, int b, int c, double d)
{
    int first = leaf(a), second = leaf(b);
    return leaf(c) + first * second + a * b * c + (int)(d * first);
}

APART int ends_in_jump(int x)
{
    return leaf_with_locals(leaf(x));
}

APART int only_jumps(int x)
{
    return ends_in_jump(x + 1);
}

static int (*volatile pointer)(int) = leaf;

APART int ends_in_jump_by_pointer(int x)
{
    return pointer(pointer(x));
}

/* Only one way through needs a frame. */
APART int wrapped_late(int x, int *out)
{
    if (__builtin_expect(x > 0, 1)) {
        *out = leaf(x) + x;
        return *out;
    }
    *out = one;
    return one - x;
}

APART int large(int x)
{
    char room[70000];
    room[one] = (char)x;
    KEEP(room);
    return leaf(room[one]) + 1;
}

APART int varying(int x)
{
    char *room = alloca((size_t)one * 100);
    KEEP(room);
    return leaf(x) + 1;
}

APART int realigned(int x)
{
    _Alignas(128) char room[128];
    KEEP(room);
    return leaf(x) + 1;
}

APART int variadic(int count, ...)
{
    va_list rest;
    va_start(rest, count);
    int first = va_arg(rest, int);
    va_end(rest);
    return leaf(first) + count;
}

APART int recursive(int depth)
{
    int below = depth ? recursive(depth - 1) : 0;
    KEEP(below);
    return below + 1;
}

static int compare(const void *left, const void *right)
{
    return leaf(*(const int *)left) - *(const int *)right;
}

APART int through_libc(void)
{
    int pair[] = {2, one};
    const char *volatile text = "text";
    qsort(pair, 2, sizeof(*pair), compare);
    return pair[0] + (int)strlen(text);
}

/* libc makes these calls with no frame, and a blocked thread would show no link register. */
APART int one_system_call(void)
{
    return (int)syscall(SYS_getppid) + one;
}

APART int two_system_calls(void)
{
    char *room = alloca((size_t)one * 100);
    KEEP(room);
    return (int)(syscall(SYS_getppid) + syscall(SYS_getuid));
}

APART int interrupted(void)
{
    return kill(getpid(), SIGUSR1) + one;
}

void shapes_handle(int number)
{
    KEEP(leaf(number));
}

int shapes_run(void)
{
    int out = 0, sum = many_saved(one, one + 1, one + 2, one) + only_jumps(one) + ends_in_jump_by_pointer(one);
    sum += wrapped_late(one, &out) + wrapped_late(-one, &out) + large(one) + varying(one) + realigned(one);
    sum += variadic(one, one, 2, 3, 4, 5, 6, 7, 8, 9, 10) + recursive(one + 1);
    return sum + through_libc() + one_system_call() + two_system_calls() + interrupted();
}
