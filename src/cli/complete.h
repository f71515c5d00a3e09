/* What may come next on a command line. The scripts in packaging/completions ask `plateau --complete WORD...`. */
#pragma once

#include "cli/command.h"

/* `words` are those after "plateau", up to the one being typed, which may be empty. Both lists end with NULL.
 *
 * The first line of the answer is "files", "folders", "processes", "words", or "command N" if another command line
 * starts at the Nth word. After "words" come those that fit, one on a line, with a tab before any description. If the
 * last word is --OPTION=VALUE, the answer is about the value. */
void pl_complete(struct pl_buffer *out, const struct pl_command *const *commands, char *const *words);
