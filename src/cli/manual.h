/* The manual pages, in man(7)'s language. They are dated by SOURCE_DATE_EPOCH, or else today. */
#pragma once

#include "cli/command.h"

/* plateau(1). `commands` ends with NULL. */
void pl_manual_overview(struct pl_buffer *out, const struct pl_command *const *commands);
/* plateau-COMMAND(1). */
void pl_manual_command(struct pl_buffer *out, const struct pl_command *command);
