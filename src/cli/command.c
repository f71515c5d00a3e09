#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>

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

static const struct pl_option *option_at(const struct pl_command *command, size_t index)
{
    return command->options[index].name ? &command->options[index] : &help_option;
}

static struct pl_error *refuse_option(int code, const char *word)
{
    char letter[] = {'-', (char)optopt, 0};
    const char *given = optopt > 0 && optopt < FIRST_LONG_CODE ? letter : word;
    return pl_error_new(PL_ERR_USAGE, code == ':' ? "%s needs a value" : "unknown option %s", given);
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
        const struct pl_option *option = option_at(command, i);
        words[i] = (struct option){option->name, option->argument ? required_argument : no_argument, NULL,
                                   FIRST_LONG_CODE + (int)i};
        if (option->letter)
            pl_buffer_printf(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }

    *out = (struct pl_arguments){.command = command, .operands = pl_alloc((size_t)argc + 1, sizeof(char *))};
    for (int code; (code = getopt_long(argc, argv, pl_buffer_text(&letters), words, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return refuse_option(code, argv[optind - 1]);
        size_t index = 0;
        while (index < count && code != FIRST_LONG_CODE + (int)index && code != command->options[index].letter)
            index++;
        if (code == OPERAND_CODE) {
            add_operand(out, optarg);
        } else if (index == count) {
            out->wants_help = true;
        } else {
            out->values[index] = optarg ? optarg : "";
            PL_VEC_PUSH(&out->words, (struct pl_word){&command->options[index], out->values[index]});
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

static struct pl_error *refuse_value(const struct pl_arguments *arguments, const char *name, const char *expected)
{
    char letter[] = {option_at(arguments->command, index_of(arguments->command, name))->letter, 0};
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

struct pl_error *pl_arguments_choice(const struct pl_arguments *arguments, const char *name, const char *const *choices,
                                     size_t *out)
{
    const char *text = pl_arguments_text(arguments, name);
    if (!text)
        return NULL;
    PL_AUTO_BUFFER expected = {0};
    for (*out = 0; choices[*out]; ++*out) {
        if (!strcmp(choices[*out], text))
            return NULL;
        pl_buffer_printf(&expected, "%s%s", !*out ? "" : choices[*out + 1] ? ", " : " or ", choices[*out]);
    }
    return refuse_value(arguments, name, pl_buffer_text(&expected));
}

void pl_command_help(struct pl_buffer *out, const struct pl_command *command)
{
    enum {
        HELP_COLUMN = 28
    };
    pl_buffer_printf(out, "plateau %s: %s\n\nUsage: plateau %s %s\n\nOptions:\n", command->name, command->summary,
                     command->name, command->usage);
    for (size_t i = 0, count = count_options(command); i <= count; i++) {
        const struct pl_option *option = option_at(command, i);
        size_t start = out->size;
        if (option->letter)
            pl_buffer_printf(out, "  -%c, ", option->letter);
        pl_buffer_printf(out, "%s--%s %s", option->letter ? "" : "      ", option->name,
                         option->argument ? option->argument : "");
        pl_buffer_printf(out, "%*s%s\n", PL_MAX(HELP_COLUMN - (int)(out->size - start), 1), "", option->help);
    }
    pl_buffer_printf(out, "\nExamples:\n%s", command->examples);
}
