/* Python's reader. Random bytes would never pass for an interpreter, so the input patches the memory of a sound one,
 * whose event loop has a task. It is also read as an ELF file, published offsets, a table of lines, and source text. */
#include "runtime/python/python.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "runtime/python/lines.h"
#include "runtime/python/scopes.h"

enum {
    BASE = 1 << 16,
    OBJECT_SIZE = 512,
    OBJECT_LIMIT = 64,
    TID = INT32_MAX,
};

struct target {
    struct pl_py_layout layout;
    uint8_t bytes[OBJECT_SIZE * OBJECT_LIMIT];
    uint64_t objects;
};

static size_t read_target(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    const struct target *target = self;
    struct pl_bytes part =
        pl_bytes_take(pl_bytes_skip(pl_bytes_of(target->bytes, sizeof(target->bytes)), proc_addr - BASE), size);
    if (part.size)
        memcpy(into, part.data, part.size);
    return part.size;
}

static size_t read_blocks(const void *self, const uint64_t *proc_addrs, size_t count, size_t size, void *into)
{
    size_t got = 0;
    while (got < count && read_target(self, proc_addrs[got], (uint8_t *)into + got * size, size) == size)
        got++;
    return got;
}

static void put(struct target *target, uint64_t object, uint32_t offset, uint64_t value, size_t width)
{
    if (offset != PL_PY_ABSENT && object + offset - BASE <= sizeof(target->bytes) - width)
        memcpy(target->bytes + (object + offset - BASE), &value, width);
}

static void set(struct target *target, uint64_t object, uint32_t offset, uint64_t value)
{
    put(target, object, offset, value, 8);
}

static uint64_t allocate(struct target *target)
{
    return BASE + OBJECT_SIZE * target->objects++;
}

static uint64_t new_str(struct target *target, const char *text)
{
    uint64_t str = allocate(target);
    set(target, str, target->layout.str_length, strlen(text));
    set(target, str, target->layout.str_state, UINT64_C(25) << target->layout.str_kind_shift);
    memcpy(target->bytes + (str - BASE) + target->layout.str_ascii_data, text, strlen(text) + 1);
    return str;
}

static uint64_t new_object(struct target *target, const char *type_name, uint64_t first_member)
{
    uint64_t object = allocate(target), type = object + OBJECT_SIZE - 64;
    set(target, object, target->layout.object_type, type);
    set(target, object, target->layout.object_head, first_member);
    set(target, type, target->layout.type_name, type + 32);
    memcpy(target->bytes + (type - BASE) + 32, type_name, strlen(type_name) + 1);
    return object;
}

static uint64_t fill_frame(struct target *target, uint64_t frame, const char *name, const char *file)
{
    const struct pl_py_layout *layout = &target->layout;
    uint64_t code = new_object(target, "code", 8);
    set(target, code, layout->code_name, new_str(target, name));
    set(target, code, layout->code_file, new_str(target, file));
    set(target, code, layout->code_lines, new_object(target, "bytes", 8));
    set(target, frame, layout->frame_code, code);
    set(target, frame, layout->frame_instruction, layout->minor >= 11 ? code + layout->code_instructions : 0);
    put(target, frame, layout->frame_is_entry, 1, 1);
    return frame;
}

static uint64_t new_task(struct target *target, uint64_t loop)
{
    const struct pl_py_layout *layout = &target->layout;
    uint64_t task = new_object(target, "_asyncio.Task", loop), coroutine = new_object(target, "coroutine", 0);
    uint64_t frame = layout->minor >= 11 ? coroutine + layout->generator_frame : allocate(target);
    set(target, coroutine, layout->generator_frame, frame);
    fill_frame(target, frame, "serve", "<string>");
    set(target, task, 96, new_object(target, "_asyncio.Future", loop));
    set(target, task, 104, coroutine);
    return task;
}

static uint64_t new_dict(struct target *target, const char *key, uint64_t value)
{
    uint64_t dict = allocate(target), keys = dict + 64;
    uint32_t entry = target->layout.minor >= 11 ? 32 + 1 + 8 : 40 + 8;
    set(target, dict, target->layout.dict_keys, keys);
    set(target, keys, target->layout.minor >= 11 ? 24 : 32, 1);
    set(target, keys, entry, new_str(target, key));
    set(target, keys, entry + 8, value);
    return dict;
}

/* In the place where any version would look. */
static uint64_t new_registry(struct target *target, uint64_t task)
{
    uint64_t tasks = new_object(target, "set", 0), values = allocate(target), weak_set = values + 64;
    set(target, tasks, target->layout.set_table, tasks + 64);
    set(target, tasks, 64, new_object(target, "weakref", task));
    set(target, values, 0, tasks);
    set(target, weak_set, target->layout.object_head + 8, tasks);
    set(target, weak_set - 32, 0, values);
    set(target, weak_set - 24, 0, values - 1);
    set(target, weak_set, target->layout.object_head, weak_set + 64);
    set(target, weak_set + 64, target->layout.dict_values, values);
    const char *name = target->layout.minor >= 12 ? "_scheduled_tasks" : "_all_tasks";
    return new_dict(target, "tasks", new_object(target, "module", new_dict(target, name, weak_set)));
}

static void build(struct target *target, bool is_waiting)
{
    const struct pl_py_layout *layout = &target->layout;
    uint64_t runtime = allocate(target), interpreter = allocate(target), state = allocate(target),
             loop = allocate(target);
    set(target, runtime, layout->runtime_interpreters, interpreter);
    set(target, interpreter, layout->interpreter_threads, state);
    set(target, state, layout->thread_interpreter, interpreter);
    set(target, state, layout->thread_pthread, loop);
    set(target, loop, 0, loop);
    set(target, loop, 48, TID);

    uint64_t task = new_task(target, loop), entry = allocate(target);
    set(target, task, layout->object_head + 8, new_object(target, "TaskStepMethWrapper", new_task(target, loop)));
    set(target, state, layout->thread_size, loop);
    set(target, state, 272, task + 128);
    set(target, task, 136, state + 272);
    put(target, entry, layout->frame_owner, 3, 1);

    uint64_t turn = fill_frame(target, allocate(target), "_run_once", "/asyncio/base_events.py");
    set(target, turn, layout->frame_previous, layout->minor >= 12 ? entry : 0);
    set(target, turn, layout->frame_locals, loop);
    set(target, turn, layout->frame_globals, new_registry(target, task));
    uint64_t frame = fill_frame(target, allocate(target), "_run", "/asyncio/events.py"), handle = allocate(target);
    set(target, frame, layout->frame_previous, turn);
    set(target, frame, layout->frame_locals, handle);
    set(target, handle, layout->object_head + 8, new_object(target, "TaskStepMethWrapper", task));
    uint64_t innermost = fill_frame(target, allocate(target), "select", "/selectors.py");
    set(target, innermost, layout->frame_previous, is_waiting ? turn : frame);
    set(target, state, layout->thread_frame, layout->minor >= 11 ? state + 400 : innermost);
    set(target, state + 400, layout->cframe_frame, innermost);
}

/* Later versions publish most of their offsets, so they are stood for by 3.12 with their new fields. */
static void choose_layout(struct pl_py_layout *layout, unsigned minor)
{
    pl_py_layout_find(PL_MIN(minor, 12U), pl_bytes_of(NULL, 0), layout);
    layout->minor = minor;
    if (minor < 14)
        return;
    layout->is_free_threaded = true;
    layout->thread_size = layout->gc_frame = layout->code_copies = 256;
    layout->frame_top = layout->frame_copy = 96;
}

static void sample(struct target *target, struct pl_cursor *patches)
{
    struct pl_py_image image = {.layout = target->layout, .runtime_elf_addr = BASE};
    PL_VEC_PUSH(&image.evaluator, (struct pl_extent){0, 1});
    struct pl_runtime_sites sites = {0};
    struct pl_runtime_host host = {TID, {read_target, target, read_blocks}, .sites = &sites};
    void *facts = pl_python_facts_new(&image), *process = pl_runtime_python.open(facts, &host);
    for (int round = 0; round < 3; round++) {
        pl_unwound_frames frames = {0};
        PL_VEC_RESIZE(&frames, 2);
        struct pl_runtime_branches branches = {0};
        struct pl_unwind_input input = {&(struct pl_registers){0}, .in_syscall = true};
        struct pl_runtime_sample walk = {
            TID, 0, &input, &frames, .is_still = true, .result = PL_WALK_ROOT, .branches = &branches};
        pl_runtime_python.end(process, &walk);
        if (!round && (walk.trouble || frames.count + branches.sites.count < 6))
            abort(); /* The unpatched target must lead to every kind of frame. */
        free(frames.items);
        pl_ids_fini(&branches.sites);
        pl_ids_fini(&branches.ends);

        for (size_t left = pl_cursor_uint(patches, 1); left && !patches->failed; left--) {
            uint64_t place = pl_cursor_uint(patches, 2), is_pointer = place >> 15,
                     value = pl_cursor_uint(patches, is_pointer ? 1 : 8);
            set(target, BASE, (place & 0xfff) * 8, is_pointer ? BASE + value * OBJECT_SIZE : value);
        }
    }
    pl_runtime_python.close(process);
    pl_runtime_python.forget(facts);
    pl_runtime_sites_fini(&sites);
}

static void parse(struct pl_bytes input, unsigned minor)
{
    pl_py_lines lines = {0};
    pl_py_lines_decode(minor, input, 1, &lines);
    free(lines.items);
    struct pl_py_scopes scopes = {0};
    pl_py_scopes_parse(&scopes, input);
    pl_py_scopes_prefix(&scopes, "f", minor);
    pl_py_scopes_fini(&scopes);

    struct pl_py_image image;
    pl_py_layout_find(minor, input, &image.layout);
    PL_AUTO_BUFFER file = copy_of(input.data, input.size);
    PL_AUTO(pl_elf) elf = pl_elf_from_buffer(&file);
    if (elf && pl_py_image_init(&image, elf, "python"))
        pl_py_image_fini(&image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_of(data, size));
    unsigned choice = (unsigned)pl_cursor_uint(&in, 1);
    unsigned minor = PL_PY_OLDEST_MINOR + choice / 2 % (PL_PY_NEWEST_MINOR - PL_PY_OLDEST_MINOR + 1);
    parse(in.bytes, minor);
    PL_AUTO_FREE struct target *target = PL_NEW(struct target);
    choose_layout(&target->layout, minor);
    build(target, choice % 2);
    sample(target, &in);
    return 0;
}
