#include <unistd.h>

#include "cli/files.h"
#include "cli/result.h"
#include "doctor/report.h"
#include "doctor/settings.h"
#include "doctor/subject.h"
#include "doctor/trials.h"

/* With this operand plateau is the command that the engines are tried on: no other program is sure to be there, and to
 * be dynamically linked. */
#define SUBJECT_WORD "be-the-subject"

static struct pl_error *gather(struct pl_facts *facts)
{
    PL_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    char *const plateau[] = {self, "doctor", SUBJECT_WORD, NULL};
    /* Nothing can be preloaded into a plateau that setcap has given capabilities. */
    char *const shell[] = {"/bin/sh", "-c", "n=40000; while [ $((n -= 1)) -gt 0 ]; do kill -0 $$; done", NULL};
    facts->settings = pl_settings_read();
    return pl_trials_run(self && !facts->settings.is_shielded ? plateau : shell, facts);
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    if (arguments->operand_count == 1 && !strcmp(arguments->operands[0], SUBJECT_WORD)) {
        pl_subject_work();
        _exit(PL_EXIT_DONE); /* A sanitizer's exit handlers fail under a tracer. */
    }
    if (arguments->operand_count)
        return pl_error_new(PL_ERR_USAGE, "doctor takes no operand, but got \"%s\"", arguments->operands[0]);

    struct pl_facts facts = {0};
    struct pl_doctor_findings findings;
    PL_TRY(gather(&facts));
    pl_facts_judge(&facts, &findings);
    PL_AUTO_BUFFER text = {0};
    (pl_arguments_text(arguments, "json") ? pl_doctor_json : pl_doctor_text)(&text, &facts, &findings);
    *status = findings.choices[PL_WAY_LAUNCH].engine ? PL_EXIT_DONE : PL_EXIT_FAILED;
    return pl_result_print(&text);
}

const struct pl_command pl_command_doctor = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "what works on this machine, and how to get the rest",
    .examples = "  plateau doctor\n"
                "  kubectl exec my-pod -- plateau doctor\n",
    .options = (const struct pl_option[]){PL_OPTION_JSON, {0}},
    .run = run,
};
