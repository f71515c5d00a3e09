/* Writing the callgrind format, from stacks or from call edges. */
#pragma once

#include "format/format.h"

PL_MUST_USE struct pl_error *pl_callgrind_write(const struct pl_write *write);
