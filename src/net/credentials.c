#include "net/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "codec/base64.h"

#define MAX_SIZE 16384

void pl_credentials_fini(struct pl_credentials *credentials)
{
    pl_buffer_fini(&credentials->header);
    pl_buffer_fini(&credentials->secret);
}

bool pl_is_header_text(struct pl_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < ' ' || text.data[i] == 0x7f)
            return false;
    }
    return true;
}

/* The path stays out of errors too, in case a secret was put in the wrong variable. */
static struct pl_error *read_file(const char *variable, const char *path, struct pl_buffer *out)
{
    PL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : read(fd, pl_buffer_room(out, MAX_SIZE + 1), MAX_SIZE + 1);
    if (got < 0)
        return pl_error_system(errno, "the file that %s names", variable);
    if (got > MAX_SIZE)
        return pl_error_new(PL_ERR_USAGE, "the file that %s names has over %d bytes", variable, MAX_SIZE);
    out->size = (size_t)got;
    while (out->size && (out->data[out->size - 1] == '\n' || out->data[out->size - 1] == '\r'))
        out->size--;
    return NULL;
}

struct pl_error *pl_credentials_read_value(const char *prefix, const char *name, struct pl_buffer *out)
{
    PL_AUTO_FREE char *variable = pl_sprintf("%s_%s", prefix, name);
    PL_AUTO_FREE char *file_variable = pl_sprintf("%s_FILE", variable);
    const char *value = getenv(variable), *path = getenv(file_variable);
    bool is_in_file = path && *path;
    if (is_in_file && value && *value)
        return pl_error_new(PL_ERR_USAGE, "both %s and %s are set; unset one", variable, file_variable);
    if (is_in_file)
        PL_TRY(read_file(file_variable, path, out));
    else if (value)
        pl_buffer_add_text(out, value);
    if (!pl_is_header_text(pl_buffer_bytes(out)))
        return pl_error_new(PL_ERR_USAGE, "%s gives a control character or several lines; give one line of text",
                            is_in_file ? file_variable : variable);
    return NULL;
}

struct pl_error *pl_credentials_read(const char *variable_prefix, struct pl_credentials *out)
{
    PL_AUTO_BUFFER user = {0};
    PL_AUTO_BUFFER token = {0};
    PL_TRY(pl_credentials_read_value(variable_prefix, "USER", &user));
    PL_TRY(pl_credentials_read_value(variable_prefix, "PASSWORD", &out->secret));
    PL_TRY(pl_credentials_read_value(variable_prefix, "TOKEN", &token));
    if (token.size && (user.size || out->secret.size))
        return pl_error_new(PL_ERR_USAGE, "%s_TOKEN is set as well as a user or a password; unset one",
                            variable_prefix);
    if (out->secret.size && !user.size)
        return pl_error_new(PL_ERR_USAGE, "there is a password but no user; set %s_USER", variable_prefix);
    if (token.size) {
        pl_buffer_add(&out->secret, pl_buffer_bytes(&token));
        pl_buffer_printf(&out->header, "Authorization: Bearer %s", pl_buffer_text(&token));
    } else if (user.size) {
        if (strchr(pl_buffer_text(&user), ':'))
            return pl_error_new(PL_ERR_USAGE, "a user's name can't hold a colon; the password goes in %s_PASSWORD",
                                variable_prefix);
        pl_buffer_printf(&user, ":%s", pl_buffer_text(&out->secret));
        pl_buffer_add_text(&out->header, "Authorization: Basic ");
        pl_base64_add(&out->header, pl_buffer_bytes(&user));
    }
    return NULL;
}

static void hide(struct pl_bytes secret, struct pl_buffer *text)
{
    if (!secret.size)
        return;
    struct pl_buffer hidden = {0};
    for (struct pl_bytes rest = pl_buffer_bytes(text); rest.size;) {
        bool is_secret = pl_bytes_starts_with(rest, secret);
        pl_buffer_add(&hidden, is_secret ? PL_LITERAL("***") : pl_bytes_take(rest, 1));
        rest = pl_bytes_skip(rest, is_secret ? secret.size : 1);
    }
    pl_buffer_fini(text);
    *text = hidden;
}

void pl_credentials_hide(const struct pl_credentials *credentials, struct pl_buffer *text)
{
    struct pl_bytes header = pl_buffer_bytes(&credentials->header), basic = PL_LITERAL("Authorization: Basic ");
    if (pl_bytes_starts_with(header, basic))
        hide(pl_bytes_skip(header, basic.size), text);
    hide(pl_buffer_bytes(&credentials->secret), text);
}
