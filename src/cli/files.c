#include "cli/files.h"

#include <errno.h>
#include <sys/stat.h>

#include "analysis/idle.h"
#include "analysis/summary.h"
#include "analysis/waits.h"
#include "cli/console.h"
#include "format/format.h"

static size_t count_inputs(const struct pl_arguments *arguments)
{
    return PL_MAX(arguments->operand_count, (size_t)1);
}

static const char *input_at(const struct pl_arguments *arguments, size_t index)
{
    return arguments->operand_count ? arguments->operands[index] : PL_DEFAULT_PROFILE;
}

struct pl_error *pl_files_read(const struct pl_arguments *arguments, struct pl_profile **out)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    for (size_t i = 0; i < count_inputs(arguments); i++) {
        PL_AUTO(pl_input) input = NULL;
        struct pl_error *err = pl_input_open(input_at(arguments, i), &input);
        if (err && err->number == ENOENT)
            return pl_error_advise(err, "name a profile, or make one with `plateau record -- COMMAND`");
        PL_TRY(err);
        PL_TRY(pl_profile_read(profile, input, &pl_console));
    }
    *out = PL_MOVE(profile);
    return NULL;
}

struct pl_error *pl_files_load(const struct pl_arguments *arguments, struct pl_profile **out,
                               const struct pl_metric **metric)
{
    PL_AUTO(pl_profile) profile = NULL;
    PL_TRY(pl_files_read(arguments, &profile));
    PL_TRY(pl_idle_set_apart(profile, pl_arguments_text(arguments, "idle")));
    if (pl_arguments_text(arguments, "reasons"))
        pl_waits_add_reason_frames(profile);
    PL_TRY(pl_metric_choose(profile, pl_arguments_text(arguments, "metric"), metric));
    *out = PL_MOVE(profile);
    return NULL;
}

struct pl_error *pl_files_open_result(const struct pl_arguments *arguments, const char *path, struct pl_output **out)
{
    struct stat result, input;
    for (size_t i = 0; path && i < count_inputs(arguments); i++) {
        if (!stat(path, &result) && S_ISREG(result.st_mode) && !stat(input_at(arguments, i), &input) &&
            result.st_dev == input.st_dev && result.st_ino == input.st_ino)
            return pl_error_new(PL_ERR_USAGE, "%s is an input, and would be overwritten; choose another name with -o",
                                path);
    }
    return pl_output_open(path, out);
}

struct pl_error *pl_files_print(const struct pl_buffer *text)
{
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_output_open(NULL, &output));
    pl_buffer_add(pl_output_buffer(output), pl_buffer_bytes(text));
    return pl_output_flush(output);
}
