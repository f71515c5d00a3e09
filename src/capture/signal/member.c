#include "capture/signal/member.h"

#include "base/clock.h"
#include "capture/signal/area.h"
#include "capture/signal/note.h"
#include "capture/signal/program.h"
#include "os/proc.h"
#include "os/remote.h"
#include "os/scheduling.h"

enum {
    WARNING_LIMIT = 8,
    LOOKS_FOR_A_SAMPLE = 32,
};

struct thread {
    struct pl_thread_id id;
    pid_t inner_tid;
    struct pl_member *member;
    struct pl_account account;
};

/* Our id for a thread that isn't its process's first. */
static pid_t translate(struct pl_member *member, pid_t inner_tid)
{
    struct pl_family *family = member->family;
    if (member->pid == member->inner_pid)
        return inner_tid;
    PL_AUTO_IDS tids = {0};
    pl_proc_threads(member->pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        pid_t tid = (pid_t)tids.items[i];
        if (!pl_pid_map_get(&family->threads, tid) && pl_proc_inner_id(tid) == inner_tid)
            return tid;
    }
    return PL_ID_LIMIT + family->made_up_ids++ % PL_ID_LIMIT;
}

static void charge(struct thread *thread)
{
    struct pl_family *family = thread->member->family;
    uint64_t cpu_ns = pl_ledger_charge(&family->ledger, &thread->account);
    if (cpu_ns)
        family->sink->charged(family->sink->self, thread->id.tid, cpu_ns);
}

static void remove_thread(struct thread *thread, bool has_ended)
{
    struct pl_family *family = thread->member->family;
    charge(thread);
    if (has_ended)
        family->sink->ended(family->sink->self, thread->id.tid);
    pl_pid_map_remove(&family->threads, thread->id.tid);
    pl_pid_map_remove(&thread->member->threads, thread->inner_tid);
    free(thread);
}

static struct thread *add_thread(struct pl_member *member, struct pl_thread_id id, pid_t inner_tid)
{
    struct thread *thread = PL_NEW(struct thread);
    *thread = (struct thread){id, inner_tid, member};
    pl_pid_map_add(&member->family->threads, id.tid, thread);
    pl_pid_map_add(&member->threads, inner_tid, thread);
    return thread;
}

/* Any that is the process's own, preferably the one with this id; or NULL. */
static const struct thread *some_thread(const struct pl_member *member, pid_t inner_tid)
{
    const struct thread *thread = pl_pid_map_get(&member->threads, inner_tid);
    for (size_t i = 0; i < member->threads.count && (!thread || thread->id.pid != member->pid); i++)
        thread = member->threads.items[i].object;
    return thread && thread->id.pid == member->pid ? thread : NULL;
}

/* NULL if its id is that of another process's first thread. */
static struct thread *thread_for(struct pl_member *member, const struct pl_note_head *head)
{
    struct pl_family *family = member->family;
    struct thread *thread = pl_pid_map_get(&member->threads, head->tid);
    if (thread)
        return thread;
    pid_t tid = head->tid == member->inner_pid ? member->pid : translate(member, head->tid);
    if (tid != member->pid && pl_pid_map_get(&family->members, tid))
        return NULL;
    struct thread *earlier = pl_pid_map_get(&family->threads, tid); /* We missed its end. */
    if (earlier)
        remove_thread(earlier, true);

    const struct thread *parent = some_thread(member, member->inner_pid);
    struct pl_thread_id id = {head->pid == member->inner_pid || family->heap ? member->pid : tid, tid};
    family->sink->created(family->sink->self, id, parent ? parent->id : (struct pl_thread_id){0});
    return add_thread(member, id, head->tid);
}

static void report_sample(struct thread *thread, const struct pl_note *note)
{
    struct pl_family *family = thread->member->family;
    struct pl_memory memory = pl_note_memory(note);
    bool has_several_stacks = note->stacks[1].bytes.size;
    uint64_t now_ns = pl_now_ns();
    struct pl_raw_sample sample = {
        .thread = thread->id,
        .time_ns = PL_MIN(note->head.time_ns, now_ns),
        .cpu_ns = pl_ledger_add_sample(&family->ledger, &thread->account, (int64_t)(note->head.span_us * PL_US)),
        .registers = note->registers,
        .in_syscall = note->in_syscall,
        .stack = has_several_stacks ? pl_bytes_of(NULL, 0) : note->stacks[0].bytes,
        .memory = has_several_stacks ? &memory : NULL,
        .check_mappings = true, /* The library hears of libraries, but not of a JIT's code. */
    };
    family->sink->sampled(family->sink->self, &sample);
}

static void on_thread_note(struct pl_member *member, const struct pl_note *note)
{
    const struct pl_sink *sink = member->family->sink;
    const struct pl_note_head *head = &note->head;
    bool is_last = head->kind == PL_NOTE_ENDED || head->kind == PL_NOTE_EXITING;
    struct thread *thread = is_last ? pl_pid_map_get(&member->threads, head->tid) : thread_for(member, head);
    if (!thread)
        return;
    if (head->kind == PL_NOTE_STARTED) /* What it used before was for the loader, or another program. */
        thread->account.accounted_ns = head->cpu_ns;
    if (head->cpu_ns) { /* A parent that speaks for its child of vfork() knows neither clock nor name. */
        thread->account.clock_ns = PL_MAX(thread->account.clock_ns, (int64_t)head->cpu_ns);
        sink->named(sink->self, thread->id, head->name);
    }
    if (head->kind == PL_NOTE_SAMPLE)
        report_sample(thread, note);
    else
        pl_ledger_pool(&member->family->ledger, &thread->account);
    if (head->kind == PL_NOTE_ENDED)
        remove_thread(thread, true);
}

static void on_allocated(struct pl_member *member, const struct pl_note *note)
{
    struct pl_family *family = member->family;
    struct thread *thread = thread_for(member, &note->head);
    if (!thread)
        return;
    if (*note->head.name)
        family->sink->named(family->sink->self, thread->id, note->head.name);
    struct pl_raw_sample sample = {.thread = thread->id,
                                   .time_ns = pl_now_ns(),
                                   .registers = note->registers,
                                   .stack = note->stacks[0].bytes,
                                   .check_mappings = true};
    if (note->block.is_held)
        member->area->holds = family->advisor->need(family->advisor->self, thread->id.tid) != PL_STOPS_NEEDLESS;
    struct pl_memory memory = pl_remote_memory(&thread->id.tid);
    if (note->block.is_held && member->area->holds &&
        pl_memory_read(&memory, note->stacks[0].proc_addr, &(uint8_t){0}, 1)) {
        sample.stack = pl_bytes_of(NULL, 0);
        sample.memory = &memory;
    }
    family->heap->allocated(family->heap->self, &sample, note->block.proc_addr, note->block.size);
}

static void on_heap_note(struct pl_member *member, const struct pl_note *note)
{
    const struct pl_heap_sink *heap = member->family->heap;
    struct pl_thread_id id = {member->pid, note->head.tid}; /* It only tells the process's threads apart. */
    if (note->head.kind == PL_NOTE_ALLOCATED)
        on_allocated(member, note);
    else
        (note->head.kind == PL_NOTE_FREED ? heap->freed : heap->kept)(heap->self, id, note->block.proc_addr);
}

struct listing {
    struct pl_member *member;
    struct pl_thread_id thread;
};

static void on_mapping(void *self, const struct pl_mapping *mapping)
{
    const struct listing *listing = self;
    const struct pl_sink *sink = listing->member->family->sink;
    PL_VEC_PUSH(&listing->member->code, (struct pl_code_extent){mapping->start, mapping->end});
    sink->mapped(sink->self, listing->thread, mapping);
}

static void on_mappings(struct pl_member *member, const struct pl_note *note)
{
    struct pl_family *family = member->family;
    const struct thread *thread = some_thread(member, note->head.tid);
    if (!thread)
        return;
    /* The sink knows no unmapping. Whatever comes to lie where a library was mustn't get its names. */
    for (size_t i = 0; i < member->code.count; i++) {
        struct pl_mapping blank = {member->code.items[i].start, member->code.items[i].end, .path = ""};
        family->sink->mapped(family->sink->self, thread->id, &blank);
    }
    member->code.count = family->text.size = 0;
    pl_buffer_add(&family->text, note->body);
    pl_maps_parse(pl_buffer_text(&family->text), on_mapping, &(struct listing){member, thread->id});
}

static void on_obstacle(struct pl_family *family, struct pl_bytes body)
{
    uint64_t obstacle = pl_bytes_uint_at(body, 0, 1);
    struct pl_bytes path = pl_bytes_take(pl_bytes_skip(body, 1), PL_PROGRAM_PATH_SIZE);
    size_t before = pl_strings_count(&family->warned);
    if (!obstacle || obstacle >= PL_OBSTACLE_COUNT || !path.size || before > WARNING_LIMIT)
        return;
    pl_strings_intern(&family->warned, path);
    if (pl_strings_count(&family->warned) > before)
        pl_log(family->log, PL_LOG_WARNING, "%.*s %s, so its %s", (int)path.size, (const char *)path.data,
               pl_obstacle_text((enum pl_obstacle)obstacle),
               family->heap ? "allocations are not recorded" : "CPU time is not sampled");
}

static void on_record(void *self, struct pl_bytes record)
{
    struct pl_member *member = self;
    struct pl_note note;
    switch (pl_note_parse(record, &note) ? note.head.kind : 0) {
    case PL_NOTE_STARTED:
    case PL_NOTE_SAMPLE:
    case PL_NOTE_ENDED:
    case PL_NOTE_EXITING:
        member->is_exiting |= note.head.kind == PL_NOTE_EXITING;
        on_thread_note(member, &note);
        break;
    case PL_NOTE_MAPPINGS:
        on_mappings(member, &note);
        break;
    case PL_NOTE_OBSTACLE:
        on_obstacle(member->family, note.body);
        break;
    case PL_NOTE_ALLOCATED:
    case PL_NOTE_FREED:
    case PL_NOTE_KEPT:
        if (member->family->heap)
            on_heap_note(member, &note);
        break;
    default:
        member->family->sink->lost_samples(member->family->sink->self, 1);
    }
}

void pl_member_begin(struct pl_member *member, const struct pl_arrival *arrival)
{
    struct thread *earlier = pl_pid_map_get(&member->family->threads, member->pid); /* As a child of vfork(). */
    if (earlier)
        remove_thread(earlier, false);
    member->inner_pid = arrival->hello.pid;
    member->area = arrival->area;
    member->is_exiting = false;
    add_thread(member, (struct pl_thread_id){member->pid, member->pid}, member->inner_pid);
}

void pl_member_drain(struct pl_member *member)
{
    struct pl_family *family = member->family;
    pl_area_drain(member->area, &family->record, on_record, member);
    if (member->area->lost)
        family->sink->lost_samples(family->sink->self, atomic_exchange(&member->area->lost, 0));
}

static void pool_if_young(struct thread *thread)
{
    if (!pl_account_is_young(&thread->account))
        return;
    struct pl_thread_probe probe;
    struct pl_thread_usage usage;
    pl_thread_probe_init(&probe, thread->id.tid);
    if (pl_thread_probe_usage(&probe, &usage) && (int64_t)usage.cpu_ns >= thread->account.clock_ns) {
        thread->account.clock_ns = usage.cpu_ns;
        pl_ledger_pool(&thread->member->family->ledger, &thread->account);
    }
    pl_thread_probe_fini(&probe);
}

void pl_member_pool(struct pl_member *member)
{
    /* Idle threads stay young for ever, and aren't worth a look for the odd sample. */
    int64_t samples = 0;
    for (size_t i = 0; i < member->threads.count; i++) {
        const struct thread *thread = member->threads.items[i].object;
        samples += pl_account_is_young(&thread->account) ? thread->account.uncharged : 0;
    }
    if (samples * LOOKS_FOR_A_SAMPLE < (int64_t)member->threads.count)
        return;
    for (size_t i = 0; i < member->threads.count; i++)
        pool_if_young(member->threads.items[i].object);
}

void pl_member_charge(struct pl_member *member)
{
    for (size_t i = 0; i < member->threads.count; i++)
        charge(member->threads.items[i].object);
}

void pl_member_end(struct pl_member *member, bool goes_on)
{
    const struct pl_heap_sink *heap = member->family->heap;
    if (heap && member->area->closed)
        pl_log(member->family->log, PL_LOG_WARNING,
               "process %d lost touch with plateau, so its later allocations and frees are missing", member->pid);
    if (heap)
        heap->left(heap->self, member->pid, goes_on);
    while (member->threads.count) {
        struct thread *thread = member->threads.items[member->threads.count - 1].object;
        remove_thread(thread, !goes_on || thread->id.tid != member->pid);
    }
    pl_area_close(PL_MOVE(member->area));
    member->code.count = 0;
}
