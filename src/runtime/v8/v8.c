/* Walks V8's frames. They all keep a frame pointer, and below it either a marker of their type, or a context and a
 * closure. The hard part is the innermost one, which may have no frame yet, or none any more, or never have one. */
#include "runtime/v8/v8.h"

#include "base/clock.h"
#include "runtime/v8/bodies.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/x86_64.h"

#define UNREAD "[JavaScript]"
enum {
    FRAME_SIZE_LIMIT = 16 << 20,
    MARKER_LIMIT = 256,
    PUSHED_WORDS_LIMIT = 48,        /* What a builtin without a frame may have put on its return address. */
    FRAMELESS_SIZE_LIMIT = 4 << 10, /* How far such a builtin may have come from its start. */
    INTERPRETER_CALLS_LIMIT = 16,

    /* Stopping a thread costs it time, so that is asked for only after a run of samples that came too late. */
    COST_OF_A_MISS = 200,
    MISSES_TOLERATED = 8 * COST_OF_A_MISS,
};

struct v8 {
    struct pl_v8_bodies bodies;
    struct pl_v8_builtins builtins;
    uint64_t interpreter_calls[INTERPRETER_CALLS_LIMIT]; /* In the file: where its frames have been seen to be. */
    size_t interpreter_call_count;
    uint32_t misses;
    bool was_readable;

    /* In this walk. */
    bool missed;
    uint64_t frameless_caller_sp;
};

struct frame {
    struct v8 *v8;
    struct pl_runtime_sample *sample;
    struct pl_walk *walk;
    uint64_t pc, sp, fp;
    bool is_interrupted;
    bool has_record; /* The frame pointer could be one. */
};

/* 0 where the frame doesn't reach. */
static uint64_t slot(const struct frame *frame, int32_t offset)
{
    uint64_t proc_addr = frame->fp + (uint64_t)offset, value;
    return frame->has_record && proc_addr >= frame->sp && pl_walk_read(frame->walk, proc_addr, &value) ? value : 0;
}

/* 0 for a function's frame. */
static uint32_t marker_of(const struct frame *frame)
{
    uint64_t word = slot(frame, PL_V8_FRAME_MARKER);
    return word < MARKER_LIMIT && !pl_v8_is_pointer(word) ? (uint32_t)word / 2 : 0;
}

static uint64_t function_of(const struct frame *frame)
{
    uint64_t function = slot(frame, PL_V8_FRAME_FUNCTION);
    return pl_v8_is_pointer(slot(frame, PL_V8_FRAME_MARKER)) && pl_v8_is_pointer(function) ? function : 0;
}

static struct pl_v8_clues clues_of(const struct frame *frame)
{
    const struct pl_v8_layout *layout = frame->v8->bodies.reader.heap.layout;
    if (marker_of(frame) == layout->frame.regexp)
        return (struct pl_v8_clues){.regexp = slot(frame, PL_V8_FRAME_REGEXP)};
    return (struct pl_v8_clues){function_of(frame),
                                layout->interpreted_vector ? slot(frame, layout->interpreted_vector) : 0,
                                slot(frame, layout->baseline_vector)};
}

static uint64_t sampled_register(const struct frame *frame, unsigned reg)
{
    return frame->sample->input->lacks_registers ? 0 : frame->sample->input->registers->value[reg];
}

static enum pl_v8_region locate(const struct frame *frame, uint64_t proc_addr, struct pl_unwound_frame *place)
{
    struct v8 *v8 = frame->v8;
    return pl_v8_builtins_locate(&v8->builtins, &v8->bodies.reader, frame->sample->input->code, proc_addr, place);
}

static void emit_site(const struct frame *frame, struct pl_v8_body *body, uint64_t offset)
{
    if (body->inlinings.count > 1 && body->positions.count == 1)
        frame->sample->caveat = "V8 kept no positions for code from Maglev, so what that inlined counts as its caller; "
                                "node --no-maglev-inlining avoids that";
    pl_walk_emit(frame->walk, pl_site_frame(pl_v8_body_site(&frame->v8->bodies.reader, body, offset)));
}

static void emit_code(const struct frame *frame, struct pl_v8_body *body)
{
    uint64_t offset = frame->pc - body->start;
    if (body->tier != PL_V8_OPTIMISED || offset < body->exits_offset) {
        emit_site(frame, body, offset - !frame->is_interrupted);
        if (body->has_estimates && frame->is_interrupted)
            frame->sample->caveat = "the innermost function and its line are those of the next call or check, as V8 "
                                    "kept no positions for code from Maglev; node --no-maglev avoids that";
        return;
    }
    /* An exit is itself a call, to a builtin without a frame, and its return address is the next exit. */
    uint32_t call_end = frame->sp == frame->v8->frameless_caller_sp ? 0 : pl_v8_body_call_of_exit(body, offset);
    if (!call_end)
        frame->sample->trouble = "V8 was leaving optimised code, so what that inlined is unknown";
    emit_site(frame, body, call_end ? call_end - 1 : 0);
}

static void emit_name(const struct frame *frame, const char *name)
{
    struct pl_site_description site = {PL_LANGUAGE_JAVASCRIPT, pl_bytes_text(name)};
    pl_walk_emit(frame->walk, pl_site_frame(pl_runtime_site(frame->v8->bodies.reader.host, site)));
}

/* It keeps its place, so that its caller doesn't seem to have called its callee. */
static void emit_unread(const struct frame *frame, const char *name)
{
    struct v8 *v8 = frame->v8;
    uint8_t byte;
    bool is_readable = pl_memory_read(&v8->bodies.reader.host->memory, frame->sp, &byte, 1);
    v8->was_readable |= is_readable;
    v8->missed |= is_readable;
    frame->sample->trouble = is_readable ? "V8 moved or freed their functions before they could be read"
                             : v8->was_readable || v8->bodies.known.count
                                 ? "the process or worker ended before they could be read"
                                 : "the process's memory can't be read, which takes permission to trace it";
    emit_name(frame, name);
}

static enum pl_walk_result leave_by_record(const struct frame *frame, uint64_t proc_addr)
{
    struct pl_frame_record record;
    if (!pl_walk_read(frame->walk, proc_addr, &record.frame_pointer) ||
        !pl_walk_read(frame->walk, proc_addr + PL_V8_WORD, &record.return_address))
        return frame->sample->input->memory ? PL_WALK_BAD_FRAME : PL_WALK_NO_MEMORY;
    pl_walk_move(frame->walk, record.return_address, proc_addr + sizeof(record), record.frame_pointer);
    return PL_WALK_ON;
}

static enum pl_walk_result leave_frame(const struct frame *frame)
{
    return frame->has_record ? leave_by_record(frame, frame->fp) : PL_WALK_NO_RULE;
}

/* For code without a frame, whose return address is at `proc_addr`. */
static enum pl_walk_result leave_bare(const struct frame *frame, uint64_t proc_addr)
{
    uint64_t return_address;
    if (!pl_walk_read(frame->walk, proc_addr, &return_address))
        return PL_WALK_NO_MEMORY;
    frame->v8->frameless_caller_sp = proc_addr + PL_V8_WORD;
    pl_walk_move(frame->walk, return_address, proc_addr + PL_V8_WORD, frame->fp);
    return PL_WALK_ON;
}

/* Steps over interrupted code, if its next instructions show that the frame pointer is its caller's. */
static bool leave_at_edge(const struct frame *frame, struct pl_bytes code, enum pl_walk_result *result)
{
    enum pl_frame_stage stage = pl_arch_frame_stage(code);
    unsigned reg = PL_REG_SP;
    if (stage == PL_FRAME_UNKNOWN && !pl_v8_is_returning(code, &reg))
        return false;
    uint64_t return_address;
    if (stage == PL_FRAME_PUSHED) {
        *result = leave_by_record(frame, frame->sp);
    } else if (reg == PL_REG_SP) {
        *result = leave_bare(frame, frame->sp);
    } else {
        *result = pl_walk_register(frame->walk, reg, &return_address) ? PL_WALK_ON : PL_WALK_BAD_FRAME;
        pl_walk_move(frame->walk, return_address, frame->sp, frame->fp);
    }
    return true;
}

static bool is_interpreter_call(const struct v8 *v8, uint64_t elf_addr)
{
    for (size_t i = 0; i < v8->interpreter_call_count; i++) {
        if (v8->interpreter_calls[i] == elf_addr)
            return true;
    }
    return false;
}

/* Adds the frame's function, if the frame holds bytecode: the interpreter's do, and baseline code's. */
static bool emit_by_bytecode(const struct frame *frame, bool must_be_interpreted)
{
    struct v8 *v8 = frame->v8;
    uint64_t bytecode = slot(frame, PL_V8_FRAME_BYTECODE), saved = slot(frame, PL_V8_FRAME_BYTECODE_OFFSET);
    uint64_t first = v8->bodies.reader.heap.layout->bytecode_data - 1; /* Offsets count from the pointer. */
    uint64_t offset = (uint32_t)saved ? 0 : saved >> 32;
    if (!function_of(frame) || (must_be_interpreted && offset < first - 1))
        return false;
    struct pl_v8_body *body = pl_v8_bodies_find_bytecode(&v8->bodies, bytecode, clues_of(frame));
    if (!body)
        return false;
    /* A handler saves the offset only before it calls something. */
    uint64_t current = sampled_register(frame, PL_V8_REG_BYTECODE_OFFSET);
    if (offset && frame->sp == v8->frameless_caller_sp && sampled_register(frame, PL_V8_REG_BYTECODE) == bytecode &&
        current >= first && current < body->end - bytecode)
        offset = current;
    emit_site(frame, body, offset < first ? 0 : offset - first + 1);
    return true;
}

/* A stale closure counts as a script's: it must have been young, as few builtins' are. */
static bool is_builtins_frame(const struct frame *frame)
{
    struct pl_v8_heap *heap = &frame->v8->bodies.reader.heap;
    uint64_t function = function_of(frame), data;
    if (!function)
        return true;
    uint64_t shared = pl_v8_field(heap, function, heap->layout->function_shared);
    return pl_v8_type(heap, shared) == heap->layout->type.shared &&
           pl_v8_read(heap, pl_v8_address(shared) + PL_V8_SHARED_DATA, &data, sizeof(data)) && !pl_v8_is_pointer(data);
}

/* Whether the word on top of the stack is from another builtin's call to the one at `elf_addr`. */
static bool was_called_by_builtin(const struct frame *frame, uint64_t elf_addr)
{
    const struct pl_v8_image *image = frame->v8->bodies.reader.image;
    struct pl_unwound_frame caller;
    uint64_t top;
    int64_t distance;
    return frame->sp + PL_V8_WORD < frame->fp && pl_walk_read(frame->walk, frame->sp, &top) &&
           locate(frame, top, &caller) == PL_V8_IN_BUILTINS &&
           pl_arch_call_before(pl_bytes_take(image->builtins, caller.elf_addr - image->builtins_elf_addr), &distance) ==
               PL_CALL_DIRECT &&
           elf_addr - (caller.elf_addr + (uint64_t)distance) < FRAMELESS_SIZE_LIMIT;
}

/* Where a builtin that runs on a script's frame keeps its return address; or 0, if that is in a register. */
static uint64_t find_return_address(const struct frame *frame)
{
    struct v8 *v8 = frame->v8;
    uint64_t end = PL_MIN(frame->fp + (uint64_t)PL_V8_FRAME_FUNCTION, frame->sp + PUSHED_WORDS_LIMIT * PL_V8_WORD),
             word;
    for (uint64_t at = frame->sp; at < end && pl_walk_read(frame->walk, at, &word); at += PL_V8_WORD) {
        struct pl_unwound_frame place;
        enum pl_v8_region region = locate(frame, word - 1, &place);
        if (region == PL_V8_IN_BUILTINS && (at == frame->sp || is_interpreter_call(v8, place.elf_addr)))
            return at;
        if (region == PL_V8_IN_NO_FILE && (pl_v8_bodies_saw(&v8->bodies, word - 1, function_of(frame)) ||
                                           (at == frame->sp && pl_code_map_find(frame->sample->input->code, word - 1))))
            return at;
    }
    return 0;
}

static void emit_builtin(const struct frame *frame, struct pl_unwound_frame place)
{
    if (frame->v8->bodies.reader.image->builtins_have_names) /* Otherwise their time is their caller's. */
        pl_walk_emit(frame->walk, place);
}

static enum pl_walk_result take_interrupted_builtin(const struct frame *frame, struct pl_unwound_frame place)
{
    const struct pl_v8_image *image = frame->v8->bodies.reader.image;
    emit_builtin(frame, place);
    enum pl_walk_result result;
    if (leave_at_edge(frame, pl_bytes_skip(image->builtins, place.elf_addr - image->builtins_elf_addr), &result))
        return result;
    if (is_builtins_frame(frame))
        return was_called_by_builtin(frame, place.elf_addr) ? leave_bare(frame, frame->sp) : leave_frame(frame);
    uint64_t at = find_return_address(frame);
    if (at)
        return leave_bare(frame, at);
    /* A frame that is still being built is its caller's work. */
    if (!emit_by_bytecode(frame, false) && slot(frame, PL_V8_FRAME_BYTECODE_OFFSET)) {
        uint64_t proc_addr = pl_v8_bodies_code_of(&frame->v8->bodies, function_of(frame));
        struct pl_v8_body *body =
            proc_addr ? pl_v8_bodies_find_code(&frame->v8->bodies, proc_addr, clues_of(frame)) : NULL;
        if (body)
            emit_site(frame, body, 0);
        else
            emit_unread(frame, UNREAD);
    }
    return leave_frame(frame);
}

static enum pl_walk_result take_builtin(const struct frame *frame, struct pl_unwound_frame place)
{
    if (frame->is_interrupted)
        return take_interrupted_builtin(frame, place);
    struct v8 *v8 = frame->v8;
    bool is_known = is_interpreter_call(v8, place.elf_addr);
    if ((is_known || !is_builtins_frame(frame)) && emit_by_bytecode(frame, !is_known)) {
        if (!is_known && v8->interpreter_call_count < INTERPRETER_CALLS_LIMIT)
            v8->interpreter_calls[v8->interpreter_call_count++] = place.elf_addr;
    } else if (is_known && function_of(frame)) {
        emit_unread(frame, UNREAD);
    } else {
        emit_builtin(frame, place);
    }
    return leave_frame(frame);
}

/* Whether this machine code has yet to build its frame. */
static bool is_in_prologue(const struct frame *frame, const struct pl_v8_body *body)
{
    uint64_t offset = frame->pc - body->start;
    if (body->tier == PL_V8_REGEXP)
        return frame->is_interrupted && marker_of(frame) != frame->v8->bodies.reader.heap.layout->frame.regexp &&
               frame->sp != frame->fp;
    if (frame->is_interrupted)
        return body->frame_offset && offset <= body->frame_offset;
    return body->tier == PL_V8_BASELINE && frame->sp == frame->v8->frameless_caller_sp &&
           offset <= body->frame_offset + PL_V8_CALL_SIZE_LIMIT;
}

static struct pl_v8_body *find_code(const struct frame *frame, uint64_t proc_addr)
{
    struct pl_v8_clues clues = clues_of(frame);
    if (frame->is_interrupted || frame->sp == frame->v8->frameless_caller_sp)
        clues.passed = sampled_register(frame, PL_V8_REG_FUNCTION);
    return pl_v8_bodies_find_code(&frame->v8->bodies, proc_addr, clues);
}

/* Returns false if the code doesn't seem to be V8's. */
static bool take_generated(const struct frame *frame, uint64_t proc_addr, enum pl_walk_result *result)
{
    struct v8 *v8 = frame->v8;
    struct pl_v8_reader *reader = &v8->bodies.reader;
    uint32_t marker = marker_of(frame);
    if (marker && marker == reader->heap.layout->frame.wasm)
        return false;
    struct pl_v8_body *body = find_code(frame, proc_addr);
    struct pl_unwound_frame place;
    if (!body && pl_v8_builtins_discover(&v8->builtins, reader, proc_addr) &&
        locate(frame, proc_addr, &place) == PL_V8_IN_BUILTINS) {
        *result = take_builtin(frame, place);
        return true;
    }
    if (body && body->tier != PL_V8_BUILTIN)
        emit_code(frame, body);
    else if (!body && marker == reader->heap.layout->frame.regexp)
        emit_unread(frame, "RegExp");
    else if (!body && !function_of(frame))
        return false;
    else if (!body || !emit_by_bytecode(frame, true))
        emit_unread(frame, UNREAD);

    uint8_t code[PL_V8_LOOKAHEAD];
    if (frame->is_interrupted && pl_v8_read(&reader->heap, frame->pc, code, sizeof(code)) &&
        leave_at_edge(frame, pl_bytes_of(code, sizeof(code)), result))
        return true;
    *result = body && body->tier != PL_V8_BUILTIN && is_in_prologue(frame, body) ? leave_bare(frame, frame->sp)
                                                                                 : leave_frame(frame);
    return true;
}

static bool visit(void *self, struct pl_runtime_sample *sample, struct pl_walk *walk, enum pl_walk_result *result)
{
    struct v8 *v8 = self;
    struct frame frame = {v8, sample, walk, .is_interrupted = pl_walk_is_interrupted(walk)};
    pl_walk_register(walk, PL_REG_PC, &frame.pc);
    uint64_t proc_addr = frame.pc - !frame.is_interrupted;
    struct pl_unwound_frame place;
    enum pl_v8_region region = locate(&frame, proc_addr, &place);
    const struct pl_v8_image *image = v8->bodies.reader.image;
    if (region == PL_V8_IN_OTHER_FILE_CODE) {
        if (place.module == v8->bodies.reader.host->module && pl_v8_image_collects(image, place.elf_addr))
            sample->marks |= PL_MARK_COLLECTS;
        return false;
    }
    if (image->refusal) {
        sample->trouble = image->refusal;
        return false;
    }
    sample->prefers_copy = true;
    pl_walk_register(walk, PL_REG_SP, &frame.sp);
    frame.has_record = pl_walk_register(walk, PL_REG_FP, &frame.fp) && frame.fp - frame.sp < FRAME_SIZE_LIMIT &&
                       frame.fp % PL_V8_WORD == 0;
    if (region == PL_V8_IN_NO_FILE)
        return take_generated(&frame, proc_addr, result);
    *result = take_builtin(&frame, place);
    return true;
}

static void begin(void *self, struct pl_runtime_sample *sample)
{
    struct v8 *v8 = self;
    v8->missed = false;
    v8->frameless_caller_sp = 0;
    pl_v8_bodies_begin(&v8->bodies, sample->time_ns, pl_now_ns(), sample->is_still);
    v8->bodies.reader.functions.tid = sample->tid;
}

static void end(void *self, struct pl_runtime_sample *sample)
{
    struct v8 *v8 = self;
    if (sample->marks & PL_MARK_COLLECTS)
        v8->bodies.collected_ns = PL_MAX(v8->bodies.collected_ns, v8->bodies.sampled_ns);
    if (sample->is_still)
        return;
    v8->misses =
        v8->missed ? PL_MIN(v8->misses + COST_OF_A_MISS, 2U * MISSES_TOLERATED) : v8->misses - (v8->misses > 0);
    sample->needs_stop |= v8->missed && v8->misses > MISSES_TOLERATED;
}

static void *recognize(const struct pl_elf *elf, const char *path)
{
    (void)path;
    return pl_v8_image_load(elf);
}

static void forget(void *facts)
{
    pl_v8_image_free(facts);
}

static void *open_process(void *facts, const struct pl_runtime_host *host)
{
    const struct pl_v8_image *image = facts;
    struct v8 *v8 = PL_NEW(struct v8);
    v8->bodies.reader = (struct pl_v8_reader){image, host, {&image->layout, &host->memory}};
    return v8;
}

static void close_process(void *self)
{
    struct v8 *v8 = self;
    pl_v8_bodies_fini(&v8->bodies);
    pl_v8_builtins_fini(&v8->builtins);
    free(v8);
}

const struct pl_runtime_type pl_runtime_v8 = {
    .name = "JavaScript",
    .is_mapped_again = true,
    .recognize = recognize,
    .forget = forget,
    .open = open_process,
    .close = close_process,
    .begin = begin,
    .visit = visit,
    .end = end,
};
