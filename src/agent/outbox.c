#include "agent/outbox.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/backlog.h"
#include "agent/parcel.h"
#include "base/clock.h"
#include "base/random.h"

#define SPILL_AFTER_NS PL_SECOND
#define LEAST_PAUSE_NS (20 * PL_MS)
#define MOST_PAUSE_NS (120 * PL_SECOND)
#define MOST_RETRY_AFTER_NS (3600 * PL_SECOND)
#define REMIND_AFTER_NS (600 * PL_SECOND)
/* At the end, delivery goes on until it has stalled for the first of these, and for the second at most. */
#define ENDING_STALL_NS (5 * PL_SECOND)
#define ENDING_LIMIT_NS (20 * PL_SECOND)
#define ENDING_PAUSE_NS (250 * PL_MS)
enum {
    ENDING_TRIES = 3
};

struct courier {
    struct pl_outbox *outbox;
    size_t queue;
    char *name;
    uint64_t key;
    struct pl_store store;
    pthread_t thread;
    bool has_thread;

    /* Under the lock. */
    bool is_sending, is_done;
    uint64_t failures, ending_failures; /* In a row. */
    uint64_t next_try_ns, asked_until_ns, next_reminder_ns;
};

struct pl_outbox {
    const struct pl_outbox_options *options;
    struct courier *couriers;
    size_t count;

    pthread_mutex_t lock; /* Over the rest. It isn't held while a destination is written to. */
    pthread_cond_t has_work, has_news;
    struct pl_spool *spool;
    struct pl_backlog *backlog;
    struct pl_random random;
    uint64_t progress_ns;
    bool is_ending, has_ended;
};

static void wait_until(struct pl_outbox *outbox, pthread_cond_t *condition, uint64_t until_ns)
{
    struct timespec until = pl_timespec(until_ns);
    pthread_cond_clockwait(condition, &outbox->lock, CLOCK_MONOTONIC, &until);
}

/* It doubles, from an eighth of the time between flushes to eight times that. The jitter keeps a fleet from returning
 * all at once. */
static uint64_t choose_pause_ns(struct pl_outbox *outbox, uint64_t failures)
{
    uint64_t pause_ns = PL_MIN(outbox->options->flush_ns / 8, MOST_PAUSE_NS) << PL_MIN(failures - 1, UINT64_C(6));
    pause_ns = PL_MIN(PL_MAX(pause_ns, LEAST_PAUSE_NS), outbox->is_ending ? ENDING_PAUSE_NS : MOST_PAUSE_NS);
    return pl_random_between(&outbox->random, pause_ns / 2, pause_ns);
}

static void note_failure(struct courier *courier, const struct pl_error *err, const struct pl_delivery *delivery)
{
    struct pl_outbox *outbox = courier->outbox;
    pl_backlog_postpone(outbox->backlog, courier->queue, delivery);
    uint64_t now_ns = pl_now_ns();
    courier->ending_failures += outbox->is_ending;
    courier->asked_until_ns = now_ns + PL_MIN(delivery->retry_after_ns, MOST_RETRY_AFTER_NS);
    courier->next_try_ns = courier->asked_until_ns + choose_pause_ns(outbox, ++courier->failures);
    pl_backlog_spill(outbox->backlog, courier->queue, PL_NEVER);
    if (courier->failures > 1 && now_ns < courier->next_reminder_ns)
        return;
    courier->next_reminder_ns = now_ns + REMIND_AFTER_NS;
    pl_log(outbox->options->store.log, PL_LOG_WARNING, "can't deliver to %s, and will try again (%zu waiting): %s",
           courier->name, pl_backlog_length(outbox->backlog, courier->queue), err->message);
}

static void note_outcome(struct courier *courier, const struct pl_error *err, const struct pl_delivery *delivery)
{
    struct pl_outbox *outbox = courier->outbox;
    if (err && !delivery->is_refused) {
        note_failure(courier, err, delivery);
        return;
    }
    if (err)
        pl_backlog_give_up(outbox->backlog, courier->queue, err->message);
    else
        pl_backlog_delivered(outbox->backlog, courier->queue, delivery);
    if (!err && courier->failures)
        pl_log(outbox->options->store.log, PL_LOG_NOTE, "delivering to %s again (%zu waiting)", courier->name,
               pl_backlog_length(outbox->backlog, courier->queue));
    courier->failures = courier->ending_failures = 0;
    outbox->progress_ns = pl_now_ns();
}

static struct pl_error *send_parcel(struct courier *courier, struct pl_bytes bytes, struct pl_delivery *delivery)
{
    PL_AUTO_PARCEL parcel = {0};
    struct pl_error *err = pl_parcel_unpack(bytes, &parcel);
    delivery->is_refused = err;
    return err ? pl_error_wrap(err, "a flush in the spool can't be read")
               : courier->store.type->write(courier->store.self, &parcel.flush, delivery);
}

static void try_oldest(struct courier *courier)
{
    struct pl_outbox *outbox = courier->outbox;
    PL_AUTO_BUFFER bytes = {0};
    struct pl_delivery delivery;
    PL_AUTO(pl_error) err = pl_backlog_begin(outbox->backlog, courier->queue, &bytes, &delivery);
    if (err) {
        delivery.is_refused = err->number != EMFILE && err->number != ENFILE && err->number != ENOMEM;
    } else {
        courier->is_sending = true;
        pthread_mutex_unlock(&outbox->lock);
        err = send_parcel(courier, pl_buffer_bytes(&bytes), &delivery);
        pthread_mutex_lock(&outbox->lock);
        courier->is_sending = false;
    }
    if (!outbox->has_ended)
        note_outcome(courier, err, &delivery);
}

static bool is_finished(const struct courier *courier)
{
    const struct pl_outbox *outbox = courier->outbox;
    return outbox->has_ended || (outbox->is_ending && (!pl_backlog_length(outbox->backlog, courier->queue) ||
                                                       courier->ending_failures >= ENDING_TRIES ||
                                                       courier->next_try_ns > outbox->progress_ns + ENDING_STALL_NS));
}

static void *deliver(void *self)
{
    struct courier *courier = self;
    struct pl_outbox *outbox = courier->outbox;
    pthread_setname_np(pthread_self(), "courier");
    pthread_mutex_lock(&outbox->lock);
    while (!is_finished(courier)) {
        if (!pl_backlog_length(outbox->backlog, courier->queue))
            pthread_cond_wait(&outbox->has_work, &outbox->lock);
        else if (pl_now_ns() < courier->next_try_ns)
            wait_until(outbox, &outbox->has_work, courier->next_try_ns);
        else
            try_oldest(courier);
    }
    courier->is_done = true;
    pthread_cond_signal(&outbox->has_news);
    pthread_mutex_unlock(&outbox->lock);
    return NULL;
}

static struct pl_error *open_courier(struct pl_outbox *outbox, struct courier *courier)
{
    const struct pl_destination *destination = &outbox->options->destinations[courier->queue];
    const char *location = destination->location;
    PL_TRY((destination->is_push ? pl_push_open : pl_store_open)(location, &outbox->options->store, &courier->store));
    bool is_url = strstr(location, "://");
    /* A query may hold a key. */
    courier->name = pl_strndup(location, is_url ? strcspn(location, "?#") : strlen(location));
    PL_AUTO_FREE char *path = is_url ? NULL : realpath(location, NULL);
    courier->key = pl_hash_bytes(pl_bytes_text(path ? path : location));
    for (const struct courier *other = outbox->couriers; other < courier; other++) {
        if (other->key == courier->key)
            return pl_error_new(PL_ERR_USAGE, "%s is given twice, and would get each flush twice", courier->name);
    }
    return NULL;
}

static char *default_spool_stem(const struct pl_outbox *outbox)
{
    uint64_t key = pl_hash_bytes(pl_bytes_text(outbox->options->service));
    for (size_t i = 0; i < outbox->count; i++)
        key += outbox->couriers[i].key;
    const char *of_unit = getenv("STATE_DIRECTORY"), *of_user = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (of_unit && *of_unit == '/')
        return pl_sprintf("%.*s/spool-%016" PRIx64, (int)strcspn(of_unit, ":"), of_unit, key);
    if (of_user && *of_user == '/')
        return pl_sprintf("%s/plateau/spool-%016" PRIx64, of_user, key);
    struct stat status; /* Under sudo it may be another user's. */
    if (home && *home == '/' && !stat(home, &status) && status.st_uid == geteuid() && !access(home, W_OK))
        return pl_sprintf("%s/.local/state/plateau/spool-%016" PRIx64, home, key);
    return pl_sprintf("/var/tmp/plateau-spool-%u-%016" PRIx64, geteuid(), key);
}

static struct pl_error *open_spool(struct pl_outbox *outbox)
{
    if (outbox->options->spool)
        return pl_spool_open(outbox->options->spool, &outbox->spool);
    PL_AUTO_FREE char *stem = default_spool_stem(outbox);
    outbox->spool = pl_spool_open_any(stem);
    return NULL;
}

struct pl_error *pl_outbox_open(const struct pl_outbox_options *options, struct pl_outbox **out)
{
    struct pl_outbox *outbox = PL_NEW(struct pl_outbox);
    *outbox = (struct pl_outbox){.options = options,
                                 .couriers = pl_alloc(options->destination_count, sizeof(struct courier)),
                                 .count = options->destination_count,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_work = PTHREAD_COND_INITIALIZER,
                                 .has_news = PTHREAD_COND_INITIALIZER,
                                 .random = {pl_clock_ns(CLOCK_REALTIME)}};
    struct pl_error *err = NULL;
    for (size_t i = 0; !err && i < outbox->count; i++) {
        outbox->couriers[i] = (struct courier){outbox, i};
        err = open_courier(outbox, &outbox->couriers[i]);
    }
    if (err)
        pl_outbox_close(outbox);
    else
        *out = outbox;
    return err;
}

struct pl_error *pl_outbox_start(struct pl_outbox *outbox)
{
    const struct pl_outbox_options *options = outbox->options;
    PL_TRY(open_spool(outbox));
    outbox->backlog = pl_backlog_new(
        &(struct pl_backlog_options){outbox->spool, options->spool_size, options->store.log, options->verbose});
    for (size_t i = 0; i < outbox->count; i++)
        pl_backlog_add_queue(outbox->backlog, outbox->couriers[i].key, outbox->couriers[i].name);
    pl_backlog_recover(outbox->backlog);
    for (struct courier *courier = outbox->couriers; courier < outbox->couriers + outbox->count; courier++) {
        int number = pthread_create(&courier->thread, NULL, deliver, courier);
        if (number)
            return pl_error_system(number, "can't start a thread for delivery");
        courier->has_thread = true;
    }
    return NULL;
}

static void spill(struct pl_outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++)
        pl_backlog_spill(outbox->backlog, i,
                         outbox->couriers[i].failures ? PL_NEVER : pl_excess(pl_now_ns(), SPILL_AFTER_NS));
}

void pl_outbox_post(struct pl_outbox *outbox, const struct pl_flush *flush)
{
    PL_AUTO_BUFFER parcel = {0};
    PL_AUTO(pl_error) err = pl_parcel_pack(flush, &parcel);
    if (err) {
        pl_log(outbox->options->store.log, PL_LOG_WARNING, "dropped a flush: %s", err->message);
        return;
    }
    pthread_mutex_lock(&outbox->lock);
    pl_backlog_add(outbox->backlog, flush, &parcel);
    spill(outbox);
    pthread_mutex_unlock(&outbox->lock);
    pthread_cond_broadcast(&outbox->has_work);
}

void pl_outbox_service(struct pl_outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    spill(outbox);
    pthread_mutex_unlock(&outbox->lock);
}

static bool is_any_at_work(const struct pl_outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++) {
        if (outbox->couriers[i].has_thread && !outbox->couriers[i].is_done)
            return true;
    }
    return false;
}

/* Returns whether all the threads are about to end. */
static bool drain(struct pl_outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->is_ending = true;
    outbox->progress_ns = pl_now_ns();
    for (size_t i = 0; i < outbox->count; i++)
        outbox->couriers[i].next_try_ns = outbox->couriers[i].asked_until_ns;
    pthread_cond_broadcast(&outbox->has_work);
    for (uint64_t limit_ns = pl_now_ns() + ENDING_LIMIT_NS;
         is_any_at_work(outbox) && pl_now_ns() < PL_MIN(limit_ns, outbox->progress_ns + ENDING_STALL_NS);) {
        wait_until(outbox, &outbox->has_news, pl_now_ns() + ENDING_PAUSE_NS);
        spill(outbox); /* Whoever asked us to end may not wait for long. */
    }
    outbox->has_ended = true;
    pthread_cond_broadcast(&outbox->has_work);
    pl_backlog_finish(outbox->backlog);
    bool is_stuck = false;
    for (size_t i = 0; i < outbox->count; i++)
        is_stuck |= outbox->couriers[i].is_sending;
    pthread_mutex_unlock(&outbox->lock);
    return !is_stuck;
}

bool pl_outbox_close(struct pl_outbox *outbox)
{
    if (!outbox)
        return true;
    if (outbox->backlog && !drain(outbox))
        return false;
    for (struct courier *courier = outbox->couriers; courier < outbox->couriers + outbox->count; courier++) {
        if (courier->has_thread)
            pthread_join(courier->thread, NULL);
        pl_store_close(&courier->store);
    }
    pl_backlog_free(outbox->backlog);
    pl_spool_close(outbox->spool);
    for (size_t i = 0; i < outbox->count; i++)
        free(outbox->couriers[i].name);
    free(outbox->couriers);
    free(outbox);
    return true;
}
