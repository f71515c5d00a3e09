#include "doctor/subject.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* Several kernel ticks, which is all the resolution that some engines have. */
#define PHASE_NS (35 * PL_MS)
enum {
    TURNS_IN_A_STEP = 200000,
    CALLS_IN_A_STEP = 500,
};

static void compute(void)
{
    for (volatile unsigned turn = 0; turn < TURNS_IN_A_STEP; turn++)
        continue;
}

static void call_the_kernel(void)
{
    for (unsigned call = 0; call < CALLS_IN_A_STEP; call++)
        syscall(SYS_getppid);
}

static void repeat_for_a_phase(void (*step)(void))
{
    clockid_t clock = pl_clock_ns(CLOCK_THREAD_CPUTIME_ID) ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    for (uint64_t until_ns = pl_clock_ns(clock) + PHASE_NS; pl_clock_ns(clock) < until_ns;)
        step();
}

void pl_subject_work(void)
{
    repeat_for_a_phase(compute);
    repeat_for_a_phase(call_the_kernel);
}

/* A plateau that was given capabilities with setcap is shielded from tracing, as its targets wouldn't be. */
static void become_ordinary(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (getauxval(AT_SECURE) && !syscall(SYS_capset, &header, none))
        prctl(PR_SET_DUMPABLE, 1);
}

static _Noreturn void run_subject(int channel)
{
    become_ordinary();
    char byte = 0;
    send(channel, &byte, 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(channel, &byte, 1)) == 1)
        pl_subject_work();
    _exit(0);
}

struct pl_error *pl_subject_start(struct pl_subject *out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return pl_error_system(errno, "can't start a process to try things on");
    PL_AUTO_CLOSE int ours = ends[0];
    pid_t pid = fork();
    if (!pid) {
        close(ours);
        run_subject(ends[1]);
    }
    int number = errno;
    close(ends[1]);
    if (pid < 0)
        return pl_error_system(number, "can't start a process to try things on");
    char ready;
    TEMP_FAILURE_RETRY(read(ours, &ready, 1));
    *out = (struct pl_subject){pid, pl_move_fd(&ours)};
    return NULL;
}

void pl_subject_wake(const struct pl_subject *subject)
{
    send(subject->channel, "", 1, MSG_NOSIGNAL);
}

void pl_subject_fini(struct pl_subject *subject)
{
    close(subject->channel);
    kill(subject->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(subject->pid, NULL, 0));
}
