#include "record/calls/counting.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/signal/library.h"
#include "capture/signal/program.h"
#include "record/calls/code.h"
#include "record/calls/edges.h"
#include "record/recording.h"

struct counting {
    const struct pl_recording_options *options;
    struct pl_counts_area *area;
    struct pl_counted_code *code;
    int held_fd;
};

static struct pl_error *check_program(const char *program)
{
    char given[PL_PROGRAM_PATH_SIZE], path[PL_PROGRAM_PATH_SIZE];
    if (!pl_program_find(program, true, given))
        return NULL; /* Running it will say more. */
    memcpy(path, given, sizeof(path));
    enum pl_obstacle obstacle = pl_program_obstacle(path);
    if (!obstacle || strcmp(path, given) != 0) /* A script may start programs that can be counted. */
        return NULL;
    struct pl_error *err = pl_error_new(PL_ERR_UNSUPPORTED, "%s %s, so the library that counts calls can't be loaded",
                                        path, pl_obstacle_text(obstacle));
    return pl_error_advise(err, "%sbuild it with -pg, run it, and read `plateau graph gmon.out --exe %s`",
                           obstacle == PL_OBSTACLE_STATIC ? "link it dynamically; or " : "", program);
}

/* The segment is marked for removal at once, so it goes with its last user. Linux still lets others attach. */
static struct pl_error *share_area(struct counting *counting, struct pl_launch *launch)
{
    uint64_t token;
    if (getrandom(&token, sizeof(token), 0) != sizeof(token))
        return pl_error_system(errno, "getrandom");
    int segment = shmget(IPC_PRIVATE, sizeof(*counting->area), SHM_NORESERVE | S_IRUSR | S_IWUSR);
    void *address = segment < 0 ? MAP_FAILED : shmat(segment, NULL, 0);
    int number = errno;
    if (segment >= 0)
        shmctl(segment, IPC_RMID, NULL);
    if (address == MAP_FAILED)
        return pl_error_advise(
            pl_error_system(number, "can't reserve %zu MiB of System V shared memory", sizeof(*counting->area) >> 20),
            "check `ipcs -lm` and `ulimit -v`");
    counting->area = address;
    counting->area->token = token | 1;
    PL_AUTO_FREE char *value = pl_sprintf("%x:%" PRIx64, (unsigned)segment, counting->area->token);
    pl_launch_set_variable(launch, PL_COUNTS_VARIABLE, value);
    return NULL;
}

static void counting_close(void *self)
{
    struct counting *counting = self;
    pl_counted_code_free(counting->code);
    if (counting->area)
        shmdt(counting->area);
    pl_close_cleanup(&counting->held_fd);
    free(counting);
}

static struct pl_error *counting_open(const struct pl_recording_options *options, void **out)
{
    PL_TRY(check_program(options->capture.program));
    struct counting *counting = PL_NEW(struct counting);
    *counting = (struct counting){options, .code = pl_counted_code_new(options->capture.log), .held_fd = -1};
    struct pl_error *err = share_area(counting, options->capture.launch);
    if (!err)
        err = pl_library_add(options->capture.launch, PL_MODULE_COUNTING, &counting->held_fd);
    if (err)
        counting_close(counting);
    else
        *out = counting;
    return err;
}

static void counting_service(void *self)
{
    struct counting *counting = self;
    pl_counted_code_open_files(counting->code, counting->area);
}

/* Processes may still be counting. */
static void gather(const struct pl_counts_area *area, pl_counted_calls *calls)
{
    const struct pl_counts_row *end = area->rows + pl_counts_in_use(&area->row_count, PL_COUNTS_ROW_LIMIT);
    for (const struct pl_counts_row *row = area->rows; row < end; row++) {
        uint64_t count = row->calls;
        if (!count)
            continue;
        uint32_t id = PL_TABLE_INTERN_KEY(calls, (struct pl_counted_call){row->key}, sizeof(row->key));
        calls->items[id].count += count;
    }
}

static struct pl_error *add_calls(struct counting *counting, pl_counted_calls *calls, struct pl_profile *profile)
{
    for (struct pl_counted_call *call = calls->items; call < calls->items + calls->count; call++) {
        call->from = pl_counted_code_frame(counting->code, profile, call->key.from, true);
        call->hook = pl_counted_code_frame(counting->code, profile, call->key.hook, true);
        call->function = pl_counted_code_frame(counting->code, profile, call->key.function, false);
    }
    PL_TRY(pl_counted_code_name_frames(counting->code, profile, counting->options->debug_folders));
    return pl_counted_calls_add(calls, profile);
}

static struct pl_error *counting_finish(void *self, struct pl_profile *profile)
{
    struct counting *counting = self;
    const struct pl_log *log = counting->options->capture.log;
    pl_counted_calls calls = {0};
    gather(counting->area, &calls);
    counting_service(counting);

    if (!pl_counted_code_warn_of_uncounted(counting->code, profile) && !calls.count)
        pl_log(log, PL_LOG_WARNING,
               "no calls were counted, so the profile has only time; compile %s with -pg or -finstrument-functions",
               counting->options->capture.program);
    if (counting->area->missed)
        pl_log(log, PL_LOG_WARNING, "%" PRIu64 " calls are missing from the counts, as there was no room for them",
               (uint64_t)counting->area->missed);
    struct pl_error *err = calls.count ? add_calls(counting, &calls, profile) : NULL;
    PL_TABLE_FINI(&calls);
    return err;
}

const struct pl_supplement pl_supplement_calls = {counting_open, counting_service, counting_finish, counting_close};
