#include "runtime/v8/checkpoints.h"

#include "base/cursor.h"
#include "runtime/v8/x86_64.h"

/* As in V8 13.6. */
enum {
    FIRST_EXIT = 12, /* In the data, each exit has a bytecode offset, a translation's place, and its own offset. */
    EXIT_WORDS = 3,

    LAST_INTERPRETED_FRAME = 1,
    BEGIN_WITH_FEEDBACK = 14,
    BEGIN_WITHOUT_FEEDBACK = 15,
    REPEAT = 44, /* Higher opcodes hold the count themselves. */

    SIZE_LIMIT = 1 << 20,
    EXITS_LIMIT = 1 << 13,
    STEPS_LIMIT = 1 << 20,
    FRAMES_LIMIT = 32,
};

static const char operand_counts[REPEAT + 1] = "64332134333100331110111111111111111110111112";

struct reading {
    struct pl_bytes exits, translations;
    size_t steps;
    struct pl_v8_checkpoints *out;
};

struct operation {
    unsigned opcode;
    uint64_t operands[2]; /* The first ones. */
};

void pl_v8_checkpoints_fini(struct pl_v8_checkpoints *checkpoints)
{
    free(checkpoints->points.items);
    free(checkpoints->frames.items);
}

static struct operation next_operation(struct pl_cursor *in)
{
    struct operation operation = {(unsigned)pl_cursor_uint(in, 1)};
    if (operation.opcode >= REPEAT)
        return (struct operation){REPEAT,
                                  {operation.opcode == REPEAT ? pl_cursor_varint(in) : operation.opcode - REPEAT - 1}};
    for (size_t i = 0; i < (size_t)(operand_counts[operation.opcode] - '0'); i++) {
        uint64_t operand = pl_cursor_varint(in);
        if (i < PL_COUNT(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

static bool begins(struct operation operation)
{
    return operation.opcode == BEGIN_WITH_FEEDBACK || operation.opcode == BEGIN_WITHOUT_FEEDBACK;
}

/* The sign is in the lowest bit. */
static int32_t signed_operand(uint64_t operand)
{
    int32_t size = (int32_t)((uint32_t)operand >> 1);
    return operand & 1 ? -size : size;
}

static uint32_t exit_field(const struct reading *reading, uint64_t exit, unsigned field)
{
    return (uint32_t)(pl_bytes_uint_at(reading->exits, (exit * EXIT_WORDS + field) * PL_V8_WORD, PL_V8_WORD) >> 32);
}

/* A translation may repeat operations from the same places in an earlier one, which it names by its distance. */
static void add_point(struct reading *reading, uint32_t end, uint64_t exit)
{
    struct pl_v8_checkpoints *out = reading->out;
    uint32_t place = exit_field(reading, exit, 1);
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(reading->translations, place));
    struct operation operation = next_operation(&in);
    if (exit >= reading->exits.size / EXIT_WORDS / PL_V8_WORD || !begins(operation))
        return;
    struct pl_cursor model = pl_cursor_over(pl_bytes_skip(reading->translations, place - operation.operands[0]));
    next_operation(&model);

    struct pl_v8_checkpoint point = {end, (uint32_t)out->frames.count};
    for (uint64_t repeats = 0; repeats || pl_cursor_left(&in);) {
        operation = next_operation(&model);
        struct operation own = repeats ? (struct operation){REPEAT, {repeats}} : next_operation(&in);
        repeats = own.opcode == REPEAT ? own.operands[0] - 1 : 0;
        operation = own.opcode == REPEAT ? operation : own;
        if (begins(operation))
            break;
        if (in.failed || ++reading->steps > STEPS_LIMIT || point.count == FRAMES_LIMIT)
            return;
        if (operation.opcode <= LAST_INTERPRETED_FRAME) {
            PL_VEC_PUSH(&out->frames, (struct pl_v8_checkpoint_frame){(uint32_t)signed_operand(operation.operands[1]),
                                                                      signed_operand(operation.operands[0])});
            point.count++;
        }
    }
    if (point.count)
        PL_VEC_PUSH(&out->points, point);
}

/* A check is a branch to an exit. The exits lie in a row, at the code's end. */
static void add_checks(struct reading *reading, struct pl_bytes code)
{
    uint32_t first = exit_field(reading, 0, 2);
    for (size_t end = 0, target; pl_v8_next_branch(pl_bytes_take(code, first), &end, &target);) {
        uint64_t exit = (target - first) / PL_V8_EXIT_SIZE;
        if (exit < EXITS_LIMIT && exit_field(reading, exit, 2) == target)
            add_point(reading, (uint32_t)end, exit);
    }
}

static int by_end(const void *left, const void *right)
{
    return PL_ORDER(((const struct pl_v8_checkpoint *)left)->end, ((const struct pl_v8_checkpoint *)right)->end);
}

void pl_v8_checkpoints_read(struct pl_v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                            const pl_v8_calls *calls, struct pl_v8_checkpoints *out)
{
    uint64_t words = (pl_v8_field(heap, data, PL_V8_ARRAY_LENGTH) >> 32) - FIRST_EXIT;
    PL_AUTO_BUFFER exits = {0};
    PL_AUTO_BUFFER translations = {0};
    PL_AUTO_BUFFER code = {0};
    if (size > SIZE_LIMIT || words / EXIT_WORDS > EXITS_LIMIT ||
        !pl_v8_read(heap, pl_v8_address(data) + PL_V8_ARRAY_DATA + (uint64_t)FIRST_EXIT * PL_V8_WORD,
                    pl_buffer_room(&exits, words * PL_V8_WORD), words * PL_V8_WORD) ||
        !pl_v8_bytes(heap, pl_v8_element(heap, data, 0), PL_V8_ARRAY_DATA, &translations) ||
        !pl_v8_read(heap, start, pl_buffer_room(&code, size), size))
        return;
    struct reading reading = {pl_bytes_of(exits.data, words * PL_V8_WORD), pl_buffer_bytes(&translations), 0, out};
    for (size_t i = 0; i < calls->count; i++)
        add_point(&reading, calls->items[i].end, calls->items[i].exit_index);
    add_checks(&reading, pl_bytes_of(code.data, size));
    PL_VEC_SORT(&out->points, by_end);
}
