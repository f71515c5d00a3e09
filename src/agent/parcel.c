#include "agent/parcel.h"

#include "base/cursor.h"
#include "format/format.h"

static void add_string(struct pl_buffer *out, const char *text)
{
    pl_buffer_add(out, pl_bytes_of(text, strlen(text) + 1));
}

struct pl_error *pl_parcel_pack(const struct pl_flush *flush, struct pl_buffer *out)
{
    PL_AUTO_BUFFER head = {0};
    pl_buffer_add_uint(&head, flush->id, 8);
    for (size_t i = 0; i < flush->tags.count; i++) {
        add_string(&head, flush->tags.items[i].key);
        add_string(&head, flush->tags.items[i].value);
    }
    PL_AUTO(pl_output) profile = pl_output_in_memory();
    PL_TRY(pl_format_native.write(&(struct pl_write){flush->profile, .output = profile}));

    pl_buffer_add(out, PL_LITERAL(PL_PARCEL_MAGIC));
    pl_buffer_add_uint(out, pl_hash_bytes(pl_buffer_bytes(&head)), 8);
    pl_buffer_add_uint(out, head.size, 4);
    pl_buffer_add(out, pl_buffer_bytes(&head));
    pl_buffer_add(out, pl_buffer_bytes(pl_output_buffer(profile)));
    return NULL;
}

static bool read_head(struct pl_bytes head, struct pl_parcel *parcel)
{
    struct pl_cursor in = pl_cursor_over(head);
    parcel->flush.id = pl_cursor_uint(&in, 8);
    while (!in.failed && pl_cursor_left(&in)) {
        struct pl_tag tag = {pl_cursor_string(&in)};
        tag.value = pl_cursor_string(&in);
        in.failed |= parcel->tags.count && strcmp(parcel->tags.items[parcel->tags.count - 1].key, tag.key) >= 0;
        PL_VEC_PUSH(&parcel->tags, tag);
    }
    parcel->flush.tags = (struct pl_tags){parcel->tags.items, parcel->tags.count};
    return !in.failed;
}

struct pl_error *pl_parcel_unpack(struct pl_bytes bytes, struct pl_parcel *out)
{
    struct pl_cursor in = pl_cursor_over(bytes);
    bool is_ours = pl_bytes_equal(pl_cursor_bytes(&in, strlen(PL_PARCEL_MAGIC)), PL_LITERAL(PL_PARCEL_MAGIC));
    uint64_t check = pl_cursor_uint(&in, 8);
    struct pl_bytes head = pl_cursor_bytes(&in, pl_cursor_uint(&in, 4)), rest = pl_bytes_skip(bytes, in.offset);
    if (!is_ours || in.failed || check != pl_hash_bytes(head) || !read_head(head, out) ||
        !pl_format_native.matches(rest))
        return pl_error_new(PL_ERR_CORRUPT, "its head is damaged");

    out->flush.profile = out->profile = pl_profile_new();
    PL_AUTO(pl_input) input = pl_input_from_memory("its profile", rest);
    PL_TRY(pl_profile_read(out->profile, input, NULL));
    return out->profile->run.cut ? pl_error_new(PL_ERR_CORRUPT, "its profile ends early") : NULL;
}

void pl_parcel_fini(struct pl_parcel *parcel)
{
    free(parcel->tags.items);
    pl_profile_free(parcel->profile);
}
