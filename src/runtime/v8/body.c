#include "runtime/v8/body.h"

#include "base/cursor.h"
#include "runtime/v8/checkpoints.h"
#include "runtime/v8/x86_64.h"

enum {
    PAGE = 4 << 10,
    CODE_SIZE_LIMIT = 4 << 20,
    CODE_KIND = 0xf,
    CODE_WRAPPER = 24,
    CODE_HEAD_SIZE = 256,
    BYTECODE_HEAD_SIZE = 48, /* Its length and tables. What follows may count its age. */
    REGEXP_DATA_WORDS = 10,

    INLINING_SIZE = 16, /* The call's position, and the callee's index among the literals. */
    INLININGS_LIMIT = 4096,
    INLINING_DEPTH_LIMIT = 128,

    LAST_PREFIX = 3, /* Even opcodes up to this double the size of the next one's operands, and odd ones do so twice. */
};

void pl_v8_body_free(struct pl_v8_body *body)
{
    if (!body)
        return;
    free(body->positions.items);
    free(body->inlinings.items);
    free(body->calls.items);
    free(body);
}

size_t pl_v8_body_size(const struct pl_v8_body *body)
{
    return sizeof(*body) + body->positions.capacity * sizeof(*body->positions.items) +
           body->inlinings.capacity * sizeof(*body->inlinings.items) +
           body->calls.capacity * sizeof(*body->calls.items);
}

/* Instructions lie in a stream, whose header leads to a Code object, which leads back. */
uint64_t pl_v8_code_at(struct pl_v8_heap *heap, uint64_t proc_addr)
{
    const struct pl_v8_layout *layout = heap->layout;
    uint8_t page[PAGE];
    for (uint64_t start = proc_addr - proc_addr % PL_V8_CODE_ALIGNMENT, page_addr = UINT64_MAX;
         proc_addr - start < CODE_SIZE_LIMIT; start -= PL_V8_CODE_ALIGNMENT) {
        uint64_t stream = start - layout->stream_instructions;
        if (stream < page_addr && !pl_v8_read(heap, page_addr = stream - stream % PAGE, page, sizeof(page)))
            return 0;
        struct pl_bytes header = pl_bytes_skip(pl_bytes_of(page, sizeof(page)), stream - page_addr);
        uint64_t map = pl_bytes_uint_at(header, 0, PL_V8_WORD);
        uint64_t code = pl_bytes_uint_at(header, PL_V8_STREAM_CODE, PL_V8_WORD);
        if (map >> PL_V8_ADDRESS_BITS || code >> PL_V8_ADDRESS_BITS || code % PL_V8_WORD != 1 ||
            pl_v8_type_by_map(heap, map) != layout->type.stream)
            continue;
        bool holds = pl_v8_type(heap, code) == layout->type.code &&
                     pl_v8_field(heap, code, layout->code_start) == start &&
                     proc_addr - start < (uint32_t)pl_v8_field(heap, code, layout->code_size);
        return holds ? code : 0;
    }
    return 0;
}

/* `head` has room for CODE_HEAD_SIZE bytes. Yields 0 on failure. */
static uint64_t digest_head(struct pl_v8_heap *heap, const struct pl_v8_body *body, uint8_t *head)
{
    return pl_v8_read(heap, body->head_addr, head, body->head_size) ? pl_hash_bytes(pl_bytes_of(head, body->head_size))
                                                                    : 0;
}

bool pl_v8_body_is_there(struct pl_v8_heap *heap, const struct pl_v8_body *body)
{
    uint8_t head[CODE_HEAD_SIZE];
    return body->head_digest && digest_head(heap, body, head) == body->head_digest &&
           (!body->seal.script || pl_v8_seal_holds(heap, body->seal));
}

static bool leads_to(struct pl_v8_heap *heap, struct pl_v8_clues clues, uint64_t shared)
{
    return shared && (pl_v8_field(heap, clues.function, heap->layout->function_shared) == shared ||
                      pl_v8_field(heap, clues.passed, heap->layout->function_shared) == shared);
}

bool pl_v8_body_is_meant(struct pl_v8_heap *heap, const struct pl_v8_body *body, struct pl_v8_clues clues)
{
    return leads_to(heap, clues, body->seal.shared);
}

/* A bit for a position outside JavaScript; then the offset in the script and the inlining, each plus one. */
static struct pl_v8_position position_at(uint32_t offset, uint64_t packed)
{
    if (packed & 1)
        return (struct pl_v8_position){offset, -1, (uint16_t)(packed >> 31)};
    return (struct pl_v8_position){offset, (int32_t)(packed >> 1 & 0x3fffffff) - 1, (uint16_t)(packed >> 31)};
}

/* Each entry is the difference from the one before. Offsets start at -1, which is the entry of a function's bytecode;
 * `shift` is added to them. A function may have no table, if node was told to collect them lazily. */
static void read_positions(struct pl_v8_heap *heap, uint64_t table, uint32_t shift, struct pl_v8_body *body)
{
    PL_AUTO_BUFFER bytes = {0};
    pl_v8_bytes(heap, table, PL_V8_ARRAY_DATA, &bytes);
    PL_VEC_PUSH(&body->positions, position_at(0, 0));
    uint32_t flag_bits = heap->layout->position_flag_bits;
    uint64_t offset = (uint64_t)shift - 1, packed = 0;
    for (struct pl_cursor in = pl_cursor_over(pl_buffer_bytes(&bytes)); pl_cursor_left(&in);) {
        offset += pl_cursor_varint(&in) >> (flag_bits ? flag_bits : 1);
        packed += (uint64_t)pl_cursor_zigzag(&in);
        if (in.failed || offset > body->end - body->start)
            break;
        struct pl_v8_position position = position_at((uint32_t)offset, packed);
        if (position.inlining < body->inlinings.count)
            PL_VEC_PUSH(&body->positions, position);
    }
}

static struct pl_v8_position *position_for(const struct pl_v8_body *body, uint64_t offset)
{
    return &body->positions.items[PL_VEC_RANK(&body->positions, offset, offset) - 1];
}

/* A function's data is its bytecode, or leads there. */
static uint64_t bytecode_behind(struct pl_v8_heap *heap, uint64_t data)
{
    const struct pl_v8_layout *layout = heap->layout;
    uint32_t type = pl_v8_type(heap, data);
    if (type == layout->type.code)
        type = pl_v8_type(heap, data = pl_v8_field(heap, data, layout->code_data));
    if (type == layout->type.interpreter_data)
        type = pl_v8_type(heap, data = pl_v8_field(heap, data, PL_V8_WRAPPED));
    return type == layout->type.bytecode ? data : 0;
}

static bool add_owner(struct pl_v8_reader *reader, uint64_t shared, struct pl_v8_body *body)
{
    struct pl_v8_inlining owner = {0};
    if (!pl_v8_functions_read(&reader->functions, &reader->heap, shared, &owner.function, &body->seal))
        return false;
    PL_VEC_PUSH(&body->inlinings, owner);
    return true;
}

/* Bytecode doesn't know its function. A closure is often young and soon moves; its vector of feedback seldom does. */
static bool find_owner(struct pl_v8_reader *reader, uint64_t bytecode, struct pl_v8_clues clues,
                       struct pl_v8_body *body)
{
    struct pl_v8_heap *heap = &reader->heap;
    if (clues.shared)
        return add_owner(reader, clues.shared, body);
    const uint64_t holders[] = {clues.function, clues.passed, clues.interpreted_vector, clues.baseline_vector};
    for (size_t i = 0; bytecode && i < PL_COUNT(holders); i++) {
        uint64_t shared = pl_v8_field(heap, holders[i], i > 1 ? PL_V8_VECTOR_SHARED : heap->layout->function_shared);
        if (bytecode_behind(heap, pl_v8_field(heap, shared, PL_V8_SHARED_DATA)) == bytecode &&
            add_owner(reader, shared, body))
            return true;
    }
    return false;
}

static struct pl_v8_body *read_bytecode(struct pl_v8_reader *reader, uint64_t bytecode, struct pl_v8_clues clues)
{
    struct pl_v8_heap *heap = &reader->heap;
    if (pl_v8_type(heap, bytecode) != heap->layout->type.bytecode)
        return NULL;
    uint64_t start = pl_v8_address(bytecode), length = pl_v8_field(heap, bytecode, PL_V8_ARRAY_LENGTH) >> 32;
    PL_AUTO(pl_v8_body) body = PL_NEW(struct pl_v8_body);
    *body = (struct pl_v8_body){.start = start,
                                .end = start + heap->layout->bytecode_data + length,
                                .head_addr = start,
                                .head_size = BYTECODE_HEAD_SIZE};
    uint8_t head[CODE_HEAD_SIZE];
    body->head_digest = digest_head(heap, body, head);
    if (!find_owner(reader, bytecode, clues, body))
        return NULL;
    read_positions(heap, pl_v8_field(heap, bytecode, heap->layout->bytecode_positions), 1, body);
    return PL_MOVE(body);
}

/* Whether nothing has moved or ended while the body was read. */
static bool is_whole(struct pl_v8_heap *heap, const struct pl_v8_body *body)
{
    pl_v8_heap_refresh(heap);
    return pl_v8_body_is_there(heap, body);
}

struct pl_v8_body *pl_v8_body_of_bytecode(struct pl_v8_reader *reader, uint64_t bytecode, struct pl_v8_clues clues)
{
    PL_AUTO(pl_v8_body) body = read_bytecode(reader, bytecode, clues);
    return body && is_whole(&reader->heap, body) ? PL_MOVE(body) : NULL;
}

/* 0 for one that is unknown. */
static size_t instruction_size(struct pl_bytes sizes, struct pl_bytes code)
{
    size_t opcodes = sizes.size / 3, first = pl_bytes_uint_at(code, 0, 1);
    size_t row = first > LAST_PREFIX ? 0 : 1 + first % 2, opcode = row ? pl_bytes_uint_at(code, 1, 1) : first;
    return code.size && opcode < opcodes ? (row > 0) + (size_t)sizes.data[row * opcodes + opcode] : 0;
}

/* Its table gives the size of the prologue, and then that of the code for each instruction of the bytecode. */
static bool read_baseline(struct pl_v8_reader *reader, uint64_t code, struct pl_v8_clues clues, struct pl_v8_body *body)
{
    struct pl_v8_heap *heap = &reader->heap;
    uint64_t bytecode = bytecode_behind(heap, code);
    PL_AUTO(pl_v8_body) source = read_bytecode(reader, bytecode, clues);
    PL_AUTO_BUFFER instructions = {0};
    PL_AUTO_BUFFER table = {0};
    if (!source || !pl_v8_bytes(heap, bytecode, heap->layout->bytecode_data, &instructions) ||
        !pl_v8_bytes(heap, pl_v8_field(heap, code, heap->layout->code_positions), PL_V8_ARRAY_DATA, &table))
        return false;
    body->seal = source->seal;
    PL_VEC_PUSH(&body->inlinings, source->inlinings.items[0]);
    PL_VEC_PUSH(&body->positions, position_at(0, 0));

    struct pl_cursor in = pl_cursor_over(pl_buffer_bytes(&table));
    uint32_t offset = 0;
    for (size_t at = 0, size;
         (size = instruction_size(reader->image->bytecode_sizes, pl_bytes_skip(pl_buffer_bytes(&instructions), at)));
         at += size) {
        uint64_t step = pl_cursor_varint(&in);
        if (in.failed || step > body->end - body->start - offset)
            break;
        offset += (uint32_t)step;
        int32_t in_script = position_for(source, at + 1)->in_script;
        if (in_script != body->positions.items[body->positions.count - 1].in_script)
            PL_VEC_PUSH(&body->positions, (struct pl_v8_position){offset, in_script});
    }
    return true;
}

static bool read_inlinings(struct pl_v8_reader *reader, uint64_t data, struct pl_v8_body *body)
{
    struct pl_v8_heap *heap = &reader->heap;
    uint64_t literals = pl_v8_element(heap, data, heap->layout->deopt_literals);
    PL_AUTO_BUFFER table = {0};
    if (!pl_v8_bytes(heap, pl_v8_element(heap, data, heap->layout->deopt_inlinings), PL_V8_ARRAY_DATA, &table) ||
        table.size / INLINING_SIZE > INLININGS_LIMIT)
        return false;
    for (struct pl_cursor in = pl_cursor_over(pl_buffer_bytes(&table)); pl_cursor_left(&in) >= INLINING_SIZE;) {
        struct pl_v8_inlining inlining = {body->inlinings.items[0].function,
                                          position_at(0, pl_cursor_uint(&in, PL_V8_WORD))};
        uint32_t literal = (uint32_t)pl_cursor_uint(&in, PL_V8_WORD); /* -1 where a function is inlined into itself. */
        if (inlining.call.inlining >= body->inlinings.count ||
            (literal != UINT32_MAX &&
             !pl_v8_functions_read(&reader->functions, heap, pl_v8_element(heap, literals, literal), &inlining.function,
                                   NULL)))
            return false;
        PL_VEC_PUSH(&body->inlinings, inlining);
    }
    return true;
}

/* The bytecode of the functions among some code's literals, as far as it has been needed. */
struct literal_bodies {
    uint64_t literals;
    PL_TABLE(struct literal_body {
        uint64_t index;
        struct pl_v8_body *body;
    }) read;
};

static const struct pl_v8_body *body_of_literal(struct pl_v8_reader *reader, struct literal_bodies *bodies,
                                                uint32_t index)
{
    struct literal_body row = {index};
    uint32_t id = PL_TABLE_FIND(&bodies->read, &row, sizeof(row.index));
    if (id != PL_NO_ID && bodies->read.items)
        return bodies->read.items[id].body;
    struct pl_v8_heap *heap = &reader->heap;
    uint64_t shared = pl_v8_element(heap, bodies->literals, index);
    uint64_t bytecode = bytecode_behind(heap, pl_v8_field(heap, shared, PL_V8_SHARED_DATA));
    row.body = read_bytecode(reader, bytecode, (struct pl_v8_clues){.shared = shared});
    PL_TABLE_INTERN_KEY(&bodies->read, row, sizeof(row.index));
    return row.body;
}

/* The code up to each checkpoint counts as that one's. */
static void add_checkpoints(struct pl_v8_reader *reader, uint64_t data, struct pl_v8_body *body)
{
    struct pl_v8_checkpoints found = {0};
    pl_v8_checkpoints_read(&reader->heap, data, body->start, (uint32_t)(body->end - body->start), &body->calls, &found);
    body->has_estimates = true;
    struct literal_bodies bodies = {pl_v8_element(&reader->heap, data, reader->heap.layout->deopt_literals)};
    uint32_t offset = body->frame_offset + 1;
    for (size_t i = 0; i < found.points.count; i++) {
        struct pl_v8_checkpoint point = found.points.items[i];
        struct pl_v8_position position = {offset, -1};
        for (uint32_t depth = 0; depth < point.count; depth++) {
            struct pl_v8_checkpoint_frame frame = found.frames.items[point.first + depth];
            const struct pl_v8_body *source = body_of_literal(reader, &bodies, frame.literal);
            if (!source)
                break;
            if (depth)
                position.inlining = (uint32_t)PL_VEC_PUSH(
                    &body->inlinings, (struct pl_v8_inlining){source->inlinings.items[0].function, position});
            position.in_script = position_for(source, (uint32_t)frame.bytecode_offset + 1)->in_script;
        }
        PL_VEC_PUSH(&body->positions, position);
        offset = PL_MAX(offset, point.end);
    }
    for (size_t i = 0; i < bodies.read.count; i++)
        pl_v8_body_free(bodies.read.items[i].body);
    PL_TABLE_FINI(&bodies.read);
    pl_v8_checkpoints_fini(&found);
}

/* `clues` is NULL if no proof is needed. */
static bool read_optimised(struct pl_v8_reader *reader, uint64_t code, const struct pl_v8_clues *clues,
                           struct pl_v8_body *body)
{
    struct pl_v8_heap *heap = &reader->heap;
    const struct pl_v8_layout *layout = heap->layout;
    bool is_maglev = (pl_v8_field(heap, code, layout->code_flags) & CODE_KIND) == layout->kind.baseline + 1;
    uint64_t data = pl_v8_field(heap, code, layout->code_data);
    uint64_t shared = pl_v8_element(heap, data, layout->deopt_shared);
    if (pl_v8_type(heap, shared) == layout->type.shared_wrapper)
        shared = pl_v8_field(heap, shared, PL_V8_WRAPPED);
    if ((clues && !leads_to(heap, *clues, shared)) || !add_owner(reader, shared, body) ||
        !read_inlinings(reader, data, body))
        return false;
    read_positions(heap, pl_v8_field(heap, code, layout->code_positions), 0, body);
    uint32_t size = (uint32_t)(body->end - body->start);
    bool has_calls = pl_v8_calls_read(heap, body->start, size, is_maglev, &body->calls);
    if (layout->needs_checkpoints && body->positions.count == 1 && is_maglev)
        add_checkpoints(reader, data, body);
    body->exits_offset = !has_calls          ? body->positions.items[body->positions.count - 1].offset
                         : body->calls.count ? body->calls.items[0].exit
                                             : size;
    return true;
}

static bool read_regexp(struct pl_v8_reader *reader, uint64_t code, uint64_t regexp, struct pl_v8_body *body)
{
    struct pl_v8_heap *heap = &reader->heap;
    const struct pl_v8_layout *layout = heap->layout;
    uint64_t data = layout->regexp_data ? pl_v8_field(heap, regexp, layout->regexp_data) : regexp;
    uint64_t wrapper = pl_v8_field(heap, code, CODE_WRAPPER);
    bool leads_back = false;
    for (uint64_t i = 1; !leads_back && i < REGEXP_DATA_WORDS; i++) {
        uint64_t word = pl_v8_field(heap, data, i * PL_V8_WORD);
        leads_back = word == code || (word == wrapper && pl_v8_field(heap, wrapper, PL_V8_WRAPPED) == code);
    }
    PL_AUTO_BUFFER name = {0};
    pl_buffer_add_text(&name, "RegExp: ");
    if (!leads_back || !pl_v8_string_text(heap, pl_v8_field(heap, regexp, layout->regexp_source), &name))
        return false;
    struct pl_site_description site = {PL_LANGUAGE_JAVASCRIPT, pl_buffer_bytes(&name)};
    PL_VEC_PUSH(&body->positions, (struct pl_v8_position){.site = pl_runtime_site(reader->host, site)});
    return true;
}

struct pl_v8_body *pl_v8_body_of_code(struct pl_v8_reader *reader, uint64_t code, struct pl_v8_clues clues,
                                      bool is_running)
{
    struct pl_v8_heap *heap = &reader->heap;
    const struct pl_v8_layout *layout = heap->layout;
    uint64_t start = pl_v8_field(heap, code, layout->code_start);
    uint32_t size = (uint32_t)pl_v8_field(heap, code, layout->code_size);
    uint32_t kind = pl_v8_field(heap, code, layout->code_flags) & CODE_KIND;
    PL_AUTO(pl_v8_body) body = PL_NEW(struct pl_v8_body);
    *body = (struct pl_v8_body){
        .start = start,
        .end = start + size,
        .tier = kind > layout->kind.baseline    ? PL_V8_OPTIMISED
                : kind == layout->kind.baseline ? PL_V8_BASELINE
                : kind == layout->kind.regexp   ? PL_V8_REGEXP
                                                : PL_V8_BUILTIN,
        .head_addr = start - layout->stream_instructions,
        .head_size = PL_MIN((size_t)layout->stream_instructions + size, (size_t)CODE_HEAD_SIZE),
    };
    uint8_t head[CODE_HEAD_SIZE];
    body->head_digest = digest_head(heap, body, head);
    if (!body->head_digest || pl_bytes_uint_at(pl_bytes_of(head, body->head_size), PL_V8_STREAM_CODE, 8) != code)
        return NULL;
    struct pl_bytes prologue = pl_bytes_skip(pl_bytes_of(head, body->head_size), layout->stream_instructions);
    body->frame_offset =
        body->tier == PL_V8_BASELINE ? pl_v8_baseline_frame_offset(prologue) : pl_v8_frame_offset(prologue);

    bool is_read = body->tier == PL_V8_OPTIMISED  ? read_optimised(reader, code, is_running ? NULL : &clues, body)
                   : body->tier == PL_V8_BASELINE ? read_baseline(reader, code, clues, body)
                   : body->tier == PL_V8_REGEXP   ? read_regexp(reader, code, clues.regexp, body)
                                                  : true;
    return is_read && is_whole(heap, body) ? PL_MOVE(body) : NULL;
}

uint32_t pl_v8_body_call_of_exit(const struct pl_v8_body *body, uint64_t offset)
{
    size_t rank = PL_VEC_RANK(&body->calls, exit, offset);
    return rank && body->calls.items[rank - 1].exit == offset ? body->calls.items[rank - 1].end : 0;
}

static uint32_t site_of(struct pl_v8_reader *reader, struct pl_v8_body *body, struct pl_v8_position *position,
                        unsigned depth)
{
    if (position->site)
        return position->site;
    struct pl_v8_inlining *inlining = &body->inlinings.items[position->inlining];
    uint32_t caller =
        position->inlining && depth < INLINING_DEPTH_LIMIT ? site_of(reader, body, &inlining->call, depth + 1) : 0;
    position->site =
        pl_v8_functions_site(&reader->functions, reader->host, inlining->function, position->in_script, caller);
    return position->site;
}

uint32_t pl_v8_body_site(struct pl_v8_reader *reader, struct pl_v8_body *body, uint64_t offset)
{
    return site_of(reader, body, position_for(body, offset), 0);
}
