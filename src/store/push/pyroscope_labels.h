/* A flush's tags as the labels of a Pyroscope series, within the server's default limits. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

struct pl_pyroscope_labels {
    struct pl_buffer encoded;  /* Fields of a RawProfileSeries. */
    const char *of_samples[3]; /* The samples' own labels that may go too. Ends with NULL. */
};

/* Fills in a zeroed one. Whatever must be cut or left out is logged. */
void pl_pyroscope_labels_init(struct pl_pyroscope_labels *labels, struct pl_tags tags, const struct pl_log *log);
void pl_pyroscope_labels_fini(struct pl_pyroscope_labels *labels);

/* Appends a label to a RawProfileSeries. False if its value had to be cut. */
bool pl_pyroscope_add_label(struct pl_buffer *series, const char *name, const char *value);

/* `text`, with only the characters that a name may have. The caller frees it. */
char *pl_pyroscope_name(const char *text);
