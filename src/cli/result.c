#include "cli/result.h"

#include <sys/stat.h>

#include "cli/files.h"

bool pl_result_would_replace(const char *path, const char *other)
{
    struct stat a, b;
    return !stat(path, &a) && S_ISREG(a.st_mode) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

struct pl_error *pl_result_open(const struct pl_arguments *arguments, const char *path, struct pl_output **out)
{
    bool is_input = path && !arguments->operand_count && pl_result_would_replace(path, PL_DEFAULT_PROFILE);
    for (size_t i = 0; path && i < arguments->words.count; i++) {
        const struct pl_word *word = &arguments->words.items[i];
        bool names_input =
            word->is_operand || (word->option->argument && !strcmp(word->option->argument, PL_ARGUMENT_FILES));
        is_input |= names_input && pl_result_would_replace(path, word->text);
    }
    if (is_input)
        return pl_error_new(PL_ERR_USAGE, "%s is an input, and would be overwritten; choose another name with -o",
                            path);
    return pl_output_open(path, out);
}

struct pl_error *pl_result_print(const struct pl_buffer *text)
{
    PL_AUTO(pl_output) output = NULL;
    PL_TRY(pl_output_open(NULL, &output));
    pl_buffer_add(pl_output_buffer(output), pl_buffer_bytes(text));
    return pl_output_flush(output);
}
