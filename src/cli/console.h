/* Standard error: messages, and the status line. Any thread may use it. */
#pragma once

#include "base/log.h"

extern const struct pl_log pl_console;

/* "plateau: PREFIX MESSAGE", with the message made printable. */
void pl_console_say(const char *prefix, const char *message);

/* Shows `text` until the next status or message; NULL removes it. Does nothing unless we are a terminal's
 * foreground job. With `shared`, a command is writing there too, so the status keeps out of its way. */
void pl_console_status(const char *text, bool shared);

/* The width of the terminal that `fd` leads to, or 0. */
size_t pl_console_width(int fd);
bool pl_console_has_colour(int fd);
