#include "agent/journal.h"

#include <inttypes.h>

#include "base/clock.h"

#define HOUR_NS (3600 * PL_SECOND)
enum {
    LINES_AN_HOUR = 30
};

static void end_hour(struct pl_journal *journal)
{
    if (journal->lines > LINES_AN_HOUR)
        pl_log(journal->out, PL_LOG_NOTE, "left out %" PRIu64 " more lines about sampling",
               journal->lines - LINES_AN_HOUR);
    journal->lines = 0;
    journal->hour_began_ns = pl_now_ns();
}

static void write_line(void *self, enum pl_log_level level, const char *message)
{
    struct pl_journal *journal = self;
    if (level == PL_LOG_PROGRESS)
        return;
    pthread_mutex_lock(&journal->lock);
    if (pl_now_ns() - journal->hour_began_ns >= HOUR_NS)
        end_hour(journal);
    if (++journal->lines <= LINES_AN_HOUR)
        journal->out->write(journal->out->self, level, message);
    pthread_mutex_unlock(&journal->lock);
}

void pl_journal_init(struct pl_journal *journal, const struct pl_log *out)
{
    *journal = (struct pl_journal){{write_line, journal}, out, PTHREAD_MUTEX_INITIALIZER, pl_now_ns()};
}

void pl_journal_fini(struct pl_journal *journal)
{
    end_hour(journal);
}
