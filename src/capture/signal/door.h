/* The socket at which processes hand in their areas. Anyone may connect, but only the invited are heard. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "capture/signal/protocol.h"

struct pl_caller {
    int fd;
    uint64_t since_ns;
};

struct pl_arrival {
    pid_t pid; /* In our PID namespace, from the kernel. */
    struct pl_hello hello;
    union pl_area *area;
};

struct pl_door {
    int fd; /* Readable when someone has connected. */
    uint64_t secret;
    PL_VEC(struct pl_caller) callers; /* Connected, and yet to speak. */
    PL_VEC(struct pl_arrival) arrivals;
};

/* Fills in the invitation's `door`, `secret` and `uid`. */
PL_MUST_USE struct pl_error *pl_door_open(struct pl_door *door, struct pl_invitation *invitation);
void pl_door_close(struct pl_door *door); /* Also after a failure to open. */

/* Replaces `arrivals` with those since the last call, oldest first. The caller takes their areas. */
void pl_door_answer(struct pl_door *door);
