#include "timers.h"

#include <errno.h>

#include "channel.h"
#include "go.h"
#include "handler.h"
#include "kernel.h"
#include "next.h"
#include "signal_stack.h"
#include "start.h"

enum {
    THREAD_LIMIT = 32 << 10,
    /* The kernel looks at CPU timers only at its ticks, so this means every tick that finds the thread running. */
    EVERY_TICK_NS = 10000,
};

static struct pl_thread threads[THREAD_LIMIT];
static atomic_int thread_count; /* Places from here on were never taken. */
__thread struct pl_thread *pl_current_thread;
static pthread_key_t end_key;

static void forget_timers(struct pl_thread *thread)
{
    thread->timer = -1;
    thread->pace = (struct pl_pace){.fine_timer = -1};
}

static struct pl_thread *take_place(void)
{
    for (int i = 0; i < THREAD_LIMIT; i++) {
        struct pl_thread *thread = &threads[i];
        if (thread->taken || atomic_exchange(&thread->taken, true))
            continue;
        for (int count = thread_count; count <= i && !atomic_compare_exchange_weak(&thread_count, &count, i + 1);)
            continue;
        thread->is_known = false;
        thread->tid = 0;
        forget_timers(thread);
        thread->stack = (struct pl_stack_bounds){0};
        thread->guest = NULL;
        return thread;
    }
    return NULL;
}

struct pl_thread *pl_timers_at(int value)
{
    return value >= 0 && value < thread_count && threads[value].taken ? &threads[value] : NULL;
}

int pl_timers_index(const struct pl_thread *thread)
{
    return (int)(thread - threads);
}

static void start_timer(struct pl_thread *thread, pid_t tid)
{
    clockid_t clock = pl_cpu_clock(tid, PL_CLOCK_THREAD_TICKS);
    thread->tid = tid;
    thread->pace.ticks_ns = pl_kernel_clock_ns(clock);
    thread->random.state = pl_kernel_clock_ns(CLOCK_MONOTONIC);
    pl_handler_start_timer(clock, tid, pl_timers_index(thread), EVERY_TICK_NS, &thread->timer);
}

static void delete_timer(int *timer)
{
    int id = __atomic_exchange_n(timer, -1, __ATOMIC_SEQ_CST);
    if (id >= 0)
        PL_SYSCALL(timer_delete, id);
}

void pl_thread_stop_timers(struct pl_thread *thread)
{
    thread->pace.is_barred = true;
    delete_timer(&thread->timer);
    delete_timer(&thread->pace.fine_timer);
    thread->pace.due_ns = 0;
}

static void begin(struct pl_thread *thread)
{
    pl_current_thread = thread;
    pthread_setspecific(end_key, thread);
    if (pl_signal_stack_install(&thread->signal_stack))
        start_timer(thread, (pid_t)PL_SYSCALL(gettid));
}

static void end(void *place)
{
    struct pl_thread *thread = place;
    if (!pl_channel_is_ours())
        return;
    pl_thread_stop_timers(thread);
    pl_channel_note(PL_NOTE_ENDED);
    pl_current_thread = NULL;
    if (!pl_signal_stack_remove())
        thread->signal_stack = NULL;
    thread->taken = false;
}

void pl_timers_start(void)
{
    struct pl_thread *thread = take_place();
    if (!thread || pthread_key_create(&end_key, end))
        return;
    thread->stack = pl_stack_of_first_thread();
    begin(thread);
}

void pl_timers_after_fork(bool sample)
{
    for (int i = 0; i < thread_count; i++) {
        if (&threads[i] != pl_current_thread)
            threads[i].taken = false;
    }
    if (!pl_current_thread)
        return;
    forget_timers(pl_current_thread); /* Their numbers may go to the program's. */
    if (sample && pl_current_thread->signal_stack)
        start_timer(pl_current_thread, (pid_t)PL_SYSCALL(gettid));
}

pid_t pl_timers_after_vfork(int result)
{
    if (result < 0) {
        errno = -result;
        return -1;
    }
    struct pl_thread *host = pl_current_thread;
    if (!host || !host->signal_stack)
        return result;
    /* Most such children exec at once, so the recorder hears only of those that a tick finds. */
    if (!result && !host->guest && pl_channel_is_open() && (host->guest = take_place())) {
        host->guest->stack = host->stack;
        start_timer(host->guest, (pid_t)PL_SYSCALL(gettid));
    } else if (result && host->guest && pl_channel_is_ours()) {
        struct pl_writer writer;
        struct pl_note_head *head = host->guest->is_known ? pl_writer_begin(&writer, PL_NOTE_ENDED) : NULL;
        if (head) {
            *head = (struct pl_note_head){PL_NOTE_ENDED, host->guest->tid, host->guest->tid};
            pl_writer_finish(&writer);
        }
        host->guest->taken = false;
        host->guest = NULL;
    }
    return result;
}

void pl_timers_adopt(pid_t tid)
{
    for (int i = 0; i < thread_count; i++) {
        if (threads[i].taken && threads[i].tid == tid)
            return;
    }
    struct pl_thread *thread = take_place();
    struct pl_writer writer;
    struct pl_note_head *head = thread ? pl_writer_begin(&writer, PL_NOTE_STARTED) : NULL;
    if (head) {
        head->tid = tid;
        head->cpu_ns = pl_kernel_clock_ns(pl_cpu_clock(tid, PL_CLOCK_THREAD_EXACT));
        pl_writer_finish(&writer);
    }
    if (thread)
        start_timer(thread, tid);
}

static struct pl_thread *prepare(const pthread_attr_t *attributes, void *routine, void *argument)
{
    pl_start();
    struct pl_thread *thread = pl_channel_is_open() && pl_channel_is_ours() ? take_place() : NULL;
    if (!thread)
        return NULL;
    pl_go_stop_searching();
    thread->routine = routine;
    thread->argument = argument;
    thread->stack_size = pl_stack_size_for(attributes);
    return thread;
}

__attribute__((noinline)) static void begin_created(struct pl_thread *thread)
{
    thread->stack = pl_stack_of_new_thread(thread->stack_size);
    pl_channel_note(PL_NOTE_STARTED);
    begin(thread);
}

/* These two end in a jump, so that no frame of ours shows in the thread's stacks. */
static void *run_posix_thread(void *place)
{
    struct pl_thread *thread = place;
    begin_created(thread);
    return ((void *(*)(void *))thread->routine)(thread->argument);
}

static int run_c11_thread(void *place)
{
    struct pl_thread *thread = place;
    begin_created(thread);
    return ((thrd_start_t)thread->routine)(thread->argument);
}

PL_EXPORT int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                             void *arg)
{
    struct pl_thread *thread = prepare(attr, start_routine, arg);
    if (!thread)
        return PL_NEXT(pthread_create)(newthread, attr, start_routine, arg);
    int number = PL_NEXT(pthread_create)(newthread, attr, run_posix_thread, thread);
    if (number)
        thread->taken = false;
    return number;
}

PL_EXPORT int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct pl_thread *thread = prepare(NULL, func, arg);
    if (!thread)
        return PL_NEXT(thrd_create)(thr, func, arg);
    int result = PL_NEXT(thrd_create)(thr, run_c11_thread, thread);
    if (result != thrd_success)
        thread->taken = false;
    return result;
}
