#include "agent/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/proc.h"

#define UNFINISHED_NAME "unfinished.flush.tmp"
enum {
    SLOT_LIMIT = 256
};

struct pl_spool {
    char *stem; /* NULL if the user named the folder. */
    char *path;
    int folder; /* Locked; or -1 until it is needed. */
};

static int make_folders(const char *path)
{
    PL_AUTO_FREE char *parent = pl_strdup(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(parent, 0700);
    }
    return mkdir(path, 0700) && errno != EEXIST ? errno : 0;
}

/* The error's number is EWOULDBLOCK if another agent has it. */
static struct pl_error *take(struct pl_spool *spool, const char *path, bool may_make)
{
    int number = may_make ? make_folders(path) : 0;
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (spool->stem ? O_NOFOLLOW : 0); /* It may be in /var/tmp. */
    PL_AUTO_CLOSE int folder = number ? -1 : open(path, flags);
    struct stat status;
    if (folder < 0 || fstat(folder, &status))
        return pl_error_advise(pl_error_system(number ? number : errno, "can't use %s as the spool", path),
                               "choose another folder with --spool");
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return pl_error_new(PL_ERR_SYSTEM, "other users can write to %s; give --spool a new folder, such as %s/spool",
                            path, path);
    number = flock(folder, LOCK_EX | LOCK_NB) ? errno : 0;
    if (!number && !fstat(folder, &status) && !status.st_nlink) /* Its agent has removed it meanwhile. */
        number = EWOULDBLOCK;
    if (number == EWOULDBLOCK) {
        struct pl_error *err =
            pl_error_new(PL_ERR_SYSTEM, "another agent is using the spool %s; give each its own --spool", path);
        err->number = number;
        return err;
    }
    if (number)
        return pl_error_system(number, "can't lock the spool %s", path);
    unlinkat(folder, UNFINISHED_NAME, 0);
    free(spool->path);
    spool->path = pl_strdup(path);
    spool->folder = pl_move_fd(&folder);
    return NULL;
}

static struct pl_error *take_any(struct pl_spool *spool, bool may_make)
{
    for (int slot = 1;; slot++) {
        PL_AUTO_FREE char *path = pl_sprintf("%s.%d", spool->stem, slot);
        /* What another agent has left since we started isn't in our lists, so its folder is for the next one. */
        if (may_make && slot < SLOT_LIMIT && !access(path, F_OK))
            continue;
        struct pl_error *err = take(spool, path, may_make);
        if (!err || slot == SLOT_LIMIT || (may_make && err->number != EWOULDBLOCK))
            return err;
        pl_error_free(err);
    }
}

struct pl_error *pl_spool_open(const char *path, struct pl_spool **out)
{
    PL_AUTO_FREE struct pl_spool *spool = PL_NEW(struct pl_spool);
    PL_TRY(take(spool, path, true));
    *out = PL_MOVE(spool);
    return NULL;
}

struct pl_spool *pl_spool_open_any(const char *stem)
{
    struct pl_spool *spool = PL_NEW(struct pl_spool);
    *spool = (struct pl_spool){pl_strdup(stem), pl_sprintf("%s.1", stem), -1};
    pl_error_free(take_any(spool, false));
    return spool;
}

void pl_spool_close(struct pl_spool *spool)
{
    if (!spool)
        return;
    if (spool->stem && spool->folder >= 0)
        rmdir(spool->path);
    pl_close_cleanup(&spool->folder);
    free(spool->stem);
    free(spool->path);
    free(spool);
}

const char *pl_spool_path(const struct pl_spool *spool)
{
    return spool->path;
}

static char *name_of(const struct pl_spool_file *file)
{
    return pl_sprintf("%" PRIu64 "-%016" PRIx64 "-%016" PRIx64 "-%" PRIu64 "-%" PRIu32 ".flush", file->start_unix_ns,
                      file->id, file->destination, file->samples, file->parts_done);
}

static uint64_t take_number(const char **text, int base)
{
    char *end;
    uint64_t number = strtoull(*text, &end, base);
    *text = end + (*end == '-');
    return number;
}

static bool parse_name(const char *name, struct pl_spool_file *file)
{
    const char *rest = name;
    file->start_unix_ns = take_number(&rest, 10);
    file->id = take_number(&rest, 16);
    file->destination = take_number(&rest, 16);
    file->samples = take_number(&rest, 10);
    file->parts_done = (uint32_t)take_number(&rest, 10);
    PL_AUTO_FREE char *ours = name_of(file);
    return !strcmp(ours, name);
}

static int by_start(const void *a, const void *b)
{
    return PL_ORDER(((const struct pl_spool_file *)a)->start_unix_ns, ((const struct pl_spool_file *)b)->start_unix_ns);
}

void pl_spool_list(struct pl_spool *spool, pl_spool_files *files)
{
    DIR *listing = spool->folder < 0 ? NULL : opendir(spool->path);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct pl_spool_file file;
        struct stat status;
        if (parse_name(entry->d_name, &file) && !fstatat(spool->folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode)) {
            file.size = (uint64_t)status.st_size;
            PL_VEC_PUSH(files, file);
        }
    }
    closedir(listing);
    PL_VEC_SORT(files, by_start);
}

static int write_file(int folder, const char *name, struct pl_bytes contents)
{
    PL_AUTO_CLOSE int fd = openat(folder, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    while (contents.size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, contents.data, contents.size));
        if (written <= 0)
            return written ? errno : ENOSPC;
        contents = pl_bytes_skip(contents, (size_t)written);
    }
    if (fdatasync(fd) || renameat(folder, UNFINISHED_NAME, folder, name))
        return errno;
    fsync(folder);
    return 0;
}

/* Cleaners of old files remove empty folders. */
static bool is_removed(const struct pl_spool *spool)
{
    struct stat status;
    return !fstat(spool->folder, &status) && !status.st_nlink;
}

struct pl_error *pl_spool_add(struct pl_spool *spool, const struct pl_spool_file *file, struct pl_bytes contents)
{
    if (spool->folder >= 0 && is_removed(spool))
        close(pl_move_fd(&spool->folder));
    if (spool->folder < 0) {
        PL_AUTO_FREE char *path = pl_strdup(spool->path);
        PL_TRY(spool->stem ? take_any(spool, true) : take(spool, path, true));
    }
    PL_AUTO_FREE char *name = name_of(file);
    int number = write_file(spool->folder, name, contents);
    if (!number)
        return NULL;
    unlinkat(spool->folder, UNFINISHED_NAME, 0);
    return pl_error_system(number, "can't write to the spool %s", spool->path);
}

struct pl_error *pl_spool_read(struct pl_spool *spool, const struct pl_spool_file *file, struct pl_buffer *out)
{
    PL_AUTO_FREE char *name = name_of(file);
    PL_AUTO_CLOSE int fd = openat(spool->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    return fd < 0 || !pl_proc_read_rest(fd, out) ? pl_error_system(errno, "%s/%s", spool->path, name) : NULL;
}

void pl_spool_note_parts(struct pl_spool *spool, struct pl_spool_file *file, uint32_t parts_done)
{
    struct pl_spool_file renamed = *file;
    renamed.parts_done = parts_done;
    PL_AUTO_FREE char *old_name = name_of(file);
    PL_AUTO_FREE char *new_name = name_of(&renamed);
    if (!renameat(spool->folder, old_name, spool->folder, new_name))
        *file = renamed;
}

void pl_spool_remove(struct pl_spool *spool, const struct pl_spool_file *file)
{
    PL_AUTO_FREE char *name = name_of(file);
    unlinkat(spool->folder, name, 0);
}
