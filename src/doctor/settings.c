#include "doctor/settings.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "os/cgroup.h"
#include "os/proc.h"

/* From capability.h, whose older copies lack the last. */
enum {
    BIT_SYS_PTRACE = 19,
    BIT_SYS_ADMIN = 21,
    BIT_PERFMON = 38
};

static void read_capabilities(struct pl_settings *settings)
{
    PL_AUTO_BUFFER status = {0};
    const char *field = pl_proc_status_text(getpid(), "CapEff", &status);
    uint64_t held = field ? strtoull(field, NULL, 16) : 0;
    /* perf_event_open asks for its capabilities in the first user namespace; ptrace, in the target's. */
    uint64_t global = pl_proc_in_user_namespace() ? 0 : held;
    settings->cap_perfmon = global >> BIT_PERFMON & 1;
    settings->cap_sys_admin = global >> BIT_SYS_ADMIN & 1;
    settings->cap_sys_ptrace = held >> BIT_SYS_PTRACE & 1;
}

/* Its newer releases give their name. The older all claim to have been built at one moment. */
static bool is_gvisor(void)
{
    PL_AUTO_BUFFER version = {0};
    pl_proc_read_path("/proc/version", &version);
    const char *text = pl_buffer_text(&version);
    return strstr(text, "gvisor") || strstr(text, "Sun Jan 10 15:06:54 PST 2016");
}

/* Those who may not see addresses are shown zeros. Per-CPU variables come first and may truly be at 0; code never is.
 */
static bool sees_kernel_addresses(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return false;
    char line[1024];
    bool seen = false, at_code = false;
    while (!at_code && fgets(line, sizeof(line), symbols)) {
        char *rest;
        seen = strtoull(line, &rest, 16);
        at_code = !strncasecmp(rest, " t ", 3);
    }
    fclose(symbols);
    return at_code && seen;
}

struct pl_settings pl_settings_read(void)
{
    struct pl_settings settings = {
        .paranoia = pl_proc_setting("perf_event_paranoid", 2),
        .yama_scope = pl_proc_setting("yama/ptrace_scope", 0),
        .kptr_restrict = pl_proc_setting("kptr_restrict", 0),
        .is_shielded = getauxval(AT_SECURE),
        .has_seccomp_filter = pl_proc_status(getpid(), "Seccomp") > 0,
        .is_traced = pl_proc_status(getpid(), "TracerPid") > 0,
        .is_gvisor = is_gvisor(),
        .in_pid_namespace = pl_proc_in_pid_namespace(),
        .has_cgroups = pl_cgroup_is_mounted(),
        .sees_kernel_addresses = sees_kernel_addresses(),
    };
    read_capabilities(&settings);
    return settings;
}
