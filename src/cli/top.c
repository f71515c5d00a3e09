#include "report/top.h"

#include <unistd.h>

#include "cli/console.h"
#include "cli/files.h"
#include "cli/result.h"

enum {
    DEFAULT_ROWS = 20
};

/* In the order of their enumerations. */
static const char *const orders[] = {"self", "total", NULL};
static const char *const subjects[] = {"function", "line", "file", "module", "thread", "process", NULL};

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    int64_t rows = DEFAULT_ROWS;
    size_t order = PL_SORT_SELF, by = PL_BY_FUNCTION;
    PL_TRY(pl_arguments_integer(arguments, "rows", 0, INT32_MAX, &rows));
    PL_TRY(pl_arguments_choice(arguments, "sort", &order));
    PL_TRY(pl_arguments_choice(arguments, "by", &by));

    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load_as_recorded(arguments, &profile, &metric));
    PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, metric, by, order);
    struct pl_top_style style = {(size_t)rows, pl_console_width(STDOUT_FILENO), pl_console_has_colour(STDOUT_FILENO)};
    PL_AUTO_BUFFER text = {0};
    (pl_arguments_text(arguments, "json") ? pl_top_json : pl_top_text)(&text, profile, ranking, &style);
    return pl_result_print(&text);
}

const struct pl_command pl_command_top = {
    .name = "top",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "the functions that cost the most",
    .examples = "  plateau top                 self is time in the function itself; total adds what it calls\n"
                "  plateau top --sort total    find which of your functions the time is under\n"
                "  plateau top --by line -n 5\n",
    .options =
        (const struct pl_option[]){
            {"rows", 'n', "N", "how many rows to show; 0 is all (default 20)"},
            {"sort", 0, "ORDER", "self (default) or total", orders},
            {"by", 0, "SUBJECT", "function (default), line, file, module, thread or process", subjects},
            PL_OPTIONS_READING,
            PL_OPTION_JSON,
            {0},
        },
    .run = run,
};
