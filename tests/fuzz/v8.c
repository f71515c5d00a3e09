/* The walk over V8's frames. It starts from a small heap and stack that are sound, with a frame of each kind, and the
 * input overwrites their words between walks. */
#include "runtime/v8/v8.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "runtime/v8/image.h"

enum {
    BASE = 0x10000,
    WORDS = 1024,
    BUILTINS = 0x1000,
    CHANGES_BETWEEN_WALKS = 4,
    ONE_BYTE_STRING = 8,
};

static const struct pl_v8_layout layout = {
    .type = {200, 201, 202, 203, 204, 205, 206, 207, 208, 209},
    .kind = {10, 3},
    .calls_count = 4,
    .needs_checkpoints = true,
    .frame = {31, 4},
    .map_type = 12,
    .function_shared = 32,
    .shared_name = 24,
    .shared_script = 40,
    .bytecode_positions = 24,
    .bytecode_data = 64,
    .stream_instructions = 32,
    .code_data = 8,
    .code_positions = 16,
    .code_start = 40,
    .code_flags = 48,
    .code_size = 56,
    .deopt_literals = 3,
    .deopt_shared = 1,
    .deopt_inlinings = 2,
    .regexp_source = 16,
    .scope_flags = 8,
    .scope_start = 32,
    .scope_variables = 48,
    .module_scope = 5,
    .interpreted_vector = -48,
    .baseline_vector = -48,
};

struct target {
    uint64_t words[WORDS];
    size_t count;
    uint64_t meta_map;
    struct pl_registers registers;
};

static size_t read_target(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    const struct target *target = self;
    struct pl_bytes bytes =
        pl_bytes_take(pl_bytes_skip(pl_bytes_of(target->words, sizeof(target->words)), proc_addr - BASE), size);
    if (bytes.size)
        memcpy(into, bytes.data, bytes.size);
    return bytes.size;
}

static uint64_t next_addr(const struct target *target)
{
    return BASE + target->count * PL_V8_WORD;
}

static uint64_t *word_at(struct target *target, uint64_t object, size_t offset)
{
    return &target->words[(object - BASE + offset) / PL_V8_WORD];
}

static uint64_t add_words(struct target *target, const uint64_t *words, size_t count)
{
    uint64_t object = next_addr(target) + 1;
    memcpy(target->words + target->count, words, count * sizeof(*words));
    target->count += (count + 3) / 4 * 4;
    return object;
}

#define SMALL(number) ((uint64_t)(number) << 32)
#define ADD(...) add_words(target, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / PL_V8_WORD)
#define MAP(type) ADD(target->meta_map, SMALL(type))

static uint64_t add_code(struct target *target, uint32_t kind, uint64_t data, uint64_t table, uint64_t *pc)
{
    uint64_t stream =
        ADD(MAP(layout.type.stream), 0, 0, 0, 0xe5894855, 0x0e840f, 0xc3524124, 0, SMALL(1), 0x91, 0x1d010c);
    uint64_t start = stream - 1 + layout.stream_instructions;
    *pc = start + 12;
    return *word_at(target, stream, PL_V8_STREAM_CODE) =
               ADD(MAP(layout.type.code), data, table, 0, stream, start, kind, 32);
}

static void build(struct target *target)
{
    target->meta_map = ADD(BASE + 1, SMALL(layout.type.map));
    uint64_t text = ADD(MAP(ONE_BYTE_STRING), SMALL(8), 0x0a620a61656d616e);
    uint64_t slice = ADD(MAP(ONE_BYTE_STRING | 3), SMALL(4), text, 0);
    uint64_t source = ADD(MAP(ONE_BYTE_STRING | 1), SMALL(12), slice, text);
    uint64_t script = ADD(MAP(layout.type.script), source, slice, 0, 0, 0, 0, 0, SMALL(7), 0, 0, 0, 0, 0, 0);
    uint64_t scope = ADD(MAP(layout.type.scope), 0x5000, 0, 0, SMALL(2), 0, slice, 0, text);
    uint64_t positions = ADD(0, SMALL(4), 0x10040802);
    uint64_t bytecode = ADD(MAP(layout.type.bytecode), SMALL(4), 0, positions, 0, 0, 0, 0, 0x04040004);
    uint64_t shared = ADD(MAP(layout.type.shared), bytecode, 0, scope, 0, script);
    uint64_t function = ADD(0, 0, 0, 0, shared);
    uint64_t deopt = ADD(0, SMALL(15), ADD(0, SMALL(16), 0x010000000f, 0x2e0000000f00), shared, ADD(0, SMALL(16), 4, 0),
                         ADD(0, SMALL(1), shared), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, SMALL(28));
    uint64_t optimised, baseline, matcher;
    add_code(target, layout.kind.baseline + 1, deopt, ADD(0, SMALL(0), 0x108080808802), &optimised);
    add_code(target, layout.kind.baseline, bytecode, ADD(0, SMALL(3), 0x040404), &baseline);
    uint64_t regexp = ADD(0, add_code(target, layout.kind.regexp, 0, 0, &matcher), text);

    /* Each frame is 8 words, and ends with its record. */
    uint64_t sp = next_addr(target), fp = sp + 6 * (uint64_t)PL_V8_WORD;
    ADD(0, 0, 0, 0, 0, 2 * (uint64_t)layout.frame.regexp, fp + 64, optimised);
    ADD(0, 0, regexp, 0, function, 1, fp + 128, baseline);
    ADD(0, 0, bytecode, 0, function, 1, fp + 192, BUILTINS + 8);
    ADD(0, SMALL(64), bytecode, 0, function, 1, 0, 0);
    target->registers =
        (struct pl_registers){.value[PL_REG_PC] = matcher, .value[PL_REG_SP] = sp, .value[PL_REG_FP] = fp};
}

struct walking {
    void *v8;
    struct pl_runtime_sample *sample;
};

static bool visit(void *self, struct pl_walk *walk, enum pl_walk_result *result)
{
    const struct walking *walking = self;
    if (!pl_runtime_v8.visit(walking->v8, walking->sample, walk, result))
        *result = PL_WALK_NO_RULE;
    return true;
}

/* Returns whether it named four frames. */
static bool walk(void *v8, const struct target *target, const struct pl_runtime_host *host, bool is_still)
{
    struct pl_code_range ranges[] = {{BUILTINS, 2 * BUILTINS, .rules = v8 /* Never looked into. */}, {BASE, 2 * BASE}};
    pl_code_map code = {ranges, PL_COUNT(ranges), PL_COUNT(ranges)};
    struct pl_unwinder unwinder = {0};
    struct pl_runtime_sample sample = {.time_ns = pl_now_ns(), .frames = &unwinder.frames, .is_still = is_still};
    struct pl_unwind_hook hook = {visit, &(struct walking){v8, &sample}};
    struct pl_unwind_input input = {&target->registers, .code = &code, .memory = &host->memory, .hook = &hook};
    sample.input = &input;
    pl_runtime_v8.begin(v8, &sample);
    pl_unwind(&unwinder, &input);
    pl_runtime_v8.end(v8, &sample);
    bool is_sound = !sample.trouble && unwinder.frames.count == 4;
    pl_unwinder_fini(&unwinder);
    return is_sound;
}

/* Most values that matter are small, or point into the heap. */
static void change(struct target *target, struct pl_cursor *in)
{
    uint64_t place = pl_cursor_uint(in, 2) % (target->count + PL_REG_COUNT), form = pl_cursor_uint(in, 1) % 5;
    uint64_t value = pl_cursor_uint(in, form ? 2 : 8);
    uint64_t forms[] = {value, SMALL(value), BASE + value % target->count * PL_V8_WORD + 1,
                        BASE + value % sizeof(target->words), BUILTINS + value % 64};
    *(place < target->count ? &target->words[place] : &target->registers.value[place - target->count]) = forms[form];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t builtins[64] =
        "\x55\x48\x89\xe5\x90\x90\xff\xd1\xe8\1\0\0\0\x90\x90\x41\x5a\x48\x8d\x24\xcc\x41\x52\xc3";
    struct pl_v8_image image = {layout, .builtins_elf_addr = BUILTINS, .builtins = {builtins, sizeof(builtins)},
                                .builtins_have_names = true,
                                .bytecode_sizes = PL_LITERAL("\1\1\1\1\1\1\1\1\1\2\1\1\1\1\3")};
    struct target target = {0};
    build(&target);
    struct pl_runtime_sites sites = {0};
    struct pl_runtime_host host = {.memory = {read_target, &target}, .sites = &sites};
    void *v8 = pl_runtime_v8.open(&image, &host);
    if (!size && !walk(v8, &target, &host, false))
        abort();
    struct pl_cursor in = pl_cursor_over(pl_bytes_take(pl_bytes_of(data, size), 512));
    while (pl_cursor_left(&in) && !in.failed) {
        for (int i = 0; i < CHANGES_BETWEEN_WALKS && pl_cursor_left(&in); i++)
            change(&target, &in);
        walk(v8, &target, &host, pl_cursor_left(&in) % 2);
    }
    pl_runtime_v8.close(v8);
    pl_runtime_sites_fini(&sites);
    return 0;
}
