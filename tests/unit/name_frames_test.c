#include <link.h>

#include "binary/elf.h"
#include "import/name_frames.h"
#include "model/builder.h"
#include "os/remote_files.h"
#include "unit.h"

#define OURSELVES "/proc/self/exe"

__attribute__((noinline)) static int landmark(int value)
{
    return value + 1;
}

struct place {
    uint64_t file_offset, elf_addr;
};

/* The program is the first that is visited. */
static int find_landmark(struct dl_phdr_info *program, size_t size, void *out)
{
    (void)size;
    uint64_t elf_addr = (uintptr_t)landmark - program->dlpi_addr;
    for (const ElfW(Phdr) *segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_filesz)
            *(struct place *)out = (struct place){elf_addr - segment->p_vaddr + segment->p_offset, elf_addr};
    }
    return 1;
}

static struct place landmark_place(void)
{
    struct place place = {0};
    dl_iterate_phdr(find_landmark, &place);
    return place;
}

static uint32_t add_landmark(struct pl_profile *profile, const char *path, const char *build_id)
{
    uint32_t module = pl_profile_add_module(
        profile, (struct pl_module){pl_profile_add_text(profile, path), pl_profile_add_text(profile, build_id)});
    uint64_t offset = landmark_place().file_offset;
    return pl_profile_add_frame(
        profile, (struct pl_frame){offset, module, pl_profile_add_nameless_site(profile, module, offset)});
}

static const char *name_of(const struct pl_profile *profile, uint32_t frame)
{
    struct pl_site site = profile->sites.items[profile->frames.items[frame].site];
    return pl_profile_text(profile, profile->functions.items[site.function].name);
}

static void collect(void *self, enum pl_log_level level, const char *message)
{
    if (level == PL_LOG_WARNING)
        pl_buffer_printf(self, "%s\n", message);
}

TEST(only_the_right_build_gives_names)
{
    PL_AUTO(pl_elf) elf = pl_elf_adopt(pl_remote_open_file(NULL, OURSELVES));
    PL_AUTO_BUFFER build_id = {0};
    pl_buffer_add_hex(&build_id, pl_elf_build_id(elf));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    uint32_t right = add_landmark(profile, OURSELVES, pl_buffer_text(&build_id));
    uint32_t unstated = add_landmark(profile, OURSELVES, "");
    uint32_t wrong = add_landmark(profile, OURSELVES, "0123456789abcdef");
    uint32_t absent = add_landmark(profile, "/gone/libx.so", "");
    PL_AUTO_BUFFER warnings = {0};
    assert_ok(pl_name_frames(profile, 0, "input", &(struct pl_read_options){&(struct pl_log){collect, &warnings}}));

    assert_ok(pl_profile_validate(profile));
    assert_string_equal(name_of(profile, right), "landmark");
    assert_int_equal(profile->frames.items[right].elf_addr, landmark_place().elf_addr);
    assert_string_equal(name_of(profile, unstated), "landmark");
    assert_non_null(strstr(name_of(profile, wrong), "exe+0x"));
    assert_non_null(strstr(name_of(profile, absent), "libx.so+0x"));
    assert_non_null(strstr(pl_buffer_text(&warnings), "exe (another build is here), /gone/libx.so (not found)"));
}

TEST(the_named_program_stands_in_for_no_library)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    uint32_t program = add_landmark(profile, "/gone/server", "");
    uint32_t library = add_landmark(profile, "/gone/libx.so.1", "");
    assert_ok(pl_name_frames(profile, 0, "input", &(struct pl_read_options){.exe = OURSELVES}));
    assert_string_equal(name_of(profile, program), "landmark");
    assert_non_null(strstr(name_of(profile, library), "libx.so.1+0x"));
}

TEST(earlier_and_named_frames_are_left_alone)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    uint32_t earlier = add_landmark(profile, OURSELVES, "");
    uint32_t named = pl_profile_add_named_frame(profile, PL_LITERAL("given"), profile->frames.items[earlier].module);
    assert_ok(pl_name_frames(profile, named, "input", &(struct pl_read_options){0}));
    assert_non_null(strstr(name_of(profile, earlier), "exe+0x"));
    assert_string_equal(name_of(profile, named), "given");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_right_build_gives_names),
        cmocka_unit_test(the_named_program_stands_in_for_no_library),
        cmocka_unit_test(earlier_and_named_frames_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
