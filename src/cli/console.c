#include "cli/console.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ERASE_LINE "\033[2K"
#define MAKE_ROOM_BELOW "\033D\033M"

/* Over `status_place`, and what is written. ThreadSanitizer would not see flockfile(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum {
    HIDDEN,
    AT_CURSOR,
    AT_BOTTOM
} status_place;

static bool is_capable_terminal(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && !(kind && !strcmp(kind, "dumb"));
}

static struct winsize size_of(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) || !size.ws_col || size.ws_row < 2 ? (struct winsize){24, 80, 0, 0} : size;
}

size_t pl_console_width(int fd)
{
    return isatty(fd) ? size_of(fd).ws_col : 0;
}

bool pl_console_has_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    return is_capable_terminal(fd) && !(refusal && *refusal);
}

static void erase_status(void)
{
    if (status_place == AT_CURSOR)
        fputs("\r" ERASE_LINE, stderr);
    else if (status_place == AT_BOTTOM)
        fprintf(stderr, SAVE_CURSOR "\033[r\033[%dH" ERASE_LINE RESTORE_CURSOR, size_of(STDERR_FILENO).ws_row);
    status_place = HIDDEN;
}

void pl_console_say(const char *prefix, const char *message)
{
    PL_AUTO_BUFFER text = {0};
    pl_text_add_printable(&text, pl_bytes_text(message));
    pthread_mutex_lock(&lock);
    erase_status();
    fprintf(stderr, "plateau: %s%s\n", prefix, pl_buffer_text(&text));
    pthread_mutex_unlock(&lock);
}

static void write_log(void *self, enum pl_log_level level, const char *message)
{
    (void)self;
    if (level == PL_LOG_PROGRESS) {
        PL_AUTO_BUFFER text = {0};
        pl_buffer_add_text(&text, "plateau: ");
        pl_text_add_printable(&text, pl_bytes_text(message));
        pl_console_status(*message ? pl_buffer_text(&text) : NULL, false);
        return;
    }
    pl_console_say(level == PL_LOG_WARNING ? "warning: " : "", message);
}

const struct pl_log pl_console = {write_log, NULL};

static bool may_draw(bool shared)
{
    struct termios mode;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (!is_capable_terminal(STDERR_FILENO) || (foreground > 0 && foreground != getpgrp()))
        return false;
    /* A command that reads keys one by one, such as an editor, is drawing the screen itself. */
    return !shared || (!tcgetattr(STDERR_FILENO, &mode) && mode.c_lflag & ICANON);
}

void pl_console_status(const char *text, bool shared)
{
    struct winsize size = size_of(STDERR_FILENO);
    pthread_mutex_lock(&lock);
    if (!text || !may_draw(shared)) {
        erase_status();
    } else if (shared) {
        /* The last row is kept out of the region that scrolls, so the command's output passes it by. */
        fprintf(stderr, "%s" SAVE_CURSOR "\033[1;%dr\033[%dH" ERASE_LINE "%.*s" RESTORE_CURSOR,
                status_place == HIDDEN ? MAKE_ROOM_BELOW : "", size.ws_row - 1, size.ws_row, size.ws_col - 1, text);
        status_place = AT_BOTTOM;
    } else {
        fprintf(stderr, "\r" ERASE_LINE "%.*s", size.ws_col - 1, text);
        status_place = AT_CURSOR;
    }
    pthread_mutex_unlock(&lock);
}
