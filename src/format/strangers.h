/* Saying what a file seems to be, when it is no profile that we can read. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* `head` is the start of the file. */
PL_MUST_USE struct pl_error *pl_stranger_explain(struct pl_bytes head);
