#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>

#include "cli/suggest.h"

/* getopt_long() returns a letter, the first for an operand, or the second plus the option's index. */
enum {
    OPERAND_CODE = 1,
    FIRST_LONG_CODE = 256
};

static const struct pl_option help_option = {"help", 'h', NULL, "show this help"};

static size_t count_options(const struct pl_command *command)
{
    size_t count = 0;
    while (command->options[count].name)
        count++;
    return count;
}

const struct pl_command *pl_command_find(const struct pl_command *const *commands, const char *name)
{
    for (; name && *commands; commands++) {
        if (!strcmp((*commands)->name, name))
            return *commands;
    }
    return NULL;
}

const struct pl_option *pl_command_option(const struct pl_command *command, size_t index)
{
    size_t count = count_options(command);
    return index < count ? &command->options[index] : index == count ? &help_option : NULL;
}

const char *pl_option_choice(const struct pl_option *option, size_t index)
{
    return option->choices ? option->choices[index] : option->choice_at ? option->choice_at(index) : NULL;
}

static struct pl_error *find_choice(const struct pl_option *option, const char *text, size_t *out)
{
    PL_AUTO_BUFFER expected = {0};
    struct pl_suggestion suggestion = {text};
    const char *choice;
    for (*out = 0; (choice = pl_option_choice(option, *out)); ++*out) {
        if (!strcmp(choice, text))
            return NULL;
        pl_suggestion_weigh(&suggestion, choice);
        pl_buffer_printf(&expected, "%s%s", !*out ? "" : pl_option_choice(option, *out + 1) ? ", " : " or ", choice);
    }
    struct pl_error *err =
        pl_error_new(PL_ERR_USAGE, "--%s takes %s, not \"%s\"", option->name, pl_buffer_text(&expected), text);
    return pl_suggestion_advise(&suggestion, "", err);
}

/* `word` is the one in which getopt_long() found the fault. */
static struct pl_error *refuse_option(const struct pl_command *command, int code, const char *word)
{
    bool is_long = word[1] == '-';
    PL_AUTO_FREE char *whole = pl_strndup(word, strcspn(word, "="));
    char letter[] = {'-', (char)optopt, 0};
    if (code == ':')
        return pl_error_new(PL_ERR_USAGE, "%s needs a value", is_long ? whole : letter);
    if (is_long && optopt)
        return pl_error_new(PL_ERR_USAGE, "%s takes no value", whole);

    struct pl_suggestion suggestion = {whole + strspn(whole, "-")};
    for (size_t i = 0; pl_command_option(command, i); i++)
        pl_suggestion_weigh(&suggestion, pl_command_option(command, i)->name);
    struct pl_error *err = pl_error_new(PL_ERR_USAGE, "unknown option %s", is_long || suggestion.best ? whole : letter);
    return pl_suggestion_advise(&suggestion, "--", err);
}

static void add_operand(struct pl_arguments *arguments, char *text)
{
    size_t count = arguments->words.count;
    PL_VEC_PUSH(&arguments->words,
                (struct pl_word){count ? arguments->words.items[count - 1].option : NULL, text, true});
    arguments->operands[arguments->operand_count++] = text;
}

struct pl_error *pl_arguments_parse(const struct pl_command *command, int argc, char **argv, struct pl_arguments *out)
{
    size_t count = count_options(command);
    struct option words[PL_OPTION_LIMIT + 2] = {0};
    PL_AUTO_BUFFER letters = {0};
    pl_buffer_add_text(&letters, command->takes_command ? "+:" : "-:");
    for (size_t i = 0; i <= count; i++) {
        const struct pl_option *option = pl_command_option(command, i);
        words[i] = (struct option){option->name, option->argument ? required_argument : no_argument, NULL,
                                   FIRST_LONG_CODE + (int)i};
        if (option->letter)
            pl_buffer_printf(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }

    *out = (struct pl_arguments){.command = command, .operands = pl_alloc((size_t)argc + 1, sizeof(char *))};
    for (int code, at = 1; (code = getopt_long(argc, argv, pl_buffer_text(&letters), words, NULL)) != -1; at = optind) {
        if (code == '?' || code == ':')
            return refuse_option(command, code, argv[at]);
        size_t index = 0;
        while (index < count && code != FIRST_LONG_CODE + (int)index && code != command->options[index].letter)
            index++;
        if (code == OPERAND_CODE) {
            add_operand(out, optarg);
        } else if (index == count) {
            out->wants_help = true;
        } else {
            const struct pl_option *option = &command->options[index];
            const char *text = out->values[index] = optarg ? optarg : "";
            PL_VEC_PUSH(&out->words, (struct pl_word){option, text});
            if (pl_option_choice(option, 0) && !(option->is_alias && option->is_alias(text)))
                PL_TRY(find_choice(option, text, &(size_t){0}));
        }
    }
    while (optind < argc)
        add_operand(out, argv[optind++]);
    return NULL;
}

void pl_arguments_fini(struct pl_arguments *arguments)
{
    free(arguments->words.items);
    free(arguments->operands);
}

static size_t index_of(const struct pl_command *command, const char *name)
{
    size_t index = 0;
    while (command->options[index].name && strcmp(command->options[index].name, name) != 0)
        index++;
    return index;
}

const char *pl_arguments_text(const struct pl_arguments *arguments, const char *name)
{
    return arguments->values[index_of(arguments->command, name)];
}

const char *pl_arguments_next(const struct pl_arguments *arguments, const char *name, size_t *at)
{
    while (*at < arguments->words.count) {
        const struct pl_word *word = &arguments->words.items[(*at)++];
        if (!word->is_operand && !strcmp(word->option->name, name))
            return word->text;
    }
    return NULL;
}

static struct pl_error *refuse_value(const struct pl_arguments *arguments, const char *name, const char *expected)
{
    char letter[] = {pl_command_option(arguments->command, index_of(arguments->command, name))->letter, 0};
    return pl_error_new(PL_ERR_USAGE, "%s%s takes %s, not \"%s\"", *letter ? "-" : "--", *letter ? letter : name,
                        expected, pl_arguments_text(arguments, name));
}

struct pl_error *pl_arguments_integer(const struct pl_arguments *arguments, const char *name, int64_t least,
                                      int64_t most, int64_t *out)
{
    const char *text = pl_arguments_text(arguments, name);
    if (!text)
        return NULL;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (!errno && end != text && !*end && *out >= least && *out <= most)
        return NULL;
    PL_AUTO_FREE char *expected = pl_sprintf("a whole number from %" PRId64 " to %" PRId64, least, most);
    return refuse_value(arguments, name, expected);
}

bool pl_time_parse(const char *text, uint64_t *out_ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9},   {"s", 1e9},    {"ms", 1e6},    {"us", 1e3},
                 {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {"w", 604800e9}};
    char *unit;
    double count = strtod(text, &unit);
    for (size_t i = 0; i < PL_COUNT(units) && unit != text; i++) {
        if (!strcmp(unit, units[i].name) && isgreaterequal(count, 0) && count * units[i].ns <= 1e18) {
            *out_ns = (uint64_t)ceil(count * units[i].ns);
            return true;
        }
    }
    return false;
}

struct pl_error *pl_arguments_seconds(const struct pl_arguments *arguments, const char *name, uint64_t *out_ns)
{
    const char *text = pl_arguments_text(arguments, name);
    return !text || (pl_time_parse(text, out_ns) && *out_ns)
               ? NULL
               : refuse_value(arguments, name, "a number of seconds above 0");
}

struct pl_error *pl_arguments_time(const struct pl_arguments *arguments, const char *name, uint64_t *out_ns)
{
    const char *text = pl_arguments_text(arguments, name);
    return !text || pl_time_parse(text, out_ns) ? NULL
                                                : refuse_value(arguments, name, "a time such as 1.5s, 200ms or 2m");
}

struct pl_error *pl_arguments_choice(const struct pl_arguments *arguments, const char *name, size_t *out)
{
    const char *text = pl_arguments_text(arguments, name);
    return text ? find_choice(&arguments->command->options[index_of(arguments->command, name)], text, out) : NULL;
}
