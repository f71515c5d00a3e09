#include "pace.h"

#include "channel.h"
#include "go.h"
#include "handler.h"
#include "kernel.h"
#include "next.h"
#include "repair.h"
#include "sample.h"

enum {
    /* A timer that runs out a little early, by the CPU clock, isn't worth another signal. */
    NEAR_ENOUGH_NS = 10000,
    /* Each change of clocks shifts a sample a little, so there must be few. */
    REST_PERIODS = 25,
};

static uint64_t cpu_now_ns(void)
{
    return pl_kernel_clock_ns(pl_cpu_clock(0, PL_CLOCK_THREAD_EXACT));
}

/* A delay of 0 stops it. */
static void set_fine_timer(struct pl_pace *pace, uint64_t delay_ns)
{
    struct itimerspec times = {.it_value = {(time_t)(delay_ns / 1000000000), (long)(delay_ns % 1000000000)}};
    pace->may_be_running = true;
    PL_SYSCALL(timer_settime, pace->fine_timer, 0, &times);
    pace->may_be_running = delay_ns != 0;
}

static void choose_clock(struct pl_thread *thread, uint64_t now_ns, uint64_t cpu_ns)
{
    struct pl_pace *pace = &thread->pace;
    pl_rhythm_review(&pace->rhythm, now_ns, cpu_ns);
    /* Go makes its calls without libc. */
    bool fine = pl_rhythm_needs_fine_timer(&pace->rhythm, now_ns) && !pace->is_barred &&
                cpu_ns >= pace->rests_until_ns && !pl_go_is_present();
    if (fine && pace->fine_timer < 0) {
        pl_handler_start_timer(CLOCK_MONOTONIC, thread->tid, pl_timers_index(thread), 0, &pace->fine_timer);
        pace->is_barred = pace->fine_timer < 0;
    }
    if (fine && !pace->is_barred && !pace->due_ns) {
        pace->due_ns = cpu_ns + pl_random_between(&thread->random, 1, pl_channel_invitation()->period_ns);
    } else if (!fine && pace->due_ns) {
        set_fine_timer(pace, 0);
        pace->due_ns = 0;
    }
}

static void sample_if_due(struct pl_thread *thread, uint64_t cpu_ns, const ucontext_t *context)
{
    struct pl_pace *pace = &thread->pace;
    uint64_t period_ns = pl_channel_invitation()->period_ns;
    if (cpu_ns + NEAR_ENOUGH_NS < pace->due_ns)
        return;
    pl_sample_take(thread, period_ns + cpu_ns - pace->due_ns, context); /* It is late after a long system call. */
    pace->due_ns = cpu_ns + pl_random_between(&thread->random, period_ns / 2, period_ns * 3 / 2);
}

/* The thread runs for at most as long as the wall clock does, so the timer is never late. */
static void aim_fine_timer(struct pl_pace *pace, uint64_t cpu_ns)
{
    set_fine_timer(pace, pace->due_ns > cpu_ns ? pace->due_ns - cpu_ns : 1);
}

/* A handler of the program's may have left the call with longjmp(). Only on the thread's own stack can we tell. */
static bool is_in_call(struct pl_thread *thread, uint64_t sp)
{
    uint64_t frame = thread->pace.in_call;
    bool can_tell = frame > thread->stack.low && frame <= thread->stack.high && sp < thread->stack.high;
    if (can_tell && (frame <= sp || pl_return_address_at(frame) != thread->pace.return_address))
        thread->pace.in_call = 0;
    return thread->pace.in_call;
}

void pl_pace_on_timer(struct pl_thread *thread, int timer, ucontext_t *context)
{
    struct pl_pace *pace = &thread->pace;
    pace->is_summoned = false;
    if (!pl_channel_is_open()) {
        if (timer == pace->fine_timer)
            pl_repair_unguarded_wait(context);
        pl_thread_stop_timers(thread);
        return;
    }
    /* Usually one tick; more after a long system call, and less if a hypervisor took some of it. */
    uint64_t span_ns = pl_kernel_clock_ns(pl_cpu_clock(0, PL_CLOCK_THREAD_TICKS)) - pace->ticks_ns;
    pace->ticks_ns += span_ns;
    uint64_t cpu_ns = cpu_now_ns();
    if (pace->due_ns)
        sample_if_due(thread, cpu_ns, context);
    /* Below the kernel's rate, ticks are drawn by lot: a fixed stride could keep step with the program. */
    else if (pl_random_between(&thread->random, 0, pl_channel_invitation()->period_ns) < span_ns)
        pl_sample_take(thread, span_ns, context);

    bool in_call = is_in_call(thread, pl_context_sp(context));
    if (timer == pace->fine_timer && !in_call) {
        pace->is_barred |= pl_repair_unguarded_wait(context);
        /* It goes back to a wait, from which it must not be woken again and again, and whose end we won't see. */
        if (pl_context_repeats_syscall(context))
            pace->rests_until_ns = cpu_ns + REST_PERIODS * pl_channel_invitation()->period_ns;
    }
    choose_clock(thread, pl_kernel_clock_ns(CLOCK_MONOTONIC), cpu_ns);
    if (pace->due_ns && !in_call)
        aim_fine_timer(pace, cpu_now_ns());
}

/* A child of vfork() or of a bare clone() has its parent's thread-local storage, but not its timers. */
static bool is_caller(const struct pl_thread *thread)
{
    return thread->tid == PL_SYSCALL(gettid) && thread->timer >= 0;
}

struct pl_thread *pl_pace_enter_call(const void *frame, long first_argument)
{
    struct pl_thread *thread = pl_current_thread;
    if (!thread || thread->guest || is_in_call(thread, (uint64_t)frame))
        return NULL;
    thread->pace.return_address = pl_return_address_at((uint64_t)frame);
    thread->pace.first_argument = (uint64_t)first_argument;
    thread->pace.in_call = (uint64_t)frame;
    atomic_signal_fence(memory_order_seq_cst);
    thread->pace.rhythm.calls++;
    if (thread->pace.may_be_running && is_caller(thread))
        set_fine_timer(&thread->pace, 0);
    return thread;
}

const uint64_t *pl_pace_first_argument(const ucontext_t *context)
{
    /* A call from a handler that has interrupted the guarded one is a whole signal frame away. */
    struct pl_thread *thread = pl_current_thread;
    uint64_t sp = pl_context_sp(context);
    return thread && is_in_call(thread, sp) && thread->pace.in_call - sp < PL_KERNEL_CONTEXT_SIZE
               ? &thread->pace.first_argument
               : NULL;
}

/* The time ran out inside the call, so the sample belongs there, and not to the code that follows. */
static void sample_here(struct pl_thread *thread)
{
    /* A thread may have blocked the signal, and each one sent would then count against its user's limit. */
    if (thread->pace.is_summoned)
        return;
    thread->pace.is_summoned = true;
    siginfo_t info = {.si_code = SI_TIMER};
    info.si_timerid = thread->pace.fine_timer;
    info.si_value.sival_int = pl_timers_index(thread);
    long pid = PL_SYSCALL(getpid);
    PL_SYSCALL(rt_tgsigqueueinfo, pid, thread->tid, PL_OUR_SIGNAL, &info);
}

void pl_pace_leave_call(struct pl_thread *thread, bool may_wait)
{
    if (!thread)
        return;
    struct pl_pace *pace = &thread->pace;
    struct timespec now = {0};
    if (may_wait && pl_next.clock_gettime && !pl_next.clock_gettime(CLOCK_MONOTONIC, &now))
        pl_rhythm_note_wake(&pace->rhythm, pl_timespec_ns(now));
    /* Ticks may never find the thread, so this can't be left to them. */
    bool is_news = may_wait && !pace->is_barred && pl_rhythm_needs_fine_timer(&pace->rhythm, pl_timespec_ns(now));
    bool acts = (pace->due_ns || is_news) && is_caller(thread);
    uint64_t cpu_ns = acts ? cpu_now_ns() : 0;
    if (acts && !pace->due_ns && cpu_ns >= pace->rests_until_ns) {
        uint64_t all = UINT64_MAX, before; /* The handler does this too. */
        PL_SYSCALL(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
        choose_clock(thread, pl_timespec_ns(now), cpu_ns);
        PL_SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(all));
    }
    if (acts && pace->due_ns && pace->due_ns <= cpu_ns)
        sample_here(thread);
    atomic_signal_fence(memory_order_seq_cst);
    pace->in_call = 0;
    atomic_signal_fence(memory_order_seq_cst);
    if (acts && pace->due_ns)
        aim_fine_timer(pace, cpu_ns);
}
