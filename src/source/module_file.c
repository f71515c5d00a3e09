#include "source/module_file.h"

#include "base/text.h"
#include "binary/elf.h"
#include "os/remote_files.h"
#include "source/text.h"

#define MODULE_SIZE_LIMIT (INT64_C(16) << 30)

struct search {
    const struct pl_profile *profile;
    const struct pl_module *module;
    struct pl_elf *found;
    char *path;
    char *refusal; /* Why the first file that was there wasn't taken. */
};

/* With no build id to go by, a file must be the user's own choice, or untouched since the recording. */
static char *objection(const struct search *search, const char *path, const struct pl_elf *elf, bool is_vouched_for)
{
    PL_AUTO_BUFFER build_id = {0};
    pl_buffer_add_hex(&build_id, pl_elf_build_id(elf));
    struct pl_bytes recorded = pl_profile_bytes(search->profile, search->module->build_id);
    if (recorded.size && !pl_bytes_equal(pl_buffer_bytes(&build_id), recorded))
        return pl_sprintf("%s is another build: its build id is %s, and the recorded one is %s", path,
                          build_id.size ? pl_buffer_text(&build_id) : "absent", (const char *)recorded.data);
    if (!recorded.size && !is_vouched_for)
        return pl_sprintf("%s may be another build: no build id was recorded, and it may have been written since",
                          path);
    return pl_elf_is_native(elf) ? NULL : pl_sprintf("%s is for another kind of CPU", path);
}

static void consider(struct search *search, const char *path, bool is_chosen)
{
    PL_AUTO_CLOSE int fd = search->found ? -1 : pl_remote_open_file(NULL, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || !status.st_size || status.st_size > MODULE_SIZE_LIMIT)
        return;
    PL_AUTO(pl_elf) elf = pl_elf_adopt(pl_move_fd(&fd));
    bool is_untouched = pl_written_unix_ns(&status) <= search->profile->run.start_unix_ns;
    PL_AUTO_FREE char *refusal =
        elf ? objection(search, path, elf, is_chosen || is_untouched) : pl_sprintf("%s is not an ELF file", path);
    if (!refusal) {
        search->found = PL_MOVE(elf);
        search->path = pl_strdup(path);
    } else if (!search->refusal) {
        search->refusal = PL_MOVE(refusal);
    }
}

struct pl_error *pl_module_file_open(const struct pl_profile *profile, uint32_t module_id, const char *const *places,
                                     struct pl_elf **out, char **path)
{
    struct search search = {.profile = profile, .module = &profile->modules.items[module_id]};
    const char *recorded = pl_profile_text(profile, search.module->path);
    if (search.module->kind == PL_MODULE_KERNEL || *recorded == '[')
        return pl_error_new(PL_ERR_UNSUPPORTED, "the code of %s is in no file that can be read", recorded);
    struct pl_bytes name = pl_text_basename(pl_bytes_text(recorded));
    for (const char *const *place = places; *place; place++) {
        bool has_name = pl_bytes_equal(pl_text_basename(pl_bytes_text(*place)), name);
        consider(&search, *place, has_name);
        PL_AUTO_FREE char *inside = pl_sprintf("%s/%s", *place, name.size ? (const char *)name.data : "");
        consider(&search, inside, true);
    }
    consider(&search, recorded, false);
    PL_AUTO_FREE char *refusal = search.refusal;
    if (!search.found) {
        struct pl_error *err = refusal ? pl_error_new(PL_ERR_UNSUPPORTED, "%s", refusal)
                                       : pl_error_new(PL_ERR_UNSUPPORTED, "%s can't be found or read", recorded);
        return pl_error_advise(err, "name the file that ran with --binary, or record again");
    }
    *out = search.found;
    *path = search.path;
    return NULL;
}
