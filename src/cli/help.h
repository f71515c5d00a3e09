/* What --help prints. */
#pragma once

#include "cli/command.h"

#define PL_PURPOSE "find out why a program is slow"

/* `commands` ends with NULL. */
void pl_help_overview(struct pl_buffer *out, const struct pl_command *const *commands);
/* The options' texts are wrapped to `width`, unless that is 0. */
void pl_help_command(struct pl_buffer *out, const struct pl_command *command, size_t width);

struct pl_example {
    struct pl_bytes command, remark; /* The remark may be empty. */
};

/* Takes the first line off `*examples`, which starts as a command's. False if there is none. */
bool pl_example_next(const char **examples, struct pl_example *out);
