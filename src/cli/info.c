#include "report/info.h"
#include "cli/files.h"
#include "cli/result.h"

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load_as_recorded(arguments, &profile, &metric));
    PL_AUTO_BUFFER text = {0};
    (pl_arguments_text(arguments, "json") ? pl_info_json : pl_info_text)(&text, profile);
    return pl_result_print(&text);
}

const struct pl_command pl_command_info = {
    .name = "info",
    .usage = "[FILE...]",
    .summary = "what a profile holds, and what it lost",
    .examples = "  plateau info\n"
                "  plateau info --json server.plateau\n",
    .options = (const struct pl_option[]){PL_OPTIONS_READING, PL_OPTION_JSON, {0}},
    .run = run,
};
