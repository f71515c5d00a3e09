/* Recording as the command line asks for it: all of `record`, and what `live` runs behind its view. */
#pragma once

#include "cli/command.h"
#include "cli/mode.h"

/* The values of --engine, --mode and --event; NULL past the last. */
const char *pl_record_engine_name(size_t index);
const char *pl_record_mode_name(size_t index);
const char *pl_record_event_name(size_t index);
bool pl_record_is_event(const char *name);

/* Both commands have these, besides PL_OPTION_DEBUG_DIR. They need cli/files.h. */
/* clang-format off */
#define PL_OPTIONS_RECORDING \
    {"output", 'o', "FILE", "where to write; an existing file is kept as FILE.old (default " PL_DEFAULT_PROFILE ")"}, \
    {"pid", 'p', "PID", "attach to a running process"}, \
    {"cgroup", 0, "DIR", "record all that is in a cgroup, such as a container or a service"}, \
    {"all", 'a', NULL, "record the whole machine; it takes root or CAP_PERFMON"}, \
    {"duration", 'd', "SECONDS", "stop recording after this long; the program is left running"}, \
    {"rate", 'F', "HZ", "samples for each second of CPU time (default 997)"}, \
    {"engine", 0, "ENGINE", "auto (default), perf, ptrace or signal", \
     .choice_at = pl_record_engine_name}, \
    {"mode", 0, "MODE", "time (default) for running and waiting, cpu for running alone, heap, calls or instructions", \
     .choice_at = pl_record_mode_name}, \
    {"event", 'e', "NAME", "sample on page-faults, context-switches, cycles, instructions, cache-misses or branch-misses", \
     .choice_at = pl_record_event_name, .is_alias = pl_record_is_event}, \
    {"period", 0, "N", "with --event: one sample for every N (default 1 for page faults and context switches)"}, \
    {"stack-copy", 0, "BYTES", "with --event: how much of the stack to copy; less leaves room for more samples"}, \
    PL_OPTION_HEAP_INTERVAL, \
    {"read-only", 0, NULL, "set no flag in a JVM, and estimate its inlined methods instead"}
/* clang-format on */

/* Runs as a command's `run` does. If there is an `announce`, it is called once the output file opens as a profile, and
 * whoever listens takes the place of the status line. */
PL_MUST_USE struct pl_error *pl_record_run(const struct pl_arguments *arguments, void (*announce)(void), int *status);
