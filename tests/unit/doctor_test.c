/* The doctor's rules, on machines that are only described. */
#include <errno.h>
#include <string.h>

#include "doctor/report.h"
#include "unit.h"

enum {
    PERF,
    PTRACE,
    SIGNAL
};

#define assert_mentions(text, part) \
    do { \
        if (!(text) || !strstr(text, part)) \
            fail_msg("\"%s\" lacks \"%s\"", (text) ? (text) : "(nothing)", part); \
    } while (0)

static struct pl_trial refused(int number)
{
    return (struct pl_trial){PL_OUTCOME_FAILED, number, "call: refused; a guess at the remedy"};
}

static void set_both(struct pl_trial ways[], struct pl_trial trial)
{
    ways[PL_WAY_LAUNCH] = ways[PL_WAY_ATTACH] = trial;
}

/* An ordinary user, under a kernel as upstream ships it. */
static struct pl_facts ordinary_user(void)
{
    return (struct pl_facts){
        .settings = {.paranoia = 2, .has_cgroups = true},
        .engines = {{"perf"}, {"ptrace"}, {"signal", {[PL_WAY_ATTACH] = refused(0)}}},
        .engine_count = 3,
        .kernel_samples = refused(EACCES),
    };
}

static struct pl_facts root(void)
{
    struct pl_facts facts = ordinary_user();
    facts.settings.cap_perfmon = facts.settings.cap_sys_admin = facts.settings.cap_sys_ptrace = true;
    facts.settings.sees_kernel_addresses = true;
    facts.kernel_samples = (struct pl_trial){PL_OUTCOME_WORKED};
    return facts;
}

static struct pl_facts default_container(void)
{
    struct pl_facts facts = ordinary_user();
    facts.settings.has_seccomp_filter = facts.settings.in_pid_namespace = true;
    set_both(facts.engines[PERF].ways, refused(EPERM));
    return facts;
}

static struct pl_doctor_findings judge(const struct pl_facts *facts)
{
    struct pl_doctor_findings findings;
    pl_facts_judge(facts, &findings);
    return findings;
}

static void assert_verdict(const struct pl_facts *facts, const char *verdict)
{
    struct pl_doctor_findings findings = judge(facts);
    PL_AUTO_BUFFER text = {0};
    pl_doctor_text(&text, facts, &findings);
    char *rest = pl_buffer_text(&text);
    assert_string_equal(strsep(&rest, "\n"), verdict);
}

TEST(root_has_everything_and_gets_no_advice)
{
    struct pl_facts facts = root();
    struct pl_doctor_findings findings = judge(&facts);
    assert_verdict(&facts, "plateau can record commands and running processes here, with the perf engine.");
    assert_string_equal(findings.engines[SIGNAL][PL_WAY_ATTACH].rule, "launch-only");
    PL_AUTO_BUFFER text = {0};
    pl_doctor_text(&text, &facts, &findings);
    assert_null(strchr(pl_buffer_text(&text), ':'));
}

TEST(an_ordinary_user_lacks_the_kernel_and_other_users)
{
    struct pl_facts facts = ordinary_user();
    struct pl_doctor_findings findings = judge(&facts);
    assert_mentions(findings.kernel_frames.remedy.host, "perf_event_paranoid=1");
    assert_int_equal(findings.cgroup.answer, PL_ANSWER_PARTLY);
    assert_int_equal(findings.whole_machine.answer, PL_ANSWER_NO);

    facts.settings.paranoia = 0;
    assert_mentions(judge(&facts).whole_machine.cause, "CAP_SYS_PTRACE");
}

TEST(paranoia_3_yields_only_to_the_setting_or_cap_sys_admin)
{
    struct pl_facts facts = ordinary_user();
    facts.settings.paranoia = 4;
    facts.settings.cap_perfmon = true;
    set_both(facts.engines[PERF].ways, refused(EACCES));
    struct pl_doctor_findings findings = judge(&facts);
    assert_mentions(findings.engines[PERF][PL_WAY_LAUNCH].cause, "perf_event_paranoid is 4");
    assert_mentions(findings.engines[PERF][PL_WAY_LAUNCH].remedy.docker, "perf_event_paranoid=2");
    assert_string_equal(findings.whole_machine.rule, "needs-perf");
    assert_string_equal(findings.choices[PL_WAY_ATTACH].engine, "ptrace");

    facts.settings.cap_sys_admin = true;
    findings = judge(&facts);
    assert_string_equal(findings.engines[PERF][PL_WAY_LAUNCH].rule, "security-module");
    assert_mentions(findings.engines[PERF][PL_WAY_LAUNCH].cause, "(call: refused)");
}

TEST(a_container_is_told_of_every_obstacle_to_perf)
{
    struct pl_facts facts = default_container();
    assert_string_equal(judge(&facts).engines[PERF][PL_WAY_LAUNCH].remedy.docker, "docker run --cap-add PERFMON");

    facts.settings.paranoia = 3;
    struct pl_remedy remedy = judge(&facts).engines[PERF][PL_WAY_LAUNCH].remedy;
    assert_mentions(remedy.kubernetes, "PERFMON");
    assert_mentions(remedy.kubernetes, "perf_event_paranoid=2");
}

TEST(yama_1_stops_only_attaching_and_the_filter_is_not_blamed)
{
    struct pl_facts facts = default_container();
    facts.settings.yama_scope = 1;
    facts.engines[PTRACE].ways[PL_WAY_ATTACH] = facts.waits[PL_WAY_ATTACH] = refused(EPERM);
    struct pl_doctor_findings findings = judge(&facts);
    assert_verdict(&facts,
                   "plateau can record commands here, with the ptrace engine, but can't attach to running processes.");
    assert_mentions(findings.engines[PTRACE][PL_WAY_ATTACH].cause, "ptrace_scope is 1");
    assert_mentions(findings.waits[PL_WAY_ATTACH].remedy.docker, "SYS_PTRACE");
    assert_string_equal(findings.cgroup.rule, "needs-attaching");

    facts.engines[PTRACE].ways[PL_WAY_LAUNCH] = refused(EPERM);
    assert_string_equal(judge(&facts).engines[PTRACE][PL_WAY_ATTACH].rule, "seccomp");
}

TEST(a_capability_overcomes_yama_2_but_not_3)
{
    struct pl_facts facts = default_container();
    facts.settings.yama_scope = 2;
    set_both(facts.engines[PTRACE].ways, refused(EPERM));
    assert_mentions(judge(&facts).engines[PTRACE][PL_WAY_LAUNCH].remedy.kubernetes, "SYS_PTRACE");
    assert_string_equal(judge(&facts).choices[PL_WAY_LAUNCH].engine, "signal");

    facts.settings.cap_sys_ptrace = true;
    assert_string_equal(judge(&facts).engines[PTRACE][PL_WAY_LAUNCH].rule, "seccomp");
    facts.settings.yama_scope = 3;
    assert_mentions(judge(&facts).engines[PTRACE][PL_WAY_LAUNCH].remedy.host, "reboot");
}

TEST(ptrace_can_fail_for_how_plateau_itself_is_run)
{
    struct pl_facts facts = ordinary_user();
    facts.engines[PTRACE].ways[PL_WAY_LAUNCH] = refused(EPERM);
    facts.settings.is_traced = true;
    assert_string_equal(judge(&facts).engines[PTRACE][PL_WAY_LAUNCH].rule, "traced");
    facts.settings.is_shielded = true;
    assert_string_equal(judge(&facts).engines[PTRACE][PL_WAY_LAUNCH].rule, "setcap");
}

TEST(gvisor_is_told_from_a_kernel_without_perf_events)
{
    struct pl_facts facts = ordinary_user();
    set_both(facts.engines[PERF].ways, refused(ENOSYS));
    assert_string_equal(judge(&facts).engines[PERF][PL_WAY_LAUNCH].rule, "kernel");

    facts.settings.is_gvisor = true;
    set_both(facts.engines[PERF].ways, refused(ENODEV));
    set_both(facts.waits, refused(ENOENT));
    struct pl_doctor_findings findings = judge(&facts);
    assert_mentions(findings.engines[PERF][PL_WAY_LAUNCH].remedy.kubernetes, "runtimeClassName");
    assert_string_equal(findings.waits[PL_WAY_LAUNCH].rule, "gvisor");
}

TEST(a_deadly_filter_means_that_the_engine_must_be_named)
{
    struct pl_facts facts = default_container();
    set_both(facts.engines[PERF].ways, (struct pl_trial){PL_OUTCOME_KILLED});
    assert_verdict(&facts, "plateau can record commands and running processes here, if you add `--engine ptrace`.");
    assert_mentions(judge(&facts).engines[PERF][PL_WAY_LAUNCH].cause, "kills programs that call perf_event_open");

    facts.engines[PERF].ways[PL_WAY_LAUNCH].had_begun = true;
    assert_mentions(judge(&facts).engines[PERF][PL_WAY_LAUNCH].cause, "kills programs that call ptrace");
}

TEST(a_privileged_container_may_still_lack_names_and_the_host)
{
    struct pl_facts facts = root();
    facts.settings.in_pid_namespace = true;
    facts.settings.sees_kernel_addresses = facts.settings.has_cgroups = false;
    struct pl_doctor_findings findings = judge(&facts);
    assert_int_equal(findings.kernel_frames.answer, PL_ANSWER_PARTLY);
    assert_mentions(findings.kernel_frames.remedy.docker, "SYSLOG");
    assert_string_equal(findings.whole_machine.remedy.kubernetes, "hostPID: true");
    assert_string_equal(findings.cgroup.rule, "no-cgroups");

    facts.settings.kptr_restrict = 2;
    assert_mentions(judge(&facts).kernel_frames.remedy.host, "kptr_restrict=1");
}

TEST(a_failure_that_no_rule_knows_keeps_its_own_words)
{
    struct pl_facts facts = default_container();
    set_both(facts.engines[PTRACE].ways, refused(EPERM));
    facts.engines[SIGNAL].ways[PL_WAY_LAUNCH] = refused(ENOENT);
    assert_verdict(&facts, "plateau can't record here: no engine works.");
    assert_string_equal(judge(&facts).engines[SIGNAL][PL_WAY_LAUNCH].cause, "call: refused; a guess at the remedy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(root_has_everything_and_gets_no_advice),
        cmocka_unit_test(an_ordinary_user_lacks_the_kernel_and_other_users),
        cmocka_unit_test(paranoia_3_yields_only_to_the_setting_or_cap_sys_admin),
        cmocka_unit_test(a_container_is_told_of_every_obstacle_to_perf),
        cmocka_unit_test(yama_1_stops_only_attaching_and_the_filter_is_not_blamed),
        cmocka_unit_test(a_capability_overcomes_yama_2_but_not_3),
        cmocka_unit_test(ptrace_can_fail_for_how_plateau_itself_is_run),
        cmocka_unit_test(gvisor_is_told_from_a_kernel_without_perf_events),
        cmocka_unit_test(a_deadly_filter_means_that_the_engine_must_be_named),
        cmocka_unit_test(a_privileged_container_may_still_lack_names_and_the_host),
        cmocka_unit_test(a_failure_that_no_rule_knows_keeps_its_own_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
