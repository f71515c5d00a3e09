#include "format/format.h"

#include "model/builder.h"

/* Most distinctive first: almost any text could pass for folded stacks. */
static const struct pl_format *const formats[] = {&pl_format_native, &pl_format_folded};

const struct pl_format *pl_format_at(size_t index)
{
    return index < PL_COUNT(formats) ? formats[index] : NULL;
}

static struct pl_error *explain_unknown(struct pl_bytes head)
{
    if (!head.size)
        return pl_error_new(PL_ERR_CORRUPT, "it is empty; make a profile with `plateau record -- COMMAND`");
    if (pl_bytes_starts_with(head, PL_LITERAL("\177ELF")))
        return pl_error_new(PL_ERR_UNSUPPORTED, "this is a program, not a profile; to profile it, "
                                                "use `plateau record -- COMMAND`");
    return pl_error_new(PL_ERR_UNSUPPORTED, "not a profile, or damaged at its start; expected a file from "
                                            "`plateau record`, or folded stacks such as \"main;work 12\"");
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

static struct pl_error *read_detected(struct pl_read *read)
{
    struct pl_bytes head = pl_bytes_take(pl_input_peek(read->input, PL_FORMAT_HEAD_SIZE), PL_FORMAT_HEAD_SIZE);
    for (size_t i = 0; i < PL_COUNT(formats); i++) {
        if (formats[i]->matches(head)) {
            read->run.format = pl_profile_add_text(read->profile, formats[i]->name);
            PL_TRY(formats[i]->read(read));
            return pl_profile_validate(read->profile);
        }
    }
    return explain_unknown(head);
}

struct pl_error *pl_profile_read(struct pl_profile *profile, struct pl_input *input, const struct pl_log *log)
{
    struct pl_read read = {.input = input, .profile = profile, .log = log};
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
