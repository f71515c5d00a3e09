/* OpenTelemetry's profiles, as OTLP 1.11 has them. See docs/formats/otlp.md. */
#pragma once

#include "format/format.h"
#include "format/groups.h"

/* The schema is still alpha. Receivers know its incompatible revisions by this number. */
#define PL_OTLP_DEVELOPMENT_VERSION "1"

struct pl_otlp_attribute {
    const char *key, *value;
};

struct pl_otlp_export {
    struct pl_group_list samples;
    const struct pl_otlp_attribute *resource; /* Of those that share a key, the first counts. */
    size_t resource_count;
    const struct pl_metric *shown; /* Its profile comes first, even if it is empty. May be NULL. */
    uint64_t id;                   /* Unless it is 0, profiles get ids that are made of it and of `part`. */
    uint32_t part;
};

/* Appends a ProfilesData message, which is also an ExportProfilesServiceRequest. It has a profile for each metric that
 * has values, and their number is returned. */
size_t pl_otlp_encode(const struct pl_otlp_export *export, struct pl_buffer *out);
