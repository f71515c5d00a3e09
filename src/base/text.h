/* Untrusted text: UTF-8, and making it safe to show. */
#pragma once

#include "base/buffer.h"

#define PL_REPLACEMENT_CHARACTER 0xfffd

/* Takes one character off the front of `*text`, which must not be empty. A byte that starts no valid
 * sequence yields PL_REPLACEMENT_CHARACTER. */
uint32_t pl_text_next(struct pl_bytes *text);

void pl_text_add_character(struct pl_buffer *out, uint32_t character);

/* Appends `text` with control characters written as escapes, so that it can't drive a terminal. */
void pl_text_add_printable(struct pl_buffer *out, struct pl_bytes text);

/* Appends it, printable, and in quotes if a shell would need them. */
void pl_text_add_shell_word(struct pl_buffer *out, struct pl_bytes text);

/* What follows the last slash. */
struct pl_bytes pl_text_basename(struct pl_bytes path);
