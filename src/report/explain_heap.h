/* The parts of the diagnosis that differ for heap mode. For explain.c. */
#pragma once

#include "codec/json_writer.h"
#include "report/explain.h"

/* What a metric counts, as in "the bytes allocated". */
const char *pl_explain_heap_words(const struct pl_profile *profile, const struct pl_metric *metric);

/* These end without a newline. */
void pl_explain_heap_verdict(struct pl_buffer *out, const struct pl_explanation *explanation);
/* What the next command needs, to look at the first finding, or to record more. */
void pl_explain_heap_options(struct pl_buffer *out, const struct pl_explanation *explanation);

void pl_explain_heap_totals(struct pl_buffer *out, const struct pl_explanation *explanation);
void pl_explain_heap_evidence(struct pl_buffer *out, const struct pl_explanation *explanation,
                              const struct pl_finding *finding);
void pl_explain_heap_json(struct pl_json *json, const struct pl_heap_figures *figures);
