/* Who holds the mutex that a thread waits for, and what it does meanwhile.
 *
 * A sample of the holder counts only if it surely had the lock then: one from just before would blame the wrong code.
 */
#include "capture/watch/watched.h"

#include "base/clock.h"
#include "os/remote.h"

/* If no such sample comes in this time, the holder is blamed without a stack. */
#define PATIENCE_NS (500 * PL_MS)
enum {
    MUTEX_KIND_BITS = 0x3ff
};

/* How glibc's pthread_mutex_t begins, on every 64-bit CPU. It is part of the ABI. */
struct mutex {
    uint32_t word, count;
    pid_t owner;
    uint32_t users, kind;
};

static pid_t inner_tid(struct pl_watched *thread)
{
    if (!thread->inner_tid)
        thread->inner_tid = pl_proc_inner_id(thread->id.tid);
    return thread->inner_tid;
}

struct pl_watched *pl_holders_thread(struct pl_watch *watch, struct pl_watched *asker, pid_t tid)
{
    if (inner_tid(asker) == asker->id.tid)
        return pl_pid_map_get(&watch->threads, tid);
    for (size_t i = 0; i < watch->threads.count; i++) {
        struct pl_watched *thread = watch->threads.items[i].object;
        if (thread->process == asker->process && inner_tid(thread) == tid)
            return thread;
    }
    return NULL;
}

struct pl_watched *pl_holders_find(struct pl_watch *watch, struct pl_watched *waiter, uint64_t lock)
{
    struct mutex mutex;
    struct pl_memory memory = pl_remote_memory(&waiter->id.tid);
    if (pl_memory_read(&memory, lock, &mutex, sizeof(mutex)) != sizeof(mutex) || !mutex.word || mutex.owner <= 0 ||
        !mutex.users || mutex.kind & ~(uint32_t)MUTEX_KIND_BITS)
        return NULL;
    return pl_holders_thread(watch, waiter, mutex.owner);
}

static void report(struct pl_watch *watch, struct pl_place place, uint64_t lock, uint64_t waited_ns)
{
    struct pl_raw_wait wait = {
        place, pl_now_ns() - waited_ns, waited_ns, {.kind = PL_WAIT_LOCK, .lock = lock}, .is_blame = true};
    watch->waits->waited(watch->waits->self, &wait);
}

static void pay(struct pl_watch *watch, struct pl_watched *holder, struct pl_place place)
{
    report(watch, place, holder->owed_lock, holder->owed_ns);
    holder->owed_ns = 0;
}

static struct pl_place place_of(struct pl_watch *watch, const struct pl_watched *holder, enum pl_place_kind kind)
{
    return watch->waits->place(watch->waits->self, holder->id.tid, kind);
}

/* Whether it has the lock now, and is still in the wait where it was last seen. */
static bool waits_with_lock(struct pl_watch *watch, struct pl_watched *holder, uint64_t lock)
{
    struct pl_thread_usage now;
    return holder->waiting && holder->located && pl_holders_find(watch, holder, lock) == holder &&
           pl_thread_probe_usage(&holder->probe, &now) && now.runs == holder->runs_at_wait;
}

void pl_holders_blame(struct pl_watch *watch, struct pl_blame blame)
{
    struct pl_watched *holder = blame.holder;
    if (waits_with_lock(watch, holder, blame.lock)) {
        report(watch, place_of(watch, holder, PL_PLACE_INSPECTED), blame.lock, blame.waited_ns);
        return;
    }
    if (holder->owed_ns && holder->owed_lock != blame.lock)
        pay(watch, holder, place_of(watch, holder, PL_PLACE_NOWHERE));
    if (!holder->owed_ns)
        holder->owed_since_ns = pl_now_ns();
    holder->owed_lock = blame.lock;
    holder->owed_ns += blame.waited_ns;
    const struct pl_visit *visit = holder->visits.count ? &holder->visits.items[holder->visits.count - 1] : NULL;
    if (visit && visit->time_ns >= blame.since_ns)
        pay(watch, holder, visit->place);
}

void pl_watch_note_stopped(struct pl_watch *watch, const struct pl_raw_sample *sample)
{
    struct pl_watched *thread = pl_pid_map_get(&watch->threads, sample->thread.tid);
    if (!thread || !thread->owed_ns || thread->waiting || pl_holders_find(watch, thread, thread->owed_lock) != thread)
        return;
    watch->waits->inspect(watch->waits->self, sample);
    pay(watch, thread, place_of(watch, thread, PL_PLACE_INSPECTED));
}

void pl_holders_settle(struct pl_watch *watch, struct pl_watched *holder, bool last)
{
    if (holder->owed_ns && (last || pl_now_ns() - holder->owed_since_ns > PATIENCE_NS))
        pay(watch, holder, place_of(watch, holder, PL_PLACE_NOWHERE));
}
