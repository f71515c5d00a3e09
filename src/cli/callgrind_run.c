#include "cli/callgrind_run.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "codec/spill.h"
#include "format/format.h"
#include "os/proc.h"

/* In the folder, callgrind writes a process's last counts to PID and earlier ones to PID.PART. They move to KEPT/N. */
#define KEPT "kept"
#define LOGS "logs" /* Every process has a file there, named PID. */
enum {
    LOG_LINES_SHOWN = 12
};

struct pl_callgrind_run {
    char *folder;
    DIR *entries;
    PL_VEC(char *) words;
    char *out_option, *log_option;

    int notices; /* Of files being opened; or -1. */
    size_t kept, ends_kept, parts_opened;
};

/* clang-format off */
static const char *const usual_words[] = {
    "valgrind", "--tool=callgrind", "--quiet", "--command-line-only=yes", "--vgdb=no", "--trace-children=yes",
    "--fair-sched=try", "--max-threads=2048", "--show-below-main=yes",
    "--separate-recs=1", /* Or f and f'2 would be two functions. */
    /* A child starts with a copy of the counts that its parent hasn't written, and would report them again. */
    "--dump-before=_Fork", "--dump-before=fork", "--dump-before=vfork", "--dump-before=clone",
    /* An exec drops them. */
    "--dump-before=execve", "--dump-before=execveat",
};
/* Fixed sizes, so that machines agree. */
static const char *const cache_words[] = {"--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"};
/* clang-format on */

static char *path_option(const char *name, const char *folder, const char *rest)
{
    PL_AUTO_BUFFER text = {0};
    pl_buffer_printf(&text, "--%s=", name);
    for (const char *at = folder; *at; at++)
        pl_buffer_printf(&text, "%s%c", *at == '%' ? "%" : "", *at);
    return pl_sprintf("%s/%s", pl_buffer_text(&text), rest);
}

static void compose(struct pl_callgrind_run *run, char *const *argv, struct pl_simulations simulations)
{
    for (size_t i = 0; i < PL_COUNT(usual_words); i++)
        PL_VEC_PUSH(&run->words, (char *)usual_words[i]);
    for (size_t i = 0; simulations.cache && i < PL_COUNT(cache_words); i++)
        PL_VEC_PUSH(&run->words, (char *)cache_words[i]);
    if (simulations.branches)
        PL_VEC_PUSH(&run->words, "--branch-sim=yes");
    run->out_option = path_option("callgrind-out-file", run->folder, "%p");
    run->log_option = path_option("log-file", run->folder, LOGS "/%p");
    PL_VEC_PUSH(&run->words, run->out_option);
    PL_VEC_PUSH(&run->words, run->log_option);
    PL_VEC_PUSH(&run->words, "--");
    for (char *const *word = argv; *word; word++)
        PL_VEC_PUSH(&run->words, *word);
    PL_VEC_PUSH(&run->words, NULL);
}

static struct pl_error *make_folder(struct pl_callgrind_run *run)
{
    const char *given = pl_temporary_folder();
    PL_AUTO_FREE char *parent = realpath(given, NULL); /* The command may change its folder. */
    PL_AUTO_FREE char *pattern = parent ? pl_sprintf("%s/plateau-XXXXXX", parent) : NULL;
    run->folder = pattern && mkdtemp(pattern) ? PL_MOVE(pattern) : NULL;
    run->entries = run->folder ? opendir(run->folder) : NULL;
    if (!run->entries || mkdirat(dirfd(run->entries), KEPT, 0700) || mkdirat(dirfd(run->entries), LOGS, 0700))
        return pl_error_advise(pl_error_system(errno, "can't make a folder in %s for Valgrind's files", given),
                               "set TMPDIR to one that you may write to");
    run->notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(run->notices, run->folder, IN_OPEN);
    return NULL;
}

struct pl_error *pl_callgrind_run_new(char *const *argv, struct pl_simulations simulations,
                                      struct pl_callgrind_run **out)
{
    PL_AUTO(pl_callgrind_run) run = PL_NEW(struct pl_callgrind_run);
    run->notices = -1;
    PL_TRY(make_folder(run));
    compose(run, argv, simulations);
    *out = PL_MOVE(run);
    return NULL;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *walk)
{
    remove(path);
    return 0;
}

void pl_callgrind_run_free(struct pl_callgrind_run *run)
{
    if (!run)
        return;
    pl_close_cleanup(&run->notices);
    if (run->entries)
        closedir(run->entries);
    if (run->folder)
        nftw(run->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(run->folder);
    free(run->words.items);
    free(run->out_option);
    free(run->log_option);
    free(run);
}

char *const *pl_callgrind_run_command(const struct pl_callgrind_run *run)
{
    return run->words.items;
}

/* More of these than were kept means that we came too late for one. */
static void count_opened_parts(struct pl_callgrind_run *run)
{
    _Alignas(struct inotify_event) char notices[4096];
    for (ssize_t size; (size = read(run->notices, notices, sizeof(notices))) > 0;) {
        for (const char *at = notices; at < notices + size;) {
            const struct inotify_event *notice = (const void *)at;
            run->parts_opened += notice->len && strchr(notice->name, '.');
            at += sizeof(*notice) + notice->len;
        }
    }
}

void pl_callgrind_run_service(struct pl_callgrind_run *run)
{
    count_opened_parts(run);
    int folder = dirfd(run->entries);
    rewinddir(run->entries);
    for (const struct dirent *entry; (entry = readdir(run->entries));) {
        struct stat file;
        if (!isdigit((uint8_t)*entry->d_name) || fstatat(folder, entry->d_name, &file, 0) || !file.st_size)
            continue;
        PL_AUTO_FREE char *name = pl_sprintf(KEPT "/%zu", run->kept);
        if (renameat(folder, entry->d_name, folder, name)) /* Its writer can carry on. */
            continue;
        run->kept++;
        run->ends_kept += !strchr(entry->d_name, '.');
    }
}

/* A crash is the command's own business; what Valgrind can't do is news. */
static void relay_log(const char *path, bool whatever_it_says, const struct pl_log *log, size_t *shown)
{
    PL_AUTO_BUFFER text = {0};
    pl_proc_read_path(path, &text);
    for (char *rest = (char *)pl_buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, "=-0123456789 ");
        bool is_news = strcasestr(line, "unhandled") || strcasestr(line, "valgrind:") || strstr(line, "Error");
        if (*line && (is_news || whatever_it_says) && (*shown)++ < LOG_LINES_SHOWN)
            pl_log(log, PL_LOG_WARNING, "Valgrind says: %s", line);
    }
}

/* Returns how many processes there were. */
static size_t relay_logs(const struct pl_callgrind_run *run, const struct pl_log *log)
{
    PL_AUTO_FREE char *folder = pl_sprintf("%s/" LOGS, run->folder);
    DIR *entries = opendir(folder);
    size_t count = 0, shown = 0;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strchr(entry->d_name, '.')) /* Core dumps come here too. */
            continue;
        PL_AUTO_FREE char *path = pl_sprintf("%s/%s", folder, entry->d_name);
        relay_log(path, !run->kept, log, &shown);
        count++;
    }
    if (entries)
        closedir(entries);
    return count;
}

struct pl_error *pl_callgrind_run_collect(struct pl_callgrind_run *run, const struct pl_log *log,
                                          struct pl_profile *profile)
{
    pl_callgrind_run_service(run);
    size_t processes = relay_logs(run, log);
    if (!run->kept)
        return pl_error_new(PL_ERR_SYSTEM, "Valgrind wrote no counts, so there is no profile");
    for (size_t i = 0; i < run->kept; i++) {
        PL_AUTO_FREE char *path = pl_sprintf("%s/" KEPT "/%zu", run->folder, i);
        PL_AUTO(pl_input) input = NULL;
        PL_TRY(pl_input_open(path, &input));
        PL_TRY(pl_profile_read(profile, input, NULL));
    }
    if (profile->run.cut)
        pl_log(log, PL_LOG_WARNING, "one of Valgrind's files ends early; check that %s has room", run->folder);
    if (processes > run->ends_kept)
        pl_log(log, PL_LOG_WARNING,
               "%zu of %zu processes were killed outright or are still running, so their last counts are missing",
               processes - run->ends_kept, processes);
    bool was_late = run->parts_opened > run->kept - run->ends_kept;
    if (was_late)
        pl_log(log, PL_LOG_WARNING, "plateau was held up, and lost counts from before an exec; record again");
    profile->run.whole = !profile->run.cut && processes <= run->ends_kept && !was_late;
    return NULL;
}
