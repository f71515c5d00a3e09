#include "base/log.h"

#include "base/buffer.h"

void pl_log(const struct pl_log *log, enum pl_log_level level, const char *format, ...)
{
    if (!log)
        return;
    PL_AUTO_BUFFER message = {0};
    va_list args;
    va_start(args, format);
    pl_buffer_vprintf(&message, format, args);
    va_end(args);
    log->write(log->self, level, pl_buffer_text(&message));
}
