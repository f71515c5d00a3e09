/* What engines report. Engines only capture: the sink unwinds, names and stores.
 *
 * Every call comes from the thread that runs the engine, in the order in which things happened. What is passed
 * is valid only during the call. */
#pragma once

#include "arch/arch.h"
#include "base/memory.h"
#include "os/maps.h"

struct pl_thread_id {
    pid_t pid, tid;
};

enum pl_user_state {
    PL_USER_NATIVE,
    PL_USER_FOREIGN, /* A 32-bit thread: at most its program counter is of use. */
    PL_USER_ABSENT,  /* The kernel is between two programs, or tearing one down. */
};

struct pl_raw_sample {
    struct pl_thread_id thread;
    uint64_t time_ns;
    uint64_t cpu_ns; /* The time that it stands for; 0 if a later `charged` says. */

    enum pl_user_state user;
    struct pl_registers registers;
    bool in_syscall;
    struct pl_bytes stack;                    /* A copy, from the stack pointer up; or else */
    const struct pl_memory *memory;           /* the thread is stopped, and can be read. */
    struct pl_bytes kernel_chain, user_chain; /* Addresses of 8 bytes, innermost first. */

    bool check_mappings; /* The engine doesn't see them change, so the sink must ask. */
    bool is_trial;       /* Only tell whether the copy would do; record nothing. */
};

struct pl_sink {
    /* A thread is known from now on. `parent` is zero for one that was running before we came. */
    void (*created)(void *self, struct pl_thread_id thread, struct pl_thread_id parent);
    void (*executed)(void *self, pid_t pid);
    void (*named)(void *self, struct pl_thread_id thread, const char *name);
    void (*mapped)(void *self, struct pl_thread_id thread, const struct pl_mapping *mapping);
    void (*ended)(void *self, pid_t tid);

    /* Returns false if the stack went on beyond the copy. */
    bool (*sampled)(void *self, const struct pl_raw_sample *sample);
    /* The thread's samples that have no time yet share this much equally. */
    void (*charged)(void *self, pid_t tid, uint64_t cpu_ns);
    void (*lost_samples)(void *self, uint64_t count);
    void (*lost_track)(void *self); /* Other reports were lost: look at the processes afresh. */
    void *self;
};
