/* Profile file formats, and reading or writing a file in any of them. */
#pragma once

#include "base/log.h"
#include "codec/input.h"
#include "codec/output.h"
#include "model/profile.h"

struct pl_read_options {
    const struct pl_log *log;
    const char *exe; /* The program that was profiled, for formats that hold only addresses; or NULL. */
    const char *const *debug_folders; /* Ends with NULL. May be NULL. */
    /* Formats from higher layers, which need the programs' own files. Ends with NULL. May be NULL. */
    const struct pl_format *const *more_formats;
    /* Likewise, for the frames of a format with `has_file_offsets`. May be NULL. */
    struct pl_error *(*name_frames)(struct pl_profile *profile, size_t first_frame, const char *source,
                                    const struct pl_read_options *options);
    /* Likewise: appends a C++ or Rust symbol as programmers write it. May be NULL. */
    void (*demangle)(struct pl_buffer *out, const char *symbol);
};

struct pl_read {
    struct pl_input *input;
    struct pl_profile *profile; /* To add to: it may already hold other files. */
    struct pl_run run;          /* The reader fills in what this file says. */
    const struct pl_read_options *options;
    uint64_t skipped_lines, first_skipped_line;
};

/* Counts a line that can't be read, for a warning at the end. */
static inline void pl_read_skip_line(struct pl_read *read, uint64_t number)
{
    if (!read->skipped_lines++)
        read->first_skipped_line = number;
}

struct pl_write {
    const struct pl_profile *profile;
    const struct pl_metric *metric; /* For formats that hold only one. */
    struct pl_output *output;
    double grain; /* How much of `metric` one sample stands for, in effect; 0 if it is exact, or a count of samples. */
};

struct pl_format {
    const char *name;
    bool binary;           /* Otherwise the input is decoded as text before `matches` sees it. */
    bool has_file_offsets; /* Its frames may be nameless, with their offsets in their modules' files. */
    /* Given the first PL_FORMAT_HEAD_SIZE bytes, or the whole of a shorter file. */
    bool (*matches)(struct pl_bytes head);
    struct pl_error *(*read)(
        struct pl_read *read); /* Sets `run.cut` if the file ends early, and keeps what is whole. */
    struct pl_error *(*write)(const struct pl_write *write); /* Or NULL. */
};

enum {
    PL_FORMAT_HEAD_SIZE = 64 << 10,
    PL_FORMAT_DEPTH_LIMIT = 1 << 20 /* Frames in a stack. */
};

/* What `matches` is given. */
static inline struct pl_bytes pl_format_head(struct pl_input *input)
{
    return pl_bytes_take(pl_input_peek(input, PL_FORMAT_HEAD_SIZE), PL_FORMAT_HEAD_SIZE);
}

extern const struct pl_format pl_format_native, pl_format_folded, pl_format_jfr, pl_format_pprof, pl_format_otlp,
    pl_format_gperftools_cpu, pl_format_gperftools_text, pl_format_pstats, pl_format_speedscope, pl_format_firefox,
    pl_format_cpuprofile, pl_format_heapprofile, pl_format_callgrind, pl_format_gprof, pl_format_perf_script;

const struct pl_format *pl_format_at(size_t index); /* Of those that can be written; NULL past the last. */

/* Adds the input, whose format is told from its content, to `profile`. After an error the profile may only
 * be freed. */
PL_MUST_USE struct pl_error *pl_profile_read_with(struct pl_profile *profile, struct pl_input *input,
                                                  const struct pl_read_options *options);

static inline struct pl_error *pl_profile_read(struct pl_profile *profile, struct pl_input *input,
                                               const struct pl_log *log)
{
    return pl_profile_read_with(profile, input, &(struct pl_read_options){log});
}
