/* The process that the doctor tries things on. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Computes for a moment, and then makes system calls for a moment: an engine may need more for those. */
void pl_subject_work(void);

struct pl_subject {
    pid_t pid;
    int channel;
};

/* Forks a child that sleeps until it is woken, then works and ends. It also ends if the channel is closed. */
PL_MUST_USE struct pl_error *pl_subject_start(struct pl_subject *out);
/* Any process that has inherited the channel may do this. */
void pl_subject_wake(const struct pl_subject *subject);
/* Ends it and reaps it. */
void pl_subject_fini(struct pl_subject *subject);
