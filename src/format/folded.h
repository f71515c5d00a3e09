/* The two directions of folded stacks: a line for each stack, "root;caller;leaf COUNT". */
#pragma once

#include "format/format.h"

#define PL_FOLDED_KERNEL_SUFFIX "_[k]"

PL_MUST_USE struct pl_error *pl_folded_write(const struct pl_write *write);
