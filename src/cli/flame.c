#include "analysis/waits.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/files.h"
#include "report/flame_html.h"

#define DEFAULT_PAGE "flame.html"

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    const char *given = pl_arguments_text(arguments, "output"), *path = given ? given : DEFAULT_PAGE;
    if (pl_bytes_ends_with(pl_bytes_text(path), PL_LITERAL(".svg")))
        return pl_error_new(PL_ERR_USAGE, "%s: flame graphs are written as HTML; name the file *.html", path);
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load(arguments, &profile, &metric));
    if (!pl_arguments_text(arguments, "reasons"))
        pl_waits_add_reason_frames(profile);

    const char *title = pl_arguments_text(arguments, "title");
    if (!title && !profile->run.command && arguments->operand_count)
        title = (const char *)pl_text_basename(pl_bytes_text(arguments->operands[0])).data;
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_files_open_result(arguments, path, &output));
    pl_flame_html(pl_output_buffer(output), profile, metric,
                  title ? title : pl_profile_text(profile, profile->run.command));
    PL_TRY(pl_output_publish(output, false));
    if (!given)
        pl_log(&pl_console, PL_LOG_NOTE, "wrote %s; open it in a browser", path);
    return NULL;
}

const struct pl_command pl_command_flame = {
    .name = "flame",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "draw the flame graph, as one HTML file",
    .examples = "  plateau flame\n"
                "  plateau flame stacks.folded -o stacks.html\n",
    .options =
        (const struct pl_option[]){
            {"output", 'o', "FILE", "where to write; - is standard output (default " DEFAULT_PAGE ")"},
            {"title", 0, "TEXT", "the page's heading (default: the recorded command)"},
            PL_OPTIONS_READING,
            {0},
        },
    .run = run,
};
