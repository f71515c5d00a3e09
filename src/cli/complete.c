#include "cli/complete.h"

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static void offer(struct pl_buffer *out, const char *typed, const char *word, const char *description)
{
    if (starts_with(word, typed))
        pl_buffer_printf(out, "%s%s%s\n", word, description ? "\t" : "", description ? description : "");
}

static void offer_commands(struct pl_buffer *out, const struct pl_command *const *commands, const char *typed)
{
    pl_buffer_add_text(out, "words\n");
    for (; *commands; commands++)
        offer(out, typed, (*commands)->name, (*commands)->summary);
}

static void offer_options(struct pl_buffer *out, const struct pl_command *command, const char *typed)
{
    pl_buffer_add_text(out, "words\n");
    for (size_t i = 0; pl_command_option(command, i); i++) {
        const struct pl_option *option = pl_command_option(command, i);
        PL_AUTO_FREE char *word = pl_sprintf("--%s", option->name);
        offer(out, typed, word, option->help);
        if (option->letter && *typed)
            offer(out, typed, (char[]){'-', option->letter, 0}, option->help);
    }
}

/* `option` may be NULL. */
static void offer_values(struct pl_buffer *out, const struct pl_option *option, const char *typed)
{
    const char *argument = option && option->argument ? option->argument : "";
    pl_buffer_add_text(out, strstr(argument, "FILE") || strstr(argument, "PATH") ? "files\n"
                            : strstr(argument, "DIR")                            ? "folders\n"
                            : strstr(argument, "PID")                            ? "processes\n"
                                                                                 : "words\n");
    for (size_t i = 0; option && pl_option_choice(option, i); i++)
        offer(out, typed, pl_option_choice(option, i), NULL);
}

/* As the parser does, this takes the start of a name if no other has it. */
static const struct pl_option *find_by_name(const struct pl_command *command, const char *name, size_t length)
{
    const struct pl_option *found = NULL, *option;
    size_t matches = 0;
    for (size_t i = 0; (option = pl_command_option(command, i)); i++) {
        if (strncmp(option->name, name, length) != 0)
            continue;
        if (!option->name[length])
            return option;
        found = option;
        matches++;
    }
    return matches == 1 ? found : NULL;
}

/* The option in `word` whose value is the next word, or NULL. */
static const struct pl_option *awaiting_value(const struct pl_command *command, const char *word)
{
    if (starts_with(word, "--")) {
        const struct pl_option *option = find_by_name(command, word + 2, strlen(word + 2));
        return option && option->argument ? option : NULL;
    }
    for (const char *letter = word + 1; *letter; letter++) {
        for (const struct pl_option *option = command->options; option->name; option++) {
            if (option->letter == *letter && option->argument)
                return letter[1] ? NULL : option;
        }
    }
    return NULL;
}

/* `words[0]` is the command's name. */
static void complete_arguments(struct pl_buffer *out, const struct pl_command *command, char *const *words)
{
    const struct pl_option *awaiting = NULL;
    bool options_ended = false;
    size_t at = 1, operands = 0;
    for (; words[at + 1]; at++) {
        if (awaiting)
            awaiting = NULL;
        else if (!options_ended && !strcmp(words[at], "--"))
            options_ended = true;
        else if (!options_ended && words[at][0] == '-' && words[at][1])
            awaiting = awaiting_value(command, words[at]);
        else if (command->takes_command)
            break;
        else
            operands++;
    }

    const char *word = words[at], *equals = strchr(word, '=');
    bool is_option = !options_ended && !words[at + 1] && *word == '-';
    if (awaiting)
        offer_values(out, awaiting, word);
    else if (is_option && equals && starts_with(word, "--"))
        offer_values(out, find_by_name(command, word + 2, (size_t)(equals - word) - 2), equals + 1);
    else if (!is_option && command->takes_command)
        pl_buffer_printf(out, "command %zu\n", at + 1);
    else if (is_option || !strstr(command->usage, "FILE..."))
        offer_options(out, command, word);
    else
        pl_buffer_add_text(out, !operands && strstr(command->usage, "FUNCTION") ? "words\n" : "files\n");
}

void pl_complete(struct pl_buffer *out, const struct pl_command *const *commands, char *const *words)
{
    const struct pl_command *command = pl_command_find(commands, words[0]);
    if (!words[0] || !words[1]) {
        const char *typed = words[0] ? words[0] : "";
        offer_commands(out, commands, typed);
        if (*typed == '-') {
            offer(out, typed, "--help", "list the commands");
            offer(out, typed, "--version", "name this release");
        }
    } else if (command) {
        complete_arguments(out, command, words);
    } else if (!strcmp(words[0], "help") && !words[2]) {
        offer_commands(out, commands, words[1]);
    } else {
        pl_buffer_add_text(out, "words\n");
    }
}
