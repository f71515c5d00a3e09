/* A recording in progress: samples from the capturing thread become a profile, and that goes to its file.
 *
 * One thread makes all these calls. It must have blocked SIGCHLD, and the signals that it handles, beforehand. */
#pragma once

#include "analysis/summary.h"
#include "capture/engine.h"
#include "codec/output.h"
#include "record/supplement.h"

struct pl_recording_options {
    const struct pl_engine_type *engine; /* NULL is the best that works. */
    struct pl_engine_options capture;    /* All but its last group. */
    const char *command;
    const char *const *debug_folders;       /* Ends with NULL. */
    struct pl_output *output;               /* Without one, samples pile up until pl_recording_cut(). */
    const struct pl_supplement *supplement; /* Or NULL. */
    uint64_t unpack_limit;                  /* For each module's compressed debug information, in bytes; or 0. */
};

struct pl_recording;

/* Borrows what the options point at. On success the output holds a profile that opens. */
PL_MUST_USE struct pl_error *pl_recording_start(const struct pl_recording_options *options, struct pl_recording **out);
void pl_recording_free(struct pl_recording *recording); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_recording, pl_recording_free)

/* Call at least this often: the file then lags by well under a second. */
#define PL_RECORDING_SERVICE_NS UINT64_C(125000000)
PL_MUST_USE struct pl_error *pl_recording_service(struct pl_recording *recording);

/* For a recording with a `flush_ns`: how often to call that instead. */
uint64_t pl_recording_service_ns(const struct pl_recording *recording);
/* Takes out the samples so far, as record/cut.h says. The caller owns the result, whose run is the whole recording's.
 */
struct pl_profile *pl_recording_cut(struct pl_recording *recording);

/* Stops sampling, and lets go of the target. */
void pl_recording_stop(struct pl_recording *recording);
/* After the stop, if a command has run to its end: what the kernel charged it in all. */
void pl_recording_set_cpu(struct pl_recording *recording, uint64_t cpu_ns);
/* Returns whether every frame got its name within that time. */
bool pl_recording_await_names(struct pl_recording *recording, uint64_t timeout_ns);
void pl_recording_cancel_downloads(struct pl_recording *recording);
/* Writes the last chunk. */
PL_MUST_USE struct pl_error *pl_recording_finish(struct pl_recording *recording);

/* The figures so far. Processes and threads aren't counted, and the run's strings are of no use. */
void pl_recording_progress(const struct pl_recording *recording, struct pl_summary *summary, struct pl_run *run);
const char *pl_recording_engine_name(const struct pl_recording *recording);
