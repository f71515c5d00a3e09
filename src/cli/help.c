#include "cli/help.h"

enum {
    HELP_COLUMN = 28,
    LEAST_TEXT_WIDTH = 24
};

void pl_help_overview(struct pl_buffer *out, const struct pl_command *const *commands)
{
    pl_buffer_add_text(out, "plateau: " PL_PURPOSE "\n\nUsage: plateau COMMAND [OPTIONS]\n\nCommands:\n");
    for (; *commands; commands++)
        pl_buffer_printf(out, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
    pl_buffer_add_text(out,
                       "\nStart with:\n  plateau record -- ./app\n  plateau explain\n\n"
                       "`plateau COMMAND --help` lists a command's options; `plateau --version` names this release.\n");
}

bool pl_example_next(const char **examples, struct pl_example *out)
{
    const char *start = *examples + strspn(*examples, " \n"), *end = strchrnul(start, '\n');
    const char *gap = memmem(start, (size_t)(end - start), "  ", 2);
    const char *remark = gap ? gap + strspn(gap, " #") : end;
    *out = (struct pl_example){pl_bytes_of(start, (size_t)((gap ? gap : end) - start)),
                               pl_bytes_of(remark, (size_t)(end - remark))};
    *examples = end;
    return start != end;
}

static void add_wrapped(struct pl_buffer *out, const char *text, size_t width)
{
    size_t room = width >= HELP_COLUMN + LEAST_TEXT_WIDTH ? width - HELP_COLUMN : SIZE_MAX;
    for (const char *space; strlen(text) > room && (space = memrchr(text, ' ', room + 1)); text = space + 1)
        pl_buffer_printf(out, "%.*s\n%*s", (int)(space - text), text, HELP_COLUMN, "");
    pl_buffer_printf(out, "%s\n", text);
}

static void add_option(struct pl_buffer *out, const struct pl_option *option, size_t width)
{
    size_t start = out->size;
    if (option->letter)
        pl_buffer_printf(out, "  -%c, ", option->letter);
    pl_buffer_printf(out, "%s--%s %s", option->letter ? "" : "      ", option->name,
                     option->argument ? option->argument : "");
    int gap = HELP_COLUMN - (int)(out->size - start);
    pl_buffer_printf(out, "%s%*s", gap > 0 ? "" : "\n", gap > 0 ? gap : HELP_COLUMN, "");
    add_wrapped(out, option->help, width);
}

/* Remarks become comments, so that a whole line can be pasted into a shell. */
static void add_examples(struct pl_buffer *out, const char *examples)
{
    size_t widest = 0;
    struct pl_example example;
    for (const char *rest = examples; pl_example_next(&rest, &example);) {
        if (example.remark.size)
            widest = PL_MAX(widest, example.command.size);
    }
    while (pl_example_next(&examples, &example)) {
        pl_buffer_add_text(out, "  ");
        pl_buffer_add(out, example.command);
        if (example.remark.size)
            pl_buffer_printf(out, "%*s  # ", (int)(widest - example.command.size), "");
        pl_buffer_add(out, example.remark);
        pl_buffer_add_byte(out, '\n');
    }
}

void pl_help_command(struct pl_buffer *out, const struct pl_command *command, size_t width)
{
    pl_buffer_printf(out, "plateau %s: %s\n\nUsage: plateau %s %s\n\nOptions:\n", command->name, command->summary,
                     command->name, command->usage);
    for (size_t i = 0; pl_command_option(command, i); i++)
        add_option(out, pl_command_option(command, i), width);
    pl_buffer_add_text(out, "\nExamples:\n");
    add_examples(out, command->examples);
}
