#include "analysis/waits.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/picture.h"
#include "cli/result.h"
#include "report/flame_html.h"
#include "report/svg/flame_svg.h"

#define DEFAULT_PAGE "flame.html"

enum {
    FINDINGS = 5
};

static struct pl_error *write_page(const struct pl_arguments *arguments, struct pl_flame_page page,
                                   struct pl_output *output)
{
    const struct pl_metric *chosen = pl_arguments_text(arguments, "metric") ? page.metric : NULL;
    struct pl_verdict verdict = pl_verdict_of(page.profile, chosen, page.metric);
    PL_AUTO(pl_findings) findings = NULL;
    PL_TRY(pl_findings_build(page.profile, page.origins, &verdict, FINDINGS, &findings));
    page.explanation = &(struct pl_explanation){page.profile, page.origins, &verdict, findings, ""};

    PL_AUTO_FREE const char **folders = pl_files_source_folders(arguments);
    PL_AUTO(pl_excerpts) excerpts = NULL;
    if (!pl_arguments_text(arguments, "no-source"))
        page.excerpts = excerpts = pl_excerpts_gather(page.profile, folders);
    pl_flame_html(pl_output_buffer(output), &page);
    if (excerpts)
        pl_excerpts_report(excerpts, &pl_console);
    return NULL;
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    const char *given = pl_arguments_text(arguments, "output"), *path = given ? given : DEFAULT_PAGE;
    PL_TRY(pl_picture_check(arguments, path));
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load(arguments, &profile, &metric));
    if (!pl_arguments_text(arguments, "reasons"))
        pl_waits_add_reason_frames(profile);
    PL_AUTO(pl_origins) origins = NULL;
    PL_TRY(pl_origins_find(profile, pl_arguments_text(arguments, "own"), &origins));

    const char *title = pl_arguments_text(arguments, "title");
    if (!title && !profile->run.command && arguments->operand_count)
        title = (const char *)pl_text_basename(pl_bytes_text(arguments->operands[0])).data;
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_result_open(arguments, path, &output));
    title = title ? title : pl_profile_text(profile, profile->run.command);
    if (pl_picture_is_svg(path))
        pl_flame_svg(pl_output_buffer(output), profile, metric, origins, title);
    else
        PL_TRY(write_page(arguments, (struct pl_flame_page){title, profile, metric, origins}, output));
    PL_TRY(pl_output_publish(output, false));
    if (!given && !pl_arguments_text(arguments, "open"))
        pl_log(&pl_console, PL_LOG_NOTE, "wrote %s; open it in a browser", path);
    return pl_picture_show(arguments, path);
}

const struct pl_command pl_command_flame = {
    .name = "flame",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "draw the flame graph, as one HTML or SVG file",
    .examples = "  plateau flame --open\n"
                "  plateau flame stacks.folded -o stacks.svg\n",
    .options =
        (const struct pl_option[]){
            {"output", 'o', "FILE",
             "a page, or a picture if it ends in .svg; - is standard output (default " DEFAULT_PAGE ")"},
            {"title", 0, "TEXT", "the page's heading (default: the recorded command)"},
            PL_OPTION_OPEN,
            {"no-source", 0, NULL, "leave the source lines of hot functions out of the page"},
            {"source-path", 0, "DIR[:DIR]", "look here for source files, and let the page hold any that are here"},
            PL_OPTION_OWN,
            PL_OPTIONS_READING,
            {0},
        },
    .run = run,
};
