/* What an engine needs to have a preloaded library report to it. */
#pragma once

#include "capture/signal/family.h"
#include "os/launch.h"

struct pl_host {
    struct pl_door door;
    struct pl_family *family; /* The engine makes it, and the host then owns it. */
    int library_fd;
    bool has_heard; /* From any process. */
};

/* Completes the invitation, and has the command preload the library that it is for. On error nothing is left open. */
PL_MUST_USE struct pl_error *pl_host_open(struct pl_host *host, struct pl_launch *launch,
                                          struct pl_invitation *invitation);
void pl_host_serve(struct pl_host *host); /* Admits newcomers, and reads what all have written. */
void pl_host_close(struct pl_host *host);
