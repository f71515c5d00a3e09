/* The memory in which targets count calls, all the way to a profile. The input is two files, then keys and counts. */
#include <sys/mman.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "record/calls/code.h"
#include "record/calls/edges.h"

static uint64_t take_place(struct pl_cursor *in)
{
    uint64_t file = pl_cursor_uint(in, 1) % 4;
    return file << PL_COUNTS_OFFSET_BITS | pl_cursor_uint(in, 1) << file * 13;
}

/* No path leads to a file, and some have no end. */
static void take_file(struct pl_cursor *in, struct pl_counts_file *file)
{
    struct pl_bytes head = pl_cursor_bytes(in, offsetof(struct pl_counts_file, path));
    if (head.size)
        memcpy(file, head.data, head.size);
    file->pid = 0;
    if (pl_cursor_uint(in, 1) % 2)
        memset(file->path, 'x', sizeof(file->path));
    memcpy(file->path, pl_cursor_uint(in, 1) % 2 ? "/dev/null/" : "[vdso]\0\0\0", 10);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const no_folders[] = {NULL};
    struct pl_counts_area *area =
        mmap(NULL, sizeof(*area), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        abort();
    struct pl_cursor in = pl_cursor_over(pl_bytes_of(data, size));
    area->file_count = pl_cursor_uint(&in, 1) == UINT8_MAX ? UINT64_MAX : 2;
    take_file(&in, &area->files[0]);
    take_file(&in, &area->files[1]);
    struct pl_counted_code *code = pl_counted_code_new(NULL);
    pl_counted_code_open_files(code, area);

    PL_AUTO(pl_profile) profile = pl_profile_new();
    pl_counted_calls calls = {0};
    while (pl_cursor_left(&in) && !in.failed) {
        struct pl_counted_call call = {0};
        call.from = pl_counted_code_frame(code, profile, call.key.from = take_place(&in), true);
        call.hook = pl_counted_code_frame(code, profile, call.key.hook = take_place(&in), true);
        call.function = pl_counted_code_frame(code, profile, call.key.function = take_place(&in), false);
        call.count = pl_cursor_uint(&in, 8) | 1;
        PL_TABLE_INTERN_KEY(&calls, call, sizeof(call.key));
    }
    struct pl_error *err = pl_counted_code_name_frames(code, profile, no_folders);
    if (!err && calls.count)
        err = pl_counted_calls_add(&calls, profile);
    pl_error_free(err);
    PL_TABLE_FINI(&calls);
    pl_counted_code_free(code);
    munmap(area, sizeof(*area));
    return 0;
}
