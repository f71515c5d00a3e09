#include "doctor/report.h"

#include <stdio.h>

#include "base/text.h"
#include "base/vec.h"
#include "codec/json_writer.h"

static const char *const answers[] = {[PL_ANSWER_YES] = "yes", [PL_ANSWER_PARTLY] = "partly", [PL_ANSWER_NO] = "no"};
static const char *const ways[] = {[PL_WAY_LAUNCH] = "launch", [PL_WAY_ATTACH] = "attach"};

/* What falls short. Those with one cause are explained together. */
struct shortfall {
    char label[64];
    const struct pl_finding *finding;
};

struct page {
    struct pl_buffer *out;
    PL_VEC(struct shortfall) shortfalls;
};

static void add_choice(struct pl_buffer *out, struct pl_choice choice)
{
    pl_buffer_printf(out, choice.must_be_named ? "if you add `--engine %s`" : "with the %s engine", choice.engine);
}

static void add_verdict(struct pl_buffer *out, const struct pl_doctor_findings *findings)
{
    struct pl_choice launch = findings->choices[PL_WAY_LAUNCH], attach = findings->choices[PL_WAY_ATTACH];
    if (!launch.engine && !attach.engine) {
        pl_buffer_add_text(out, "plateau can't record here: no engine works.\n");
        return;
    }
    bool alike = launch.engine == attach.engine && launch.must_be_named == attach.must_be_named;
    pl_buffer_printf(out, "plateau can record %s here, ",
                     alike           ? "commands and running processes"
                     : launch.engine ? "commands"
                                     : "running processes");
    add_choice(out, launch.engine ? launch : attach);
    if (!launch.engine || !attach.engine) {
        pl_buffer_add_text(out, launch.engine ? ", but can't attach to running processes" : ", but not commands");
    } else if (!alike) {
        pl_buffer_add_text(out, ", and running processes ");
        add_choice(out, attach);
    }
    pl_buffer_add_text(out, ".\n");
}

static void note_shortfall(struct page *page, const char *label, const char *suffix, const struct pl_finding *finding)
{
    struct shortfall shortfall = {.finding = finding};
    snprintf(shortfall.label, sizeof(shortfall.label), "%s%s", label, suffix);
    if (finding->answer != PL_ANSWER_YES)
        PL_VEC_PUSH(&page->shortfalls, shortfall);
}

static void add_pair(struct page *page, const char *label, const struct pl_finding pair[], const char *remark)
{
    const struct pl_finding *launch = &pair[PL_WAY_LAUNCH], *attach = &pair[PL_WAY_ATTACH];
    pl_buffer_printf(page->out, "  %-18s%-13s%s%s\n", label, answers[launch->answer], answers[attach->answer], remark);
    bool alike = !strcmp(launch->cause, attach->cause);
    note_shortfall(page, label, "", launch);
    if (!alike && !*remark)
        note_shortfall(page, label, " with -p", attach);
}

static void add_engine(struct page *page, const char *name, const struct pl_finding pair[])
{
    /* That is its nature, and no fault of this machine's to be explained. */
    const char *rule = pair[PL_WAY_ATTACH].rule;
    bool is_preloaded = rule && !strcmp(rule, "launch-only");
    PL_AUTO_FREE char *label = pl_sprintf("%s engine", name);
    add_pair(page, label, pair, is_preloaded ? "  (it only starts programs, and only dynamically linked ones)" : "");
}

static void add_single(struct page *page, const char *label, const struct pl_finding *finding)
{
    pl_buffer_printf(page->out, "  %-18s%s\n", label, answers[finding->answer]);
    note_shortfall(page, label, "", finding);
}

static void add_remedy(struct pl_buffer *out, const char *place, const char *change)
{
    if (change)
        pl_buffer_printf(out, "  %-15s%s\n", place, change);
}

static void explain_shortfalls(struct page *page)
{
    struct shortfall *first = page->shortfalls.items;
    for (size_t i = 0; i < page->shortfalls.count; i++) {
        const struct pl_finding *finding = first[i].finding;
        if (!finding)
            continue;
        pl_buffer_printf(page->out, "\n%s", first[i].label);
        for (size_t other = i + 1; other < page->shortfalls.count; other++) {
            if (first[other].finding && !strcmp(first[other].finding->cause, finding->cause)) {
                pl_buffer_printf(page->out, ", %s", first[other].label);
                first[other].finding = NULL;
            }
        }
        pl_buffer_add_text(page->out, ": ");
        pl_text_add_printable(page->out, pl_bytes_of(finding->cause, strlen(finding->cause)));
        pl_buffer_add_text(page->out, ".\n");
        add_remedy(page->out, "On a host:", finding->remedy.host);
        add_remedy(page->out, "In Docker:", finding->remedy.docker);
        add_remedy(page->out, "In Kubernetes:", finding->remedy.kubernetes);
    }
}

void pl_doctor_text(struct pl_buffer *out, const struct pl_facts *facts, const struct pl_doctor_findings *findings)
{
    struct page page = {out};
    add_verdict(out, findings);
    pl_buffer_printf(out, "\n  %-18s%-13s%s\n", "", "-- COMMAND", "-p PID");
    for (size_t i = 0; i < facts->engine_count; i++)
        add_engine(&page, facts->engines[i].name, findings->engines[i]);
    add_pair(&page, "stacks of waits", findings->waits, "");
    pl_buffer_add_byte(out, '\n');
    add_single(&page, "kernel frames", &findings->kernel_frames);
    add_single(&page, "record --cgroup", &findings->cgroup);
    add_single(&page, "record -a", &findings->whole_machine);
    add_single(&page, "exact counts", &findings->instructions);
    pl_buffer_add_text(out, "\n  record --event\n");
    for (size_t i = 0; i < PL_COUNTABLE_COUNT; i++)
        add_single(&page, pl_countables[i].name, &findings->events[i]);
    explain_shortfalls(&page);
    free(page.shortfalls.items);
}

static void write_optional(struct pl_json *json, const char *key, const char *text)
{
    if (text)
        pl_json_text(json, key, text);
    else
        pl_json_null(json, key);
}

static void write_finding(struct pl_json *json, const char *key, const struct pl_finding *finding)
{
    pl_json_open(json, key, '{');
    pl_json_text(json, "works", answers[finding->answer]);
    write_optional(json, "reason", finding->rule);
    write_optional(json, "cause", finding->rule ? finding->cause : NULL);
    pl_json_open(json, "remedy", '{');
    write_optional(json, "host", finding->remedy.host);
    write_optional(json, "docker", finding->remedy.docker);
    write_optional(json, "kubernetes", finding->remedy.kubernetes);
    pl_json_close(json, '}');
    pl_json_close(json, '}');
}

static void write_pair(struct pl_json *json, const char *key, const struct pl_finding pair[])
{
    pl_json_open(json, key, '{');
    for (enum pl_way way = 0; way < PL_WAY_COUNT; way++)
        write_finding(json, ways[way], &pair[way]);
    pl_json_close(json, '}');
}

static void write_settings(struct pl_json *json, const struct pl_settings *settings)
{
    pl_json_open(json, "settings", '{');
    pl_json_int(json, "perf_event_paranoid", settings->paranoia);
    pl_json_int(json, "yama_ptrace_scope", settings->yama_scope);
    pl_json_int(json, "kptr_restrict", settings->kptr_restrict);
    pl_json_bool(json, "cap_perfmon", settings->cap_perfmon);
    pl_json_bool(json, "cap_sys_admin", settings->cap_sys_admin);
    pl_json_bool(json, "cap_sys_ptrace", settings->cap_sys_ptrace);
    pl_json_bool(json, "seccomp_filter", settings->has_seccomp_filter);
    pl_json_bool(json, "gvisor", settings->is_gvisor);
    pl_json_bool(json, "pid_namespace", settings->in_pid_namespace);
    pl_json_close(json, '}');
}

void pl_doctor_json(struct pl_buffer *out, const struct pl_facts *facts, const struct pl_doctor_findings *findings)
{
    struct pl_json json = {out};
    pl_json_open(&json, NULL, '{');
    for (enum pl_way way = 0; way < PL_WAY_COUNT; way++) {
        pl_json_open(&json, ways[way], '{');
        write_optional(&json, "engine", findings->choices[way].engine);
        pl_json_bool(&json, "must_be_named", findings->choices[way].must_be_named);
        pl_json_close(&json, '}');
    }
    pl_json_open(&json, "engines", '{');
    for (size_t i = 0; i < facts->engine_count; i++)
        write_pair(&json, facts->engines[i].name, findings->engines[i]);
    pl_json_close(&json, '}');
    write_pair(&json, "wait_stacks", findings->waits);
    write_finding(&json, "kernel_frames", &findings->kernel_frames);
    write_finding(&json, "cgroup", &findings->cgroup);
    write_finding(&json, "whole_machine", &findings->whole_machine);
    write_finding(&json, "instructions_mode", &findings->instructions);
    pl_json_open(&json, "events", '{');
    for (size_t i = 0; i < PL_COUNTABLE_COUNT; i++)
        write_finding(&json, pl_countables[i].name, &findings->events[i]);
    pl_json_close(&json, '}');
    write_settings(&json, &facts->settings);
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
