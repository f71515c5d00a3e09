#include "record/runtimes.h"

#include <inttypes.h>

#include "os/remote.h"
#include "unwind/rules.h"

enum {
    TOLERATED_UNREAD_ONE_IN = 100,
    TOLERATED_CAVEAT_ONE_IN = 20,
    TROUBLE_LIMIT = 64 /* Distinct ones, for each runtime. */
};

/* Of one type of runtime, over the whole recording. */
struct tally {
    uint64_t stacks, unread, with_caveat;
    const char *caveat;
    struct pl_strings troubles;
    uint64_t count_of_trouble[TROUBLE_LIMIT];
};

struct known_file {
    bool examined;
    size_t type;
    void *facts; /* NULL if it is no runtime's. */
};

struct pl_runtimes {
    const struct pl_modules *modules;
    bool may_write;
    struct pl_runtime_sites sites;
    PL_VEC(struct known_file) files; /* By module id. */
    PL_VEC(struct tally) tallies;    /* By type. */
};

struct pl_running_runtime {
    const struct pl_runtime_type *type;
    struct tally *tally;
    struct pl_runtime_host host;
    void *self;
    const char *trouble, *caveat; /* In the last walk. */
    bool is_mapped;
};

struct pl_runtimes *pl_runtimes_new(const struct pl_modules *modules, bool may_write)
{
    struct pl_runtimes *runtimes = PL_NEW(struct pl_runtimes);
    runtimes->modules = modules;
    runtimes->may_write = may_write;
    while (pl_runtime_at(runtimes->tallies.count))
        PL_VEC_PUSH(&runtimes->tallies, (struct tally){0});
    return runtimes;
}

void pl_runtimes_free(struct pl_runtimes *runtimes)
{
    if (!runtimes)
        return;
    for (uint32_t module = 0; module < runtimes->files.count; module++)
        pl_runtimes_forget_module(runtimes, module);
    for (size_t i = 0; i < runtimes->tallies.count; i++)
        pl_strings_fini(&runtimes->tallies.items[i].troubles);
    free(runtimes->files.items);
    free(runtimes->tallies.items);
    pl_runtime_sites_fini(&runtimes->sites);
    free(runtimes);
}

struct pl_runtime_sites *pl_runtimes_sites(struct pl_runtimes *runtimes)
{
    return &runtimes->sites;
}

struct pl_runtime_sites *pl_runtimes_renew_sites(struct pl_runtimes *runtimes)
{
    struct pl_runtime_sites *old = PL_NEW(struct pl_runtime_sites);
    *old = runtimes->sites;
    runtimes->sites = (struct pl_runtime_sites){0};
    return old;
}

void pl_runtimes_forget_module(struct pl_runtimes *runtimes, uint32_t module)
{
    if (module >= runtimes->files.count)
        return;
    struct known_file *file = &runtimes->files.items[module];
    if (file->facts)
        pl_runtime_at(file->type)->forget(file->facts);
    *file = (struct known_file){0};
}

static void close_unmapped(struct pl_process_runtimes *process)
{
    for (size_t i = process->running.count; i--;) {
        struct pl_running_runtime *running = process->running.items[i];
        if (running->is_mapped) {
            running->is_mapped = false;
            continue;
        }
        running->type->close(running->self);
        free(running);
        process->running.items[i] = process->running.items[--process->running.count];
    }
}

void pl_process_runtimes_close(struct pl_process_runtimes *process)
{
    close_unmapped(process);
    free(process->running.items);
    *process = (struct pl_process_runtimes){0};
}

void pl_process_runtimes_thread_ends(struct pl_process_runtimes *process, pid_t tid)
{
    for (size_t i = 0; i < process->running.count; i++) {
        const struct pl_running_runtime *running = process->running.items[i];
        if (running->type->thread_ends)
            running->type->thread_ends(running->self, tid);
    }
}

void pl_process_runtimes_keep_modules(const struct pl_process_runtimes *process, struct pl_modules *modules)
{
    for (size_t i = 0; i < process->running.count; i++)
        pl_modules_keep(modules, process->running.items[i]->host.module);
}

static const struct known_file *examine(struct pl_runtimes *runtimes, const struct pl_code_range *range)
{
    if (range->module >= runtimes->files.count)
        PL_VEC_RESIZE(&runtimes->files, range->module + 1);
    struct known_file *file = &runtimes->files.items[range->module];
    const char *path = pl_modules_at(runtimes->modules, range->module)->path;
    for (size_t i = 0; !file->examined && !file->facts && pl_runtime_at(i) && pl_elf_is_native(range->rules->elf); i++)
        *file = (struct known_file){.type = i, .facts = pl_runtime_at(i)->recognize(range->rules->elf, path)};
    file->examined = true;
    return file;
}

bool pl_runtimes_need_stops(struct pl_runtimes *runtimes, const struct pl_space *space)
{
    for (size_t i = 0; i < space->code.count; i++) {
        const struct known_file *file = space->code.items[i].rules ? examine(runtimes, &space->code.items[i]) : NULL;
        if (file && file->facts && pl_runtime_at(file->type)->has_frames_on_heap)
            return true;
    }
    return false;
}

static struct pl_running_runtime *find_running(const struct pl_process_runtimes *process,
                                               const struct pl_code_range *range)
{
    for (size_t i = 0; i < process->running.count; i++) {
        struct pl_running_runtime *running = process->running.items[i];
        if (running->host.module == range->module &&
            (running->host.bias == range->bias || running->type->is_mapped_again))
            return running;
    }
    return NULL;
}

void pl_runtimes_update(struct pl_runtimes *runtimes, struct pl_process_runtimes *process, pid_t pid,
                        const struct pl_space *space)
{
    if (process->space_version == space->version)
        return;
    process->space_version = space->version;
    process->reader.pid = pid;
    for (size_t i = 0; i < space->code.count; i++) {
        const struct pl_code_range *range = &space->code.items[i];
        const struct known_file *file = range->rules ? examine(runtimes, range) : NULL;
        if (!file || !file->facts)
            continue;
        struct pl_running_runtime *running = find_running(process, range);
        if (!running) {
            running = PL_NEW(struct pl_running_runtime);
            *running = (struct pl_running_runtime){
                .type = pl_runtime_at(file->type),
                .tally = &runtimes->tallies.items[file->type],
                .host = {pid, pl_remote_process_memory(&process->reader), range->rules->elf, range->bias, range->module,
                         &runtimes->sites, runtimes->may_write},
            };
            running->self = running->type->open(file->facts, &running->host);
            PL_VEC_PUSH(&process->running, running);
        }
        running->is_mapped = true;
    }
    close_unmapped(process);
}

struct walking {
    const struct pl_process_runtimes *process;
    struct pl_runtime_sample *sample;
};

static void note_trouble(struct pl_running_runtime *running, struct pl_runtime_sample *sample)
{
    running->caveat = running->caveat ? running->caveat : sample->caveat;
    sample->caveat = NULL;
    if (!sample->trouble)
        return;
    running->trouble = running->trouble ? running->trouble : sample->trouble;
    sample->trouble = NULL;
    sample->marks |= PL_MARK_UNREAD;
}

static bool visit(void *self, struct pl_walk *walk, enum pl_walk_result *result)
{
    const struct walking *walking = self;
    bool taken = false;
    for (size_t i = 0; !taken && i < walking->process->running.count; i++) {
        struct pl_running_runtime *running = walking->process->running.items[i];
        taken = running->type->visit && running->type->visit(running->self, walking->sample, walk, result);
        note_trouble(running, walking->sample);
    }
    return taken;
}

void pl_process_runtimes_unwind(struct pl_process_runtimes *process, struct pl_unwinder *unwinder,
                                struct pl_runtime_sample *sample)
{
    process->reader.other_tid = sample->tid;
    sample->frames = &unwinder->frames;
    sample->frames->count = sample->marks = sample->needs_stop = sample->prefers_copy = 0;
    /* The signal engine's copies may come as `memory` too. */
    sample->is_still = sample->input->memory && sample->input->memory->read == pl_remote_memory(NULL).read;
    if (sample->branches)
        sample->branches->sites.count = sample->branches->ends.count = 0;
    for (size_t i = 0; i < process->running.count; i++) {
        struct pl_running_runtime *running = process->running.items[i];
        running->trouble = running->caveat = NULL;
        if (running->type->begin)
            running->type->begin(running->self, sample);
        note_trouble(running, sample);
    }
    struct walking walking = {process, sample};
    struct pl_unwind_hook hook = {visit, &walking};
    struct pl_unwind_input input = *sample->input;
    input.hook = process->running.count ? &hook : NULL;
    sample->result = pl_unwind(unwinder, &input);
    for (size_t i = 0; i < process->running.count; i++) {
        struct pl_running_runtime *running = process->running.items[i];
        if (running->type->end)
            running->type->end(running->self, sample);
        note_trouble(running, sample);
    }
}

void pl_process_runtimes_count(struct pl_process_runtimes *process)
{
    for (size_t i = 0; i < process->running.count; i++) {
        const struct pl_running_runtime *running = process->running.items[i];
        struct tally *tally = running->tally;
        tally->stacks++;
        tally->with_caveat += running->caveat != NULL;
        tally->caveat = running->caveat ? running->caveat : tally->caveat;
        tally->unread += running->trouble != NULL;
        if (running->trouble && pl_strings_count(&tally->troubles) < TROUBLE_LIMIT)
            tally->count_of_trouble[pl_strings_intern(&tally->troubles, pl_bytes_text(running->trouble))]++;
    }
}

void pl_runtimes_warn(const struct pl_runtimes *runtimes, const struct pl_log *log)
{
    for (size_t i = 0; i < runtimes->tallies.count; i++) {
        const struct tally *tally = &runtimes->tallies.items[i];
        if (tally->with_caveat * TOLERATED_CAVEAT_ONE_IN > tally->stacks)
            pl_log(log, PL_LOG_WARNING, "in %" PRIu64 " of %" PRIu64 " %s stacks, %s", tally->with_caveat,
                   tally->stacks, pl_runtime_at(i)->name, tally->caveat);
        if (tally->unread * TOLERATED_UNREAD_ONE_IN <= tally->stacks)
            continue;
        uint32_t most = 0;
        for (uint32_t trouble = 1; trouble < TROUBLE_LIMIT; trouble++)
            most = tally->count_of_trouble[trouble] > tally->count_of_trouble[most] ? trouble : most;
        pl_log(log, PL_LOG_WARNING, "%s frames are missing from %" PRIu64 " of %" PRIu64 " stacks: %s",
               pl_runtime_at(i)->name, tally->unread, tally->stacks, pl_strings_text(&tally->troubles, most));
    }
}
