#include "cli/explain.h"

#include "base/text.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/result.h"
#include "report/explain.h"

enum {
    DEFAULT_FINDINGS = 5
};

typedef void explanation_writer(struct pl_buffer *out, const struct pl_explanation *explanation);

static struct pl_error *explain(const struct pl_arguments *arguments, size_t most, explanation_writer *write,
                                struct pl_buffer *out)
{
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load(arguments, &profile, &metric));
    PL_AUTO(pl_origins) origins = NULL;
    PL_TRY(pl_origins_find(profile, pl_arguments_text(arguments, "own"), &origins));
    struct pl_verdict verdict = pl_verdict_of(profile, pl_arguments_text(arguments, "metric") ? metric : NULL, metric);
    PL_AUTO(pl_findings) findings = NULL;
    PL_TRY(pl_findings_build(profile, origins, &verdict, most, &findings));

    PL_AUTO_BUFFER files = {0};
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (arguments->operand_count == 1 && !strcmp(arguments->operands[i], PL_DEFAULT_PROFILE))
            break;
        pl_buffer_add_byte(&files, ' ');
        pl_text_add_shell_word(&files, pl_bytes_text(arguments->operands[i]));
    }
    write(out, &(struct pl_explanation){profile, origins, &verdict, findings, pl_buffer_text(&files)});
    return NULL;
}

struct pl_error *pl_explain_briefly(const char *path)
{
    struct pl_arguments arguments = {&pl_command_explain, .operands = (char *[]){(char *)path, NULL},
                                     .operand_count = 1};
    PL_AUTO_BUFFER text = {0};
    PL_TRY(explain(&arguments, 1, pl_explain_brief, &text));
    for (char *rest = (char *)pl_buffer_text(&text), *line; (line = strsep(&rest, "\n")) && *line;)
        pl_log(&pl_console, PL_LOG_NOTE, "%s", line);
    return NULL;
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    int64_t most = DEFAULT_FINDINGS;
    PL_TRY(pl_arguments_integer(arguments, "findings", 0, INT32_MAX, &most));
    PL_AUTO_BUFFER text = {0};
    PL_TRY(explain(arguments, (size_t)most, pl_arguments_text(arguments, "json") ? pl_explain_json : pl_explain_text,
                   &text));
    return pl_result_print(&text);
}

const struct pl_command pl_command_explain = {
    .name = "explain",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "why it is slow, and which of your lines is to blame",
    .examples = "  plateau explain\n"
                "  plateau explain --own 'libfoo|src/'    say which code is yours\n",
    .options =
        (const struct pl_option[]){
            {"findings", 'n', "N", "how many findings to show at most; 0 shows small ones too (default 5)"},
            PL_OPTION_OWN,
            PL_OPTION_JSON,
            PL_OPTIONS_READING,
            {0},
        },
    .run = run,
};
