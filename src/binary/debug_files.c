/* The places are those of the GDB manual, "Debugging Information in Separate Files". */
#include "binary/debug_files.h"

#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf.h"
#include "codec/compress.h"

enum {
    MINI_SIZE_LIMIT = 256 << 20
};

/* What the right file has: this build id or, if that is empty, this checksum. */
struct proof {
    struct pl_bytes build_id;
    uint32_t crc;
};

static struct pl_elf *accept_if_right(int fd, struct proof proof)
{
    PL_AUTO(pl_elf) elf = pl_elf_adopt(fd);
    bool right = elf && (proof.build_id.size ? pl_bytes_equal(pl_elf_build_id(elf), proof.build_id)
                                             : pl_crc32(pl_elf_image(elf)) == proof.crc);
    return right ? PL_MOVE(elf) : NULL;
}

/* Takes `path`. */
static struct pl_elf *try_path(const struct pl_debug_search *search, struct proof proof, char *path)
{
    struct pl_elf *found = NULL;
    for (unsigned view = 0; view < search->views && !found; view++)
        found = accept_if_right(search->open(search->self, view, path), proof);
    free(path);
    return found;
}

static struct pl_elf *by_build_id(const struct pl_debug_search *search, struct proof proof)
{
    PL_AUTO_BUFFER hex = {0};
    pl_buffer_add_hex(&hex, proof.build_id);
    const char *text = pl_buffer_text(&hex);
    struct pl_elf *found = NULL;
    for (const char *const *folder = search->folders; *folder && hex.size > 2 && !found; folder++)
        found = try_path(search, proof, pl_sprintf("%s/.build-id/%.2s/%s.debug", *folder, text, text + 2));
    return found;
}

static struct pl_elf *by_name(const struct pl_debug_search *search, struct proof proof, const char *name)
{
    struct pl_bytes path = pl_bytes_text(search->path), base = pl_text_basename(path);
    int folder_size = (int)(path.size - base.size);
    struct pl_elf *found = NULL;
    if (*name == '/')
        return try_path(search, proof, pl_strdup(name));
    if (!pl_bytes_equal(base, pl_bytes_text(name))) /* The binary itself has the right build id too. */
        found = try_path(search, proof, pl_sprintf("%.*s%s", folder_size, search->path, name));
    if (!found)
        found = try_path(search, proof, pl_sprintf("%.*s.debug/%s", folder_size, search->path, name));
    for (const char *const *folder = search->folders; *folder && !found; folder++) {
        found = try_path(search, proof, pl_sprintf("%s%.*s%s", *folder, folder_size, search->path, name));
        if (!found)
            found = try_path(search, proof, pl_sprintf("%s/%s", *folder, name));
    }
    return found;
}

static struct pl_elf *find(const struct pl_debug_search *search, struct proof proof, const char *name)
{
    struct pl_elf *found = by_build_id(search, proof);
    if (!found && *name)
        found = by_name(search, proof, name);
    if (!found && proof.build_id.size)
        found = accept_if_right(search->download(search->self, proof.build_id), proof);
    return found;
}

struct pl_elf *pl_debug_file_find(const struct pl_elf *elf, const struct pl_debug_search *search)
{
    struct pl_cursor link = pl_cursor_over(pl_elf_section(elf, ".gnu_debuglink").bytes);
    const char *name = pl_cursor_string(&link);
    pl_cursor_bytes(&link, -link.offset & 3);
    return find(search, (struct proof){pl_elf_build_id(elf), (uint32_t)pl_cursor_uint(&link, 4)}, name);
}

struct pl_elf *pl_debug_file_find_shared(const struct pl_elf *debug, const struct pl_debug_search *search)
{
    struct pl_cursor link = pl_cursor_over(pl_elf_section(debug, ".gnu_debugaltlink").bytes);
    const char *name = pl_cursor_string(&link);
    struct proof proof = {.build_id = pl_cursor_bytes(&link, pl_cursor_left(&link))};
    return proof.build_id.size ? find(search, proof, name) : NULL;
}

struct pl_elf *pl_debug_file_unpack_mini(const struct pl_elf *elf)
{
    struct pl_bytes packed = pl_elf_section(elf, ".gnu_debugdata").bytes;
    if (!packed.size)
        return NULL;
    PL_AUTO_BUFFER image = {0};
    PL_AUTO(pl_error) err = pl_inflate(packed, MINI_SIZE_LIMIT, &image);
    return err ? NULL : pl_elf_from_buffer(&image);
}
