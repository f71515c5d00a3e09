#include "cli/manual.h"

#include <ctype.h>
#include <time.h>

#include "cli/files.h"
#include "cli/help.h"

#define OWN_COMMAND_STATUS \
    "With a command to run, the status is that command's, or 128 plus the signal that ended it. " \
    "125 means that plateau itself failed, 126 that the command couldn't be run, and 127 that it wasn't found."

enum {
    LINE_LIMIT = 78
};

struct entry {
    const char *term, *meaning;
};

static const struct entry statuses[] = {
    {"0", "Done."},
    {"1", "Failed."},
    {"2", "Wrong usage."},
    {"3", "A regression passed the limit of --fail-above."},
    {0},
};

static const struct entry variables[] = {
    {"BROWSER", "What --open starts, in place of xdg-open."},
    {"DEBUGINFOD_URLS", "Servers to ask for debug files. Without it, none is asked."},
    {"NO_COLOR", "If it isn't empty, the terminal gets no colour."},
    {"PLATEAU_CA_FILE", "The certificates to trust for a store or a receiver."},
    {"TMPDIR", "Where temporary files go."},
    {"XDG_CACHE_HOME", "Holds a private copy of the kernel's symbols, in plateau/. The default is ~/.cache."},
    {0},
};

static const struct entry files[] = {
    {PL_DEFAULT_PROFILE, "What is recorded, and read, if no file is named."},
    {"PREFIX/lib/plateau/", "The libraries that some engines and modes load into a program."},
    {"PREFIX/share/doc/plateau/", "The full manual, starting at README.md, and example programs."},
    {0},
};

/* Left to itself, roff makes typographic marks of these, which no shell takes. */
static const char *escape_of(uint8_t byte)
{
    switch (byte) {
    case '-':
        return "\\-";
    case '\\':
        return "\\e";
    case '\'':
        return "\\(aq";
    case '"':
        return "\\(dq";
    case '`':
        return "\\(ga";
    case '~':
        return "\\(ti";
    case '^':
        return "\\(ha";
    default:
        return NULL;
    }
}

static void add_escaped(struct pl_buffer *out, struct pl_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        const char *escape = escape_of(text.data[i]);
        if (!i && text.data[i] == '.')
            pl_buffer_add_text(out, "\\&");
        if (escape)
            pl_buffer_add_text(out, escape);
        else
            pl_buffer_add_byte(out, text.data[i]);
    }
}

/* `before` and `after` are roff. */
static void add(struct pl_buffer *out, const char *before, const char *text, const char *after)
{
    pl_buffer_add_text(out, before);
    add_escaped(out, pl_bytes_text(text));
    pl_buffer_add_text(out, after);
}

/* Running text, in short lines, since roff joins them. Each sentence starts a new one. */
static void add_filled(struct pl_buffer *out, struct pl_bytes text)
{
    size_t column = 0;
    PL_AUTO_BUFFER word = {0};
    for (size_t at = 0, end; at < text.size; at = end + 1) {
        const uint8_t *space = memchr(text.data + at, ' ', text.size - at);
        end = space ? (size_t)(space - text.data) : text.size;
        word.size = 0;
        add_escaped(&word, pl_bytes_of(text.data + at, end - at));
        if (at) {
            bool starts_sentence = at > 1 && text.data[at - 2] == '.' && isupper(text.data[at]);
            column = starts_sentence || column + word.size >= LINE_LIMIT ? 0 : column + 1;
            pl_buffer_add_byte(out, column ? ' ' : '\n');
        }
        pl_buffer_add(out, pl_buffer_bytes(&word));
        column += word.size;
    }
    pl_buffer_add_byte(out, '\n');
}

/* `before` is roff. */
static void add_paragraph(struct pl_buffer *out, const char *before, const char *text)
{
    pl_buffer_add_text(out, before);
    add_filled(out, pl_bytes_text(text));
}

static void add_heading(struct pl_buffer *out, const char *name, const char *summary)
{
    const char *epoch = getenv("SOURCE_DATE_EPOCH");
    time_t when = epoch ? strtoll(epoch, NULL, 10) : time(NULL);
    struct tm day = {0};
    gmtime_r(&when, &day);
    pl_buffer_add_text(out, ".TH ");
    for (const char *at = name; *at; at++)
        pl_buffer_add_byte(out, (uint8_t)toupper((unsigned char)*at));
    pl_buffer_printf(out, " 1 %04d-%02d-%02d \"plateau " PL_VERSION "\" \"User Commands\"\n.nh\n.ad l\n",
                     day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
    add(out, ".SH NAME\n", name, " \\-\n");
    add_paragraph(out, "", summary);
}

static void add_entries(struct pl_buffer *out, const char *section, const struct entry *entries)
{
    add(out, ".SH ", section, "\n");
    for (; entries->term; entries++) {
        add(out, ".TP\n.B ", entries->term, "\n");
        add_paragraph(out, "", entries->meaning);
    }
}

static void add_examples(struct pl_buffer *out, const char *examples)
{
    pl_buffer_add_text(out, ".SH EXAMPLES\n");
    for (struct pl_example example; pl_example_next(&examples, &example);) {
        pl_buffer_add_text(out, ".HP\n.ft B\n");
        add_filled(out, example.command);
        pl_buffer_add_text(out, ".ft R\n");
        if (example.remark.size) {
            pl_buffer_add_text(out, ".br\n");
            add_filled(out, example.remark);
        }
    }
}

void pl_manual_overview(struct pl_buffer *out, const struct pl_command *const *commands)
{
    add_heading(out, "plateau", PL_PURPOSE);
    add_paragraph(out, ".SH SYNOPSIS\n.B plateau\n", "(COMMAND [OPTIONS] | --help [COMMAND] | --version)");
    add_paragraph(out, ".SH DESCRIPTION\n",
                  "plateau records an unmodified, optimised program as an ordinary user, with running and waiting time "
                  "together. Then it names the line that is to blame, and tells whether a fix worked. "
                  "It knows C, C++, Rust, Go, Python, Java and Node.");
    add_paragraph(out, ".PP\n",
                  "A command that reads profiles takes other profilers' files too, compressed or not, and - for "
                  "standard input. Several files are merged. "
                  "Results go to standard output, and progress, warnings and errors to standard error.");
    pl_buffer_add_text(out, ".SH COMMANDS\n");
    for (; *commands; commands++) {
        add(out, ".TP\n.BR plateau\\-", (*commands)->name, " (1)\n");
        add_paragraph(out, "", (*commands)->summary);
    }
    add_entries(out, "ENVIRONMENT", variables);
    add_entries(out, "FILES", files);
    add_entries(out, "EXIT STATUS", statuses);
    add_paragraph(out, ".PP\n", OWN_COMMAND_STATUS);
    add_examples(out, "plateau record -- ./app    record a program until it ends\n"
                      "plateau explain            say why it was slow\n"
                      "plateau flame --open       show the flame graph in a browser\n");
}

void pl_manual_command(struct pl_buffer *out, const struct pl_command *command)
{
    PL_AUTO_FREE char *name = pl_sprintf("plateau-%s", command->name);
    add_heading(out, name, command->summary);
    add(out, ".SH SYNOPSIS\n.B plateau ", command->name, "\n");
    add_paragraph(out, "", command->usage);
    pl_buffer_add_text(out, ".SH OPTIONS\n");
    for (size_t i = 0; pl_command_option(command, i); i++) {
        const struct pl_option *option = pl_command_option(command, i);
        pl_buffer_add_text(out, ".TP\n");
        if (option->letter)
            pl_buffer_printf(out, "\\fB\\-%c\\fR, ", option->letter);
        add(out, "\\fB\\-\\-", option->name, "\\fR");
        if (option->argument)
            add(out, " \\fI", option->argument, "\\fR");
        add_paragraph(out, "\n", option->help);
    }
    if (command->takes_command)
        add_paragraph(out, ".SH EXIT STATUS\n", OWN_COMMAND_STATUS);
    add_examples(out, command->examples);
    pl_buffer_add_text(out, ".SH SEE ALSO\n.BR plateau (1)\n");
}
