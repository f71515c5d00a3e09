/* One process of the family, and its threads. */
#pragma once

#include "base/buffer.h"
#include "base/pid_map.h"
#include "base/string_pool.h"
#include "capture/signal/family.h"
#include "capture/signal/ledger.h"

enum {
    PL_CLOCK_HISTORY = 5
};

struct pl_family {
    const struct pl_sink *sink;
    const struct pl_log *log;
    struct pl_ledger ledger;
    pl_pid_map members;
    pl_pid_map threads; /* By our ids for them. */
    pid_t made_up_ids;  /* Given to threads of other namespaces that were gone before we could ask. */
    uint64_t ended_ns;  /* CPU time that former members were seen to use. */
    struct pl_strings warned;
    struct pl_buffer record, text;
    const struct pl_heap_sink *heap; /* Or NULL. */
    const struct pl_stop_advisor *advisor;
};

struct pl_code_extent {
    uint64_t start, end;
};

struct pl_member {
    struct pl_family *family;
    pid_t pid, inner_pid; /* The second is the one that it knows itself by. */
    union pl_area *area;
    pl_pid_map threads;                 /* By inner id. A child of vfork() is among them. */
    PL_VEC(struct pl_code_extent) code; /* As last reported. */
    uint64_t used_ns[PL_CLOCK_HISTORY]; /* Its CPU clock at the last few settlements, newest first. */
    bool is_exiting;
};

/* Starts to read the area of a process whose first thread the sink knows. */
void pl_member_begin(struct pl_member *member, const struct pl_arrival *arrival);
void pl_member_drain(struct pl_member *member);
/* Reads the clocks of its young threads. Do that for all members before charging any. */
void pl_member_pool(struct pl_member *member);
void pl_member_charge(struct pl_member *member);
/* Closes the area. The threads have ended, but for the first if the process `goes_on` in another program. */
void pl_member_end(struct pl_member *member, bool goes_on);
