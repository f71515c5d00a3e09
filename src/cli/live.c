#include "tui/live.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/record.h"
#include "cli/view.h"

static struct pl_error *load(const void *arguments, const char *path, struct pl_profile **out,
                             const struct pl_metric **metric)
{
    return pl_files_load_quietly(arguments, path, out, metric);
}

/* The command's output may be sent elsewhere, and the view still be seen. */
static int find_terminal(void)
{
    return isatty(STDOUT_FILENO) ? STDOUT_FILENO : isatty(STDERR_FILENO) ? STDERR_FILENO : -1;
}

static struct pl_error *check(const struct pl_arguments *arguments, const char *path)
{
    PL_TRY(pl_files_check_filters(arguments));
    struct stat file;
    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout") || (!stat(path, &file) && !S_ISREG(file.st_mode)))
        return pl_error_new(PL_ERR_USAGE, "the view reads the recording back, so -o needs a regular file");
    if (find_terminal() < 0)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "live needs a terminal, and neither standard output nor standard error is one; use "
                            "`plateau record`, or `ssh -t`");
    return NULL;
}

/* Sets `*is_recorder` in a second process, which is to record. */
static struct pl_error *watch(const struct pl_arguments *arguments, bool *is_recorder, int *status)
{
    const char *output = pl_arguments_text(arguments, "output"), *path = output ? output : PL_DEFAULT_PROFILE;
    PL_TRY(check(arguments, path));
    __attribute__((cleanup(pl_view_fini))) struct pl_view view;
    PL_TRY(pl_view_init(&view, arguments, find_terminal()));
    struct pl_keeper keeper;
    PL_TRY(pl_keeper_start(&keeper, &view.terminal, is_recorder));
    if (*is_recorder)
        return NULL;
    struct pl_error *err = pl_live_run(&(struct pl_live){&view.terminal, view.screen, view.viewer, &keeper,
                                                         arguments->operand_count > 0, path, load, arguments});
    pl_keeper_finish(&keeper);
    int ending = keeper.news.wait_status;
    *status = WIFSIGNALED(ending) ? PL_EXIT_SIGNAL + WTERMSIG(ending) : WEXITSTATUS(ending);
    return err;
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    bool is_recorder = false;
    struct pl_error *err = watch(arguments, &is_recorder, status);
    if (err && err->code != PL_ERR_USAGE && arguments->operand_count)
        *status = PL_EXIT_OWN_FAILURE;
    return is_recorder ? pl_record_run(arguments, pl_keeper_announce, status) : err;
}

static const struct pl_option options[] = {PL_OPTIONS_RECORDING, PL_OPTIONS_VIEWING, {0}};
_Static_assert(PL_COUNT(options) <= PL_OPTION_LIMIT, "raise PL_OPTION_LIMIT");

const struct pl_command pl_command_live = {
    .name = "live",
    .usage = "[OPTIONS] (-- COMMAND... | -p PID | --cgroup DIR | -a)",
    .summary = "record, and watch the profile grow in the terminal",
    .examples = "  plateau live -- ./app input.txt    o shows the command's output, and Ctrl-C interrupts it\n"
                "  plateau live -p 1234               q ends the recording\n",
    .options = options,
    .takes_command = true,
    .run = run,
};
