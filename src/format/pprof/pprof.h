/* pprof's profile.proto, and the forms that gperftools wrote before it. See docs/formats/pprof.md. */
#pragma once

#include "format/format.h"

/* Appends a Profile message with all the metrics, uncompressed; pl_gzip_compress() makes a file of it.
 * Viewers show `shown` first. It may be NULL. */
void pl_pprof_encode(const struct pl_profile *profile, const struct pl_metric *shown, struct pl_buffer *out);
