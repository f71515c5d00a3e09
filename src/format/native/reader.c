/* The native file's framing: its header, and checked chunks. */
#include <inttypes.h>

#include "codec/compress.h"
#include "format/native/layout.h"
#include "format/native/sections.h"

static bool native_matches(struct pl_bytes head)
{
    /* The rest of the magic is checked later, for a better message. */
    return pl_bytes_starts_with(head, pl_bytes_take(PL_LITERAL(PL_NATIVE_MAGIC), 8));
}

static struct pl_error *read_header(struct pl_input *input)
{
    struct pl_bytes header = pl_input_peek(input, PL_NATIVE_HEADER_SIZE), magic = PL_LITERAL(PL_NATIVE_MAGIC);
    if (header.size < PL_NATIVE_HEADER_SIZE || !pl_bytes_starts_with(header, magic))
        return pl_error_new(PL_ERR_CORRUPT, "offset 8: the header is damaged; copy the file again, as binary");
    uint64_t version = pl_bytes_uint_at(header, magic.size, 4);
    if (version != PL_NATIVE_VERSION)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "offset %zu: format version %" PRIu64 ", and this plateau reads up to version %d; "
                            "upgrade plateau, or the file is damaged",
                            magic.size, version, PL_NATIVE_VERSION);
    pl_input_consume(input, PL_NATIVE_HEADER_SIZE);
    return NULL;
}

/* Leaves `*packed` empty if the file ends inside the chunk. */
static struct pl_error *peek_chunk(struct pl_input *input, struct pl_bytes *packed)
{
    struct pl_bytes chunk = pl_input_peek(input, PL_NATIVE_CHUNK_HEADER_SIZE);
    if (chunk.size < PL_NATIVE_CHUNK_HEADER_SIZE)
        return NULL;
    uint64_t size = pl_bytes_uint_at(chunk, 0, 4), checksum = pl_bytes_uint_at(chunk, 4, 8);
    if (pl_bytes_uint_at(chunk, 12, 4) != pl_native_header_check(chunk) || !size || size > PL_NATIVE_CHUNK_LIMIT)
        return pl_error_new(PL_ERR_CORRUPT, "a chunk's header is damaged");

    chunk = pl_bytes_skip(pl_input_peek(input, PL_NATIVE_CHUNK_HEADER_SIZE + size), PL_NATIVE_CHUNK_HEADER_SIZE);
    if (chunk.size < size)
        return NULL;
    *packed = pl_bytes_take(chunk, size);
    if (pl_hash_bytes(*packed) != checksum)
        return pl_error_new(PL_ERR_CORRUPT, "a chunk is damaged (its checksum doesn't match)");
    return NULL;
}

static struct pl_error *read_chunks(struct pl_read *read, struct pl_native_sections *sections)
{
    PL_AUTO_BUFFER payload = {0};
    read->run.cut = true; /* Until a chunk says that it is the last. */
    while (pl_input_peek(read->input, 1).size) {
        struct pl_bytes packed = {0};
        PL_TRY(peek_chunk(read->input, &packed));
        if (!packed.size) {
            read->run.cut = true;
            break;
        }
        payload.size = 0;
        PL_TRY(pl_inflate(packed, PL_NATIVE_CHUNK_LIMIT, &payload));
        PL_TRY(pl_native_sections_read(sections, pl_buffer_bytes(&payload)));
        pl_input_consume(read->input, PL_NATIVE_CHUNK_HEADER_SIZE + packed.size);
    }
    return NULL;
}

static struct pl_error *native_read(struct pl_read *read)
{
    PL_TRY(read_header(read->input));
    PL_AUTO(pl_native_sections) sections = pl_native_sections_new(read);
    struct pl_error *err = read_chunks(read, sections);
    uint64_t offset = pl_input_offset(read->input);
    if (!err && offset == PL_NATIVE_HEADER_SIZE)
        err = pl_error_new(PL_ERR_CORRUPT, "the file is cut inside its first chunk");
    if (!err) {
        pl_native_sections_finish(sections);
        return NULL;
    }
    err = pl_error_wrap(err, "offset %" PRIu64, offset);
    if (err->code != PL_ERR_CORRUPT)
        return err;
    if (offset == PL_NATIVE_HEADER_SIZE)
        return pl_error_advise(err, "copy it or record it again");
    return pl_error_advise(err, "copy it again, or keep the part before the damage with `head -c %" PRIu64 "`", offset);
}

const struct pl_format pl_format_native = {
    .name = "plateau",
    .binary = true,
    .matches = native_matches,
    .read = native_read,
    .write = pl_native_write,
};
