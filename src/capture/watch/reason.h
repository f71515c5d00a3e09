/* Why a thread is blocked, from the system call that it is in. */
#pragma once

#include "capture/sink.h"
#include "os/scheduling.h"

/* One thread's. Finding out what an epoll set holds is slow, and delays its users. A zeroed one is empty. */
struct pl_reason_cache {
    int epoll_fd;
    enum pl_wait_kind kind;
    uint64_t until_ns;
};

/* `state` is the letter that ps shows. `call` is NULL if it isn't known. The holder is left to the caller. */
struct pl_reason pl_reason_find(struct pl_thread_id thread, char state, const struct pl_blocked_call *call,
                                struct pl_reason_cache *cache);
