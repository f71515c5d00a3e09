#include "codec/compress.h"

#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    ZSTD_LEVEL = 3,
    GZIP_LEVEL = 6,
    XZ_MEMORY_LIMIT = 256 << 20,
    GZIP_ONLY = 15 + 16
};

/* One call of a decompressor: it moves `in_used` and `out_used` forward. */
struct step {
    struct pl_bytes in;
    uint8_t *out;
    size_t out_size, in_used, out_used;
};

enum outcome {
    GOES_ON,
    ENDED,
    TOO_WIDE, /* Its window is larger than we allow. */
    DAMAGED
};

struct pl_inflater {
    const struct method *method;
    bool whole;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    lzma_stream xz;
};

struct method {
    const char *name, *magic;
    size_t magic_size;
    bool (*begin)(struct pl_inflater *inflater); /* Before each stream. */
    enum outcome (*step)(struct pl_inflater *inflater, struct step *step);
};

static bool gzip_begin(struct pl_inflater *inflater)
{
    z_stream *stream = &inflater->gzip;
    return (stream->state ? inflateReset(stream) : inflateInit2(stream, GZIP_ONLY)) == Z_OK;
}

static enum outcome gzip_step(struct pl_inflater *inflater, struct step *step)
{
    z_stream *stream = &inflater->gzip;
    uInt in_size = (uInt)PL_MIN(step->in.size, UINT_MAX), out_size = (uInt)PL_MIN(step->out_size, UINT_MAX);
    stream->next_in = step->in.data;
    stream->avail_in = in_size;
    stream->next_out = step->out;
    stream->avail_out = out_size;
    int result = inflate(stream, Z_NO_FLUSH);
    step->in_used = in_size - stream->avail_in;
    step->out_used = out_size - stream->avail_out;
    return result == Z_STREAM_END ? ENDED : result == Z_OK || result == Z_BUF_ERROR ? GOES_ON : DAMAGED;
}

static bool zstd_begin(struct pl_inflater *inflater)
{
    if (!inflater->zstd)
        inflater->zstd = ZSTD_createDCtx();
    return inflater->zstd;
}

static enum outcome zstd_step(struct pl_inflater *inflater, struct step *step)
{
    ZSTD_inBuffer in = {step->in.data, step->in.size, 0};
    ZSTD_outBuffer out = {step->out, step->out_size, 0};
    size_t result = ZSTD_decompressStream(inflater->zstd, &out, &in);
    step->in_used = in.pos;
    step->out_used = out.pos;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return TOO_WIDE;
    return ZSTD_isError(result) ? DAMAGED : result ? GOES_ON : ENDED;
}

static bool xz_begin(struct pl_inflater *inflater)
{
    return lzma_stream_decoder(&inflater->xz, XZ_MEMORY_LIMIT, 0) == LZMA_OK;
}

static enum outcome xz_step(struct pl_inflater *inflater, struct step *step)
{
    lzma_stream *stream = &inflater->xz;
    stream->next_in = step->in.data;
    stream->avail_in = step->in.size;
    stream->next_out = step->out;
    stream->avail_out = step->out_size;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    step->in_used = step->in.size - stream->avail_in;
    step->out_used = step->out_size - stream->avail_out;
    if (result == LZMA_MEMLIMIT_ERROR)
        return TOO_WIDE;
    return result == LZMA_STREAM_END ? ENDED : result == LZMA_OK || result == LZMA_BUF_ERROR ? GOES_ON : DAMAGED;
}

static const struct method methods[] = {
    {"gzip", "\x1f\x8b", 2, gzip_begin, gzip_step},
    {"zstd", "\x28\xb5\x2f\xfd", 4, zstd_begin, zstd_step},
    {"zstd", "\x50\x2a\x4d\x18", 4, zstd_begin, zstd_step}, /* pzstd starts with a skippable frame. */
    {"xz", "\3757zXZ\0", 6, xz_begin, xz_step},
};

struct pl_inflater *pl_inflater_new(struct pl_bytes head)
{
    for (size_t i = 0; i < PL_COUNT(methods); i++) {
        if (pl_bytes_starts_with(head, pl_bytes_of(methods[i].magic, methods[i].magic_size))) {
            struct pl_inflater *inflater = PL_NEW(struct pl_inflater);
            inflater->method = &methods[i];
            inflater->whole = true;
            return inflater;
        }
    }
    return NULL;
}

void pl_inflater_free(struct pl_inflater *inflater)
{
    if (!inflater)
        return;
    if (inflater->gzip.state)
        inflateEnd(&inflater->gzip);
    ZSTD_freeDCtx(inflater->zstd);
    lzma_end(&inflater->xz);
    free(inflater);
}

struct pl_error *pl_inflater_step(struct pl_inflater *inflater, struct pl_bytes *in, struct pl_buffer *out, size_t room)
{
    while (inflater->whole && in->size && !in->data[0]) /* gzip and xz allow padding after a stream. */
        *in = pl_bytes_skip(*in, 1);
    if (inflater->whole && !in->size)
        return NULL;
    if (inflater->whole && !inflater->method->begin(inflater))
        return pl_error_new(PL_ERR_SYSTEM, "no memory for %s decompression", inflater->method->name);

    struct step step = {.in = *in, .out = pl_buffer_room(out, room), .out_size = room};
    enum outcome outcome = inflater->method->step(inflater, &step);
    if (outcome == DAMAGED)
        return pl_error_new(PL_ERR_CORRUPT, "the %s data is damaged", inflater->method->name);
    if (outcome == TOO_WIDE)
        return pl_error_new(PL_ERR_UNSUPPORTED, "its %s window needs more memory than is allowed; decompress it first",
                            inflater->method->name);
    *in = pl_bytes_skip(*in, step.in_used);
    out->size += step.out_used;
    inflater->whole = outcome == ENDED;
    return NULL;
}

bool pl_inflater_is_whole(const struct pl_inflater *inflater)
{
    return inflater->whole;
}

struct pl_error *pl_inflate(struct pl_bytes packed, size_t limit, struct pl_buffer *out)
{
    PL_AUTO(pl_inflater) inflater = pl_inflater_new(packed);
    if (!inflater)
        return pl_error_new(PL_ERR_CORRUPT, "the data isn't compressed");
    size_t start = out->size;
    do {
        size_t in_before = packed.size, out_before = out->size;
        PL_TRY(pl_inflater_step(inflater, &packed, out, 128 << 10));
        if (out->size - start > limit)
            return pl_error_new(PL_ERR_CORRUPT, "the data expands past %zu bytes", limit);
        if (packed.size == in_before && out->size == out_before && !inflater->whole)
            return pl_error_new(PL_ERR_CORRUPT, "the %s data ends early", inflater->method->name);
    } while (packed.size || !inflater->whole);
    return NULL;
}

void pl_zstd_compress(struct pl_bytes raw, struct pl_buffer *out)
{
    size_t bound = ZSTD_compressBound(raw.size);
    size_t size = ZSTD_compress(pl_buffer_room(out, bound), bound, raw.data, raw.size, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        abort(); /* With room for the bound, only running out of memory fails. */
    out->size += size;
}

void pl_gzip_compress(struct pl_bytes raw, struct pl_buffer *out)
{
    struct libdeflate_compressor *state = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!state)
        abort(); /* As every allocation does. */
    size_t bound = libdeflate_gzip_compress_bound(state, raw.size);
    uint8_t *room = pl_buffer_room(out, bound);
    out->size += libdeflate_gzip_compress(state, raw.size ? raw.data : room, raw.size, room, bound);
    libdeflate_free_compressor(state);
}

bool pl_inflate_block(bool is_zstd, struct pl_bytes packed, size_t size, struct pl_buffer *out)
{
    uint8_t *room = pl_buffer_room(out, size);
    bool whole;
    if (is_zstd) {
        whole = ZSTD_decompress(room, size, packed.data, packed.size) == size;
    } else { /* Several times as fast as zlib, but it can't stream. */
        struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
        whole = state && !libdeflate_zlib_decompress(state, packed.data, packed.size, room, size, NULL);
        libdeflate_free_decompressor(state);
    }
    out->size += whole ? size : 0;
    return whole;
}

bool pl_is_gzip(struct pl_bytes head)
{
    return pl_bytes_starts_with(head, pl_bytes_of(methods[0].magic, methods[0].magic_size));
}

bool pl_gunzip(struct pl_bytes packed, size_t size, struct pl_buffer *out)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    uint8_t *room = pl_buffer_room(out, size);
    pl_prefer_huge_pages(out->data);
    size_t used = 0;
    bool whole = state && !libdeflate_gzip_decompress_ex(state, packed.data, packed.size, room, size, &used, NULL) &&
                 used == packed.size;
    libdeflate_free_decompressor(state);
    out->size += whole ? size : 0;
    return whole;
}

uint32_t pl_crc32(struct pl_bytes bytes)
{
    return (uint32_t)crc32_z(0, bytes.data, bytes.size);
}
