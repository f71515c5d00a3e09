#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

#include "codec/words.h"
#include "os/remote_files.h"
#include "runtime/jit/formats.h"

int pl_perf_map_open(const struct pl_remote_view *view, pid_t pid, uid_t user)
{
    char path[48];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
    PL_AUTO_CLOSE int fd = pl_remote_open_file(view, path);
    struct stat status;
    return fd >= 0 && !fstat(fd, &status) && (!status.st_uid || status.st_uid == user) ? pl_move_fd(&fd) : -1;
}

static bool take_number(struct pl_bytes *line, uint64_t *out)
{
    struct pl_bytes word = pl_words_take_first(line);
    uint8_t lower[sizeof("0x") + 2 * sizeof(*out)];
    if (word.size > sizeof(lower))
        return false;
    for (size_t i = 0; i < word.size; i++)
        lower[i] = (uint8_t)tolower(word.data[i]);
    word = pl_bytes_of(lower, word.size);
    pl_words_drop_prefix(&word, PL_LITERAL("0x"));
    return pl_words_hex(word, out);
}

size_t pl_perf_map_parse(struct pl_jit_log *log, struct pl_bytes text)
{
    struct pl_bytes rest = text, line;
    while (pl_words_split(rest, PL_LITERAL("\n"), &line, &rest)) {
        struct pl_jit_piece piece = {0};
        pl_words_drop_suffix(&line, PL_LITERAL("\r"));
        if (!take_number(&line, &piece.start) || !take_number(&line, &piece.size))
            continue;
        piece.name = pl_strings_intern(&log->strings, pl_words_trim(line));
        if (piece.name)
            pl_jit_log_add(log, piece);
    }
    return text.size - rest.size;
}
