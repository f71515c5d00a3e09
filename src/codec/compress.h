/* Compression: zstd and gzip blocks out; gzip, zstd and xz streams in. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends `raw` to `out` as one zstd frame. */
void pl_zstd_compress(struct pl_bytes raw, struct pl_buffer *out);

/* Appends `raw` to `out` as one gzip member. */
void pl_gzip_compress(struct pl_bytes raw, struct pl_buffer *out);

/* The CRC-32 of gzip, which .gnu_debuglink uses too. */
uint32_t pl_crc32(struct pl_bytes bytes);

/* Appends a zlib or zstd block of known size to `out`. False if it is damaged. */
bool pl_inflate_block(bool is_zstd, struct pl_bytes packed, size_t size, struct pl_buffer *out);

bool pl_is_gzip(struct pl_bytes head);

/* Appends the `size` bytes that a gzip member holds to `out`. False if it is damaged, or more follows it. */
bool pl_gunzip(struct pl_bytes packed, size_t size, struct pl_buffer *out);

struct pl_inflater;

/* A decompressor for the stream that starts with `head`, or NULL if that isn't compressed. */
struct pl_inflater *pl_inflater_new(struct pl_bytes head);
void pl_inflater_free(struct pl_inflater *inflater); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_inflater, pl_inflater_free)

/* Consumes from `*in`, and appends at most `room` bytes to `out`. Streams may follow one another. */
PL_MUST_USE struct pl_error *pl_inflater_step(struct pl_inflater *inflater, struct pl_bytes *in, struct pl_buffer *out,
                                              size_t room);

/* Whether the input so far ends where a stream does. */
bool pl_inflater_is_whole(const struct pl_inflater *inflater);

/* Appends all that `packed` holds to `out`. More than `limit` bytes is an error. */
PL_MUST_USE struct pl_error *pl_inflate(struct pl_bytes packed, size_t limit, struct pl_buffer *out);
