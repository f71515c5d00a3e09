/* Qualified names from source text. Before 3.11 a code object knows only its bare name, so that all `__init__`s in a
 * file would be one function. */
#pragma once

#include "base/buffer.h"
#include "base/string_pool.h"

/* From `line` on, until the next row. */
struct pl_py_scope {
    uint32_t line;
    uint32_t prefix;  /* Such as "Grid.relax.<locals>." */
    uint32_t defined; /* The name of the function or class whose definition, with its decorators, starts there. */
};

/* Of one file. A zeroed one qualifies nothing. */
struct pl_py_scopes {
    struct pl_strings strings;
    PL_VEC(struct pl_py_scope) rows;
};

void pl_py_scopes_parse(struct pl_py_scopes *scopes, struct pl_bytes source);
void pl_py_scopes_fini(struct pl_py_scopes *scopes);

/* What goes before the name of code that starts at `first_line`; empty also if the text has no such definition there.
 */
const char *pl_py_scopes_prefix(const struct pl_py_scopes *scopes, const char *name, uint32_t first_line);
