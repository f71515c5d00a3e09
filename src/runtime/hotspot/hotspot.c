#include "runtime/hotspot/hotspot.h"

#include <stdio.h>

#include "base/clock.h"
#include "runtime/hotspot/positions.h"
#include "runtime/hotspot/step.h"

/* A JVM fills its tables as it starts. One that never does mustn't cost much. */
#define FIRST_RETRY_NS PL_MS
#define LAST_RETRY_NS PL_SECOND

enum {
    COLLECTOR_DEPTH = 12 /* From the root. */
};

struct process {
    struct pl_jvm_code code;
    enum pl_jvm_verdict verdict;
    bool is_ready;
    uint64_t next_try_ns, retry_ns;
    uint64_t java_heap;
    struct pl_jvm_flag changed_flag;
    char refusal[128];
};

static void *recognize(const struct pl_elf *elf, const char *path)
{
    (void)path;
    return pl_jvm_library_new(elf);
}

static void forget(void *facts)
{
    pl_jvm_library_free(facts);
}

static void *open_process(void *facts, const struct pl_runtime_host *host)
{
    struct process *process = PL_NEW(struct process);
    *process = (struct process){.code.vm = {host, facts}, .verdict = PL_JVM_UNREADABLE, .retry_ns = FIRST_RETRY_NS};
    return process;
}

static void close_process(void *self)
{
    struct process *process = self;
    pl_jvm_positions_withdraw(&process->code.vm, process->changed_flag);
    pl_jvm_code_fini(&process->code);
    free(process);
}

static void get_ready(struct process *process)
{
    struct pl_jvm_code *code = &process->code;
    if (process->verdict != PL_JVM_KNOWN) {
        if (code->vm.now_ns < process->next_try_ns)
            return;
        process->next_try_ns = code->vm.now_ns + process->retry_ns;
        process->retry_ns = PL_MIN(process->retry_ns * 2, LAST_RETRY_NS);
        process->verdict = pl_jvm_layout_read(code->vm.host, &code->vm.layout);
    }
    process->is_ready = process->verdict == PL_JVM_KNOWN && pl_code_cache_locate(&code->cache, &code->vm);
    if (!process->is_ready)
        return;
    code->call_stub_return = pl_jvm_pointer(&code->vm, code->vm.layout.call_stub_return_addr);
    if (code->vm.host->may_write)
        process->changed_flag = pl_jvm_positions_request(&code->vm);
}

static void begin(void *self, struct pl_runtime_sample *sample)
{
    struct process *process = self;
    struct pl_jvm *vm = &process->code.vm;
    vm->now_ns = pl_now_ns();
    vm->sample_ns = sample->input->memory ? vm->now_ns : sample->time_ns;
    pl_code_cache_tidy(&process->code.cache);
    if (!process->is_ready)
        get_ready(process);
    if (process->is_ready && !process->java_heap)
        process->java_heap = pl_jvm_pointer(vm, vm->layout.java_heap_addr);
    if (process->java_heap)
        vm->collections = pl_jvm_uint(vm, process->java_heap + vm->layout.collections, 4);
}

bool pl_jvm_visit(struct pl_jvm_code *code, struct pl_runtime_sample *sample, struct pl_walk *walk,
                  enum pl_walk_result *result)
{
    struct pl_jvm_step step = {code, walk, .is_interrupted = pl_walk_is_interrupted(walk)};
    step.frame.pc = pl_jvm_step_register(&step, PL_REG_PC);
    if (!pl_code_cache_heap(&code->cache, step.frame.pc))
        return false;
    step.frame.sp = pl_jvm_step_register(&step, PL_REG_SP);
    step.frame.fp = pl_jvm_step_register(&step, PL_REG_FP);
    size_t depth = sample->frames->count;
    bool moved = code->methods.gave_stand_in = false;
    for (int doubts = 0; !moved && doubts < 2; doubts++) {
        const struct pl_blob *tried = step.blob;
        step.blob = pl_code_cache_find(&code->cache, &code->vm, step.frame.pc, doubts);
        if (!step.blob || step.blob == tried)
            break;
        sample->frames->count = depth;
        moved = step.blob->kind == PL_BLOB_INTERPRETER ? pl_jvm_step_interpreted(&step)
                : step.blob->kind <= PL_BLOB_NATIVE    ? pl_jvm_step_compiled(&step)
                                                       : pl_jvm_step_stub(&step);
    }
    *result = moved ? PL_WALK_ON : step.missed_memory && !sample->input->memory ? PL_WALK_NO_MEMORY : PL_WALK_BAD_FRAME;
    if (*result == PL_WALK_BAD_FRAME || step.missed_name || code->methods.gave_stand_in)
        sample->trouble = "the JVM was rebuilding them, or had discarded their code before it could be read";
    sample->needs_stop |= code->methods.gave_stand_in; /* Classes come and go faster than copies reach us. */
    if (step.is_estimate && !sample->input->lacks_registers)
        sample->caveat =
            "lines and inlined methods are estimates, since the JIT had noted only safepoints. For exact ones, let "
            "plateau launch java, or give java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";
    return true;
}

static const char *refusal_of(struct process *process)
{
    unsigned version = process->code.vm.layout.version;
    if (process->verdict != PL_JVM_UNKNOWN)
        return "the JVM's memory can't be read, as when a sandbox refuses both process_vm_readv and /proc/PID/mem";
    snprintf(process->refusal, sizeof(process->refusal), "plateau reads JDK 17, 21 and 25, and this is %s%.0u",
             version ? "JDK " : "another JVM", version);
    return process->refusal;
}

static bool visit(void *self, struct pl_runtime_sample *sample, struct pl_walk *walk, enum pl_walk_result *result)
{
    struct process *process = self;
    if (process->is_ready)
        return pl_jvm_visit(&process->code, sample, walk, result);
    uint64_t pc;
    const struct pl_code_range *range =
        pl_walk_register(walk, PL_REG_PC, &pc) ? pl_code_map_find(sample->input->code, pc) : NULL;
    if (range && !range->rules)
        sample->trouble = refusal_of(process);
    return false;
}

static void end(void *self, struct pl_runtime_sample *sample)
{
    const struct pl_jvm *vm = &((struct process *)self)->code.vm;
    size_t count = sample->input->lacks_registers ? 0 : sample->frames->count; /* Most often it waits for work. */
    for (size_t i = count - PL_MIN(count, (size_t)COLLECTOR_DEPTH); i < count; i++) {
        const struct pl_unwound_frame *frame = &sample->frames->items[i];
        if (frame->module == vm->host->module && pl_extents_find_unsorted(&vm->library->collectors, frame->elf_addr))
            sample->marks |= PL_MARK_COLLECTS;
    }
}

const struct pl_runtime_type pl_runtime_hotspot = {
    .name = "Java",
    .recognize = recognize,
    .forget = forget,
    .open = open_process,
    .close = close_process,
    .begin = begin,
    .visit = visit,
    .end = end,
};
