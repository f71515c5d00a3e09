/* What the doctor finds out about this machine, before it draws any conclusion. Plain data, so that tests can describe
 * machines that they don't run on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "capture/perf/countable.h"

struct pl_settings {
    long paranoia;      /* kernel.perf_event_paranoid */
    long yama_scope;    /* kernel.yama.ptrace_scope; 0 without Yama. */
    long kptr_restrict; /* kernel.kptr_restrict */
    /* Capabilities, as far as they count outside our user namespace. */
    bool cap_perfmon, cap_sys_admin, cap_sys_ptrace;
    bool is_shielded; /* By setcap or setuid. So is a child of ours, until it runs another program. */
    bool has_seccomp_filter, is_traced, is_gvisor, in_pid_namespace;
    bool has_cgroups, sees_kernel_addresses;
};

enum pl_outcome {
    PL_OUTCOME_WORKED,
    PL_OUTCOME_FAILED,
    PL_OUTCOME_KILLED, /* As only a seccomp filter does it: by SIGSYS, or one thread alone. */
};

struct pl_trial {
    enum pl_outcome outcome;
    int number; /* errno, or 0. */
    char message[256];
    bool had_begun; /* The engine opened. */
};

enum pl_way {
    PL_WAY_LAUNCH,
    PL_WAY_ATTACH,
    PL_WAY_COUNT,
};

enum {
    PL_FACTS_ENGINE_LIMIT = 8
};

struct pl_engine_trials {
    const char *name;
    struct pl_trial ways[PL_WAY_COUNT];
};

struct pl_facts {
    struct pl_settings settings;
    struct pl_engine_trials engines[PL_FACTS_ENGINE_LIMIT]; /* Best first. */
    size_t engine_count;
    struct pl_trial waits[PL_WAY_COUNT]; /* Reading where a sleeping thread stands. */
    struct pl_trial kernel_samples;
    struct pl_trial events[PL_COUNTABLE_COUNT];
    bool lacks_valgrind;
};
