/* Moments on the calendar, as `query` reads and shows them. All are nanoseconds since 1970. */
#pragma once

#include "cli/command.h"

/* Reads a time before `now_ns`, as "2h" or "1d12h"; an ISO 8601 date, perhaps with a time and a zone; "@SECONDS";
 * "now", "today", "yesterday" or a weekday. Leaves `*out_ns` alone if the option wasn't given. */
PL_MUST_USE struct pl_error *pl_moment_read(const struct pl_arguments *arguments, const char *name, uint64_t now_ns,
                                            uint64_t *out_ns);
/* Likewise, a length of time above 0, with its unit. */
PL_MUST_USE struct pl_error *pl_length_read(const struct pl_arguments *arguments, const char *name, uint64_t *out_ns);

/* Local time, by strftime(). */
void pl_moment_add(struct pl_buffer *out, const char *format, uint64_t unix_ns);
/* Local time with its zone, which pl_moment_read() takes back to the millisecond. */
void pl_moment_add_iso(struct pl_buffer *out, uint64_t unix_ns);
/* "FROM to TO", for people. */
void pl_moment_add_range(struct pl_buffer *out, uint64_t from_ns, uint64_t to_ns);
/* "15.0 s", "20 min", "3.5 h" or "2 days". */
void pl_length_add(struct pl_buffer *out, uint64_t ns);

/* The last moment, at or before this one, that is a whole number of steps after a local midnight. */
uint64_t pl_moment_align(uint64_t unix_ns, uint64_t step_ns);
