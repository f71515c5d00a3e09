#include "cli/diff.h"

#include <math.h>
#include <unistd.h>

#include "analysis/estimate.h"
#include "analysis/waits.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/result.h"
#include "report/diff_html.h"
#include "report/svg/flame_svg.h"

enum {
    DEFAULT_ROWS = 20
};

const char *const pl_diff_bases[] = {[PL_BASIS_ABSOLUTE] = "absolute", [PL_BASIS_SHARE] = "share", "auto", NULL};

struct inputs {
    PL_VEC(const char *) paths[PL_SIDES];
    PL_VEC(struct pl_profile *) profiles;
    struct pl_diff_runs runs;
    bool has_reasons; /* As frames. */
};

static void inputs_fini(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->profiles.count; i++)
        pl_profile_free(inputs->profiles.items[i]);
    free(inputs->profiles.items);
    free(inputs->runs.items);
    for (size_t side = 0; side < PL_SIDES; side++)
        free(inputs->paths[side].items);
}

static struct pl_error *sort_paths(const struct pl_arguments *arguments, struct inputs *inputs)
{
    bool has_sides = pl_arguments_text(arguments, "base") || pl_arguments_text(arguments, "new");
    if (!has_sides && arguments->operand_count != PL_SIDES)
        return pl_error_new(PL_ERR_USAGE, "give two profiles, BASE and NEW, or several with --base and --new");
    for (size_t side = 0; !has_sides && side < PL_SIDES; side++)
        PL_VEC_PUSH(&inputs->paths[side], arguments->operands[side]);
    for (size_t i = 0; has_sides && i < arguments->words.count; i++) {
        const struct pl_word *word = &arguments->words.items[i];
        const char *option = word->option ? word->option->name : "";
        if (!strcmp(option, "base"))
            PL_VEC_PUSH(&inputs->paths[PL_SIDE_BASE], word->text);
        else if (!strcmp(option, "new"))
            PL_VEC_PUSH(&inputs->paths[PL_SIDE_NEW], word->text);
        else if (word->is_operand)
            return pl_error_new(PL_ERR_USAGE, "%s is on neither side; put it straight after --base or --new",
                                word->text);
    }
    if (!inputs->paths[PL_SIDE_BASE].count || !inputs->paths[PL_SIDE_NEW].count)
        return pl_error_new(PL_ERR_USAGE, "give both --base and --new");
    return NULL;
}

static struct pl_error *load_runs(const struct pl_arguments *arguments, struct inputs *inputs)
{
    struct pl_diff_runs *runs = &inputs->runs;
    for (size_t side = 0; side < PL_SIDES; side++)
        runs->counts[side] = inputs->paths[side].count;
    runs->items = pl_alloc(pl_diff_runs_count(runs), sizeof(*runs->items));
    for (size_t side = 0; side < PL_SIDES; side++) {
        for (size_t i = 0; i < runs->counts[side]; i++) {
            struct pl_profile *profile;
            const struct pl_metric *metric;
            PL_TRY(pl_files_load_to_compare(arguments, inputs->paths[side].items[i], &profile, &metric));
            runs->items[PL_VEC_PUSH(&inputs->profiles, profile)] = (struct pl_diff_run){profile, metric};
        }
    }
    return pl_diff_runs_agree(runs, pl_arguments_text(arguments, "metric"));
}

/* Leaves `*limit` alone if there is none. */
static struct pl_error *read_limit(const struct pl_arguments *arguments, double *limit)
{
    const char *text = pl_arguments_text(arguments, "fail-above");
    if (!text)
        return NULL;
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        return pl_error_new(PL_ERR_USAGE, "--fail-above takes a percentage such as 5 or 2.5, not \"%s\"", text);
    *limit = percent / 100;
    return NULL;
}

struct pl_error *pl_diff_request_read(const struct pl_arguments *arguments, struct pl_diff_request *out)
{
    const size_t automatic = PL_COUNT(pl_diff_bases) - 2;
    bool json = pl_arguments_text(arguments, "json");
    if (json && pl_arguments_text(arguments, "markdown"))
        return pl_error_new(PL_ERR_USAGE, "give only one of --json and --markdown");
    PL_TRY(pl_picture_check(arguments, pl_arguments_text(arguments, "output")));
    int64_t rows = json ? 0 : DEFAULT_ROWS;
    size_t basis = automatic;
    PL_TRY(pl_arguments_integer(arguments, "rows", 0, INT32_MAX, &rows));
    PL_TRY(pl_arguments_choice(arguments, "basis", &basis));
    struct pl_diff_style style = {(size_t)rows, pl_console_width(STDOUT_FILENO), pl_console_has_colour(STDOUT_FILENO),
                                  .basis_was_chosen = basis != automatic};
    *out = (struct pl_diff_request){arguments, style, basis == automatic ? PL_BASIS_SHARE : basis, -1};
    return read_limit(arguments, &out->limit);
}

static struct pl_error *draw(const struct pl_diff_request *request, const char *path, const struct pl_diff *diff)
{
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_result_open(request->arguments, path, &output));
    (pl_picture_is_svg(path) ? pl_diff_svg : pl_diff_html)(pl_output_buffer(output), diff,
                                                           request->style.basis_was_chosen,
                                                           pl_arguments_text(request->arguments, "title"));
    PL_TRY(pl_output_publish(output, false));
    return pl_picture_show(request->arguments, path);
}

struct pl_error *pl_diff_request_answer(const struct pl_diff_request *request, const struct pl_diff_runs *runs,
                                        void (*prepare_picture)(void *context), void *context, int *status)
{
    const struct pl_arguments *arguments = request->arguments;
    enum pl_basis basis = request->style.basis_was_chosen ? request->basis : pl_diff_runs_basis(runs);
    if (basis == PL_BASIS_ABSOLUTE && pl_diff_runs_differ_in_rate(runs))
        return pl_error_new(PL_ERR_USAGE, "counts of samples taken at different rates don't compare; use --metric cpu, "
                                          "or --basis share");
    PL_AUTO(pl_diff) diff = pl_diff_build(runs, basis);
    if (request->limit >= 0)
        pl_diff_apply_gate(diff, request->limit);
    bool json = pl_arguments_text(arguments, "json"), markdown = pl_arguments_text(arguments, "markdown");
    PL_AUTO_BUFFER text = {0};
    (json ? pl_diff_json : markdown ? pl_diff_markdown : pl_diff_text)(&text, diff, &request->style);
    const char *path = pl_arguments_text(arguments, "output");
    if (!path || strcmp(path, "-") != 0)
        PL_TRY(pl_result_print(&text));
    if (path) {
        prepare_picture(context);
        PL_TRY(draw(request, path, diff));
    }
    if (diff->gate == PL_GATE_TRIPPED)
        *status = PL_EXIT_REGRESSED;
    return NULL;
}

static void prepare_files(void *self)
{
    struct inputs *inputs = self;
    for (size_t i = 0; i < inputs->profiles.count; i++) {
        pl_estimate_stacks(inputs->profiles.items[i]);
        if (!inputs->has_reasons)
            pl_waits_add_reason_frames(inputs->profiles.items[i]);
    }
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    struct pl_diff_request request;
    PL_TRY(pl_diff_request_read(arguments, &request));
    __attribute__((cleanup(inputs_fini))) struct inputs inputs = {.has_reasons =
                                                                      pl_arguments_text(arguments, "reasons")};
    PL_TRY(sort_paths(arguments, &inputs));
    PL_TRY(load_runs(arguments, &inputs));
    return pl_diff_request_answer(&request, &inputs.runs, prepare_files, &inputs, status);
}

const struct pl_command pl_command_diff = {
    .name = "diff",
    .usage = "[OPTIONS] (BASE NEW | --base FILE... --new FILE...)",
    .summary = "what changed between two versions, and whether it is real",
    .examples = "  plateau diff profile.plateau.old profile.plateau    the last two recordings\n"
                "  plateau diff old.plateau new.plateau -o diff.html\n"
                "  plateau record --repeat 5 -o base.plateau -- ./old-app\n"
                "  plateau record --repeat 5 -o new.plateau -- ./new-app\n"
                "  plateau diff --base base.*.plateau --new new.*.plateau --fail-above 5\n",
    .options =
        (const struct pl_option[]){
            {"base", 0, PL_ARGUMENT_FILES, "runs from before the change, one in each file"},
            {"new", 0, PL_ARGUMENT_FILES, "runs from after it"},
            {"basis", 0, "BASIS", "absolute, share, or auto (default): absolute for whole runs of a command",
             pl_diff_bases},
            PL_OPTIONS_DIFF,
            {"output", 'o', "FILE", "also draw the differential flame graph: a page, or a picture if it ends in .svg"},
            PL_OPTION_OPEN,
            PL_OPTIONS_READING,
            PL_OPTION_JSON,
            {0},
        },
    .run = run,
};
