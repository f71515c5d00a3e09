/* feed_store STORE [KEEP_NS KEEP_BYTES]: writes flushes of any date to a store, as an agent would.
 *
 * Each line of input has, between tabs: an id, a start and a duration in nanoseconds, a profile's path, and labels as
 * KEY=VALUE in order. The answer to each is a line with the id, or with "error: " and why. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/console.h"
#include "format/format.h"
#include "store/store.h"

static uint64_t next_number(char **line)
{
    return strtoull(strsep(line, "\t"), NULL, 10);
}

static struct pl_error *feed(const struct pl_store *store, char *line)
{
    struct pl_flush flush = {.id = next_number(&line)};
    uint64_t start_ns = next_number(&line), duration_ns = next_number(&line);
    PL_AUTO(pl_input) input = NULL;
    PL_TRY(pl_input_open(strsep(&line, "\t"), &input));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_TRY(pl_profile_read(profile, input, NULL));
    profile->run.start_unix_ns = start_ns;
    profile->run.duration_ns = duration_ns;
    flush.profile = profile;
    struct pl_tag tags[8];
    for (flush.tags.items = tags; line && flush.tags.count < PL_COUNT(tags); flush.tags.count++) {
        tags[flush.tags.count].key = strsep(&line, "=");
        tags[flush.tags.count].value = strsep(&line, "\t");
    }
    PL_TRY(store->type->write(store->self, &flush, &(struct pl_delivery){0}));
    printf("%" PRIu64 "\n", flush.id);
    return NULL;
}

static bool report(struct pl_error *err)
{
    bool failed = err;
    if (failed)
        printf("error: %s\n", err->message);
    fflush(stdout);
    pl_error_free(err);
    return failed;
}

int main(int argc, char **argv)
{
    const struct pl_store_options options = {&pl_console, true, argc > 2 ? next_number(&argv[2]) : 0,
                                             argc > 3 ? next_number(&argv[3]) : 0};
    struct pl_store store = {0};
    if (argc < 2 || report(pl_store_open(argv[1], &options, &store)))
        return 1;
    bool failed = false;
    PL_AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        line[strcspn(line, "\n")] = 0;
        failed |= report(feed(&store, line));
    }
    pl_store_close(&store);
    return failed;
}
