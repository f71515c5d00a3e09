#include "runtime/python/image.h"

#include "binary/elf.h"
#include "binary/symtab.h"

enum {
    LEAST_JUMPS_TO_A_PART = 8,
    RELEASE_CANDIDATE = 0xc, /* Layouts are frozen from this level on. */
};

struct search {
    const char *name;
    struct pl_definition found;
};

static void compare_name(void *self, const char *name, struct pl_definition definition)
{
    struct search *search = self;
    if (!strcmp(name, search->name))
        search->found = definition;
}

/* A program that is linked with the static library may export nothing. */
static struct pl_definition find(const struct pl_elf *elf, const char *name)
{
    struct search search = {name, pl_symtab_find_export(elf, name)};
    if (!search.found.elf_addr && pl_elf_section(elf, ".PyRuntime").elf_addr)
        pl_symtab_each(elf, name, compare_name, &search);
    return search.found;
}

/* As PY_VERSION_HEX has it; 0 if it is older than 3.9. Before 3.11 only the functions that a release added can tell. */
static uint32_t version_of(const struct pl_elf *elf, struct pl_bytes runtime)
{
    if (pl_bytes_starts_with(runtime, PL_LITERAL("xdebugpy")))
        return (uint32_t)pl_bytes_uint_at(runtime, 8, 4);
    uint64_t stated = find(elf, "Py_Version").elf_addr;
    if (stated)
        return (uint32_t)pl_bytes_uint_at(pl_elf_bytes_from(elf, stated), 0, 4);
    if (find(elf, "PyAIter_Check").elf_addr)
        return 0x030a00f0;
    return find(elf, "PyFrame_GetCode").elf_addr ? 0x030900f0 : 0;
}

/* The parts have no names in a stripped file, but nothing else is the target of many conditional jumps. */
static void add_moved_parts(struct pl_py_image *image, const struct pl_elf *elf, struct pl_definition evaluator)
{
    pl_extents functions = {0};
    pl_extents_load(elf, &functions);
    PL_AUTO_FREE uint32_t *jumps = pl_alloc(functions.count, sizeof(*jumps));
    struct pl_bytes code = pl_bytes_take(pl_elf_bytes_from(elf, evaluator.elf_addr), evaluator.size);
    for (size_t at = 0; at + 6 <= code.size; at++) {
        if (code.data[at] != 0x0f || (code.data[at + 1] & 0xf0) != 0x80) /* Jcc rel32 */
            continue;
        uint64_t target = evaluator.elf_addr + at + 6 + (uint64_t)(int32_t)pl_bytes_uint_at(code, at + 2, 4);
        const struct pl_extent *part =
            target - evaluator.elf_addr < evaluator.size ? NULL : pl_extents_find(&functions, target);
        if (part && ++jumps[part - functions.items] == LEAST_JUMPS_TO_A_PART)
            PL_VEC_PUSH(&image->evaluator, *part);
    }
    free(functions.items);
}

static char *describe_unknown(const char *path, uint32_t version)
{
    if (!version)
        return pl_sprintf("%s is older than 3.%d, the oldest that plateau reads", path, PL_PY_OLDEST_MINOR);
    return pl_sprintf("%s is %sversion %u.%u, and plateau reads the releases of 3.%d to 3.%d", path,
                      (version >> 4 & 0xf) < RELEASE_CANDIDATE ? "a preview of " : "", version >> 24,
                      version >> 16 & 0xff, PL_PY_OLDEST_MINOR, PL_PY_NEWEST_MINOR);
}

bool pl_py_image_init(struct pl_py_image *image, const struct pl_elf *elf, const char *path)
{
    struct pl_definition evaluator = find(elf, "_PyEval_EvalFrameDefault");
    if (!evaluator.elf_addr)
        evaluator = pl_symtab_find_export(elf, "PyEval_EvalFrameEx"); /* Before 3.6. */
    if (!evaluator.elf_addr || !evaluator.size)
        return false;
    *image = (struct pl_py_image){.runtime_elf_addr = find(elf, "_PyRuntime").elf_addr};
    PL_VEC_PUSH(&image->evaluator, (struct pl_extent){evaluator.elf_addr, evaluator.elf_addr + evaluator.size});
    add_moved_parts(image, elf, evaluator);

    struct pl_bytes runtime = pl_elf_bytes_from(elf, image->runtime_elf_addr);
    uint32_t version = image->runtime_elf_addr ? version_of(elf, runtime) : 0;
    if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE ||
        !pl_py_layout_find(version >> 16 & 0xff, runtime, &image->layout))
        image->trouble = describe_unknown(path, version);
    return true;
}

void pl_py_image_fini(struct pl_py_image *image)
{
    free(image->trouble);
    free(image->evaluator.items);
}
