/* fleet STORE [NAME=NUMBER...]: simulated agents, which write through the store's own code. See `settings`.
 *
 * A flush depends only on the settings, its agent and its round, so two stores can be given the same. Each round waits
 * for a line on standard input, or its end, and then prints what it wrote. A flush is tried until it is taken. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/random.h"
#include "model/builder.h"
#include "store/store.h"

#define ODD "'\"\\ \n\t$.%s\xff\xc3');--"
#define FUNCTIONS 3000
#define PERIOD_NS (10 * PL_MS)

struct settings {
    uint64_t first, agents; /* Agents are numbered. */
    uint64_t services, stacks, samples;
    uint64_t rounds, start, every, keep; /* Times are in seconds. */
    uint64_t scale;                      /* Multiplies CPU time. */
    uint64_t odd;                        /* Adds names that are hard to quote, cut stacks, and another metric. */
    uint64_t tries;
};

static bool set(struct settings *settings, const char *word)
{
#define FIELD(name) \
    { \
#name "=", &settings->name \
    }
    const struct {
        const char *prefix;
        uint64_t *value;
    } fields[] = {FIELD(first), FIELD(agents), FIELD(services), FIELD(stacks), FIELD(samples), FIELD(rounds),
                  FIELD(start), FIELD(every),  FIELD(keep),     FIELD(scale),  FIELD(odd),     FIELD(tries)};
    for (size_t i = 0; i < PL_COUNT(fields); i++) {
        if (!strncmp(word, fields[i].prefix, strlen(fields[i].prefix))) {
            *fields[i].value = strtoull(word + strlen(fields[i].prefix), NULL, 10);
            return true;
        }
    }
    return false;
}

static PL_PRINTF(2, 3) uint32_t add_text(struct pl_profile *profile, const char *format, ...)
{
    PL_AUTO_FREE char *text = PL_FORMATTED(format);
    return pl_profile_add_text(profile, text);
}

static uint32_t add_site(struct pl_profile *profile, uint32_t module, uint64_t number, uint32_t line, uint32_t into)
{
    struct pl_function function = {.name = add_text(profile, "shop::Handler::step_%" PRIu64, number), .module = module};
    function.file = add_text(profile, "/src/shop/part_%" PRIu64 ".cpp", number / 20);
    return pl_profile_add_site(profile,
                               (struct pl_site){pl_profile_add_function(profile, function), function.file, line, into});
}

/* A tree of calls, about 30 deep. A function has three places that call, and one in eight holds inlined code. */
static struct pl_profile *new_program(const struct settings *settings, uint64_t service)
{
    struct pl_profile *profile = pl_profile_new();
    struct pl_random random = {service};
    uint32_t module = pl_profile_add_module(profile, (struct pl_module){add_text(profile, "/bin/s%" PRIu64, service)});
    uint64_t functions = PL_MIN(settings->stacks / 4 + 1, (uint64_t)FUNCTIONS);
    while (profile->stacks.count <= settings->stacks) {
        uint64_t function = pl_random_between(&random, 0, functions), place = pl_random_between(&random, 0, 3);
        uint32_t site = add_site(profile, module, function, (uint32_t)place + 1, 0);
        if (function % 8 == 0)
            site = add_site(profile, module, function + 1, 9, site);
        uint32_t frame = pl_profile_add_frame(profile, (struct pl_frame){function * 256 + place * 16, module, site});
        if (settings->odd && function % 8 == 2)
            frame = pl_profile_add_named_frame(profile, PL_LITERAL("f" ODD), 0);
        size_t count = profile->stacks.count;
        pl_profile_add_stack(profile, (uint32_t)pl_random_between(&random, count / 2, count), frame);
    }
    uint32_t index;
    if (pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &index) ||
        (settings->odd && service % 2 &&
         pl_profile_add_metric(profile, "inuse_objects", PL_UNIT_COUNT, true, &index)) ||
        pl_profile_add_metric(profile, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true, &index))
        abort();
    profile->run.engine = pl_profile_add_text(profile, "perf");
    profile->run.rate_hz = PL_SECOND / PERIOD_NS;
    return profile;
}

/* The chance of a stack falls with its rank, as in Zipf's law. Returns the CPU time. */
static uint64_t take_samples(struct pl_profile *profile, const struct settings *settings, struct pl_random *random)
{
    uint64_t total_ns = 0;
    pl_profile_forget_samples(profile);
    struct pl_thread worker = {.name = pl_profile_add_text(profile, "worker")};
    uint32_t thread = pl_profile_add_thread(profile, worker), odd = pl_profile_add_text(profile, ODD);
    for (uint64_t i = 0; i < settings->samples; i++) {
        uint64_t rank = (uint64_t)pow((double)settings->stacks, (double)pl_random_next(random) / 0x1p64);
        struct pl_sample sample = {.thread = thread, .stack = (uint32_t)(settings->stacks + 1 - rank)};
        if (settings->odd && i % 5 == 0) {
            sample.thread = pl_profile_add_thread(profile, (struct pl_thread){.name = odd});
            sample.labels = pl_profile_add_label(profile, (struct pl_label){0, odd, odd});
            sample.end = PL_END_NO_RULE;
            sample.stack = i % 25 ? sample.stack : 0;
        }
        size_t row = pl_profile_add_sample(profile, sample);
        uint64_t cpu_ns = pl_random_between(random, PERIOD_NS * 9 / 10, PERIOD_NS * 11 / 10) * settings->scale;
        for (size_t metric = 0; metric < profile->metrics.count; metric++)
            profile->metrics.items[metric].values[row] = metric + 1 < profile->metrics.count ? 1 : (int64_t)cpu_ns;
        total_ns += cpu_ns;
    }
    return total_ns;
}

static void print(void *self, enum pl_log_level level, const char *message)
{
    (void)self, (void)level;
    fprintf(stderr, "%s\n", message);
}

static struct pl_error *deliver(const struct pl_store *store, const struct pl_flush *flush, uint64_t tries)
{
    for (struct pl_delivery delivery = {0};; usleep(20000)) {
        PL_AUTO(pl_error) err = store->type->write(store->self, flush, &delivery);
        if (!err || delivery.is_refused || !--tries)
            return PL_MOVE(err);
        print(NULL, PL_LOG_WARNING, err->message);
    }
}

struct fleet {
    struct settings settings;
    struct pl_store *stores;      /* For each agent. */
    struct pl_profile **programs; /* For each service, once it is needed. */
};

static struct pl_error *run_round(struct fleet *fleet, uint64_t round)
{
    const struct settings *settings = &fleet->settings;
    uint64_t cpu_ns = 0, start_ns = (settings->start + round * settings->every) * PL_SECOND;
    for (uint64_t i = 0; i < settings->agents; i++) {
        uint64_t agent = settings->first + i, service = agent % settings->services;
        if (!fleet->programs[service])
            fleet->programs[service] = new_program(settings, service);
        struct pl_profile *profile = fleet->programs[service];
        struct pl_random random = {start_ns + agent};
        profile->run.start_unix_ns = start_ns + agent * PL_MS;
        profile->run.duration_ns = 15 * PL_SECOND;
        profile->run.lost = agent % 2;
        cpu_ns += take_samples(profile, settings, &random);

        PL_AUTO_FREE char *host = pl_sprintf("h%" PRIu64, agent);
        PL_AUTO_FREE char *name = pl_sprintf("s%" PRIu64, service);
        const struct pl_tag tags[] = {{PL_TAG_HOST, host}, {PL_TAG_SERVICE, name}, {"z" ODD, agent % 2 ? ODD : ""}};
        struct pl_flush flush = {pl_random_next(&random), {tags, settings->odd && agent % 3 ? 3 : 2}, profile};
        PL_TRY(deliver(&fleet->stores[i], &flush, settings->tries));
    }
    printf("{\"flushes\": %" PRIu64 ", \"samples\": %" PRIu64 ", \"cpu\": %" PRIu64 "}\n", settings->agents,
           settings->agents * settings->samples, cpu_ns);
    fflush(stdout);
    return NULL;
}

static struct pl_error *run(struct fleet *fleet, const char *location, const struct pl_store_options *options)
{
    for (uint64_t i = 0; i < fleet->settings.agents; i++)
        PL_TRY(pl_store_open(location, options, &fleet->stores[i]));
    for (uint64_t round = 0; round < fleet->settings.rounds; round++) {
        for (int byte = 0; byte != EOF && byte != '\n';)
            byte = getchar();
        PL_TRY(run_round(fleet, round));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct settings settings = {
        .agents = 1, .services = 2, .stacks = 200, .samples = 100, .rounds = 1, .every = 15, .scale = 1, .tries = 3000};
    for (int i = 2; i < argc; i++) {
        if (!set(&settings, argv[i]))
            return 2;
    }
    if (argc < 2 || !settings.services)
        return 2;
    const struct pl_log log = {print};
    const struct pl_store_options options = {&log, .for_writing = true, .keep_ns = settings.keep * PL_SECOND};
    struct fleet fleet = {settings, pl_alloc(settings.agents, sizeof(struct pl_store)),
                          pl_alloc(settings.services, sizeof(struct pl_profile *))};
    PL_AUTO(pl_error) err = run(&fleet, argv[1], &options);
    if (err)
        print(NULL, PL_LOG_WARNING, err->message);
    for (uint64_t i = 0; i < settings.agents; i++)
        pl_store_close(&fleet.stores[i]);
    for (uint64_t i = 0; i < settings.services; i++)
        pl_profile_free(fleet.programs[i]);
    free(fleet.stores);
    free(fleet.programs);
    return err != NULL;
}
