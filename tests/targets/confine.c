/* confine RESTRICTION... -- COMMAND...: runs a command as a sandbox would.
 * A restriction is "user", to give up root, or the name of something to refuse. After "kill" or "kill-thread", what is
 * refused is fatal. */
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

enum {
    NOBODY = 65534
};

static const struct refusal {
    const char *name;
    unsigned number, error, request; /* A request, if not 0, is the only second argument that is refused. */
} refusals[] = {
    {"perf_event_open", SYS_perf_event_open, EPERM, 0},
    {"ptrace", SYS_ptrace, EPERM, 0},
    {"process_vm_readv", SYS_process_vm_readv, EPERM, 0},
    {"unfiltered_perf", SYS_perf_event_open, EPERM, -1U}, /* Events on every process. */
    /* What a kernel before 5.3 lacks. */
    {"pidfd_open", SYS_pidfd_open, ENOSYS, 0},
    {"openat2", SYS_openat2, ENOSYS, 0},
    {"procmap_query", SYS_ioctl, ENOTTY, 0xc0686611},
};

static unsigned penalty = SECCOMP_RET_ERRNO;

static void refuse(const struct refusal *refusal)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->request, 0, refusal->request ? 1 : 0),
        BPF_STMT(BPF_RET | BPF_K, penalty | refusal->error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(program) / sizeof(*program), program};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void restrict_to(const char *name)
{
    if (!strcmp(name, "user")) {
        CHECK(geteuid() || (!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY)));
        return;
    }
    if (!strcmp(name, "attachable")) { /* Where Yama is on, only ancestors could attach otherwise. */
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        return;
    }
    if (!strcmp(name, "kill") || !strcmp(name, "kill-thread")) {
        penalty = strcmp(name, "kill") ? SECCOMP_RET_KILL_THREAD : SECCOMP_RET_KILL_PROCESS;
        return;
    }
    for (size_t i = 0; i < sizeof(refusals) / sizeof(*refusals); i++) {
        if (!strcmp(name, refusals[i].name)) {
            refuse(&refusals[i]);
            if (refusals[i].number == SYS_ptrace) /* A sanitized plateau would need it to look for leaks. */
                setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
            return;
        }
    }
    CHECK(!"a known restriction");
}

int main(int argc, char **argv)
{
    int at = 1;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++)
        restrict_to(argv[at]);
    CHECK(at + 1 < argc);
    execvp(argv[at + 1], argv + at + 1);
    CHECK(!"exec");
}
