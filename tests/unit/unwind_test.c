#include <dwarf.h>
#include <execinfo.h>

#include "base/random.h"
#include "binary/cfi.h"
#include "os/remote.h"
#include "own_stack.h"
#include "unit.h"

static enum pl_walk_result unwind_here(struct own_code *own, struct pl_unwinder *unwinder,
                                       const struct pl_registers *registers, const struct pl_unwind_hook *hook)
{
    pid_t self = getpid();
    struct pl_memory memory = pl_remote_memory(&self);
    return pl_unwind(unwinder,
                     &(struct pl_unwind_input){registers, .code = &own->space.code, .memory = &memory, .hook = hook});
}

TEST(agrees_with_the_compilers_own_unwinder)
{
    struct own_code own;
    struct pl_unwinder unwinder = {0};
    struct pl_registers registers;
    void *expected[64];
    own_code_init(&own);
    size_t count = (size_t)backtrace(expected, PL_COUNT(expected));
    OWN_REGISTERS(&registers);
    assert_int_equal(unwind_here(&own, &unwinder, &registers, NULL), PL_WALK_ROOT);

    /* From the root, since a sanitizer puts a frame of its own at the other end. */
    assert_in_range(unwinder.frames.count, count - 1, count);
    for (size_t back = 1; back < unwinder.frames.count; back++) {
        uint64_t inside_call = (uint64_t)expected[count - back] - 1;
        assert_int_equal(unwinder.frames.items[unwinder.frames.count - back].elf_addr,
                         inside_call - pl_code_map_find(&own.space.code, inside_call)->bias);
    }
    pl_unwinder_fini(&unwinder);
    own_code_fini(&own);
}

enum {
    SCRIPT_MODULE = 999,
    SCRIPT_PC = 42
};

/* A runtime whose one frame is at an address that no module has, and keeps its caller's registers. */
static bool visit_script(void *self, struct pl_walk *walk, enum pl_walk_result *result)
{
    const struct pl_registers *caller = self;
    uint64_t pc;
    if (!pl_walk_register(walk, PL_REG_PC, &pc) || pc != SCRIPT_PC)
        return false;
    pl_walk_emit(walk, (struct pl_unwound_frame){7, SCRIPT_MODULE});
    pl_walk_move(walk, caller->value[PL_REG_PC], caller->value[PL_REG_SP], caller->value[PL_REG_FP]);
    *result = PL_WALK_ON;
    return true;
}

TEST(a_runtime_can_step_over_its_own_frames)
{
    struct own_code own;
    struct pl_unwinder unwinder = {0};
    struct pl_registers caller;
    own_code_init(&own);
    OWN_REGISTERS(&caller);
    assert_int_equal(unwind_here(&own, &unwinder, &caller, NULL), PL_WALK_ROOT);
    size_t native_depth = unwinder.frames.count;

    struct pl_registers script = {.value[PL_REG_PC] = SCRIPT_PC, .value[PL_REG_SP] = caller.value[PL_REG_SP] - 16};
    assert_int_equal(unwind_here(&own, &unwinder, &script, NULL), PL_WALK_BAD_FRAME);
    assert_int_equal(unwind_here(&own, &unwinder, &script, &(struct pl_unwind_hook){visit_script, &caller}),
                     PL_WALK_ROOT);
    assert_int_equal(unwinder.frames.count, native_depth + 1);
    assert_int_equal(unwinder.frames.items[0].module, SCRIPT_MODULE);
    pl_unwinder_fini(&unwinder);
    own_code_fini(&own);
}

TEST(the_latest_mapping_holds_each_address)
{
    pl_code_map map = {0};
    uint32_t owner[100] = {0};
    struct pl_random random = {3};
    for (uint32_t module = 1; module < 500; module++) {
        uint64_t start = pl_random_between(&random, 0, 90), end = start + pl_random_between(&random, 0, 11);
        pl_code_map_insert(&map, (struct pl_code_range){start, end, .module = module});
        for (uint64_t at = 0; at < PL_COUNT(owner); at++) {
            owner[at] = at >= start && at < end ? module : owner[at];
            const struct pl_code_range *range = pl_code_map_find(&map, at);
            assert_int_equal(range ? range->module : 0, owner[at]);
        }
    }
    free(map.items);
}

TEST(plt_stubs_push_as_they_go)
{
#if defined(__x86_64__)
    /* lld's first stub, and one of the others. */
    struct pl_bytes table =
        PL_LITERAL("\xff\x35\0\0\0\0\xff\x25\0\0\0\0\x0f\x1f\x40\0\xff\x25\0\0\0\0\x68\0\0\0\0\xe9\0\0\0\0");
    static const unsigned cases[][2] = {{0, 8}, {6, 16}, {16, 0}, {22, 0}, {27, 8}};
#else
    /* The first two instructions of the first stub. */
    struct pl_bytes table = PL_LITERAL("\xf0\x7b\xbf\xa9\x10\0\0\x90");
    static const unsigned cases[][2] = {{0, 0}, {4, 16}, {16, 16}, {32, 0}, {44, 0}};
#endif
    for (size_t i = 0; i < PL_COUNT(cases); i++)
        assert_int_equal(pl_arch_plt_pushed(table, cases[i][0]), cases[i][1]);
}

TEST(a_bad_expression_fails)
{
    struct pl_cfi_machine machine = {.cfa = 100};
    const struct pl_cfi_op ops[] = {{DW_OP_call_frame_cfa}, {DW_OP_lit8}, {DW_OP_minus}, {DW_OP_plus}};
    uint64_t value;
    assert_true(pl_cfi_evaluate(ops, 3, &machine, &value));
    assert_int_equal(value, 92);
    assert_false(pl_cfi_evaluate(ops, 4, &machine, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_compilers_own_unwinder),
        cmocka_unit_test(a_runtime_can_step_over_its_own_frames),
        cmocka_unit_test(the_latest_mapping_holds_each_address),
        cmocka_unit_test(plt_stubs_push_as_they_go),
        cmocka_unit_test(a_bad_expression_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
