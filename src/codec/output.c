#include "codec/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    SPILL_SIZE = 256 << 10
};

struct pl_output {
    char *name;      /* As the user gave it. */
    char *path;      /* With links followed; NULL when written directly. */
    char *temporary; /* Until published. */
    char *old_path;  /* Where the previous file went, if there was one. */
    int fd;
    struct pl_buffer pending;
    uint64_t size;
};

static struct pl_error *explain(const struct pl_output *output, int number)
{
    struct pl_error *err = pl_error_system(number, "can't write %s", output->name);
    if (number == ENOSPC || number == EDQUOT)
        return pl_error_advise(err, "free some space, or choose another place with -o");
    if (number == EFBIG)
        return pl_error_advise(err, "raise the file size limit (ulimit -f)");
    return number == EPIPE ? err : pl_error_advise(err, "choose another place with -o");
}

static int open_file(struct pl_output *output, const char *path)
{
    struct stat status;
    bool exists = !stat(path, &status);
    if (exists && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

    output->path = exists ? realpath(path, NULL) : pl_strdup(path);
    if (!output->path)
        return -1;
    PL_AUTO_FREE char *temporary = pl_sprintf("%s.%08x.tmp", output->path, (unsigned)pl_now_ns());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? status.st_mode & 0666 : 0666);
    if (fd >= 0)
        output->temporary = PL_MOVE(temporary);
    return fd;
}

struct pl_error *pl_output_open(const char *path, struct pl_output **out)
{
    bool standard = !path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
    PL_AUTO(pl_output) output = PL_NEW(struct pl_output);
    output->name = pl_strdup(standard ? "standard output" : path);
    output->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_file(output, path);
    if (output->fd < 0)
        return explain(output, errno);
    *out = PL_MOVE(output);
    return NULL;
}

struct pl_output *pl_output_in_memory(void)
{
    struct pl_output *output = PL_NEW(struct pl_output);
    output->fd = -1;
    return output;
}

void pl_output_close(struct pl_output *output)
{
    if (!output)
        return;
    pl_close_cleanup(&output->fd);
    if (output->temporary)
        unlink(output->temporary);
    pl_buffer_fini(&output->pending);
    free(output->name);
    free(output->path);
    free(output->temporary);
    free(output->old_path);
    free(output);
}

struct pl_buffer *pl_output_buffer(struct pl_output *output)
{
    return &output->pending;
}

struct pl_error *pl_output_flush(struct pl_output *output)
{
    if (output->fd < 0)
        return NULL;
    struct pl_bytes left = pl_buffer_bytes(&output->pending);
    output->pending.size = 0;
    while (left.size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(output->fd, left.data, left.size));
        if (written <= 0)
            return explain(output, written ? errno : ENOSPC);
        output->size += (size_t)written;
        left = pl_bytes_skip(left, (size_t)written);
    }
    return NULL;
}

struct pl_error *pl_output_spill(struct pl_output *output)
{
    return output->pending.size < SPILL_SIZE ? NULL : pl_output_flush(output);
}

struct pl_error *pl_output_publish(struct pl_output *output, bool keep_old)
{
    PL_TRY(pl_output_flush(output));
    if (!output->temporary)
        return NULL;
    if (keep_old) {
        PL_AUTO_FREE char *old_path = pl_sprintf("%s.old", output->path);
        if (!rename(output->path, old_path))
            output->old_path = PL_MOVE(old_path);
        else if (errno != ENOENT)
            return pl_error_advise(pl_error_system(errno, "can't keep %s as %s", output->name, old_path),
                                   "choose another name with -o");
    }
    if (rename(output->temporary, output->path))
        return explain(output, errno);
    free(PL_MOVE(output->temporary));
    return NULL;
}

void pl_output_withdraw(struct pl_output *output)
{
    if (output->old_path)
        rename(output->old_path, output->path);
    else if (output->path && !output->temporary)
        unlink(output->path);
}

bool pl_output_is_terminal(const struct pl_output *output)
{
    return isatty(output->fd);
}

uint64_t pl_output_size(const struct pl_output *output)
{
    return output->size;
}
