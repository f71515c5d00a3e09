#include "runtime/v8/image.h"

#include <inttypes.h>

#include "binary/elf.h"
#include "binary/symtab.h"

#define INTERNAL "_ZN2v88internal"

/* Mangled names in v8::internal start with one of these. The jobs are what the helper threads run. */
static const char *const collector_names[] = {
    "4Heap14CollectGarbage",
    "4Heap24PerformGarbageCollection",
    "4Heap23StartIncrementalMarking",
    "18IncrementalMarking4Step",
    "18IncrementalMarking19AdvanceOnAllocation",
    "18IncrementalMarking28AdvanceAndFinalizeIfComplete",
    "17ConcurrentMarking",
    "18ScavengerCollector",
    "9Scavenger",
    "20MarkCompactCollector",
    "23MinorMarkSweepCollector",
    "17PageEvacuationJob",
    "19PointersUpdatingJob",
    "19ParallelClearingJob",
    "7Sweeper",
    "18ArrayBufferSweeper",
};

struct survey {
    struct pl_v8_image *image;
    struct pl_extent builtins;
    struct pl_definition sizes;
};

static bool starts_with(const char *name, const char *prefix)
{
    return *name == *prefix && !strncmp(name, prefix, strlen(prefix));
}

static void survey_symbol(void *self, const char *name, struct pl_definition definition)
{
    struct survey *survey = self;
    struct pl_extent extent = {definition.elf_addr, definition.elf_addr + definition.size};
    if (starts_with(name, "Builtins_")) {
        survey->builtins.start = PL_MIN(survey->builtins.start, extent.start);
        survey->builtins.end = PL_MAX(survey->builtins.end, extent.end);
    }
    if (!starts_with(name, INTERNAL))
        return;
    name += strlen(INTERNAL);
    if (!strcmp(name, "11interpreter9Bytecodes14kBytecodeSizesE"))
        survey->sizes = definition;
    for (size_t i = 0; i < PL_COUNT(collector_names); i++) {
        if (starts_with(name, collector_names[i]))
            PL_VEC_PUSH(&survey->image->collector, extent);
    }
}

/* In a stripped file the builtins are the largest stretch that lies between functions. */
static struct pl_extent largest_gap(const struct pl_elf *elf)
{
    pl_extents functions = {0};
    pl_extents_load(elf, &functions);
    struct pl_extent gap = {0};
    for (size_t i = 1; i < functions.count; i++) {
        struct pl_extent between = {functions.items[i - 1].end, functions.items[i].start};
        if (between.start < between.end && between.end - between.start > gap.end - gap.start)
            gap = between;
    }
    free(functions.items);
    return gap;
}

static const uint8_t *find(struct pl_bytes bytes, struct pl_bytes wanted)
{
    return bytes.size ? memmem(bytes.data, bytes.size, wanted.data, wanted.size) : NULL;
}

/* Each row starts with the four prefixes, and then the debugger's bytecodes of 0 to 4 operands. */
static struct pl_bytes search_for_sizes(const struct pl_elf *elf)
{
    enum {
        OPCODE_LIMIT = 256
    };
    struct pl_bytes data = pl_elf_section(elf, ".rodata").bytes;
    const uint8_t *first = find(data, PL_LITERAL("\1\1\1\1\1\2\3\4\5"));
    struct pl_bytes table = first ? pl_bytes_skip(data, (size_t)(first - data.data)) : PL_LITERAL("");
    const uint8_t *second = find(pl_bytes_take(table, OPCODE_LIMIT), PL_LITERAL("\1\1\1\1\1\3\5\7\11"));
    pl_elf_release(elf, data);
    return pl_bytes_take(table, second ? 3 * (size_t)(second - first) : 0);
}

static int by_start(const void *left, const void *right)
{
    return PL_ORDER(((const struct pl_extent *)left)->start, ((const struct pl_extent *)right)->start);
}

struct pl_v8_image *pl_v8_image_load(const struct pl_elf *elf)
{
    if (!pl_v8_layout_is_published(elf))
        return NULL;
    struct pl_v8_image *image = PL_NEW(struct pl_v8_image);
    if (!pl_v8_layout_load(elf, &image->layout))
        image->refusal =
            pl_sprintf("this build of V8 %" PRIu32 ".%" PRIu32 " is unknown; plateau reads Node " PL_V8_KNOWN_NODES,
                       image->layout.major, image->layout.minor);

    struct survey survey = {image, {UINT64_MAX, 0}};
    pl_symtab_each(elf, "", survey_symbol, &survey);
    PL_VEC_SORT(&image->collector, by_start);
    image->builtins_have_names = survey.builtins.start < survey.builtins.end;
    struct pl_extent builtins = image->builtins_have_names ? survey.builtins : largest_gap(elf);
    image->builtins_elf_addr = builtins.start;
    image->builtins = pl_bytes_take(pl_elf_bytes_from(elf, builtins.start), builtins.end - builtins.start);
    image->bytecode_sizes = survey.sizes.size
                                ? pl_bytes_take(pl_elf_bytes_from(elf, survey.sizes.elf_addr), survey.sizes.size)
                                : search_for_sizes(elf);
    return image;
}

void pl_v8_image_free(struct pl_v8_image *image)
{
    free(image->refusal);
    free(image->collector.items);
    free(image);
}

bool pl_v8_image_collects(const struct pl_v8_image *image, uint64_t elf_addr)
{
    return pl_extents_find(&image->collector, elf_addr);
}
