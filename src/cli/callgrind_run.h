/* One run of a command under Valgrind's callgrind: the words that start it, and the files that it leaves. */
#pragma once

#include "base/log.h"
#include "model/profile.h"

struct pl_callgrind_run;

struct pl_simulations {
    bool cache, branches;
};

/* Makes a private folder for the files. Borrows the words of `argv`. */
PL_MUST_USE struct pl_error *pl_callgrind_run_new(char *const *argv, struct pl_simulations simulations,
                                                  struct pl_callgrind_run **out);
void pl_callgrind_run_free(struct pl_callgrind_run *run); /* Removes the folder. Accepts NULL. */
PL_DEFINE_AUTO(pl_callgrind_run, pl_callgrind_run_free)

/* What to run in the command's place. */
char *const *pl_callgrind_run_command(const struct pl_callgrind_run *run);

/* After an exec, callgrind uses the same file names again. So while it runs, call this more often than Valgrind can
 * start, to move its files out of the way. */
#define PL_CALLGRIND_SERVICE_NS UINT64_C(10000000)
void pl_callgrind_run_service(struct pl_callgrind_run *run);

/* Adds up what all the processes wrote, under callgrind's names, and warns of what is missing. */
PL_MUST_USE struct pl_error *pl_callgrind_run_collect(struct pl_callgrind_run *run, const struct pl_log *log,
                                                      struct pl_profile *profile);
