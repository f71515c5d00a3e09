/* What gperftools' forms share: stacks of bare addresses, and after them the process's mappings as text. */
#pragma once

#include "codec/lines.h"
#include "format/pprof/held.h"
#include "format/pprof/mapping.h"
#include "format/pprof/pprof.h"

enum {
    PL_GPERFTOOLS_WIDTH_LIMIT = 4
};

struct pl_gperftools_frame {
    uint64_t proc_addr, frame;
};

/* A zeroed one is ready, once `read` is set. */
struct pl_gperftools {
    struct pl_read *read;
    struct pl_held samples; /* A sample's tag is the size of its blocks, or 0. */
    uint32_t metrics[PL_GPERFTOOLS_WIDTH_LIMIT];
    PL_VEC(struct pl_pprof_mapping) mappings;
    PL_TABLE(struct pl_gperftools_frame) frames;
    pl_held_stack stack;
};

void pl_gperftools_fini(struct pl_gperftools *file);
#define PL_AUTO_GPERFTOOLS __attribute__((cleanup(pl_gperftools_fini))) struct pl_gperftools

/* Gives the samples one more value. */
PL_MUST_USE struct pl_error *pl_gperftools_add_metric(struct pl_gperftools *file, const char *name, const char *unit,
                                                      bool sampled);

/* Reads to the end of the file. */
PL_MUST_USE struct pl_error *pl_gperftools_read_mappings(struct pl_gperftools *file, struct pl_lines *lines);

struct pl_pprof_mapping pl_gperftools_mapping_at(const struct pl_gperftools *file, uint64_t proc_addr);

/* Adds a sample with `file->stack`. Its callers' addresses must already be inside their calls. */
PL_MUST_USE struct pl_error *pl_gperftools_add_sample(struct pl_gperftools *file, struct pl_held_sample held);

/* The line without the blanks around it. */
struct pl_bytes pl_gperftools_trim(struct pl_bytes line);

/* These pass over blanks first. If what they want isn't next, they return false and take nothing more. */
bool pl_gperftools_take_text(struct pl_bytes *line, const char *text);
bool pl_gperftools_take_number(struct pl_bytes *line, unsigned base, uint64_t *number); /* Base 16 allows "0x". */
