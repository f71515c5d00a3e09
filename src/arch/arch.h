/* Everything that depends on the CPU. A port supplies a header of constants like x86_64.h, and these
 * functions. The build takes only those files named for a CPU that are for its own. Registers go by their DWARF
 * numbers. */
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

#if defined(__x86_64__)
#include "arch/x86_64.h"
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#include "arch/aarch64.h"
#else
#error "plateau has no port to this CPU"
#endif

#define PL_REG_BIT(reg) ((pl_register_set)1 << (reg))
#define PL_REG_ALL (~(pl_register_set)0)

struct pl_registers {
    uint64_t value[PL_REG_COUNT];
};

/* The registers that a function must hand back unchanged: the frame pointer first, and not the stack pointer. */
extern const uint8_t pl_arch_preserved[PL_REG_PRESERVED_COUNT];

/* ---- Threads, as perf_event and ptrace show them ---- */

/* `sampled` holds PL_PERF_REGISTER_COUNT words, as PL_PERF_REGISTER_MASK selects them. */
void pl_arch_registers_from_perf(struct pl_bytes sampled, struct pl_registers *out);
void pl_arch_registers_from_state(const pl_thread_state *state, struct pl_registers *out);

/* For the user registers of a thread that is in the kernel: whether a system call took it there. */
bool pl_arch_entered_by_syscall(const struct pl_registers *registers);

/* Whether a stopped thread that is in no system call was brought into the kernel by a page fault. */
bool pl_arch_came_from_fault(const pl_thread_state *state, const struct pl_memory *memory);

/* The system call that a stopped thread is in or just leaving, or -1. */
long pl_arch_syscall_number(const pl_thread_state *state);
uint64_t pl_arch_syscall_argument(const pl_thread_state *state, unsigned index);
void pl_arch_set_syscall_argument(pl_thread_state *state, unsigned index, uint64_t value);
int64_t pl_arch_syscall_result(const pl_thread_state *state);
void pl_arch_set_syscall_result(pl_thread_state *state, int64_t result);
/* Sends a thread that is leaving a system call back to make another, with the arguments now set. */
void pl_arch_reissue_syscall(pl_thread_state *state, long number);
uint64_t pl_arch_stack_pointer(const pl_thread_state *state);

/* ---- Machine code, for where unwind tables are missing. `code` runs from the address to its segment's end. */

/* A frame pointer points at this record, and on x86-64 the caller's stack pointer is just above it. */
struct pl_frame_record {
    uint64_t frame_pointer, return_address;
};

/* Whether this is the start of the code that returns from a signal handler. */
bool pl_arch_is_signal_return(struct pl_bytes code);
/* Where a ucontext_t keeps the interrupted code's register. */
unsigned pl_arch_signal_context_offset(unsigned reg);

/* Whether this is where a function started by makecontext(3) returns to. */
bool pl_arch_is_context_start(struct pl_bytes code);

/* Whether a thread with these registers was just created by the call that `code_before` ends with. */
bool pl_arch_is_new_thread(struct pl_bytes code_before, const struct pl_registers *registers);

enum pl_frame_stage {
    PL_FRAME_UNKNOWN,
    PL_FRAME_BARE,   /* The return address is where the call left it. */
    PL_FRAME_PUSHED, /* The frame record is at the stack pointer, but the frame pointer isn't set yet. */
};

/* What the next instruction says about its function's frame. Only for CPUs without a link register. */
enum pl_frame_stage pl_arch_frame_stage(struct pl_bytes code);
/* How many times `code` sets up a frame pointer. */
unsigned pl_arch_count_frame_setups(struct pl_bytes code);

/* For the whole of a function that sets up a frame pointer: yields the room that its prologue makes below the saved
 * registers (with a link register, below the frame record), and returns whether that is all that it ever takes. */
bool pl_arch_frame_size(struct pl_bytes function, uint64_t *size);

enum pl_call_kind {
    PL_CALL_NONE,
    PL_CALL_INDIRECT,
    PL_CALL_DIRECT,
};

/* Whether `code_before` ends with a call. For a direct one, `*distance` leads from its end to its target. */
enum pl_call_kind pl_arch_call_before(struct pl_bytes code_before, int64_t *distance);

/* How many bytes the stubs have pushed by the time `offset` in a procedure linkage table is reached. */
unsigned pl_arch_plt_pushed(struct pl_bytes table, uint64_t offset);

struct pl_plt_stub {
    uint64_t slot_addr;           /* In the global offset table. */
    size_t start, size, jump_end; /* In the bytes that were searched. */
};

/* Finds the first jump through the global offset table at or after `from` in `stubs`, which lie at `elf_addr`. */
bool pl_arch_plt_next_stub(struct pl_bytes stubs, uint64_t elf_addr, size_t from, struct pl_plt_stub *out);
