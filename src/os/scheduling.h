/* What the scheduler says of a thread, read without disturbing it; and asking it to wake us promptly. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "os/proc.h"

struct pl_thread_usage {
    uint64_t cpu_ns;    /* Exact while the thread is off the CPU, and up to a kernel tick behind while on. */
    uint64_t queued_ns; /* Runnable, but not running. */
    uint64_t runs;      /* How often it was put on a CPU. */
};

/* Keeps a thread's files in /proc open, where descriptors suffice. */
struct pl_thread_probe {
    pid_t tid;
    int usage_fd, state_fd, call_fd;
    char name[PL_THREAD_NAME_SIZE]; /* When its state was last read. */
};

/* Where a blocked thread entered the kernel. */
struct pl_blocked_call {
    long number; /* Negative if it wasn't by a system call. */
    uint64_t arguments[6], sp, pc;
};

void pl_thread_probe_init(struct pl_thread_probe *probe, pid_t tid);
void pl_thread_probe_fini(struct pl_thread_probe *probe);

/* Also works on a thread that has ended, until it is reaped. Leaves `*out` alone on failure. */
bool pl_thread_probe_usage(struct pl_thread_probe *probe, struct pl_thread_usage *out);
/* The letter that ps shows; X if it is gone. */
char pl_thread_probe_state(struct pl_thread_probe *probe);
/* Whether it is running or waiting for a CPU. */
bool pl_thread_probe_is_runnable(struct pl_thread_probe *probe);
/* Returns errno, or 0. EAGAIN means that it isn't blocked. This takes the right to attach to the thread. */
int pl_thread_probe_call(struct pl_thread_probe *probe, struct pl_blocked_call *out);

/* What all the threads of a process have used, those that have ended too; 0 if unknown. */
uint64_t pl_scheduling_process_cpu_ns(pid_t pid);

/* Makes the calling thread's timers exact and its wake-ups prompt, as far as this user may. Returns whether it
 * now has priority over other threads. */
bool pl_scheduling_be_prompt(void);
/* For a thread that has that priority: keeps only a little of it, or takes it all back. */
void pl_scheduling_be_modest(bool is_modest);

/* How many threads on the whole machine are running or waiting to; 0 if unknown. */
unsigned pl_scheduling_runnable_count(void);
/* How many CPUs this process may use. */
unsigned pl_scheduling_cpu_count(void);
