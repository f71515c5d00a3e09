/* push_flush URL PROFILE AGE_SECONDS TRIES [KEY=VALUE...]: pushes a profile as a flush of that age, as the agent would,
 * until it is taken or refused. Prints a line of JSON for each try, and errors and warnings on standard error. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "format/format.h"
#include "store/store.h"

static void print_message(void *self, enum pl_log_level level, const char *message)
{
    (void)self;
    if (level != PL_LOG_PROGRESS)
        fprintf(stderr, "%s\n", message);
}

static void push(const struct pl_store *store, const struct pl_flush *flush, long tries)
{
    struct pl_delivery delivery = {0};
    while (tries--) {
        PL_AUTO(pl_error) err = store->type->write(store->self, flush, &delivery);
        const char *outcome = !err ? "taken" : delivery.is_refused ? "refused" : "later";
        printf("{\"outcome\": \"%s\", \"retry_after_ns\": %" PRIu64 ", \"dropped\": %" PRIu64 ", \"parts\": %u}\n",
               outcome, delivery.retry_after_ns, delivery.dropped_samples, delivery.parts_done);
        if (err)
            print_message(NULL, PL_LOG_WARNING, err->message);
        if (!err || delivery.is_refused)
            return;
        struct timespec pause = pl_timespec(20 * PL_MS);
        nanosleep(&pause, NULL);
    }
}

static struct pl_error *run(int argc, char **argv)
{
    PL_AUTO(pl_input) input = NULL;
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_TRY(pl_input_open(argv[2], &input));
    PL_TRY(pl_profile_read(profile, input, NULL));
    profile->run.start_unix_ns = pl_clock_ns(CLOCK_REALTIME) - strtoull(argv[3], NULL, 10) * PL_SECOND;

    PL_AUTO_FREE struct pl_tag *tags = pl_alloc((size_t)argc, sizeof(*tags));
    struct pl_flush flush = {.id = profile->run.start_unix_ns, .tags = {tags}, .profile = profile};
    for (char **word = argv + 5; *word; word++) {
        char *value = *word, *key = strsep(&value, "=");
        tags[flush.tags.count++] = (struct pl_tag){key, value ? value : ""};
    }
    struct pl_log log = {print_message};
    struct pl_store_options options = {.log = &log, .for_writing = true};
    __attribute__((cleanup(pl_store_close))) struct pl_store store = {0};
    PL_TRY(pl_push_open(argv[1], &options, &store));
    push(&store, &flush, strtol(argv[4], NULL, 10));
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    PL_AUTO(pl_error) err = run(argc, argv);
    if (err)
        print_message(NULL, PL_LOG_WARNING, err->message);
    return err ? 1 : 0;
}
