/* The parts of the diagnosis that differ for heap mode. For explain.c. */
#pragma once

#include "codec/json_writer.h"
#include "report/explain.h"

/* These end without a newline. */
void pl_explain_heap_verdict(struct pl_buffer *out, const struct pl_explanation *explanation);
void pl_explain_heap_finding_line(struct pl_buffer *out, const struct pl_explanation *explanation,
                                  const struct pl_finding *finding);
/* What the next command needs, to look at that finding, or to record more. */
void pl_explain_heap_options(struct pl_buffer *out, const struct pl_explanation *explanation);

void pl_explain_heap_totals(struct pl_buffer *out, const struct pl_explanation *explanation);
void pl_explain_heap_evidence(struct pl_buffer *out, const struct pl_explanation *explanation,
                              const struct pl_finding *finding);
void pl_explain_heap_json(struct pl_json *json, const struct pl_heap_figures *figures);
