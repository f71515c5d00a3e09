#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/files.h"

static const struct pl_command *const commands[] = {
    &pl_command_record, &pl_command_explain, &pl_command_top,   &pl_command_list,  &pl_command_graph,
    &pl_command_waits,  &pl_command_flame,   &pl_command_view,  &pl_command_live,  &pl_command_diff,
    &pl_command_info,   &pl_command_convert, &pl_command_agent, &pl_command_query, &pl_command_doctor,
};

static const struct pl_command *find_command(const char *name)
{
    for (size_t i = 0; name && i < PL_COUNT(commands); i++) {
        if (!strcmp(commands[i]->name, name))
            return commands[i];
    }
    return NULL;
}

static struct pl_error *print_help(const struct pl_command *command)
{
    PL_AUTO_BUFFER text = {0};
    if (command) {
        pl_command_help(&text, command);
        return pl_files_print(&text);
    }
    pl_buffer_add_text(&text,
                       "plateau: find out why a program is slow\n\nUsage: plateau COMMAND [OPTIONS]\n\nCommands:\n");
    for (size_t i = 0; i < PL_COUNT(commands); i++)
        pl_buffer_printf(&text, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    pl_buffer_add_text(&text, "\nStart with:\n  plateau record -- ./app\n  plateau explain\n\n"
                              "`plateau COMMAND --help` lists a command's options.\n");
    return pl_files_print(&text);
}

static struct pl_error *run_without_command(char **argv)
{
    if (!argv[1])
        return pl_error_new(PL_ERR_USAGE, "a command is needed, such as `plateau record -- ./app`");
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return print_help(find_command(argv[2]));
    if (strcmp(argv[1], "--version") != 0)
        return pl_error_new(PL_ERR_USAGE, "unknown command \"%s\"", argv[1]);
    PL_AUTO_BUFFER text = {0};
    pl_buffer_add_text(&text, "plateau " PL_VERSION "\n");
    return pl_files_print(&text);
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
    const struct pl_command *command = argc > 1 ? find_command(argv[1]) : NULL;
    int status = PL_EXIT_DONE;
    PL_AUTO(pl_error) err = command ? run_command(command, argc - 1, argv + 1, &status) : run_without_command(argv);
    if (!err)
        return status;
    if (err->code == PL_ERR_USAGE)
        err = pl_error_advise(err, "see `plateau %s%s--help`", command ? command->name : "", command ? " " : "");
    pl_console_say("", err->message);
    return status ? status : err->code == PL_ERR_USAGE ? PL_EXIT_USAGE : PL_EXIT_FAILED;
}
