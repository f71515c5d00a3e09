#include <inttypes.h>

#include "format/folded.h"
#include "format/json/writers.h"
#include "model/amount.h"
#include "model/call_tree.h"

struct writer {
    const struct pl_write *write;
    struct pl_json json;
    PL_TABLE(uint32_t) functions; /* speedscope adds up by frame, so each function is one. */
    pl_ids path;
};

static void trace_path(struct writer *writer, uint32_t row)
{
    const struct pl_profile *profile = writer->write->profile;
    writer->path.count = 0;
    for (struct pl_calls at = pl_calls_of(profile, profile->samples.stack[row]); at.site; pl_calls_next(profile, &at))
        PL_VEC_PUSH(&writer->path, profile->sites.items[at.site].function);
    if (profile->samples.end[row] != PL_END_ROOT)
        PL_VEC_PUSH(&writer->path, PL_CALL_TRUNCATED);
    if (!writer->path.count)
        PL_VEC_PUSH(&writer->path, PL_CALL_UNKNOWN);
}

static void write_name(struct writer *writer, struct pl_thread thread)
{
    const struct pl_profile *profile = writer->write->profile;
    PL_AUTO_BUFFER name = {0};
    pl_buffer_add(&name, pl_profile_bytes(profile, thread.name ? thread.name : writer->write->metric->name));
    if (thread.pid && thread.tid)
        pl_buffer_printf(&name, " (%" PRIu32 "/%" PRIu32 ")", thread.pid, thread.tid);
    pl_json_string(&writer->json, "name", pl_buffer_bytes(&name));
}

static struct pl_error *write_track(struct writer *writer, const struct pl_track *track)
{
    const struct pl_write *write = writer->write;
    struct pl_json *json = &writer->json;
    pl_json_open(json, NULL, '{');
    pl_json_text(json, "type", "sampled");
    write_name(writer, track->thread);
    bool has_unit = pl_writer_unit_is(write, PL_UNIT_NANOSECONDS) || pl_writer_unit_is(write, PL_UNIT_BYTES);
    pl_json_text(json, "unit", has_unit ? pl_profile_text(write->profile, write->metric->unit) : "none");
    pl_json_string(json, PL_JSON_METRIC_KEY, pl_profile_bytes(write->profile, write->metric->name));
    if (write->grain > 0)
        pl_json_double(json, PL_JSON_GRAIN_KEY, write->grain);

    pl_json_open(json, "samples", '[');
    for (size_t i = 0; i < track->count; i++) {
        trace_path(writer, track->rows[i]);
        pl_json_open(json, NULL, '[');
        for (size_t depth = writer->path.count; depth--;)
            pl_json_int(json, NULL, PL_TABLE_INTERN(&writer->functions, writer->path.items[depth]));
        pl_json_close(json, ']');
        PL_TRY(pl_output_spill(write->output));
    }
    pl_json_close(json, ']');

    int64_t total = 0;
    pl_json_open(json, "weights", '[');
    for (size_t i = 0; i < track->count; i++) {
        total += write->metric->values[track->rows[i]];
        pl_amount_add_exact(pl_json_raw(json, NULL), write->metric, write->metric->values[track->rows[i]]);
    }
    pl_json_close(json, ']');
    pl_json_int(json, "startValue", 0);
    pl_amount_add_exact(pl_json_raw(json, "endValue"), write->metric, total);
    pl_json_close(json, '}');
    return NULL;
}

static void write_frame(struct writer *writer, uint32_t id)
{
    const struct pl_profile *profile = writer->write->profile;
    uint32_t real_id = pl_call_tree_is_function(id) ? id : 0;
    const struct pl_function *function = &profile->functions.items[real_id];
    PL_AUTO_BUFFER name = {0};
    pl_buffer_add(&name, pl_call_tree_function_name(profile, id));
    if (pl_profile_is_kernel(profile, real_id))
        pl_buffer_add_text(&name, PL_FOLDED_KERNEL_SUFFIX);
    pl_json_open(&writer->json, NULL, '{');
    pl_json_string(&writer->json, "name", pl_buffer_bytes(&name));
    if (function->file)
        pl_json_string(&writer->json, "file", pl_profile_bytes(profile, function->file));
    if (function->line)
        pl_json_int(&writer->json, "line", function->line);
    pl_json_close(&writer->json, '}');
}

static struct pl_error *write_file(struct writer *writer, const struct pl_tracks *tracks)
{
    const struct pl_write *write = writer->write;
    struct pl_json *json = &writer->json;
    size_t heaviest = 0;
    int64_t most = 0;
    for (size_t i = 0; i < tracks->all.count; i++) {
        int64_t total = 0;
        for (size_t j = 0; j < tracks->all.items[i].count; j++) {
            uint32_t row = tracks->all.items[i].rows[j];
            if (write->metric->values[row] < 0)
                return pl_error_new(PL_ERR_UNSUPPORTED,
                                    "\"%s\" has negative values, which speedscope refuses; choose "
                                    "another with --metric",
                                    pl_profile_text(write->profile, write->metric->name));
            total += write->metric->values[row];
            trace_path(writer, row);
            for (size_t depth = writer->path.count; depth--;)
                (void)PL_TABLE_INTERN(&writer->functions, writer->path.items[depth]);
        }
        heaviest = total > most ? i : heaviest;
        most = PL_MAX(most, total);
    }

    pl_json_open(json, NULL, '{');
    pl_json_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pl_json_text(json, "exporter", "plateau@" PL_VERSION);
    if (write->profile->run.command)
        pl_json_string(json, "name", pl_profile_bytes(write->profile, write->profile->run.command));
    pl_json_int(json, "activeProfileIndex", (int64_t)heaviest);
    /* The frames go first, so that a cut file still has its names. */
    pl_json_open(json, "shared", '{');
    pl_json_open(json, "frames", '[');
    for (size_t i = 0; i < writer->functions.count; i++)
        write_frame(writer, writer->functions.items[i]);
    pl_json_close(json, ']');
    pl_json_close(json, '}');
    pl_json_open(json, "profiles", '[');
    for (size_t i = 0; i < tracks->all.count; i++)
        PL_TRY(write_track(writer, &tracks->all.items[i]));
    pl_json_close(json, ']');
    pl_json_close(json, '}');
    pl_buffer_add_byte(json->out, '\n');
    return NULL;
}

struct pl_error *pl_speedscope_write(const struct pl_write *write)
{
    PL_AUTO_TRACKS tracks = pl_tracks_of(write->profile, write->metric, NULL);
    struct writer writer = {write, {pl_output_buffer(write->output)}};
    struct pl_error *err = write_file(&writer, &tracks);
    PL_TABLE_FINI(&writer.functions);
    pl_ids_fini(&writer.path);
    return err;
}
