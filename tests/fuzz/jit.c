/* A perf map and a jitdump. */
#include "fuzz.h"
#include "runtime/jit/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pl_bytes bytes = pl_bytes_of(data, size);
    struct pl_jit_log log = {0};
    struct pl_jitdump dump = {0};
    size_t used = pl_jitdump_parse(&dump, &log, pl_bytes_take(bytes, size / 2), 1000);
    if (used > size / 2 || pl_jitdump_parse(&dump, &log, pl_bytes_skip(bytes, used), 1000) > size - used ||
        pl_perf_map_parse(&log, bytes) > size)
        abort();
    for (size_t i = 0; i < log.pieces.count; i++) {
        uint64_t last = log.pieces.items[i].start + log.pieces.items[i].size - 1;
        const struct pl_jit_piece *found = pl_jit_log_find(&log, last, UINT64_MAX);
        if (!found || found < &log.pieces.items[i])
            abort();
        pl_strings_get(&log.strings, pl_jit_log_line(&log, found, last).file);
    }
    pl_jit_log_fini(&log);
    return 0;
}
