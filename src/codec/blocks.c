#include "codec/blocks.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    BLOCK_SIZE = 256 << 10, /* It stays in a core's cache from the copy to the merge. */
    THREAD_LIMIT = 16       /* Reading and merging are serial, so more would only wait. */
};

struct crew {
    const struct pl_block_job *job;
    uint8_t line_end;
    atomic_bool stopped;

    pthread_mutex_t reading;
    struct pl_input *input;
    uint64_t blocks_read;
    bool too_long;

    pthread_mutex_t merging;
    pthread_cond_t turn_passed;
    uint64_t blocks_merged, lines_merged;
    struct pl_error *error;
};

struct pl_block pl_block_of(struct pl_bytes text)
{
    return (struct pl_block){text, pl_line_end_of(text)};
}

/* Empty at the input's end or failure, and at a line that passes the limit. */
static struct pl_bytes peek_lines(struct crew *crew)
{
    for (size_t searched = 0; searched <= PL_LINE_LIMIT;) {
        size_t wanted = searched + BLOCK_SIZE;
        struct pl_bytes window = pl_bytes_take(pl_input_peek(crew->input, wanted), wanted + BLOCK_SIZE);
        if (window.size < wanted && pl_input_has_failed(crew->input))
            return pl_bytes_of(NULL, 0);
        if (window.size < wanted)
            return window;
        const uint8_t *end = memrchr(window.data + searched, crew->line_end, window.size - searched);
        if (end)
            return pl_bytes_take(window, (size_t)(end - window.data) + 1);
        searched = window.size;
    }
    crew->too_long = true;
    return pl_bytes_of(NULL, 0);
}

static bool take_block(struct crew *crew, struct pl_buffer *text, uint64_t *turn)
{
    text->size = 0;
    pthread_mutex_lock(&crew->reading);
    if (!crew->stopped && !crew->too_long) {
        pl_buffer_add(text, peek_lines(crew));
        pl_input_consume(crew->input, text->size);
        *turn = crew->blocks_read++;
    }
    pthread_mutex_unlock(&crew->reading);
    return text->size;
}

static void merge_in_turn(struct crew *crew, void *worker, uint64_t turn, uint32_t lines)
{
    pthread_mutex_lock(&crew->merging);
    while (crew->blocks_merged != turn)
        pthread_cond_wait(&crew->turn_passed, &crew->merging);
    if (!crew->error)
        crew->error = crew->job->merge(crew->job->self, worker, crew->lines_merged);
    crew->stopped = crew->error != NULL;
    crew->lines_merged += lines;
    crew->blocks_merged++;
    pthread_mutex_unlock(&crew->merging);
    pthread_cond_broadcast(&crew->turn_passed);
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    PL_AUTO_FREE void *worker = pl_alloc(1, crew->job->worker_size);
    PL_AUTO_BUFFER text = {0};
    for (uint64_t turn = 0; take_block(crew, &text, &turn);) {
        struct pl_block block = {pl_buffer_bytes(&text), crew->line_end};
        crew->job->parse(crew->job->self, worker, &block);
        merge_in_turn(crew, worker, turn, block.lines);
    }
    crew->job->fini(worker);
    return NULL;
}

static int usable_cores(void)
{
    cpu_set_t cores; /* The call fails only where there are more than it holds. */
    return sched_getaffinity(0, sizeof(cores), &cores) ? THREAD_LIMIT : PL_MIN(CPU_COUNT(&cores), THREAD_LIMIT);
}

struct pl_error *pl_blocks_run(struct pl_input *input, const struct pl_block_job *job)
{
    struct pl_bytes head = pl_input_peek(input, BLOCK_SIZE);
    struct crew crew = {
        .job = job,
        .line_end = pl_line_end_of(head),
        .reading = PTHREAD_MUTEX_INITIALIZER,
        .input = input,
        .merging = PTHREAD_MUTEX_INITIALIZER,
        .turn_passed = PTHREAD_COND_INITIALIZER,
    };
    pthread_t threads[THREAD_LIMIT];
    int wanted = head.size < BLOCK_SIZE ? 0 : usable_cores() - 1, started = 0;
    while (started < wanted && !pthread_create(&threads[started], NULL, work, &crew))
        started++;
    work(&crew);
    while (started)
        pthread_join(threads[--started], NULL);
    if (crew.too_long && !crew.error)
        return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 " is longer than %zu MiB, the limit", crew.lines_merged + 1,
                            PL_LINE_LIMIT >> 20);
    return crew.error;
}
