#include "format/folded/syntax.h"

#include "codec/blocks.h"
#include "codec/words.h"
#include "model/profile.h"

enum {
    TITLE_LINES = 20,
    EXPONENT_LIMIT = 400
};

/* Takes "e+06" off a number. awk prints large sums that way. */
static int drop_exponent(struct pl_bytes *number)
{
    for (size_t i = 1; i + 2 < number->size; i++) {
        uint8_t sign = number->data[i + 1];
        uint64_t size;
        if ((number->data[i] | ' ') == 'e' && (sign == '+' || sign == '-')) {
            if (!pl_words_decimal(pl_bytes_skip(*number, i + 2), &size) || size > EXPONENT_LIMIT)
                break;
            number->size = i;
            return sign == '-' ? -(int)size : (int)size;
        }
    }
    return 0;
}

/* Decimals past the limit are dropped. */
static bool parse_count(struct pl_bytes text, struct pl_folded_count *count, bool *overflowed)
{
    bool negative = pl_words_drop_prefix(&text, PL_LITERAL("-")), in_fraction = false, has_digit = false;
    int64_t value = 0, decimals = -drop_exponent(&text);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!pl_is_digit(text.data[i]))
            return false;
        has_digit = true;
        if (!in_fraction || decimals < PL_DECIMALS_LIMIT) {
            decimals += in_fraction;
            *overflowed |= __builtin_mul_overflow(value, 10, &value);
            *overflowed |= __builtin_add_overflow(value, text.data[i] - '0', &value);
        }
    }
    for (; decimals < 0; decimals++)
        *overflowed |= __builtin_mul_overflow(value, 10, &value);
    for (; decimals > PL_DECIMALS_LIMIT || (decimals && value % 10 == 0); decimals--)
        value /= 10;
    *count = (struct pl_folded_count){negative && !*overflowed ? -value : value, (uint32_t)decimals};
    return has_digit;
}

struct pl_folded_line pl_folded_parse_line(struct pl_bytes text, bool differential)
{
    struct pl_folded_line line = {PL_FOLDED_COMMENT, pl_words_trim(text)};
    if (!line.stack.size || line.stack.data[0] == '#' || pl_bytes_starts_with(line.stack, PL_LITERAL("// ")))
        return line;
    bool overflowed = false, readable = parse_count(pl_words_take_last(&line.stack), &line.count, &overflowed);
    if (readable && differential)
        readable = parse_count(pl_words_take_last(&line.stack), &line.before, &overflowed);
    /* py-spy writes the samples that had no frames as " COUNT". */
    readable &= line.stack.size || (text.data[0] == ' ' && pl_is_digit(text.data[1]));
    line.kind = !readable ? PL_FOLDED_UNREADABLE : overflowed ? PL_FOLDED_TOO_LARGE : PL_FOLDED_STACK;
    return line;
}

/* Rust spells an array's type "[u32; 8]", and some tools leave that semicolon in. */
size_t pl_folded_frame_size(struct pl_bytes stack)
{
    ptrdiff_t open_brackets = 0;
    for (size_t from = 0;;) {
        const uint8_t *separator = memchr(stack.data + from, ';', stack.size - from);
        size_t size = separator ? (size_t)(separator - stack.data) : stack.size;
        if (size + 1 >= stack.size || stack.data[size + 1] != ' ')
            return size;
        for (; from <= size; from++)
            open_brackets += (stack.data[from] == '[') - (stack.data[from] == ']');
        if (open_brackets <= 0)
            return size;
    }
}

/* flamegraph.pl's marks for kernel, inlined, compiled and waking code, and async-profiler's for the JVM's tiers. */
static void drop_mark(struct pl_folded_frame *frame)
{
    size_t size = sizeof(PL_FOLDED_KERNEL_SUFFIX) - 1;
    if (frame->name.size <= size)
        return;
    const uint8_t *mark = frame->name.data + frame->name.size - size;
    if (mark[0] != '_' || mark[1] != '[' || !mark[2] || !strchr("kijw01", mark[2]) || mark[3] != ']')
        return;
    frame->kernel = mark[2] == 'k';
    frame->inlined = mark[2] == 'i';
    frame->name.size -= size;
}

/* async-profiler's "[NAME tid=123]". */
static void find_thread(struct pl_folded_frame *frame)
{
    struct pl_bytes text = frame->name;
    if (!pl_words_drop_prefix(&text, PL_LITERAL("[")) || !pl_words_drop_suffix(&text, PL_LITERAL("]")))
        return;
    struct pl_bytes id = pl_words_take_last(&text);
    uint64_t tid;
    if (pl_words_drop_prefix(&id, PL_LITERAL("tid=")) && pl_words_decimal(id, &tid)) {
        frame->tid = (uint32_t)tid;
        frame->thread_name = text;
    }
}

static void find_py_spy_place(struct pl_folded_frame *frame)
{
    struct pl_bytes text = frame->name, name, place;
    if (!pl_words_drop_suffix(&text, PL_LITERAL(")")) || !pl_words_split(text, PL_LITERAL(" ("), &name, &place))
        return;
    /* "thread (123)" names no file. */
    if (pl_words_drop_line_number(&place, &frame->line) || pl_words_contain(place, PL_LITERAL(".")))
        frame->file = place;
}

/* "P123", "T456", or "T0:456" with the interpreter's number. Older versions give a thread's address instead. */
static bool is_austin_id(struct pl_bytes text, struct pl_bytes letter, uint32_t *id)
{
    struct pl_bytes interpreter;
    uint64_t number = 0;
    if (!pl_words_drop_prefix(&text, letter))
        return false;
    if (pl_words_split(text, PL_LITERAL(":"), &interpreter, &text) && !pl_words_decimal(interpreter, &number))
        return false;
    if (!pl_words_decimal(text, &number) && !pl_words_hex(text, &number))
        return false;
    *id = (uint32_t)number;
    return true;
}

static void find_austin_place(struct pl_folded_frame *frame)
{
    struct pl_bytes text = frame->name;
    uint32_t line;
    if (is_austin_id(text, PL_LITERAL("P"), &frame->pid) || is_austin_id(text, PL_LITERAL("T"), &frame->tid)) {
        frame->name.size = 0;
    } else if (pl_words_drop_line_number(&text, &line)) {
        /* A path may have a colon after its drive letter, and a native function's name may have more. */
        size_t drive = text.size > 2 && text.data[1] == ':' && text.data[2] == '\\' ? 2 : 0;
        struct pl_bytes file, name;
        if (pl_words_split(pl_bytes_skip(text, drive), PL_LITERAL(":"), &file, &name)) {
            frame->file = pl_bytes_take(text, drive + file.size);
            frame->line = line;
        }
    }
}

static void split_dtrace(struct pl_folded_frame *frame)
{
    struct pl_bytes module, name;
    uint64_t address;
    if (!pl_words_split(frame->name, PL_LITERAL("`"), &module, &name) || !name.size)
        return;
    frame->module = module;
    /* An address means little without its module. */
    if (!pl_bytes_starts_with(name, PL_LITERAL("0x")) || !pl_words_hex(pl_bytes_skip(name, 2), &address))
        frame->name = name;
}

struct pl_folded_frame pl_folded_parse_frame(struct pl_bytes text, enum pl_folded_naming naming)
{
    struct pl_folded_frame frame = {pl_words_trim(text)};
    drop_mark(&frame);
    find_thread(&frame);
    if (naming == PL_FOLDED_PY_SPY)
        find_py_spy_place(&frame);
    else if (naming == PL_FOLDED_AUSTIN)
        find_austin_place(&frame);
    else if (naming == PL_FOLDED_DTRACE)
        split_dtrace(&frame);
    return frame;
}

struct census {
    size_t stacks, others, controls;
    size_t two_counts, under_process;
    size_t frames, in_python_files, in_modules;
};

static void count_stack(struct census *census, struct pl_bytes text, struct pl_bytes stack)
{
    census->stacks++;
    struct pl_bytes counts = pl_words_trim(text);
    size_t size = counts.size, last = pl_words_take_last(&counts).size;
    census->two_counts += size - last - counts.size == 1 && pl_folded_parse_line(text, true).kind == PL_FOLDED_STACK;

    for (size_t depth = 0; stack.size; depth++) {
        struct pl_bytes name = pl_bytes_take(stack, pl_folded_frame_size(stack));
        stack = pl_bytes_skip(stack, name.size + 1);
        uint32_t id;
        if (!depth && stack.size && is_austin_id(name, PL_LITERAL("P"), &id))
            census->under_process +=
                is_austin_id(pl_bytes_take(stack, pl_folded_frame_size(stack)), PL_LITERAL("T"), &id);
        struct pl_bytes file = pl_folded_parse_frame(name, PL_FOLDED_PY_SPY).file;
        census->frames++;
        census->in_python_files +=
            pl_bytes_ends_with(file, PL_LITERAL(".py")) || pl_bytes_starts_with(file, PL_LITERAL("<"));
        census->in_modules += pl_folded_parse_frame(name, PL_FOLDED_DTRACE).module.size > 0;
    }
}

/* Text in which stacks are common, or whose first real line is too long to judge. */
bool pl_folded_judge(struct pl_bytes head, bool is_all, struct pl_folded_dialect *dialect)
{
    struct census census = {0};
    bool starts_long = false;
    struct pl_block block = pl_block_of(head);
    for (struct pl_bytes text; pl_block_next(&block, &text);) {
        for (size_t i = 0; i < text.size; i++)
            census.controls += text.data[i] < ' ' && text.data[i] != '\t';
        struct pl_folded_line line = pl_folded_parse_line(text, false);
        if (block.unfinished && !is_all)
            starts_long = !census.others;
        else if (line.kind == PL_FOLDED_UNREADABLE)
            census.others++;
        else if (line.kind != PL_FOLDED_COMMENT && line.stack.size)
            count_stack(&census, text, line.stack);
    }
    *dialect = (struct pl_folded_dialect){.differential = census.stacks && census.two_counts == census.stacks};
    if (census.under_process * 2 > census.stacks)
        dialect->naming = PL_FOLDED_AUSTIN;
    else if (census.in_python_files * 4 > census.frames) /* With --native, many frames are C's. */
        dialect->naming = PL_FOLDED_PY_SPY;
    else if (census.in_modules * 2 > census.frames)
        dialect->naming = PL_FOLDED_DTRACE;
    return (census.stacks || starts_long) && census.others <= census.stacks + TITLE_LINES &&
           census.controls <= 8 + head.size / 32;
}
