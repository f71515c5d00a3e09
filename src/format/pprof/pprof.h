/* pprof's profile.proto, and the forms that gperftools wrote before it. See docs/formats/pprof.md. */
#pragma once

#include "format/format.h"
#include "format/groups.h"

/* Appends a Profile message with all the metrics, uncompressed; pl_gzip_compress() makes a file of it.
 * Viewers show `shown` first. It may be NULL. */
void pl_pprof_encode(const struct pl_profile *profile, const struct pl_metric *shown, struct pl_buffer *out);

/* A metric, under the name and unit to write. */
struct pl_pprof_column {
    const struct pl_metric *metric;
    const char *name, *unit;
};

/* A part of a profile, for a reader that has conventions and limits of its own. */
struct pl_pprof_excerpt {
    struct pl_group_list samples;
    const struct pl_pprof_column *columns;
    size_t column_count;
    const char *period_type, *period_unit; /* Or NULL. */
    uint64_t period, start_unix_ns;
    const char *const *labels; /* Unless it is NULL: the only ones to write, and always as text. Ends with NULL. */
    size_t depth_limit;        /* A deeper stack keeps its leaves, under "[truncated]". At least 1. */
    size_t string_limit;       /* In bytes. A longer string loses its end. */
};

void pl_pprof_encode_excerpt(const struct pl_pprof_excerpt *excerpt, struct pl_buffer *out);

/* These serve OTLP too, which descends from this format. */

/* A function's name, as the profile's strings have it: demangled, if the producer left that to the viewer. */
uint32_t pl_pprof_demangled(const struct pl_read *read, uint32_t name);
int64_t pl_pprof_nanoseconds_in(const char *unit); /* 0 if it is no unit of time. */
