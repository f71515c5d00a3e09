#include "format/format.h"

#include <inttypes.h>

#include "format/strangers.h"
#include "model/builder.h"

/* Most distinctive first: protobuf has no signature, and almost any text could pass for folded stacks. */
static const struct pl_format *const formats[] = {
    &pl_format_native,     &pl_format_jfr,         &pl_format_gperftools_cpu,  &pl_format_pstats,
    &pl_format_pprof,      &pl_format_otlp,        &pl_format_speedscope,      &pl_format_firefox,
    &pl_format_cpuprofile, &pl_format_heapprofile, &pl_format_gperftools_text, &pl_format_callgrind,
    &pl_format_gprof,      &pl_format_perf_script, &pl_format_folded,
};

const struct pl_format *pl_format_at(size_t index)
{
    for (size_t i = 0; i < PL_COUNT(formats); i++) {
        if (formats[i]->write && !index--)
            return formats[i];
    }
    return NULL;
}

static uint32_t merge_name(struct pl_profile *profile, uint32_t so_far, uint32_t next)
{
    return so_far == next ? next : pl_profile_add_text(profile, "mixed");
}

static void merge_run(struct pl_profile *profile, struct pl_run next)
{
    struct pl_run *run = &profile->run;
    if (!run->format) {
        *run = next;
        return;
    }
    run->format = merge_name(profile, run->format, next.format);
    run->engine = merge_name(profile, run->engine, next.engine);
    run->command = run->command == next.command ? run->command : 0;
    run->rate_hz = run->rate_hz == next.rate_hz ? run->rate_hz : 0;
    run->duration_ns += next.duration_ns;
    run->lost += next.lost;
    run->cut |= next.cut;
    run->whole &= next.whole;
}

static const struct pl_format *detect(const struct pl_read *read, bool binary)
{
    struct pl_bytes head = pl_format_head(read->input);
    for (const struct pl_format *const *more = read->options->more_formats; more && *more; more++) {
        if ((*more)->binary == binary && (*more)->matches(head))
            return *more;
    }
    for (size_t i = 0; i < PL_COUNT(formats); i++) {
        if (formats[i]->binary == binary && formats[i]->matches(head))
            return formats[i];
    }
    return NULL;
}

static struct pl_error *read_detected(struct pl_read *read)
{
    const struct pl_format *format = detect(read, true);
    if (!format) {
        pl_input_decode_text(read->input);
        format = detect(read, false);
    }
    if (!format)
        return pl_stranger_explain(pl_format_head(read->input));
    read->run.format = pl_profile_add_text(read->profile, format->name);
    size_t first_frame = read->profile->frames.count;
    PL_TRY(format->read(read));
    if (format->has_file_offsets && read->options->name_frames)
        PL_TRY(read->options->name_frames(read->profile, first_frame, pl_input_name(read->input), read->options));
    if (read->skipped_lines)
        pl_log(read->options->log, PL_LOG_WARNING,
               "%s: skipped %" PRIu64 " line%s that the %s format doesn't allow; the first is line %" PRIu64,
               pl_input_name(read->input), read->skipped_lines, read->skipped_lines == 1 ? "" : "s", format->name,
               read->first_skipped_line);
    return pl_profile_validate(read->profile);
}

struct pl_error *pl_profile_read_with(struct pl_profile *profile, struct pl_input *input,
                                      const struct pl_read_options *options)
{
    const struct pl_log *log = options->log;
    struct pl_read read = {.input = input, .profile = profile, .options = options};
    pl_input_show_progress(input, log);
    struct pl_error *err = read_detected(&read), *cause = pl_input_take_error(input);
    if (cause) { /* The reader saw only that the stream ended. */
        pl_error_free(err);
        err = cause;
    }
    if (err)
        return pl_error_wrap(err, "%s", pl_input_name(input));

    read.run.cut |= pl_input_is_cut(input);
    if (read.run.cut)
        pl_log(log, PL_LOG_WARNING, "%s ends early (it was cut, or is still being written); using what is whole",
               pl_input_name(input));
    merge_run(profile, read.run);
    return NULL;
}
