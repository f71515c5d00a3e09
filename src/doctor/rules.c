#include "doctor/rules.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

enum topic {
    PERF = 1 << 0,
    PTRACE = 1 << 1,
    SIGNAL = 1 << 2,
    OTHER_ENGINE = 1 << 3,
    WAITS = 1 << 4,
    KERNEL_FRAMES = 1 << 5,
    CGROUP = 1 << 6,
    WHOLE_MACHINE = 1 << 7,
    EVENT = 1 << 8,
    INSTRUCTIONS = 1 << 9,
    TRIED = PERF | PTRACE | SIGNAL | OTHER_ENGINE | WAITS,
};

enum sign {
    /* Of the trial in question. */
    ATTACHING = 1 << 0,
    ONLY_ATTACHING_FAILS = 1 << 1,
    KILLED = 1 << 2,
    NOT_PERMITTED = 1 << 3, /* EPERM or EACCES. */
    ACCESS_DENIED = 1 << 4, /* EACCES, as the kernel's own checks on perf events say it. */
    NO_SUCH_CALL = 1 << 5,
    FILTERED = 1 << 6, /* There is a seccomp filter, and this is how filters fail a call. */
    NO_LOCKED_MEMORY = 1 << 7,
    HAD_BEGUN = 1 << 8,
    /* Of the machine. A setting from which our capabilities exempt us doesn't count. */
    GVISOR = 1 << 9,
    TRACED = 1 << 10,
    PARANOIA_3 = 1 << 11,
    YAMA_1 = 1 << 12,
    YAMA_2 = 1 << 13,
    YAMA_3 = 1 << 14,
    NO_PERF = 1 << 15,
    NO_ATTACHING = 1 << 16,
    NO_KERNEL_SAMPLES = 1 << 17,
    NO_KERNEL_ADDRESSES = 1 << 18,
    KPTR_RESTRICT_2 = 1 << 19,
    NO_CPU_EVENTS = 1 << 20,
    NO_CAP_SYS_PTRACE = 1 << 21,
    NO_CGROUPS = 1 << 22,
    PID_NAMESPACE = 1 << 23,
    SHIELDED = 1 << 24,
    NO_VALGRIND = 1 << 25,
    NO_COUNTER = 1 << 26, /* Of an event's trial. */
};

struct rule {
    const char *name;
    unsigned topics; /* Any of these, */
    unsigned signs;  /* with all of these. */
    enum pl_answer answer;
    const char *cause; /* {WORD} stands for a fact: see add_fact(). */
    struct pl_remedy remedy;
};

/* A container's capabilities open its default seccomp profile to any user, but only root holds them. */
#define DOCKER_ADD(capability) "docker run --cap-add " capability
#define DOCKER_HOLD(capability) "docker run --user 0 --cap-add " capability
#define POD_ADD(capability) "securityContext: {capabilities: {add: [" capability "]}}"
#define POD_HOLD(capability) "securityContext: {runAsUser: 0, capabilities: {add: [" capability "]}}"
#define SYSCTL(setting) "sudo sysctl kernel." setting
#define ON_HOST(setting) "on the host, " SYSCTL(setting)
#define ON_NODE(setting) "on the node, " SYSCTL(setting)
#define ALLOW(calls) "widen the filter; in a systemd unit, add SystemCallFilter=" calls
#define ALLOW_TRACING \
    { \
        ALLOW("ptrace process_vm_readv"), "allow both in the seccomp profile, as Docker's default one does", \
            "securityContext: {seccompProfile: {type: RuntimeDefault}}" \
    }

/* The first that fits is taken, so an obstacle comes before any that removing it would also remove. */
static const struct rule rules[] = {
    {"launch-only", SIGNAL, ATTACHING, PL_ANSWER_NO, "it has to be loaded as a program starts"},

    {"seccomp", PERF, KILLED | HAD_BEGUN, PL_ANSWER_NO,
     "a seccomp filter kills programs that call ptrace or process_vm_readv, with which this engine fills its gaps",
     ALLOW_TRACING},
    /* Level 3 is a patch of Debian's and Ubuntu's, which asks for CAP_SYS_ADMIN: CAP_PERFMON won't do. */
    {"seccomp-and-paranoid",
     PERF,
     FILTERED | PARANOIA_3,
     PL_ANSWER_NO,
     "a seccomp filter {stops} perf_event_open, and kernel.perf_event_paranoid is {paranoia}",
     {SYSCTL("perf_event_paranoid=2") "; and " ALLOW("perf_event_open"),
      DOCKER_ADD("PERFMON") "; and " ON_HOST("perf_event_paranoid=2"),
      POD_ADD("PERFMON") "; and " ON_NODE("perf_event_paranoid=2")}},
    {"paranoid",
     PERF,
     ACCESS_DENIED | PARANOIA_3,
     PL_ANSWER_NO,
     "kernel.perf_event_paranoid is {paranoia}, which closes perf events to ordinary users",
     {SYSCTL("perf_event_paranoid=2"), ON_HOST("perf_event_paranoid=2"), ON_NODE("perf_event_paranoid=2")}},
    {"seccomp",
     PERF,
     FILTERED,
     PL_ANSWER_NO,
     "a seccomp filter {stops} perf_event_open",
     {ALLOW("perf_event_open"), DOCKER_ADD("PERFMON"), POD_ADD("PERFMON")}},
    {"locked-memory",
     PERF,
     NO_LOCKED_MEMORY,
     PL_ANSWER_NO,
     "too little locked memory is allowed for the kernel's buffers",
     {"raise `ulimit -l`", "docker run --ulimit memlock=-1", POD_HOLD("IPC_LOCK")}},

    {"yama",
     PTRACE | WAITS,
     NOT_PERMITTED | YAMA_3,
     PL_ANSWER_NO,
     "kernel.yama.ptrace_scope is 3, which lets nobody look into another process, and holds until a reboot",
     {"set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot", "the same, on the host", "the same, on the node"}},
    {"yama",
     PTRACE | WAITS,
     NOT_PERMITTED | YAMA_2,
     PL_ANSWER_NO,
     "kernel.yama.ptrace_scope is 2, so looking into another process takes CAP_SYS_PTRACE",
     {"run plateau with sudo", DOCKER_HOLD("SYS_PTRACE"), POD_HOLD("SYS_PTRACE")}},
    {"yama",
     PTRACE | WAITS,
     NOT_PERMITTED | YAMA_1 | ONLY_ATTACHING_FAILS,
     PL_ANSWER_NO,
     "kernel.yama.ptrace_scope is 1, so plateau may only look into programs that it starts",
     {"run plateau with sudo; or " SYSCTL("yama.ptrace_scope=0"), DOCKER_HOLD("SYS_PTRACE"), POD_HOLD("SYS_PTRACE")}},
    {"setcap",
     PTRACE,
     NOT_PERMITTED | SHIELDED | NO_CAP_SYS_PTRACE,
     PL_ANSWER_NO,
     "setcap has given plateau capabilities, and a command that it starts then takes CAP_SYS_PTRACE to trace",
     {"use a copy of plateau without capabilities"}},
    {"traced", PTRACE, NOT_PERMITTED | TRACED, PL_ANSWER_NO,
     "a debugger or tracer is following plateau, and a process can have only one"},
    {"seccomp", PTRACE | WAITS, FILTERED, PL_ANSWER_NO, "a seccomp filter {stops} ptrace or process_vm_readv",
     ALLOW_TRACING},

    {"gvisor",
     PERF | PTRACE | WAITS,
     GVISOR,
     PL_ANSWER_NO,
     "gVisor stands in for the kernel here, and doesn't offer this",
     {NULL, "docker run --runtime runc", "remove runtimeClassName from the pod"}},
    {"kernel",
     PERF,
     NO_SUCH_CALL,
     PL_ANSWER_NO,
     "this kernel has no perf events",
     {"boot a kernel built with CONFIG_PERF_EVENTS", "the same, on the host", "the same, on the node"}},
    {"security-module",
     PERF | PTRACE | WAITS,
     NOT_PERMITTED,
     PL_ANSWER_NO,
     "no setting explains the refusal ({message}), which points to AppArmor or SELinux",
     {"find the denial with `sudo journalctl -g denied`, and allow it in the policy",
      "the same, in the profile that --security-opt names", "the same, in the pod's appArmorProfile or SELinux type"}},
    {"seccomp", TRIED, KILLED, PL_ANSWER_NO, "a seccomp filter kills plateau for a call that this needs"},
    {"other", TRIED, 0, PL_ANSWER_NO, "{message}"},

    {"needs-perf", KERNEL_FRAMES | WHOLE_MACHINE, NO_PERF, PL_ANSWER_NO, "only the perf engine can do this"},
    {"paranoid",
     KERNEL_FRAMES,
     NO_KERNEL_SAMPLES,
     PL_ANSWER_NO,
     "kernel.perf_event_paranoid is {paranoia}, which hides the kernel from ordinary users",
     {"run plateau with sudo; or " SYSCTL("perf_event_paranoid=1"), DOCKER_HOLD("PERFMON --cap-add SYSLOG"),
      POD_HOLD("PERFMON, SYSLOG")}},
    {"kernel-names",
     KERNEL_FRAMES,
     NO_KERNEL_ADDRESSES | KPTR_RESTRICT_2,
     PL_ANSWER_PARTLY,
     "they have no names, because kernel.kptr_restrict is 2",
     {SYSCTL("kptr_restrict=1") ", and run plateau with sudo",
      DOCKER_HOLD("SYSLOG") "; and " ON_HOST("kptr_restrict=1"),
      POD_HOLD("SYSLOG") "; and " ON_NODE("kptr_restrict=1")}},
    {"kernel-names",
     KERNEL_FRAMES,
     NO_KERNEL_ADDRESSES,
     PL_ANSWER_PARTLY,
     "they have no names, because /proc/kallsyms hides its addresses",
     {"run plateau with sudo", DOCKER_HOLD("SYSLOG"), POD_HOLD("SYSLOG")}},

    {"no-cgroups",
     CGROUP,
     NO_CGROUPS,
     PL_ANSWER_NO,
     "no cgroup file system is mounted",
     {"sudo mount -t cgroup2 none /sys/fs/cgroup", "docker run -v /sys/fs/cgroup:/sys/fs/cgroup:ro",
      "mount /sys/fs/cgroup as a hostPath volume"}},
    {"needs-attaching", CGROUP, NO_ATTACHING, PL_ANSWER_NO, "no engine can attach to a running process"},
    {"needs-perf", CGROUP, NO_PERF, PL_ANSWER_PARTLY,
     "without the perf engine, it records only the processes that you may trace"},
    {"privileges",
     CGROUP,
     NO_CPU_EVENTS,
     PL_ANSWER_PARTLY,
     "it records only your own processes, since watching whole CPUs takes CAP_PERFMON",
     {"run plateau with sudo", DOCKER_HOLD("PERFMON --cap-add SYS_PTRACE"), POD_HOLD("PERFMON, SYS_PTRACE")}},
    {"privileges",
     WHOLE_MACHINE,
     NO_CPU_EVENTS,
     PL_ANSWER_NO,
     "watching whole CPUs takes CAP_PERFMON",
     {"run plateau with sudo", DOCKER_HOLD("PERFMON --cap-add SYS_PTRACE --pid host"),
      "hostPID: true, and " POD_HOLD("PERFMON, SYS_PTRACE")}},
    {"pid-namespace",
     WHOLE_MACHINE,
     PID_NAMESPACE,
     PL_ANSWER_PARTLY,
     "only this container's processes can be seen from inside it",
     {"run plateau outside the container", "docker run --pid host", "hostPID: true"}},
    {"privileges",
     CGROUP | WHOLE_MACHINE,
     NO_CAP_SYS_PTRACE,
     PL_ANSWER_PARTLY,
     "other users' processes may lack stacks, since reading them takes CAP_SYS_PTRACE",
     {"run plateau with sudo", DOCKER_HOLD("SYS_PTRACE"), POD_HOLD("SYS_PTRACE")}},

    {"needs-perf", EVENT, NO_PERF, PL_ANSWER_NO, "only the perf engine samples events"},
    {"no-pmu",
     EVENT,
     NO_COUNTER,
     PL_ANSWER_NO,
     "this machine offers no hardware counter (PMU) for these",
     {"in a virtual machine, have the hypervisor pass the PMU on; or use `record --mode instructions`"}},
    {"kernel-only",
     EVENT,
     ACCESS_DENIED,
     PL_ANSWER_NO,
     "they happen in the kernel, and kernel.perf_event_paranoid is {paranoia}, which closes it to ordinary users",
     {"use sudo, or " SYSCTL("perf_event_paranoid=1"), DOCKER_HOLD("PERFMON"), POD_HOLD("PERFMON")}},
    {"unknown", EVENT, 0, PL_ANSWER_NO, "{message}"},
    {"no-valgrind",
     INSTRUCTIONS,
     NO_VALGRIND,
     PL_ANSWER_NO,
     "`record --mode instructions` needs Valgrind, which isn't in PATH",
     {"sudo apt install valgrind, or the like"}},
};

static unsigned sign_if(bool condition, enum sign sign)
{
    return condition ? sign : 0;
}

static bool worked(const struct pl_trial *trial)
{
    return trial->outcome == PL_OUTCOME_WORKED;
}

static enum topic topic_of_engine(const char *name)
{
    return !strcmp(name, "perf")     ? PERF
           : !strcmp(name, "ptrace") ? PTRACE
           : !strcmp(name, "signal") ? SIGNAL
                                     : OTHER_ENGINE;
}

static unsigned signs_of_settings(const struct pl_settings *settings)
{
    bool may_watch_cpus = settings->cap_perfmon || settings->cap_sys_admin || settings->paranoia <= 0;
    long yama_scope = settings->cap_sys_ptrace && settings->yama_scope < 3 ? 0 : settings->yama_scope;
    return sign_if(settings->is_gvisor, GVISOR) | sign_if(settings->is_shielded, SHIELDED) |
           sign_if(settings->is_traced, TRACED) |
           sign_if(settings->paranoia > 2 && !settings->cap_sys_admin, PARANOIA_3) | sign_if(yama_scope == 1, YAMA_1) |
           sign_if(yama_scope == 2, YAMA_2) | sign_if(yama_scope >= 3, YAMA_3) |
           sign_if(!settings->sees_kernel_addresses, NO_KERNEL_ADDRESSES) |
           sign_if(settings->kptr_restrict >= 2, KPTR_RESTRICT_2) | sign_if(!may_watch_cpus, NO_CPU_EVENTS) |
           sign_if(!settings->cap_sys_ptrace, NO_CAP_SYS_PTRACE) | sign_if(!settings->has_cgroups, NO_CGROUPS) |
           sign_if(settings->in_pid_namespace, PID_NAMESPACE);
}

static unsigned signs_of_engines(const struct pl_facts *facts)
{
    bool has_perf = false, attaches = false;
    for (size_t i = 0; i < facts->engine_count; i++) {
        const struct pl_trial *ways = facts->engines[i].ways;
        has_perf |= topic_of_engine(facts->engines[i].name) == PERF && worked(&ways[PL_WAY_LAUNCH]);
        attaches |= worked(&ways[PL_WAY_ATTACH]);
    }
    return sign_if(!has_perf, NO_PERF) | sign_if(!worked(&facts->kernel_samples), NO_KERNEL_SAMPLES) |
           sign_if(!attaches, NO_ATTACHING);
}

static unsigned signs_of_trial(const struct pl_settings *settings, const struct pl_trial ways[], enum pl_way way)
{
    const struct pl_trial *trial = &ways[way];
    bool killed = trial->outcome == PL_OUTCOME_KILLED, attaching = way == PL_WAY_ATTACH;
    bool filtered = killed || (settings->has_seccomp_filter && (trial->number == EPERM || trial->number == ENOSYS));
    return sign_if(attaching, ATTACHING) | sign_if(attaching && worked(&ways[PL_WAY_LAUNCH]), ONLY_ATTACHING_FAILS) |
           sign_if(killed, KILLED) | sign_if(trial->had_begun, HAD_BEGUN) |
           sign_if(trial->number == EPERM || trial->number == EACCES, NOT_PERMITTED) |
           sign_if(trial->number == EACCES, ACCESS_DENIED) | sign_if(trial->number == ENOSYS, NO_SUCH_CALL) |
           sign_if(filtered, FILTERED) | sign_if(strstr(trial->message, "locked memory"), NO_LOCKED_MEMORY);
}

/* One thing to be judged. */
struct question {
    enum topic topic;
    unsigned signs;
    const struct pl_settings *settings;
    const char *message; /* From its trial. */
};

/* `word` starts at a brace. */
static void add_fact(struct pl_buffer *out, const char *word, const struct question *question)
{
    if (!strncmp(word, "{paranoia}", strlen("{paranoia}")))
        pl_buffer_printf(out, "%ld", question->settings->paranoia);
    else if (!strncmp(word, "{stops}", strlen("{stops}")))
        pl_buffer_add_text(out, question->signs & KILLED ? "kills programs that call" : "refuses");
    else if (question->signs & NOT_PERMITTED) /* The engine's own advice is a guess, and the rule knows better. */
        pl_buffer_printf(out, "%.*s", (int)strcspn(question->message, ";"), question->message);
    else
        pl_buffer_add_text(out, question->message);
}

static struct pl_finding finding_of(const struct rule *rule, const struct question *question)
{
    PL_AUTO_BUFFER cause = {0};
    for (const char *at = rule->cause; *at; at++) {
        if (*at == '{') {
            add_fact(&cause, at, question);
            at += strcspn(at, "}");
        } else {
            pl_buffer_add_byte(&cause, (uint8_t)*at);
        }
    }
    struct pl_finding finding = {.answer = rule->answer, .rule = rule->name, .remedy = rule->remedy};
    snprintf(finding.cause, sizeof(finding.cause), "%s", pl_buffer_text(&cause));
    return finding;
}

static struct pl_finding judge(struct question question)
{
    for (size_t i = 0; i < PL_COUNT(rules); i++) {
        if (rules[i].topics & question.topic && !(rules[i].signs & ~question.signs))
            return finding_of(&rules[i], &question);
    }
    return (struct pl_finding){PL_ANSWER_YES};
}

static struct pl_finding judge_trial(const struct pl_settings *settings, enum topic topic, const struct pl_trial ways[],
                                     enum pl_way way)
{
    if (worked(&ways[way]))
        return (struct pl_finding){PL_ANSWER_YES};
    unsigned signs = signs_of_settings(settings) | signs_of_trial(settings, ways, way);
    return judge((struct question){topic, signs, settings, ways[way].message});
}

static struct pl_choice choose_engine(const struct pl_facts *facts, enum pl_way way)
{
    bool deadly = false;
    for (size_t i = 0; i < facts->engine_count; i++) {
        if (worked(&facts->engines[i].ways[way]))
            return (struct pl_choice){facts->engines[i].name, deadly};
        deadly |= facts->engines[i].ways[way].outcome == PL_OUTCOME_KILLED;
    }
    return (struct pl_choice){0};
}

static struct pl_finding judge_event(const struct pl_facts *facts, size_t event)
{
    const struct pl_trial *trial = &facts->events[event];
    unsigned signs = signs_of_engines(facts) & NO_PERF;
    if (worked(trial) && !signs)
        return (struct pl_finding){PL_ANSWER_YES};
    signs |= sign_if(trial->number == EACCES, ACCESS_DENIED) | sign_if(strstr(trial->message, "PMU"), NO_COUNTER);
    return judge((struct question){EVENT, signs, &facts->settings, trial->message});
}

void pl_facts_judge(const struct pl_facts *facts, struct pl_doctor_findings *out)
{
    const struct pl_settings *settings = &facts->settings;
    for (enum pl_way way = 0; way < PL_WAY_COUNT; way++) {
        out->choices[way] = choose_engine(facts, way);
        for (size_t i = 0; i < facts->engine_count; i++) {
            const struct pl_engine_trials *engine = &facts->engines[i];
            out->engines[i][way] = judge_trial(settings, topic_of_engine(engine->name), engine->ways, way);
        }
        out->waits[way] = judge_trial(settings, WAITS, facts->waits, way);
    }
    unsigned signs = signs_of_settings(settings) | signs_of_engines(facts);
    out->kernel_frames = judge((struct question){KERNEL_FRAMES, signs, settings, ""});
    out->cgroup = judge((struct question){CGROUP, signs, settings, ""});
    out->whole_machine = judge((struct question){WHOLE_MACHINE, signs, settings, ""});
    out->instructions =
        judge((struct question){INSTRUCTIONS, sign_if(facts->lacks_valgrind, NO_VALGRIND), settings, ""});
    for (size_t i = 0; i < PL_COUNTABLE_COUNT; i++)
        out->events[i] = judge_event(facts, i);
}
