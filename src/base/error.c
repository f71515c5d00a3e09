#include "base/error.h"

#include <string.h>

#include "base/buffer.h"

static struct pl_error *create(enum pl_error_code code, int number, char *message)
{
    struct pl_error *err = PL_NEW(struct pl_error);
    err->code = code;
    err->number = number;
    err->message = message;
    return err;
}

static struct pl_error *reword(struct pl_error *err, char *message)
{
    free(err->message);
    err->message = message;
    return err;
}

struct pl_error *pl_error_new(enum pl_error_code code, const char *format, ...)
{
    return create(code, 0, PL_FORMATTED(format));
}

struct pl_error *pl_error_system(int number, const char *format, ...)
{
    PL_AUTO_FREE char *context = PL_FORMATTED(format);
    return create(PL_ERR_SYSTEM, number, pl_sprintf("%s: %s", context, strerror(number)));
}

struct pl_error *pl_error_wrap(struct pl_error *err, const char *format, ...)
{
    PL_AUTO_FREE char *context = PL_FORMATTED(format);
    return reword(err, pl_sprintf("%s: %s", context, err->message));
}

struct pl_error *pl_error_advise(struct pl_error *err, const char *format, ...)
{
    PL_AUTO_FREE char *remedy = PL_FORMATTED(format);
    return reword(err, pl_sprintf("%s; %s", err->message, remedy));
}

void pl_error_free(struct pl_error *err)
{
    if (err)
        free(err->message);
    free(err);
}
