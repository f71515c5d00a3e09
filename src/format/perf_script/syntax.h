/* The lines of `perf script`.
 *
 * A sample is a heading, then a line for each frame of its call chain, innermost first, and a blank line:
 *
 *     COMMAND PID/TID [CPU] MISC DATE TIME_OF_DAY SECONDS: PERIOD EVENT: DETAILS
 *             ADDRESS SYMBOL+0xOFFSET (MODULE)
 *       FILE:LINE
 *
 * Without a call chain, the one frame ends the heading. -F can leave out any field, nothing is quoted, and names may
 * hold spaces. So a heading is read outwards from its time or event, and where two fields look alike they are told
 * apart by the widths that perf pads them to. */
#pragma once

#include "base/bytes.h"

#define PL_SCRIPT_RECORD_PREFIX "PERF_RECORD_"
enum {
    PL_SCRIPT_ADDRESS_WIDTH = 17 /* With the blanks before it. */
};

/* What a file's headings have in common. */
struct pl_script_layout {
    enum pl_script_anchor {
        PL_SCRIPT_BY_TIME,
        PL_SCRIPT_BY_EVENT,
        PL_SCRIPT_BY_WIDTH, /* They have neither. */
    } anchor;
    bool has_tid, has_command;
    bool has_headings; /* Otherwise only blank lines part the call chains. */
};

/* False if `head` isn't the start of `perf script`'s output. */
bool pl_script_judge(struct pl_bytes head, struct pl_script_layout *layout);

struct pl_script_heading {
    struct pl_bytes command, event, cpu;
    struct pl_bytes frame; /* Empty with a call chain. */
    uint64_t time_ns, period;
    uint32_t pid, tid;
    bool has_time, has_period, has_tid;
};

bool pl_script_parse_heading(struct pl_bytes line, const struct pl_script_layout *layout,
                             struct pl_script_heading *heading);

enum pl_script_line {
    PL_SCRIPT_HEADING,
    PL_SCRIPT_FRAME,  /* Or a damaged one: pl_script_parse_frame() tells. */
    PL_SCRIPT_SOURCE, /* Where the frame before it is in the source. */
    PL_SCRIPT_GAP,    /* It ends a call chain: a blank line, or the registers or instructions that take its place. */
    PL_SCRIPT_NOTE,   /* A comment, or a record that is no sample. */
    PL_SCRIPT_UNREADABLE,
};

/* It looks at no other line, so any thread can take any part of a file. Fills in `*heading` for a heading. */
enum pl_script_line pl_script_classify(struct pl_bytes line, const struct pl_script_layout *layout,
                                       struct pl_script_heading *heading);

/* Empty where the field was left out. */
struct pl_script_frame {
    uint64_t address;
    struct pl_bytes symbol, module;
    bool inlined;
};

bool pl_script_parse_frame(struct pl_bytes line, struct pl_script_frame *frame);

struct pl_script_source {
    struct pl_bytes file; /* Empty if perf doesn't know. */
    uint32_t line;
    bool inlined;
};

bool pl_script_parse_source(struct pl_bytes line, struct pl_script_source *source);
