#include "capture/perf/records.h"

#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

static struct pl_thread_id read_thread(struct pl_cursor *in)
{
    pid_t pid = (pid_t)pl_cursor_uint(in, 4);
    return (struct pl_thread_id){pid, (pid_t)pl_cursor_uint(in, 4)};
}

void pl_perf_chain_split(struct pl_bytes chain, struct pl_raw_sample *sample)
{
    struct pl_bytes *part = NULL;
    for (size_t at = 0; at < chain.size; at += 8) {
        uint64_t entry = pl_bytes_uint_at(chain, at, 8);
        if (entry >= PERF_CONTEXT_MAX) {
            part = entry == PERF_CONTEXT_KERNEL ? &sample->kernel_chain
                   : entry == PERF_CONTEXT_USER ? &sample->user_chain
                                                : NULL;
            if (part)
                *part = pl_bytes_of(chain.data + at + 8, 0);
        } else if (part) {
            part->size += 8;
        }
    }
}

void pl_perf_sample_classify(struct pl_raw_sample *sample, uint64_t abi)
{
    sample->in_syscall = sample->kernel_chain.size && pl_arch_entered_by_syscall(&sample->registers);
    /* A thread that has just made a call has a stack, unless the call is exec or exit and has taken it away. */
    if (abi == PERF_SAMPLE_REGS_ABI_NONE || (sample->in_syscall && !sample->stack.size))
        sample->user = PL_USER_ABSENT;
    else
        sample->user = abi == PERF_SAMPLE_REGS_ABI_64 ? PL_USER_NATIVE : PL_USER_FOREIGN;
}

static void report_sample(struct pl_cursor *in, const struct pl_sink *sink)
{
    struct pl_raw_sample sample = {.thread = read_thread(in)};
    sample.time_ns = pl_cursor_uint(in, 8);
    sample.cpu_ns = pl_cursor_uint(in, 8);
    pl_perf_chain_split(pl_cursor_bytes(in, 8 * (uint64_t)(uint32_t)pl_cursor_uint(in, 8)), &sample);
    uint64_t abi = pl_cursor_uint(in, 8);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        pl_arch_registers_from_perf(pl_cursor_bytes(in, (uint64_t)8 * PL_PERF_REGISTER_COUNT), &sample.registers);
    sample.stack = pl_cursor_bytes(in, pl_cursor_uint(in, 8));
    if (sample.stack.size) /* The copy stops at the first page that isn't there. */
        sample.stack = pl_bytes_take(sample.stack, pl_cursor_uint(in, 8));

    pl_perf_sample_classify(&sample, abi);
    if (!in->failed)
        sink->sampled(sink->self, &sample);
}

/* The first version of the record has neither the file's identity, nor protection and flags. */
static void report_mapping(struct pl_cursor *in, bool is_extended, bool has_build_id, const struct pl_sink *sink)
{
    struct pl_thread_id thread = read_thread(in);
    struct pl_mapping mapping = {.start = pl_cursor_uint(in, 8)};
    mapping.end = mapping.start + pl_cursor_uint(in, 8);
    mapping.file_offset = pl_cursor_uint(in, 8);
    struct pl_bytes file = pl_cursor_bytes(in, is_extended ? 24 : 0);
    if (has_build_id) {
        mapping.build_id = pl_bytes_take(pl_bytes_skip(file, 4), pl_bytes_uint_at(file, 0, 1));
    } else {
        mapping.device = makedev(pl_bytes_uint_at(file, 0, 4), pl_bytes_uint_at(file, 4, 4));
        mapping.inode = pl_bytes_uint_at(file, 8, 8);
    }
    pl_cursor_bytes(in, is_extended ? 8 : 0);

    char path[PATH_MAX];
    const char *name = pl_cursor_string(in);
    snprintf(path, sizeof(path), "%s", strcmp(name, "//anon") ? name : "");
    pl_maps_trim_deleted(path);
    mapping.path = path;
    if (!in->failed)
        sink->mapped(sink->self, thread, &mapping);
}

static void report_name(struct pl_cursor *in, bool by_exec, const struct pl_sink *sink)
{
    struct pl_thread_id thread = read_thread(in);
    const char *name = pl_cursor_string(in);
    if (by_exec && !in->failed)
        sink->executed(sink->self, thread.pid);
    if (!in->failed)
        sink->named(sink->self, thread, name);
}

static void report_task(struct pl_cursor *in, bool created, const struct pl_sink *sink)
{
    struct pl_thread_id pids = read_thread(in), tids = read_thread(in); /* Each is the thread's, then its parent's. */
    if (created && !in->failed)
        sink->created(sink->self, (struct pl_thread_id){pids.pid, tids.pid}, (struct pl_thread_id){pids.tid, tids.tid});
    else if (!in->failed)
        sink->ended(sink->self, tids.pid);
}

void pl_perf_record_report(struct pl_bytes record, bool among_samples, const struct pl_sink *sink)
{
    struct pl_cursor in = pl_cursor_over(record);
    uint64_t type = pl_cursor_uint(&in, 4), flags = pl_cursor_uint(&in, 2);
    pl_cursor_uint(&in, 2);
    switch (type) {
    case PERF_RECORD_SAMPLE:
        report_sample(&in, sink);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        report_mapping(&in, type == PERF_RECORD_MMAP2, flags & PERF_RECORD_MISC_MMAP_BUILD_ID, sink);
        break;
    case PERF_RECORD_COMM:
        report_name(&in, flags & PERF_RECORD_MISC_COMM_EXEC, sink);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        report_task(&in, type == PERF_RECORD_FORK, sink);
        break;
    case PERF_RECORD_LOST:
        if (among_samples)
            sink->lost_samples(sink->self, pl_bytes_uint_at(record, 16, 8));
        else
            sink->lost_track(sink->self);
        break;
    default:
        break;
    }
}
