/* The doctor's findings, for people and for scripts. */
#pragma once

#include "base/buffer.h"
#include "doctor/rules.h"

void pl_doctor_text(struct pl_buffer *out, const struct pl_facts *facts, const struct pl_doctor_findings *findings);
void pl_doctor_json(struct pl_buffer *out, const struct pl_facts *facts, const struct pl_doctor_findings *findings);
