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
    PL_USER_BLOCKED, /* Only its stack pointer, program counter and system call's first two arguments are known. */
    PL_USER_FOREIGN, /* A 32-bit thread: at most its program counter is of use. */
    PL_USER_ABSENT,  /* The kernel is between two programs, or tearing one down. */
};

struct pl_raw_sample {
    struct pl_thread_id thread;
    uint64_t time_ns;
    uint64_t cpu_ns;  /* The time that it stands for; 0 if a later `charged` says. */
    uint32_t repeats; /* In that case: how many more samples it replaces, which fell due during one system call. */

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

    /* Returns false if a copy won't do: the stack went on beyond it, or a runtime keeps its frames elsewhere. */
    bool (*sampled)(void *self, const struct pl_raw_sample *sample);
    /* The thread's samples that have no time yet share this much, equally but for their repeats. */
    void (*charged)(void *self, pid_t tid, uint64_t cpu_ns);
    void (*lost_samples)(void *self, uint64_t count);
    void (*lost_track)(void *self); /* Other reports were lost: look at the processes afresh. */
    void *self;
};

/* Whether a thread's frames are out of reach of any copy of its stack, as Python's are. */
enum pl_stop_need {
    PL_STOPS_NEEDLESS,
    PL_STOPS_NOT_YET, /* It is a new child of such a process, and may be about to run another program. */
    PL_STOPS_LIKELY,  /* Its process has such a runtime. */
    PL_STOPS_NEEDED,  /* It has been seen to run that runtime's code. */
};

struct pl_stop_advisor {
    enum pl_stop_need (*need)(void *self, pid_t tid);
    void *self;
    /* For a thread whose frames are slow to read, but can be read from a copy: where its stack ends. Otherwise 0. */
    uint64_t (*copy_end)(void *self, pid_t tid);
};

/* ---- What the watch reports, besides ---- */

enum pl_wait_kind {
    PL_WAIT_OTHER,
    PL_WAIT_SLEEP,
    PL_WAIT_LOCK,
    PL_WAIT_DISK,
    PL_WAIT_NETWORK,
    PL_WAIT_PIPE,
    PL_WAIT_CHILD,
    PL_WAIT_RUNNABLE,
    PL_WAIT_STOPPED,
    PL_WAIT_KINDS,
};

/* What doesn't apply, or isn't known, is zero. */
struct pl_reason {
    enum pl_wait_kind kind;
    const char *call; /* A constant. */
    uint64_t lock;    /* The address of a lock that one thread holds at a time. */
    pid_t holder;

    uint64_t mutex; /* Unproved: what may be a pthread mutex, and the id of what may be a thread to join. */
    pid_t joined;
};

/* A thread and a stack, in the sink's own terms. */
struct pl_place {
    uint32_t thread, node, end, marks;
    uint32_t branches; /* Where the thread waits on behalf of several tasks. */
};

enum pl_place_kind {
    PL_PLACE_NOWHERE,
    PL_PLACE_SAMPLED,   /* That of the sample just reported. */
    PL_PLACE_INSPECTED, /* That of the thread's last inspection, however old. */
};

struct pl_raw_wait {
    struct pl_place place;
    uint64_t time_ns, length_ns;
    struct pl_reason reason;
    struct pl_place holder; /* Without a stack. */
    bool is_blame;          /* The place is the holder's, and the time is what others waited. */
};

struct pl_wait_sink {
    /* Unwinds and keeps the stack, but records nothing. */
    void (*inspect)(void *self, const struct pl_raw_sample *sample);
    struct pl_place (*place)(void *self, pid_t tid, enum pl_place_kind kind);
    void (*waited)(void *self, const struct pl_raw_wait *wait);
    void *self;
};

/* ---- What heap mode reports, besides ---- */

/* A block that was never reported may be called freed. */
struct pl_heap_sink {
    void (*allocated)(void *self, const struct pl_raw_sample *sample, uint64_t proc_addr, uint64_t size);
    void (*freed)(void *self, struct pl_thread_id thread, uint64_t proc_addr);
    void (*kept)(void *self, struct pl_thread_id thread, uint64_t proc_addr); /* Takes back its last `freed`. */
    /* The process has ended, and leaves its blocks unfreed; or it `goes_on` in another program, without them. */
    void (*left)(void *self, pid_t pid, bool goes_on);
    void *self;
};
