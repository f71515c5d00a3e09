/* A command, its options, and what the user gave for them. Parsing, help, the manual pages and the shells'
 * completions all come from these tables. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

enum pl_exit_status {
    PL_EXIT_DONE = 0,
    PL_EXIT_FAILED = 1,
    PL_EXIT_USAGE = 2,
    PL_EXIT_REGRESSED = 3,
    /* With a command to run, as env(1) has them. */
    PL_EXIT_OWN_FAILURE = 125,
    PL_EXIT_CANNOT_RUN = 126,
    PL_EXIT_NOT_FOUND = 127,
    PL_EXIT_SIGNAL = 128,
};

struct pl_option {
    const char *name;
    char letter;          /* Or 0. */
    const char *argument; /* As help shows it; NULL for a switch. Shells complete a FILE, PATH, DIR or PID. */
    const char *help;
    /* If it takes only certain values: a list that ends with NULL, or a function that gives NULL past the last. */
    const char *const *choices;
    const char *(*choice_at)(size_t index);
    bool (*is_alias)(const char *text); /* For values that it takes but doesn't offer. May be NULL. */
};

enum {
    PL_OPTION_LIMIT = 48
};

/* An option as it was given; or an operand, with the option that came last before it. */
struct pl_word {
    const struct pl_option *option; /* Or NULL. */
    const char *text;
    bool is_operand;
};

struct pl_arguments {
    const struct pl_command *command;
    const char *values[PL_OPTION_LIMIT]; /* In the order of the options: NULL if not given, "" for a switch. */
    PL_VEC(struct pl_word) words;        /* In the order in which they were given. */
    char **operands;                     /* Ends with NULL. */
    size_t operand_count;
    bool wants_help;
};

struct pl_command {
    const char *name, *usage, *summary;
    const char *examples;            /* One on each line. Two spaces or more set a remark apart. */
    const struct pl_option *options; /* Ends with a zeroed one. */
    bool takes_command;              /* Its options end at the first operand. */
    /* `*status` starts as 0. If it is left so, an error's code decides it. */
    struct pl_error *(*run)(const struct pl_arguments *arguments, int *status);
};

extern const struct pl_command pl_command_record, pl_command_info, pl_command_top, pl_command_flame, pl_command_convert,
    pl_command_doctor, pl_command_waits, pl_command_explain, pl_command_list, pl_command_graph, pl_command_diff,
    pl_command_view, pl_command_live, pl_command_agent, pl_command_query;

/* `commands` ends with NULL. `name` may be NULL, and so may the result. */
const struct pl_command *pl_command_find(const struct pl_command *const *commands, const char *name);
/* Its own options, then --help, then NULL. */
const struct pl_option *pl_command_option(const struct pl_command *command, size_t index);
/* Count up from 0 until it gives NULL. */
const char *pl_option_choice(const struct pl_option *option, size_t index);

/* `argv[0]` is the command's name. The result borrows from `argv`. Call pl_arguments_fini() also after a failure. */
PL_MUST_USE struct pl_error *pl_arguments_parse(const struct pl_command *command, int argc, char **argv,
                                                struct pl_arguments *out);

void pl_arguments_fini(struct pl_arguments *arguments);

/* The last value of the option with this name, or NULL. */
const char *pl_arguments_text(const struct pl_arguments *arguments, const char *name);
/* Each of its values in turn, then NULL. `*at` starts as 0. */
const char *pl_arguments_next(const struct pl_arguments *arguments, const char *name, size_t *at);
/* These leave `*out` alone if the option wasn't given. */
PL_MUST_USE struct pl_error *pl_arguments_integer(const struct pl_arguments *arguments, const char *name, int64_t least,
                                                  int64_t most, int64_t *out);
PL_MUST_USE struct pl_error *pl_arguments_seconds(const struct pl_arguments *arguments, const char *name,
                                                  uint64_t *out_ns);
/* Such as "90", "1.5s", "200ms", "2m", "1h", "7d" or "2w". It may be 0. */
bool pl_time_parse(const char *text, uint64_t *out_ns);
PL_MUST_USE struct pl_error *pl_arguments_time(const struct pl_arguments *arguments, const char *name,
                                               uint64_t *out_ns);
/* The index of the value among the option's choices. */
PL_MUST_USE struct pl_error *pl_arguments_choice(const struct pl_arguments *arguments, const char *name, size_t *out);
