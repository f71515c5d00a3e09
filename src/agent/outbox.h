/* Delivery. Each destination has a thread of its own, which tries its oldest flush until it is taken, so one that is
 * down or slow holds up neither the others nor the caller. One thread makes all these calls. */
#pragma once

#include "store/store.h"

struct pl_destination {
    const char *location; /* As for pl_store_open() or pl_push_open(). */
    bool is_push;
};

struct pl_outbox_options {
    const struct pl_destination *destinations;
    size_t destination_count;
    struct pl_store_options store; /* Its log is the outbox's too. */
    const char *spool;             /* NULL is a folder for this service and these destinations, in the user's state. */
    const char *service;
    uint64_t spool_size;
    uint64_t flush_ns; /* The pauses between tries are in proportion. */
    bool verbose;
};

struct pl_outbox;

/* Opens the destinations. Borrows `options`. */
PL_MUST_USE struct pl_error *pl_outbox_open(const struct pl_outbox_options *options, struct pl_outbox **out);
/* Takes the spool, and starts the threads. Fork nothing afterwards: a child would hold the lock when we are killed. */
PL_MUST_USE struct pl_error *pl_outbox_start(struct pl_outbox *outbox);

void pl_outbox_post(struct pl_outbox *outbox, const struct pl_flush *flush);
/* Call about once a second. It spools what has waited too long in memory. */
void pl_outbox_service(struct pl_outbox *outbox);

/* Delivers what can be in a few seconds, and spools the rest. Returns false if a thread is still waiting for its
 * destination: the process must then end with _exit(). Accepts NULL. */
bool pl_outbox_close(struct pl_outbox *outbox);
