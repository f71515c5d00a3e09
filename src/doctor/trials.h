/* Finding out what works by doing it, to a short-lived process of our own.
 *
 * Each trial runs in a child, the examiner, because a seccomp filter may kill whoever makes the wrong call. */
#pragma once

#include "base/error.h"
#include "doctor/facts.h"

/* Fills in all but the settings. `command` must run pl_subject_work(), or be as busy for as long. Call it before
 * any thread starts. */
PL_MUST_USE struct pl_error *pl_trials_run(char *const command[], struct pl_facts *facts);
