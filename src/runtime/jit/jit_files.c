#include "runtime/jit/jit_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/proc.h"
#include "os/remote_files.h"
#include "runtime/jit/formats.h"

#define LOOK_FOR_MAP_EVERY_NS (20 * PL_MS)
/* A file's times and a process's start are both rounded down, to ticks. */
#define CLOCK_SLACK_NS (20 * PL_MS)
#define FILE_SIZE_LIMIT (UINT64_C(4) << 30)
enum {
    READ_SIZE = 256 << 10, /* At a time, since a target may be waiting. */
    LAST_SIZE = 64,
    RECORD_SIZE_LIMIT = 64 << 20,
};

struct followed {
    int fd;
    uint64_t offset;
    bool is_behind;
    uint8_t last[LAST_SIZE]; /* The bytes just before the offset. */
    size_t last_size;
    struct pl_buffer unfinished;
    struct pl_jit_log log;
};

struct pl_jit_files {
    struct pl_remote_view view;
    pid_t pid, inner_pid;
    uint64_t started_unix_ns;
    uint64_t read_ns, looked_ns;
    struct followed map, dump;
    struct pl_jitdump dump_state;
};

struct pl_jit_files *pl_jit_files_new(pid_t pid, pid_t tid)
{
    struct pl_jit_files *files = PL_NEW(struct pl_jit_files);
    *files = (struct pl_jit_files){.pid = pid,
                                   .inner_pid = pl_proc_inner_id(pid),
                                   .started_unix_ns = pl_proc_start_unix_ns(pid),
                                   .map.fd = -1,
                                   .dump.fd = -1};
    pl_remote_view_open(tid, &files->view);
    return files;
}

static void close_followed(struct followed *file)
{
    pl_close_cleanup(&file->fd);
    pl_buffer_fini(&file->unfinished);
    pl_jit_log_fini(&file->log);
}

void pl_jit_files_free(struct pl_jit_files *files)
{
    if (!files)
        return;
    close_followed(&files->map);
    close_followed(&files->dump);
    pl_close_cleanup(&files->view.root_fd);
    free(files);
}

void pl_jit_files_add_dump(struct pl_jit_files *files, int fd)
{
    if (files->dump.fd < 0 && !files->dump.offset)
        files->dump.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* An earlier process with this id may have left one. */
static int open_map(struct pl_jit_files *files)
{
    struct pl_user *user = &files->view.user;
    if (!user->is_other && pl_user_is_privileged()) /* It may have given up being root since. */
        pl_user_of_thread(files->pid, user);
    PL_AUTO_CLOSE int fd = pl_perf_map_open(&files->view, files->inner_pid, user->uid);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return -1;
    return pl_timespec_ns(status.st_mtim) + CLOCK_SLACK_NS >= files->started_unix_ns ? pl_move_fd(&fd) : -1;
}

/* Some JITs write their map afresh each time. */
static bool was_rewritten(const struct followed *file)
{
    uint8_t now[LAST_SIZE];
    return file->last_size && (pread(file->fd, now, file->last_size, (off_t)(file->offset - file->last_size)) !=
                                   (ssize_t)file->last_size ||
                               memcmp(now, file->last, file->last_size) != 0);
}

static void read_more(struct pl_jit_files *files, struct followed *file)
{
    struct pl_buffer *text = &file->unfinished;
    if (file->offset > FILE_SIZE_LIMIT || text->size > RECORD_SIZE_LIMIT)
        pl_close_cleanup(&file->fd);
    if (file == &files->map && file->fd >= 0 && was_rewritten(file))
        file->offset = file->last_size = text->size = 0;
    ssize_t got = file->fd < 0 ? 0 : pread(file->fd, pl_buffer_room(text, READ_SIZE), READ_SIZE, (off_t)file->offset);
    file->is_behind = got == READ_SIZE;
    if (got <= 0)
        return;
    file->offset += (uint64_t)got;
    text->size += (size_t)got;
    file->last_size = PL_MIN(text->size, sizeof(file->last));
    memcpy(file->last, text->data + text->size - file->last_size, file->last_size);
    size_t used = file == &files->map
                      ? pl_perf_map_parse(&file->log, pl_buffer_bytes(text))
                      : pl_jitdump_parse(&files->dump_state, &file->log, pl_buffer_bytes(text), pl_now_ns());
    text->size -= used;
    memmove(text->data, text->data + used, text->size);
}

static bool is_behind(const struct pl_jit_files *files)
{
    return files->map.is_behind || files->dump.is_behind;
}

void pl_jit_files_catch_up(struct pl_jit_files *files, uint64_t time_ns)
{
    if (time_ns <= files->read_ns && !is_behind(files))
        return;
    files->read_ns = pl_now_ns();
    if (files->map.fd < 0 && !files->map.offset && time_ns > files->looked_ns + LOOK_FOR_MAP_EVERY_NS) {
        files->looked_ns = files->read_ns;
        files->map.fd = open_map(files);
    }
    do {
        read_more(files, &files->map);
        read_more(files, &files->dump);
    } while (time_ns == PL_NEVER && is_behind(files));
    if (time_ns == PL_NEVER) { /* The last line may lack its end. */
        pl_buffer_add_byte(&files->map.unfinished, '\n');
        pl_perf_map_parse(&files->map.log, pl_buffer_bytes(&files->map.unfinished));
    }
}

struct pl_site_description pl_jit_files_find(const struct pl_jit_files *files, uint64_t proc_addr, uint64_t time_ns)
{
    const struct pl_jit_log *logs[] = {&files->dump.log, &files->map.log};
    /* What is still unread may have replaced what was read. */
    for (size_t i = 0; i < PL_COUNT(logs) && !is_behind(files); i++) {
        const struct pl_jit_piece *piece = pl_jit_log_find(logs[i], proc_addr, time_ns);
        if (!piece)
            continue;
        struct pl_jit_line line = pl_jit_log_line(logs[i], piece, proc_addr);
        return (struct pl_site_description){PL_LANGUAGE_JIT, pl_strings_get(&logs[i]->strings, piece->name),
                                            pl_strings_get(&logs[i]->strings, line.file), .line = line.line};
    }
    return (struct pl_site_description){PL_LANGUAGE_JIT};
}
