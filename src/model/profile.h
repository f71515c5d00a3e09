/* The model: one profile, from whatever source.
 *
 * Tables refer to each other by 32-bit id, and row 0 of each means "none". A row refers only to earlier rows
 * of its own table, so no chain has a cycle. Read the tables directly; add to them through model/builder.h.
 * One thread at a time may change a profile. */
#pragma once

#include "base/error.h"
#include "base/string_pool.h"

enum pl_module_kind {
    PL_MODULE_USER,
    PL_MODULE_KERNEL,
    PL_MODULE_KINDS,
};

struct pl_module {
    uint32_t path, build_id; /* Strings. The build id is in hexadecimal. */
    uint32_t kind;
};

struct pl_function {
    uint32_t name, module;
    uint32_t file, line; /* Where it is declared. */
};

/* A position in the source. */
struct pl_site {
    uint32_t function, file, line;
    uint32_t inlined_into; /* The site of the call that the compiler replaced with this code, or 0. */
};

/* What a source file held when it was recorded. Merged profiles may have several rows for one file. */
struct pl_source {
    uint64_t digest; /* See pl_source_digest(). */
    uint32_t file;
    uint32_t is_newer; /* 1 if it had been written later than the module that was built from it. */
};

/* One machine frame: its site and those that it is inlined into. */
struct pl_frame {
    uint64_t elf_addr; /* As the module's file numbers it. For a caller, an address inside the call. */
    uint32_t module, site;
};

/* A path from a root, as its last frame and the path before that. */
struct pl_stack {
    uint32_t parent, frame;
};

/* A thread under one name. A renamed thread has several rows. */
struct pl_thread {
    uint32_t pid, tid;
    uint32_t name, process_name;
};

/* A set of labels, as a list. */
struct pl_label {
    uint32_t rest, key, value;
};

/* Why a walk along a stack ended. The numbers are stored in files. */
enum pl_stack_end {
    PL_END_ROOT,      /* It is whole. */
    PL_END_UNSTATED,  /* The source said only that it is truncated. */
    PL_END_NO_MEMORY, /* The rest of the stack wasn't captured. */
    PL_END_NO_RULE,   /* Code had neither unwind tables nor a frame pointer. */
    PL_END_BAD_FRAME, /* A step led somewhere impossible. */
    PL_END_TOO_DEEP,  /* It passed the limit on depth. */
    PL_END_FOREIGN,   /* The thread runs another instruction set. */
    PL_END_KINDS,
};

/* A column for each field. Their values are in the metrics. */
struct pl_samples {
    size_t count, capacity;
    uint64_t *time_ns; /* Since the profile's start. */
    uint32_t *thread, *stack, *labels;
    uint8_t *end;
};

/* Calls between two sites, from sources that hold no stacks. */
struct pl_edge {
    uint32_t caller, callee;
    uint64_t calls;
};

struct pl_metric {
    uint32_t name, unit;
    uint32_t decimals;           /* Values are stored multiplied by ten to this power. */
    bool sampled;                /* Estimated from the "samples" metric's samples, not counted exactly. */
    int64_t *values;             /* One for each sample. */
    PL_VEC(int64_t) edge_values; /* One for each edge: the cost of those calls. */
    int64_t unfiltered_total;    /* Where the run is `filtered`. */
};

enum {
    PL_METRIC_LIMIT = 256,
    PL_DECIMALS_LIMIT = 6
};

/* What is known of the run as a whole. Strings are 0 and numbers are 0 where the source is silent. */
struct pl_run {
    uint32_t format, engine, command;
    uint32_t rate_hz;
    uint64_t start_unix_ns, duration_ns;
    uint64_t lost; /* Samples that were taken and never arrived. */
    bool cut;      /* The source ended before its writer had finished. */
    bool filtered; /* Samples have been left out since it was read. */
    bool whole;    /* It is of a command, from its start to its end. */
};

struct pl_profile {
    struct pl_strings strings;
    PL_TABLE(struct pl_module) modules;
    PL_TABLE(struct pl_function) functions;
    PL_TABLE(struct pl_site) sites;
    PL_TABLE(struct pl_frame) frames;
    PL_TABLE(struct pl_stack) stacks;
    PL_TABLE(struct pl_thread) threads;
    PL_TABLE(struct pl_label) labels;
    PL_TABLE(struct pl_source) sources;
    PL_VEC(struct pl_metric) metrics; /* No row is reserved here, nor in samples and edges. */
    PL_VEC(struct pl_edge) edges;
    struct pl_samples samples;
    struct pl_run run;
};

/* Names with a fixed meaning. */
#define PL_METRIC_SAMPLES "samples"
#define PL_METRIC_CPU "cpu"
#define PL_METRIC_WAIT "wait"
#define PL_METRIC_WALL "wall"
#define PL_METRIC_HELD "held" /* What others waited for a lock, under the stack of the thread that held it. */
#define PL_METRIC_IDLE "idle"
#define PL_METRIC_CALLS "calls"
#define PL_METRIC_INSTRUCTIONS "instructions"
#define PL_METRIC_ALLOC_SPACE "alloc_space"
#define PL_METRIC_ALLOC_OBJECTS "alloc_objects"
#define PL_METRIC_INUSE_SPACE "inuse_space"
#define PL_METRIC_INUSE_OBJECTS "inuse_objects"
#define PL_METRIC_PEAK_SPACE "peak_space"
#define PL_METRIC_PEAK_OBJECTS "peak_objects"
#define PL_METRIC_NET_SPACE "net_space" /* Changes in what is in use, which may be negative. */
#define PL_METRIC_NET_OBJECTS "net_objects"
#define PL_LABEL_HEAP_INTERVAL "heap_interval" /* The mean bytes between samples. */
#define PL_LABEL_SIZE_CLASS "size_class"       /* The blocks' size, rounded up to a power of two. */
#define PL_LABEL_REASON "reason"
#define PL_LABEL_SYSCALL "syscall"
#define PL_LABEL_LOCK "lock"
#define PL_LABEL_HOLDER "holder"
#define PL_LABEL_HOLDER_TID "holder_tid"
#define PL_LABEL_CALLER "caller"
#define PL_LABEL_GIL "gil"
#define PL_GIL_WAITING "waiting"
#define PL_LABEL_UNREAD "unread" /* A language runtime's frames are missing from the stack. */
#define PL_REASON_LOCK "lock"
#define PL_REASON_DISK "disk"
#define PL_REASON_CHILD "child"
#define PL_REASON_RUNNABLE "runnable"
#define PL_UNIT_COUNT "count"
#define PL_UNIT_BYTES "bytes"
#define PL_UNIT_NANOSECONDS "nanoseconds"
#define PL_NAME_TRUNCATED "[truncated]"
#define PL_NAME_UNKNOWN "[unknown]"
#define PL_NAME_KERNEL "[kernel]"
#define PL_NAME_NOT_SAMPLED "[not sampled]"
#define PL_NAME_COUNTING "[counting calls]"
#define PL_MODULE_COUNTING "libplateau-calls.so"
/* The modules of functions that a language runtime runs. */
#define PL_MODULE_PYTHON "[python]"
#define PL_MODULE_JAVA "[java]"
#define PL_MODULE_JAVASCRIPT "[javascript]"
#define PL_MODULE_JIT "[jit]"

struct pl_profile *pl_profile_new(void);
void pl_profile_free(struct pl_profile *profile); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_profile, pl_profile_free)

static inline struct pl_bytes pl_profile_bytes(const struct pl_profile *profile, uint32_t string)
{
    return pl_strings_get(&profile->strings, string);
}

static inline const char *pl_profile_text(const struct pl_profile *profile, uint32_t string)
{
    return pl_strings_text(&profile->strings, string);
}

static inline bool pl_profile_is_kernel(const struct pl_profile *profile, uint32_t function)
{
    return profile->modules.items[profile->functions.items[function].module].kind == PL_MODULE_KERNEL;
}

/* A walk along a stack's calls, inlined ones too, from the innermost. `site` is 0 past the root. */
struct pl_calls {
    uint32_t stack, site;
};

static inline struct pl_calls pl_calls_of(const struct pl_profile *profile, uint32_t stack)
{
    return (struct pl_calls){stack, profile->frames.items[profile->stacks.items[stack].frame].site};
}

static inline void pl_calls_next(const struct pl_profile *profile, struct pl_calls *calls)
{
    calls->site = profile->sites.items[calls->site].inlined_into;
    if (!calls->site)
        *calls = pl_calls_of(profile, profile->stacks.items[calls->stack].parent);
}

/* NULL if there is none. Valid until a metric is added. */
const struct pl_metric *pl_profile_find_metric(const struct pl_profile *profile, const char *name);

/* Whether it has "cpu", "wait" and "wall". */
bool pl_profile_has_waits(const struct pl_profile *profile);

/* The value of a sample's label, as a string; 0 if it has none. */
uint32_t pl_profile_label(const struct pl_profile *profile, size_t sample, const char *key);

/* Checks every rule stated in this header, and that no metric's values can overflow when summed. */
PL_MUST_USE struct pl_error *pl_profile_validate(const struct pl_profile *profile);
