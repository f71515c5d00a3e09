#include "capture/signal/family.h"

#include "base/clock.h"
#include "capture/signal/area.h"
#include "capture/signal/member.h"
#include "os/proc.h"
#include "os/scheduling.h"

enum {
    SLACK_PERIODS = 3 /* By chance alone, a thread may have run for this long since its last sample. */
};

struct pl_family *pl_family_new(uint64_t period_ns, const struct pl_sink *sink, const struct pl_log *log)
{
    struct pl_family *family = PL_NEW(struct pl_family);
    *family = (struct pl_family){sink, log, {(int64_t)period_ns}};
    return family;
}

void pl_family_follow_heap(struct pl_family *family, const struct pl_heap_sink *heap,
                           const struct pl_stop_advisor *advisor)
{
    family->heap = heap;
    family->advisor = advisor;
}

static void remove_member(struct pl_member *member)
{
    pl_member_end(member, false);
    member->family->ended_ns += member->used_ns[0];
    pl_pid_map_remove(&member->family->members, member->pid);
    free(member->threads.items);
    free(member->code.items);
    free(member);
}

void pl_family_free(struct pl_family *family)
{
    if (!family)
        return;
    while (family->members.count)
        remove_member(family->members.items[family->members.count - 1].object);
    free(family->members.items);
    free(family->threads.items);
    pl_strings_fini(&family->warned);
    pl_buffer_fini(&family->record);
    pl_buffer_fini(&family->text);
    free(family);
}

/* Knowing one spares the sink a look at /proc, where the child may no longer be. */
static struct pl_thread_id parent_of(const struct pl_family *family, const struct pl_arrival *arrival)
{
    pid_t pid = arrival->hello.parent_pid;
    if (arrival->hello.pid != arrival->pid)
        pid = (pid_t)pl_proc_status(arrival->pid, "PPid");
    return pl_pid_map_get(&family->threads, pid) ? (struct pl_thread_id){pid, pid} : (struct pl_thread_id){0};
}

void pl_family_admit(struct pl_family *family, const struct pl_arrival *arrival)
{
    const struct pl_sink *sink = family->sink;
    struct pl_member *member = pl_pid_map_get(&family->members, arrival->pid);
    if (member && (arrival->hello.is_fork || member->is_exiting)) /* The id is in use again. */
        remove_member(PL_MOVE(member));
    if (member) {
        pl_member_end(member, true);
        pl_member_begin(member, arrival);
    } else {
        struct pl_thread_id parent = parent_of(family, arrival);
        member = PL_NEW(struct pl_member);
        *member = (struct pl_member){family, arrival->pid};
        pl_pid_map_add(&family->members, member->pid, member);
        pl_member_begin(member, arrival);
        sink->created(sink->self, (struct pl_thread_id){member->pid, member->pid}, parent);
    }
    if (!arrival->hello.is_fork)
        sink->executed(sink->self, member->pid);
    pl_member_drain(member);
}

static void drain_all(struct pl_family *family)
{
    for (size_t i = family->members.count; i--;) {
        struct pl_member *member = family->members.items[i].object;
        pl_member_drain(member);
        if (!member->is_exiting || pl_proc_is_alive(member->pid))
            continue;
        pl_member_drain(member); /* It may have written more meanwhile. */
        remove_member(member);
    }
}

bool pl_family_serve(struct pl_family *family, struct pl_door *door)
{
    pl_door_answer(door);
    drain_all(family);
    for (size_t i = 0; i < door->arrivals.count; i++)
        pl_family_admit(family, &door->arrivals.items[i]);
    return door->arrivals.count;
}

/* False if the process is gone. */
static bool read_clock(struct pl_member *member)
{
    uint64_t used_ns = pl_scheduling_process_cpu_ns(member->pid);
    if (used_ns) {
        memmove(member->used_ns + 1, member->used_ns, sizeof(member->used_ns) - sizeof(used_ns));
        member->used_ns[0] = used_ns;
    }
    return used_ns;
}

uint64_t pl_family_settle(struct pl_family *family, bool last)
{
    for (size_t i = family->members.count; i--;) {
        struct pl_member *member = family->members.items[i].object;
        bool is_alive = read_clock(member);
        pl_member_drain(member);
        if (is_alive)
            pl_member_pool(member);
        else
            remove_member(member);
    }
    /* Time that no sample has stood for yet may still go to the next, so only what is older counts as missed. */
    uint64_t owed_ns = family->ended_ns;
    for (size_t i = 0; i < family->members.count; i++) {
        struct pl_member *member = family->members.items[i].object;
        pl_member_charge(member);
        owed_ns += last ? member->used_ns[0]
                        : pl_excess(member->used_ns[PL_CLOCK_HISTORY - 1],
                                    member->threads.count * SLACK_PERIODS * (uint64_t)family->ledger.period_ns);
    }
    return owed_ns;
}
