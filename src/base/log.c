#include "base/log.h"

#include "base/buffer.h"

void pl_log(const struct pl_log *log, enum pl_log_level level, const char *format, ...)
{
    if (!log)
        return;
    PL_AUTO_FREE char *message = PL_FORMATTED(format);
    log->write(log->self, level, message);
}
