/* The short diagnosis that ends a recording. */
#pragma once

#include "base/error.h"

/* Reads the file, and writes to standard error. */
PL_MUST_USE struct pl_error *pl_explain_briefly(const char *path);
