#include "report/waits.h"

#include "cli/files.h"
#include "cli/result.h"

enum {
    DEFAULT_ROWS = 10
};

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    int64_t rows = DEFAULT_ROWS;
    PL_TRY(pl_arguments_integer(arguments, "rows", 0, INT32_MAX, &rows));
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load(arguments, &profile, &metric));
    if (!pl_profile_has_waits(profile))
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "the profile holds no waiting time; `plateau record` takes it by default");
    if (metric != pl_profile_find_metric(profile, PL_METRIC_IDLE))
        metric = pl_profile_find_metric(profile, PL_METRIC_WAIT);

    PL_AUTO(pl_origins) origins = NULL;
    PL_TRY(pl_origins_find(profile, pl_arguments_text(arguments, "own"), &origins));
    PL_AUTO(pl_waits) waits = pl_waits_build(profile, origins, metric);
    PL_AUTO_BUFFER text = {0};
    (pl_arguments_text(arguments, "json") ? pl_waits_json : pl_waits_text)(&text, profile, waits, (size_t)rows);
    return pl_result_print(&text);
}

const struct pl_command pl_command_waits = {
    .name = "waits",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "what threads waited for, and who held their locks",
    .examples = "  plateau waits\n"
                "  plateau waits --metric idle    where idle threads are parked\n",
    .options =
        (const struct pl_option[]){
            {"rows", 'n', "N", "how many rows to show; 0 is all (default 10)"},
            PL_OPTION_OWN,
            PL_OPTIONS_READING,
            PL_OPTION_JSON,
            {0},
        },
    .run = run,
};
