/* A stream of bytes from a file, a pipe or memory, decompressed as it is read.
 *
 * A failure ends the stream early; pl_input_take_error() then tells it from a plain end. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/log.h"

struct pl_input;

/* "-" is standard input. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_input_open(const char *path, struct pl_input **out);
/* Borrows `bytes`. */
struct pl_input *pl_input_from_memory(const char *name, struct pl_bytes bytes);
void pl_input_close(struct pl_input *input); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_input, pl_input_close)

const char *pl_input_name(const struct pl_input *input);

/* Call before consuming anything. The stream is text: from now on it comes without a byte-order mark, and as UTF-8 if
 * it was saved as UTF-16. */
void pl_input_decode_text(struct pl_input *input);
/* If reading takes long, tells `log` how far it has come. Borrows `log`. */
void pl_input_show_progress(struct pl_input *input, const struct pl_log *log);

/* Counts what a reader keeps of it on disk, towards the guard in codec/expansion.h. */
void pl_input_note_stored(struct pl_input *input, uint64_t size);

/* Unread bytes: at least `wanted`, unless the stream ends first. Valid until the next peek. */
struct pl_bytes pl_input_peek(struct pl_input *input, size_t wanted);
/* `count` must not exceed what was last peeked. */
void pl_input_consume(struct pl_input *input, size_t count);
/* How many bytes have been consumed, counted after decompression. */
uint64_t pl_input_offset(const struct pl_input *input);

/* Whether a compressed stream stopped short of its end. */
bool pl_input_is_cut(const struct pl_input *input);
/* If so, work on what was read would be wasted. */
bool pl_input_has_failed(const struct pl_input *input);
PL_MUST_USE struct pl_error *pl_input_take_error(struct pl_input *input);
