/* What Python's cProfile and profile modules save: one dictionary, in the marshal encoding of Python 2 or 3.
 *
 *     {FUNCTION: (primitive calls, calls, self seconds, total seconds, {CALLER: CALLS})}
 *
 * A function is (file, line, name). CALLS is (calls, primitive calls, self seconds, total seconds) from cProfile, and a
 * bare count from profile, and from Python 3.15's sampler, which also adds {("__sampled__",): True}.
 *
 * Only that shape is decoded, so nesting is bounded and nothing else is kept. */
#include <inttypes.h>
#include <math.h>

#include "base/cursor.h"
#include "format/format.h"
#include "format/gprof/arcs.h"
#include "model/builder.h"

enum {
    FLAG_REF = 0x80, /* On a type: later objects may refer to this one. */
    TEXT_LIMIT = 1 << 20,
    REFERENCE_LIMIT = 1 << 24,
    CALLER_LIMIT = 1 << 24
};

enum kind {
    OTHER,
    END, /* Of a dictionary. */
    NUMBER,
    TEXT,
    FUNCTION,
    CALLS,
    NO_CALLERS,
    MARK /* A tuple of one text. */
};

struct value {
    enum kind kind;
    uint32_t id;    /* A text's string, or a function's site. */
    double number;  /* Also the count of CALLS. */
    double seconds; /* The total of CALLS. */
};

struct caller {
    uint32_t site;
    struct value calls;
};

struct reader {
    struct pl_input *input;
    struct pl_profile *profile; /* NULL when only the shape is of interest. */
    bool ended, sampled;
    const char *fault;
    PL_VEC(struct value) references;
    PL_VEC(struct value) interned; /* Python 2's way to refer to a text. */
    PL_VEC(struct caller) callers;
    struct pl_gprof_run counted; /* Calls with a bare count get their times as gprof's do. */
    uint32_t time, calls;        /* Metrics. */
};

static bool is_going(const struct reader *reader)
{
    return !reader->ended && !reader->fault;
}

static struct value refuse(struct reader *reader, const char *fault)
{
    if (is_going(reader))
        reader->fault = fault;
    return (struct value){OTHER};
}

/* Valid until the next call. */
static struct pl_bytes take(struct reader *reader, size_t size)
{
    struct pl_bytes bytes = pl_bytes_take(pl_input_peek(reader->input, size), size);
    reader->ended |= bytes.size < size && !reader->fault;
    if (!is_going(reader))
        return pl_bytes_of(NULL, 0);
    pl_input_consume(reader->input, size);
    return bytes;
}

static int64_t take_int(struct reader *reader, size_t width)
{
    struct pl_cursor in = pl_cursor_over(take(reader, width));
    return width == 1 ? (int64_t)pl_cursor_uint(&in, 1) : pl_cursor_int(&in, width);
}

/* Digits of 15 bits, the least first, after their signed count. */
static struct value read_long(struct reader *reader)
{
    int64_t count = take_int(reader, 4);
    if (llabs(count) > 5)
        return refuse(reader, "an integer is too large");
    double number = 0;
    for (int i = 0; i < llabs(count); i++)
        number += ldexp((double)take_int(reader, 2), 15 * i);
    return (struct value){NUMBER, .number = count < 0 ? -number : number};
}

static struct value read_float(struct reader *reader, bool binary)
{
    struct value value = {NUMBER};
    struct pl_bytes bytes = take(reader, binary ? sizeof(double) : (size_t)take_int(reader, 1));
    char text[256] = "";
    if (bytes.size)
        memcpy(binary ? (void *)&value.number : text, bytes.data, bytes.size);
    if (!binary)
        value.number = strtod(text, NULL);
    return value;
}

static struct value read_text(struct reader *reader, size_t size_width)
{
    uint64_t size = (uint64_t)take_int(reader, size_width);
    if (size > TEXT_LIMIT)
        return refuse(reader, "a name is longer than 1 MiB, the limit");
    struct pl_bytes text = take(reader, size);
    return (struct value){TEXT, reader->profile ? pl_profile_add_bytes(reader->profile, text) : 0};
}

/* Built-in functions have the file "~". */
static struct value function_of(struct reader *reader, uint32_t file, double line, uint32_t name)
{
    struct pl_profile *profile = reader->profile;
    if (!profile)
        return (struct value){FUNCTION};
    struct pl_function function = {
        .name = name,
        .file = strcmp(pl_profile_text(profile, file), "~") != 0 ? file : 0,
        .line = line >= 0 && line <= UINT32_MAX ? (uint32_t)line : 0,
    };
    struct pl_site site = {pl_profile_add_function(profile, function), function.file, function.line};
    return (struct value){FUNCTION, pl_profile_add_site(profile, site)};
}

/* Reads a type. Objects are numbered as they begin: `*slot` is this one's number plus one, or 0. */
static int read_type(struct reader *reader, size_t *slot)
{
    int type = (int)take_int(reader, 1);
    if (reader->references.count + reader->interned.count >= REFERENCE_LIMIT)
        refuse(reader, "more than 16 million shared objects, the limit");
    *slot = type & FLAG_REF ? PL_VEC_PUSH(&reader->references, (struct value){OTHER}) + 1 : 0;
    return type & ~FLAG_REF;
}

static struct value remember(struct reader *reader, size_t slot, struct value value)
{
    if (slot)
        reader->references.items[slot - 1] = value;
    return value;
}

static struct value read_reference(struct reader *reader, const struct value *known, size_t count)
{
    uint64_t index = (uint64_t)take_int(reader, 4);
    return index < count ? known[index] : refuse(reader, "a reference to an object that doesn't exist");
}

static struct value read_scalar(struct reader *reader, int type)
{
    switch (type) {
    case '0':
        return (struct value){END};
    case 'i':
    case 'I':
        return (struct value){NUMBER, .number = (double)take_int(reader, type == 'i' ? 4 : 8)};
    case 'l':
        return read_long(reader);
    case 'f':
    case 'g':
        return read_float(reader, type == 'g');
    case 'z':
    case 'Z':
        return read_text(reader, 1);
    case 'a':
    case 'A':
    case 's':
    case 'u':
        return read_text(reader, 4);
    case 't': {
        struct value text = read_text(reader, 4);
        PL_VEC_PUSH(&reader->interned, text);
        return text;
    }
    case 'R':
        return read_reference(reader, reader->interned.items, reader->interned.count);
    case 'r':
        return read_reference(reader, reader->references.items, reader->references.count);
    default:
        return refuse(reader, "an object of a type that pstats doesn't use");
    }
}

/* -1 if the type isn't a tuple. */
static int64_t read_tuple_size(struct reader *reader, int type)
{
    return type == ')' ? take_int(reader, 1) : type == '(' ? take_int(reader, 4) : -1;
}

/* Returns a bit for each that is a number. */
static unsigned read_scalars(struct reader *reader, struct value *values, int64_t count)
{
    unsigned numbers = 0;
    for (int64_t i = 0; i < count; i++) {
        size_t slot;
        int type = read_type(reader, &slot);
        values[i] = remember(reader, slot, read_scalar(reader, type));
        numbers |= (unsigned)(values[i].kind == NUMBER) << i;
    }
    return numbers;
}

/* A scalar, a function or the figures of a call. */
static struct value read_value(struct reader *reader)
{
    size_t slot;
    int type = read_type(reader, &slot);
    int64_t size = read_tuple_size(reader, type);
    if (size < 0)
        return remember(reader, slot, read_scalar(reader, type));
    struct value items[4];
    unsigned numbers = size == 1 || size == 3 || size == 4 ? read_scalars(reader, items, size) : 0;
    if (numbers == 0xf)
        return remember(reader, slot, (struct value){CALLS, .number = items[0].number, .seconds = items[3].number});
    if (size == 1 && items[0].kind == TEXT)
        return remember(reader, slot, (struct value){MARK});
    if (size == 3 && numbers == 2 && items[0].kind == TEXT && items[2].kind == TEXT && is_going(reader))
        return remember(reader, slot, function_of(reader, items[0].id, items[1].number, items[2].id));
    return refuse(reader, "a tuple is neither a function nor the figures of a call");
}

/* The site of a dictionary's next key. False at its end. */
static bool read_key(struct reader *reader, uint32_t *site)
{
    struct value key = read_value(reader);
    if (key.kind == MARK && take_int(reader, 1) == 'T') {
        reader->sampled = true;
        key = read_value(reader);
    }
    if (key.kind != FUNCTION && key.kind != END)
        refuse(reader, "a key isn't a function");
    *site = key.id;
    return key.kind == FUNCTION && is_going(reader);
}

static void read_callers(struct reader *reader)
{
    size_t slot;
    int type = read_type(reader, &slot);
    reader->callers.count = 0;
    if (type != '{') {
        if (read_scalar(reader, type).kind != NO_CALLERS)
            refuse(reader, "a function's callers aren't a dictionary");
        return;
    }
    for (struct caller caller; read_key(reader, &caller.site);) {
        caller.calls = read_value(reader);
        if (caller.calls.kind != CALLS && caller.calls.kind != NUMBER)
            refuse(reader, "a caller has no count");
        if (PL_VEC_PUSH(&reader->callers, caller) == CALLER_LIMIT)
            refuse(reader, "a function has more than 16 million callers, the limit");
    }
    remember(reader, slot, (struct value){reader->callers.count ? OTHER : NO_CALLERS});
}

struct figures {
    double calls, self_seconds, total_seconds;
};

static struct figures read_figures(struct reader *reader)
{
    size_t slot;
    struct value items[4] = {0};
    if (read_tuple_size(reader, read_type(reader, &slot)) != 5 || read_scalars(reader, items, 4) != 0xf)
        refuse(reader, "a function lacks its counts and times");
    return (struct figures){items[1].number, items[2].number, items[3].number};
}

static int64_t whole(struct reader *reader, double number)
{
    if (fabs(number) < 0x1p62)
        return llround(number);
    refuse(reader, "a count or a time is out of range");
    return 0;
}

static struct pl_error *add_edge(struct reader *reader, struct pl_edge edge, double ns)
{
    return pl_profile_add_edge_value(reader->profile, pl_profile_add_edge(reader->profile, edge), reader->time,
                                     whole(reader, ns), 0);
}

static struct pl_error *add_function(struct reader *reader, uint32_t site, struct figures figures)
{
    struct pl_profile *profile = reader->profile;
    uint32_t stack = pl_profile_add_stack(profile, 0, pl_profile_add_frame(profile, (struct pl_frame){.site = site}));
    size_t row = pl_profile_add_sample(profile, (struct pl_sample){.stack = stack});
    PL_TRY(pl_profile_add_value(profile, row, reader->time, whole(reader, figures.self_seconds * 1e9), 0));
    PL_TRY(pl_profile_add_value(profile, row, reader->calls, whole(reader, figures.calls), 0));
    PL_TRY(add_edge(reader, (struct pl_edge){.caller = site}, figures.total_seconds * 1e9));
    PL_VEC_PUSH(&reader->counted.times, (struct pl_gprof_time){site, figures.self_seconds * 1e9});

    double calls_left = figures.calls, seconds_left = figures.total_seconds;
    for (size_t i = 0; i < reader->callers.count; i++) {
        struct caller caller = reader->callers.items[i];
        struct pl_edge edge = {caller.site, site, (uint64_t)whole(reader, fmax(caller.calls.number, 0))};
        if (caller.calls.kind == NUMBER)
            PL_VEC_PUSH(&reader->counted.arcs, (struct pl_gprof_arc){edge});
        else
            PL_TRY(add_edge(reader, edge, caller.calls.seconds * 1e9));
        calls_left -= caller.calls.number;
        seconds_left -= caller.site == site ? 0 : caller.calls.seconds;
    }
    /* Calls from the frame that started the profiler have no caller. */
    struct pl_edge from_outside = {0, site, (uint64_t)whole(reader, fmax(calls_left, 0))};
    return from_outside.calls ? add_edge(reader, from_outside, fmax(seconds_left, 0) * 1e9) : NULL;
}

static struct pl_error *read_functions(struct reader *reader)
{
    PL_TRY(pl_profile_add_metric(reader->profile, "time", PL_UNIT_NANOSECONDS, false, &reader->time));
    PL_TRY(pl_profile_add_metric(reader->profile, PL_METRIC_CALLS, PL_UNIT_COUNT, false, &reader->calls));
    size_t slot;
    read_type(reader, &slot);
    for (uint32_t site; read_key(reader, &site);) {
        struct figures figures = read_figures(reader);
        read_callers(reader);
        if (is_going(reader))
            PL_TRY(add_function(reader, site, figures));
    }
    pl_gprof_run_propagate(&reader->counted, reader->profile);
    for (size_t i = 0; i < reader->counted.arcs.count; i++)
        PL_TRY(add_edge(reader, reader->counted.arcs.items[i].edge, reader->counted.arcs.items[i].ns));
    if (reader->fault)
        return pl_error_new(PL_ERR_CORRUPT, "before offset %" PRIu64 ": %s; the file is damaged, so save it again",
                            pl_input_offset(reader->input), reader->fault);
    return NULL;
}

static void reader_fini(struct reader *reader)
{
    free(reader->references.items);
    free(reader->interned.items);
    free(reader->callers.items);
    pl_gprof_run_fini(&reader->counted);
}

static struct pl_error *pstats_read(struct pl_read *read)
{
    __attribute__((cleanup(reader_fini))) struct reader reader = {.input = read->input, .profile = read->profile};
    PL_TRY(read_functions(&reader));
    read->run.cut = reader.ended;
    if (reader.sampled)
        pl_log(read->options->log, PL_LOG_NOTE, "%s is from Python's sampling profiler, so its \"calls\" count samples",
               pl_input_name(read->input));
    return NULL;
}

/* Marshal has no signature, so the first function must be there; or the dictionary is empty, and is all there is. */
static bool pstats_matches(struct pl_bytes head)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("", head);
    __attribute__((cleanup(reader_fini))) struct reader reader = {.input = input};
    size_t slot;
    uint32_t site;
    if (read_type(&reader, &slot) != '{')
        return false;
    if (!read_key(&reader, &site))
        return is_going(&reader) && head.size == 2;
    read_figures(&reader);
    return !reader.fault;
}

const struct pl_format pl_format_pstats = {
    .name = "pstats",
    .binary = true,
    .matches = pstats_matches,
    .read = pstats_read,
};
