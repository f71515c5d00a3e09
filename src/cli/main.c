#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <unistd.h>

#include "cli/complete.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/manual.h"
#include "cli/result.h"
#include "cli/suggest.h"

static const struct pl_command *const commands[] = {
    &pl_command_record, &pl_command_explain, &pl_command_top,    &pl_command_list,
    &pl_command_graph,  &pl_command_waits,   &pl_command_flame,  &pl_command_view,
    &pl_command_live,   &pl_command_diff,    &pl_command_info,   &pl_command_convert,
    &pl_command_agent,  &pl_command_query,   &pl_command_doctor, NULL,
};

static struct pl_error *refuse_command(const char *word)
{
    struct pl_suggestion suggestion = {word};
    for (size_t i = 0; commands[i]; i++)
        pl_suggestion_weigh(&suggestion, commands[i]->name);
    pl_suggestion_weigh(&suggestion, "--help");
    pl_suggestion_weigh(&suggestion, "--version");
    struct pl_error *err = pl_error_new(PL_ERR_USAGE, "unknown %s \"%s\"", *word == '-' ? "option" : "command", word);
    if (strchr(word, '/'))
        return pl_error_advise(err, "to profile a program, use `plateau record -- %s`", word);
    return pl_suggestion_advise(&suggestion, "", err);
}

static struct pl_error *print_help(const struct pl_command *command)
{
    PL_AUTO_BUFFER text = {0};
    if (command)
        pl_help_command(&text, command, pl_console_width(STDOUT_FILENO));
    else
        pl_help_overview(&text, commands);
    return pl_result_print(&text);
}

static struct pl_error *print_manual(const struct pl_command *command)
{
    PL_AUTO_BUFFER text = {0};
    if (command)
        pl_manual_command(&text, command);
    else
        pl_manual_overview(&text, commands);
    return pl_result_print(&text);
}

static struct pl_error *run_without_command(char **argv)
{
    if (!argv[1])
        return pl_error_new(PL_ERR_USAGE, "a command is needed, such as `plateau record -- ./app`");
    bool wants_manual = !strcmp(argv[1], "--manual");
    if (wants_manual || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        const struct pl_command *command = pl_command_find(commands, argv[2]);
        if (argv[2] && !command && argv[2][0] != '-')
            return refuse_command(argv[2]);
        return wants_manual ? print_manual(command) : print_help(command);
    }
    PL_AUTO_BUFFER text = {0};
    if (!strcmp(argv[1], "--complete"))
        pl_complete(&text, commands, argv + 2);
    else if (!strcmp(argv[1], "--version"))
        pl_buffer_add_text(&text, "plateau " PL_VERSION "\n");
    else
        return refuse_command(argv[1]);
    return pl_result_print(&text);
}

static struct pl_error *run_command(const struct pl_command *command, int argc, char **argv, int *status)
{
    struct pl_arguments arguments;
    struct pl_error *err = pl_arguments_parse(command, argc, argv, &arguments);
    if (!err)
        err = arguments.wants_help ? print_help(command) : command->run(&arguments, status);
    pl_arguments_fini(&arguments);
    return err;
}

/* A file of ours must never take the place of a closed standard stream, and get messages written into it. A command
 * that we run still finds the stream closed. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    /* Left to adapt, this rises, and each table that grows then leaves its old copy behind in the heap. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    if (isatty(STDOUT_FILENO))
        setlocale(LC_CTYPE, "C.UTF-8"); /* For the widths of characters. */
    const struct pl_command *command = argc > 1 ? pl_command_find(commands, argv[1]) : NULL;
    int status = PL_EXIT_DONE;
    PL_AUTO(pl_error) err = command ? run_command(command, argc - 1, argv + 1, &status) : run_without_command(argv);
    if (!err)
        return status;
    if (err->code == PL_ERR_USAGE)
        err = pl_error_advise(err, "see `plateau %s%s--help`", command ? command->name : "", command ? " " : "");
    pl_console_say("", err->message);
    return status ? status : err->code == PL_ERR_USAGE ? PL_EXIT_USAGE : PL_EXIT_FAILED;
}
