/* odd_places PLACE [SECONDS]: spends its time where unwinders go wrong. */
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

static double seconds = 0.4;

NOINLINE static void in_vdso(void)
{
    FOR_CPU_SECONDS (seconds) {
        for (int i = 0; i < 10000; i++)
            seconds_on(CLOCK_MONOTONIC);
    }
}

NOINLINE static void in_plt(void)
{
    FOR_CPU_SECONDS (seconds) {
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("" : : "r"(labs(i))); /* Built with -fno-builtin. */
    }
}

/* All prologue and epilogue. */
NOINLINE static void pushes_and_pops(void)
{
#if defined(__aarch64__)
    __asm__ volatile("" : : : "x19", "x20", "x21", "x22", "x30");
#else
    __asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15");
#endif
}

/* Its frame's size varies, so only the frame pointer, which its callees save and restore, leads to its caller. */
NOINLINE static void in_prologue(void)
{
    volatile size_t size = 64;
    __asm__ volatile("" : : "r"(__builtin_alloca(size)));
    FOR_CPU_SECONDS (seconds) {
        for (int i = 0; i < 100000; i++)
            pushes_and_pops();
    }
}

static volatile sig_atomic_t handled;

NOINLINE static void handler(int number)
{
    SPIN(seconds);
    handled = number;
}

NOINLINE static void interrupted(int flags)
{
    static char other_stack[1 << 16];
    CHECK(!sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL));
    CHECK(!sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
    ualarm(2000, 0);
    while (!handled)
        continue;
}

NOINLINE static void in_child(void)
{
    SPIN(seconds);
}

NOINLINE static void after_vfork(void)
{
    pid_t child = vfork();
    if (!child) {
        in_child(); // NOLINT(clang-analyzer-unix.Vfork): running there is the point.
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

/* The kernel's copy of a stack stops at the first page that was never touched. */
NOINLINE static void below_untouched_pages(void)
{
    char unused[40 << 10];
    __asm__ volatile("" : : "r"(unused));
    in_child();
    KEEP_FRAME();
}

NOINLINE static void in_coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t outside, inside;
    CHECK(!getcontext(&inside));
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    inside.uc_link = &outside;
    makecontext(&inside, in_child, 0);
    CHECK(!swapcontext(&outside, &inside));
}

/* Hand-written, with no unwind tables and no frame pointer: nothing leads to its caller. */
void hides_its_caller(void (*callee)(void));
__asm__(".pushsection .text\n"
        ".type hides_its_caller, @function\n"
#if defined(__aarch64__)
        ".balign 4\nhides_its_caller:\n"
        "stp x29, x30, [sp, #-16]!; mov x29, #0; blr x0; ldp x29, x30, [sp], #16; ret\n"
#else
        "hides_its_caller:\n"
        "push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret\n"
#endif
        ".size hides_its_caller, . - hides_its_caller\n"
        ".popsection");

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    const char *place = argv[1];
    if (argc > 2)
        seconds = strtod(argv[2], NULL);
    if (!strcmp(place, "vdso"))
        in_vdso();
    else if (!strcmp(place, "plt"))
        in_plt();
    else if (!strcmp(place, "prologue"))
        in_prologue();
    else if (!strcmp(place, "handler") || !strcmp(place, "altstack"))
        interrupted(*place == 'a' ? SA_ONSTACK : 0);
    else if (!strcmp(place, "vfork"))
        after_vfork();
    else if (!strcmp(place, "untouched"))
        below_untouched_pages();
    else if (!strcmp(place, "coroutine"))
        in_coroutine();
    else
        hides_its_caller(in_child);
    return 0;
}
