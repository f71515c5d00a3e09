/* The diagnosis, in words. */
#pragma once

#include "analysis/findings.h"
#include "base/buffer.h"

struct pl_explanation {
    const struct pl_profile *profile;
    const struct pl_origins *origins;
    const struct pl_verdict *verdict;
    const struct pl_findings *findings;
    const char *files; /* As the next command must name them, with a space in front; or "". */
};

void pl_explain_text(struct pl_buffer *out, const struct pl_explanation *explanation);
/* The parts of that. The opening is a line for the verdict, one for the run, and one for each caution. A finding is a
 * line, and indented ones with the details. */
void pl_explain_opening(struct pl_buffer *out, const struct pl_explanation *explanation);
void pl_explain_finding(struct pl_buffer *out, const struct pl_explanation *explanation,
                        const struct pl_finding *finding);
/* A line each for the verdict, the largest finding (of each kind, in heap mode) and the next command. */
void pl_explain_brief(struct pl_buffer *out, const struct pl_explanation *explanation);
void pl_explain_json(struct pl_buffer *out, const struct pl_explanation *explanation);
