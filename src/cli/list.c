#include "report/list.h"

#include <unistd.h>

#include "analysis/pattern.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/result.h"
#include "source/text.h"

enum {
    DEFAULT_FUNCTIONS = 5,
    DEFAULT_CONTEXT = 4
};

/* Ends with NULL. */
typedef PL_VEC(char *) paths;

struct request {
    int64_t functions, context;
    paths source_folders, binaries;
    const char **debug_folders;
};

/* From every use of the option, split at colons. */
static void add_paths(paths *out, const struct pl_arguments *arguments, const char *option)
{
    const char *text;
    for (size_t at = 0; (text = pl_arguments_next(arguments, option, &at));) {
        for (const char *rest = text; *(rest += strspn(rest, ":")); rest += strcspn(rest, ":")) {
            char *path = pl_strndup(rest, strcspn(rest, ":"));
            if (access(path, F_OK))
                pl_log(&pl_console, PL_LOG_WARNING, "--%s: %s doesn't exist", option, path);
            PL_VEC_PUSH(out, path);
        }
    }
}

static struct pl_error *read_request(const struct pl_arguments *arguments, struct request *request)
{
    if (!arguments->operand_count)
        return pl_error_new(PL_ERR_USAGE, "name a function, as in `plateau list main`; `plateau top` shows them");
    PL_TRY(pl_arguments_integer(arguments, "functions", 0, INT32_MAX, &request->functions));
    PL_TRY(pl_arguments_integer(arguments, "context", 0, INT32_MAX, &request->context));
    add_paths(&request->source_folders, arguments, "source-path");
    PL_VEC_PUSH(&request->source_folders, NULL);
    add_paths(&request->binaries, arguments, "binary");
    add_paths(&request->binaries, arguments, "exe");
    PL_VEC_PUSH(&request->binaries, NULL);
    request->debug_folders = pl_files_debug_folders(arguments);
    return NULL;
}

static void paths_fini(paths *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static void request_fini(struct request *request)
{
    paths_fini(&request->source_folders);
    paths_fini(&request->binaries);
    free(request->debug_folders);
}

static void list_fini(struct pl_list *list)
{
    for (size_t i = 0; i < list->functions.count; i++) {
        pl_listing_free(list->functions.items[i].listing);
        pl_disassembly_free(list->functions.items[i].assembly);
        pl_error_free(list->functions.items[i].no_assembly);
    }
    free(list->functions.items);
    pl_source_finder_free(list->finder);
}

static void add_assemblies(struct pl_list *list, struct pl_profile *profile, const struct request *request)
{
    struct pl_disassembler_options options = {(const char *const *)request->binaries.items, request->debug_folders,
                                              &pl_console};
    PL_AUTO(pl_disassembler) disassembler = pl_disassembler_new(profile, options);
    for (size_t i = 0; i < list->functions.count; i++) {
        struct pl_listed_function *listed = &list->functions.items[i];
        listed->no_assembly = pl_disassembly_build(disassembler, list->scale.metric, listed->cost->function,
                                                   (uint32_t)request->context, &listed->assembly);
    }
}

static void warn_of_function(const struct pl_profile *profile, const struct pl_listed_function *listed)
{
    const struct pl_function *function = &profile->functions.items[listed->cost->function];
    const struct pl_module *module = &profile->modules.items[function->module];
    const char *name = pl_profile_text(profile, function->name), *path = pl_profile_text(profile, module->path);
    if (!*path && *name == '[') {
        pl_log(&pl_console, PL_LOG_WARNING, "%.200s is a marker, with no code of its own to show", name);
        return;
    }
    if (listed->no_assembly)
        pl_log(&pl_console, PL_LOG_WARNING, "no instructions for %.200s: %s", name, listed->no_assembly->message);
    if (listed->assembly || listed->listing->lines.items[0].source)
        return;
    if (module->kind == PL_MODULE_KERNEL || *path == '[')
        pl_log(&pl_console, PL_LOG_WARNING, "no lines for %.200s: its code is in no file that could give them", name);
    else if (*path)
        pl_log(&pl_console, PL_LOG_WARNING,
               "no lines for %.200s: build %s with -g, or install its debug information, and record again%s", name,
               path, listed->no_assembly ? "" : "; --asm needs neither");
    else
        pl_log(&pl_console, PL_LOG_WARNING,
               "no lines for %.200s: the profile holds only its name; `plateau record` keeps lines", name);
}

static void warn_of_source(const struct pl_source_file *source)
{
    if (source->state == PL_SOURCE_CHANGED)
        pl_log(&pl_console, PL_LOG_WARNING,
               "%s has changed since the recording, so costs may be beside the wrong lines; record again, or give "
               "the version that ran with --source-path",
               source->path);
    else if (source->state == PL_SOURCE_NEWER_THAN_PROGRAM)
        pl_log(&pl_console, PL_LOG_WARNING,
               "%s was newer than the program when that was recorded; if it had been edited, costs may be beside "
               "the wrong lines: build and record again",
               source->path);
    else if (source->state == PL_SOURCE_NEWER_THAN_PROFILE)
        pl_log(&pl_console, PL_LOG_WARNING,
               "%s is newer than the profile; if it has changed, costs may be beside the wrong lines", source->path);
}

static void warn(const struct pl_list *list)
{
    const struct pl_profile *profile = list->scale.profile;
    for (size_t i = 0; i < list->functions.count; i++)
        warn_of_function(profile, &list->functions.items[i]);
    /* Inlined library code can bring dozens of missing files, and they have one remedy. */
    const struct pl_source_file *source, *first_missing = NULL;
    size_t missing = 0;
    for (size_t i = 0; (source = pl_source_finder_at(list->finder, i)); i++) {
        warn_of_source(source);
        if (source->state == PL_SOURCE_MISSING && !missing++)
            first_missing = source;
    }
    if (!first_missing)
        return;
    PL_AUTO_FREE char *others = missing > 1 ? pl_sprintf(" and %zu more", missing - 1) : pl_strdup("");
    pl_log(&pl_console, PL_LOG_WARNING,
           "no source for %s%s: not found as a readable file of up to %d MiB; name a folder that holds a copy with "
           "--source-path",
           pl_profile_text(profile, first_missing->file), others, PL_SOURCE_SIZE_LIMIT >> 20);
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    __attribute__((cleanup(request_fini))) struct request request = {.functions = DEFAULT_FUNCTIONS,
                                                                     .context = DEFAULT_CONTEXT};
    PL_TRY(read_request(arguments, &request));
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY(pl_files_load_these(arguments, (const char *const *)arguments->operands + 1, &profile, &metric));
    PL_AUTO_IDS functions = {0};
    PL_TRY(pl_pattern_find_functions(profile, arguments->operands[0], &functions));

    PL_AUTO(pl_line_costs) costs = pl_line_costs_build(profile, metric, &functions);
    __attribute__((cleanup(list_fini))) struct pl_list list = {
        .scale = pl_scale_of(profile, metric),
        .finder = pl_source_finder_new(profile, (const char *const *)request.source_folders.items),
        .matches = costs->functions.count,
    };
    size_t shown = request.functions ? PL_MIN((size_t)request.functions, list.matches) : list.matches;
    for (size_t i = 0; i < shown; i++) {
        struct pl_listed_function listed = {.cost = &costs->functions.items[i]};
        listed.listing = pl_listing_build(profile, list.finder, listed.cost, (uint32_t)request.context);
        PL_VEC_PUSH(&list.functions, listed);
    }
    if (pl_arguments_text(arguments, "asm"))
        add_assemblies(&list, profile, &request);

    PL_AUTO_BUFFER text = {0};
    struct pl_list_style style = {pl_console_width(STDOUT_FILENO), pl_console_has_colour(STDOUT_FILENO)};
    if (pl_arguments_text(arguments, "json"))
        pl_list_json(&text, &list);
    else
        pl_list_text(&text, &list, &style);
    PL_TRY(pl_result_print(&text));
    warn(&list); /* Last, or a long listing would scroll them away. */
    return NULL;
}

const struct pl_command pl_command_list = {
    .name = "list",
    .usage = "[OPTIONS] FUNCTION [FILE...]",
    .summary = "a function's source lines, or instructions, with their cost",
    .examples = "  plateau list parse                    self is time on the line itself; total adds what it calls\n"
                "  plateau list 'Parser::.*' -n 3        a pattern, if no function has that very name\n"
                "  plateau list parse --source-path ~/app ci.plateau\n"
                "  plateau list parse --asm\n",
    .options =
        (const struct pl_option[]){
            {"functions", 'n', "N", "how many matches to show, costliest first; 0 is all (default 5)"},
            {"context", 'C', "N", "lines or instructions to show around each with a cost (default 4)"},
            {"source-path", 0, "DIR[:DIR]", "look here for source files, before their recorded paths"},
            {"asm", 0, NULL, "show instructions, with the source between them"},
            {"binary", 0, "PATH[:PATH]", "for --asm: the program or library that ran, or its folder"},
            PL_OPTIONS_READING,
            PL_OPTION_JSON,
            {0},
        },
    .run = run,
};
