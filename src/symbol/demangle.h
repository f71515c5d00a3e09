/* Symbols as programmers write them. */
#pragma once

#include "base/buffer.h"

/* Appends the function's name: C++ and Rust demangled, without parameters, hashes, symbol versions or the
 * suffixes that compilers give to a function's clones and pieces. */
void pl_demangle(struct pl_buffer *out, const char *symbol);
