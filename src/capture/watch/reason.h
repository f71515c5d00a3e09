/* Why a thread is blocked, from the system call that it is in. */
#pragma once

#include "capture/sink.h"
#include "os/scheduling.h"

/* One thread's. A zeroed one is empty. */
struct pl_reason_cache {
    /* After a stop some calls go on as restart_syscall(2), which doesn't say what they were. */
    long last_number;
    uint64_t last_pc;

    int epoll_fd; /* Finding out what an epoll set holds is slow, and delays its users. */
    enum pl_wait_kind kind;
    uint64_t until_ns;
};

/* The thread was seen in this call. Returns the one that it stands for. */
long pl_reason_note_call(struct pl_reason_cache *cache, long number, uint64_t pc);

/* `state` is the letter that ps shows. `call` is NULL if it isn't known. The holder is left to the caller. */
struct pl_reason pl_reason_find(struct pl_thread_id thread, char state, const struct pl_blocked_call *call,
                                struct pl_reason_cache *cache);
