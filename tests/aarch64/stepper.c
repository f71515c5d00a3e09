/* stepper LIBRARY...: runs each build of shapes.c one instruction at a time, and unwinds at every one.
 *
 * A trap is planted wherever the thread may go next, so each stop is a real signal. The truth is a list of the calls
 * and returns that were seen to run. This prints a line of counts for each library, and each stack that isn't true. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../unit/own_stack.h"
#include "binary/elf.h"
#include "unwind/rules.h"

#define BRK UINT32_C(0xd4200000)
#define SVC UINT32_C(0xd4000001)

enum {
    DEPTH_LIMIT = 64,
    TRAP_LIMIT = 3,
    SIGNATURE_SHIFT = 48,
    SA_RESTORER_FLAG = 0x04000000,
};

static struct own_code own;
static struct pl_unwinder unwinder;
static int own_memory;
static uint64_t stack_top, handler;

static struct trap {
    uint32_t *at, word;
} traps[TRAP_LIMIT];
static size_t trap_count;

static uint64_t truth[DEPTH_LIMIT];   /* Return addresses, outermost first. */
static uint64_t callees[DEPTH_LIMIT]; /* Where each of those calls arrived, past any stub. */
static size_t depth, base_depth;      /* The second counts the frames around the first call. */
static uint64_t previous_pc;

static struct {
    unsigned stops, signed_stops, blocked, cut, wrong;
} tally;

/* qemu-user's own restorer is in no file. This is the vDSO's. */
void restorer(void);
__asm__(".pushsection .text\n.balign 4\n.globl restorer\n nop\nrestorer:\n mov x8, #139\n svc #0\n.popsection");

/* These two run while libc may have traps in it. */
static void write_code(uint32_t *at, uint32_t word)
{
    *at = word;
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(at) : "memory");
}

static void plant(uint64_t proc_addr)
{
    uint32_t *at = (uint32_t *)proc_addr;
    if (*at == BRK)
        return;
    traps[trap_count++] = (struct trap){at, *at};
    write_code(at, BRK);
}

static size_t read_own(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    (void)self;
    ssize_t got = pread(own_memory, into, size, (off_t)proc_addr);
    return got < 0 ? 0 : (size_t)got;
}

static void print_address(uint64_t proc_addr)
{
    const struct pl_code_range *range = pl_code_map_find(&own.space.code, proc_addr);
    printf(" %" PRIu32 ":%" PRIx64, range ? range->module : 0, proc_addr - (range ? range->bias : 0));
}

/* A caller's address is just inside the call. That of a blocked function's caller may be its start instead. */
static bool is_at(struct pl_unwound_frame frame, uint64_t proc_addr, bool may_be_start)
{
    const struct pl_code_range *range = pl_code_map_find(&own.space.code, proc_addr);
    uint64_t elf_addr = proc_addr - range->bias;
    return frame.module == range->module &&
           (elf_addr - frame.elf_addr <= 1 || (may_be_start && frame.elf_addr + range->bias == callees[depth - 2]));
}

static void check(const char *way, uint64_t pc, struct pl_unwind_input input)
{
    input.code = &own.space.code;
    enum pl_walk_result result = pl_unwind(&unwinder, &input);
    const pl_unwound_frames *frames = &unwinder.frames;
    if (!base_depth)
        base_depth = frames->count - depth;
    bool is_whole = result == PL_WALK_ROOT, is_true = !is_whole || frames->count == depth + base_depth;
    for (size_t i = 0; i < frames->count && i <= depth; i++)
        is_true &= is_at(frames->items[i], i ? truth[depth - i] : pc, i == 1 && input.lacks_registers);
    tally.wrong += !is_true;
    tally.cut += is_true && !is_whole;
    if (is_true && is_whole)
        return;
    printf("# %s, %s: found", is_true ? "cut" : "wrong", way);
    for (size_t i = 0; i < frames->count; i++)
        printf(" %" PRIu32 ":%" PRIx64, frames->items[i].module, frames->items[i].elf_addr);
    printf("; true");
    for (size_t i = 0; i <= depth; i++)
        print_address(i ? truth[depth - i] : pc);
    printf("\n");
}

static void check_all_ways(const ucontext_t *context, uint32_t word)
{
    struct pl_registers registers;
    registers_from_context(context, &registers);
    uint64_t pc = registers.value[PL_REG_PC], sp = registers.value[PL_REG_SP];
    struct pl_memory memory = {read_own};
    tally.stops++;
    tally.signed_stops += registers.value[PL_REG_RA] >> SIGNATURE_SHIFT != 0;
    check("from a copy", pc, (struct pl_unwind_input){&registers, .stack = pl_bytes_of((void *)sp, stack_top - sp)});
    uint64_t number = registers.value[PL_REG_SYSCALL_NUMBER];
    if (word != SVC)
        return;
    check("in place", pc, (struct pl_unwind_input){&registers, .memory = &memory});
    if (number != SYS_getppid && number != SYS_getuid)
        return;
    tally.blocked++;
    registers = (struct pl_registers){.value[PL_REG_SP] = sp, .value[PL_REG_PC] = pc + 4};
    check("blocked", pc,
          (struct pl_unwind_input){&registers, .in_syscall = true, .lacks_registers = true, .memory = &memory});
}

static uint64_t target_of(uint64_t pc, uint32_t word, unsigned lowest, unsigned count)
{
    return pc + (uint64_t)((int64_t)((uint64_t)word << (64 - lowest - count)) >> (64 - count)) * 4;
}

/* Decoded apart from the code that is being tested. */
static void plant_successors(const mcontext_t *machine, uint32_t word)
{
    uint64_t pc = machine->pc;
    bool is_by_register = word >> 25 == 0x6b, is_return = is_by_register && (word >> 21 & 7) == 2;
    if (word >> 26 == 0x25 || (is_by_register && (word >> 21 & 7) == 1))
        truth[depth++] = pc + 4;
    if (is_return || (word == SVC && machine->regs[8] == SYS_rt_sigreturn)) {
        callees[--depth] = 0;
        if (depth)
            plant(truth[depth]);
    } else if (is_by_register) {
        plant(machine->regs[word >> 5 & 31]);
    } else if ((word >> 26 & 31) == 5) {
        plant(target_of(pc, word, 0, 26));
    } else {
        plant(pc + 4);
        if (word >> 24 == 0x54 || (word >> 25 & 63) == 0x1a)
            plant(target_of(pc, word, 5, 19));
        else if ((word >> 25 & 63) == 0x1b)
            plant(target_of(pc, word, 5, 14));
        else if (word == SVC)
            plant(handler);
    }
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    while (trap_count--)
        write_code(traps[trap_count].at, traps[trap_count].word);
    trap_count = 0;
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    if (machine->pc == handler)
        truth[depth++] = previous_pc + 4;
    if (machine->pc == handler || !depth)
        truth[depth++] = machine->regs[30];
    const struct pl_code_range *range = pl_code_map_find(&own.space.code, machine->pc);
    if (!callees[depth - 1] && !pl_elf_stubs_at(range->rules->elf, machine->pc - range->bias).bytes.size)
        callees[depth - 1] = machine->pc;
    previous_pc = machine->pc;
    uint32_t word = *(const uint32_t *)machine->pc;
    check_all_ways(context, word);
    plant_successors(machine, word);
}

static void step_through(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    int (*run)(void) = (int (*)(void))dlsym(library, "shapes_run");
    handler = (uint64_t)dlsym(library, "shapes_handle");
    const uint64_t action[] = {handler, SA_RESTORER_FLAG, (uint64_t)restorer, 0};
    syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, sizeof(uint64_t));
    own_code_reload(&own);
    for (size_t i = 0; i < own.space.code.count; i++) {
        const struct pl_code_range *range = &own.space.code.items[i];
        if (range->rules)
            mprotect((void *)range->start, range->end - range->start, PROT_READ | PROT_WRITE | PROT_EXEC);
    }
    memset(&tally, 0, sizeof(tally));
    plant((uint64_t)run);
    run();
    printf("%s stops=%u signed=%u blocked=%u cut=%u wrong=%u\n", path, tally.stops, tally.signed_stops, tally.blocked,
           tally.cut, tally.wrong);
}

int main(int argc, char **argv)
{
    static char signal_stack[256 << 10];
    stack_top = (uint64_t)argv;
    own_memory = open("/proc/self/mem", O_RDONLY);
    own_code_init(&own);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGTRAP, &action, NULL);
    for (int i = 1; i < argc; i++)
        step_through(argv[i]);
    return 0;
}
