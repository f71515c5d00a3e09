/* The JSON reader alone: reading a text and skipping it must agree. What reads as a profile goes on through the
 * writers of JSON formats. */
#include "format/json/document.h"
#include "fuzz.h"

static void read_value(struct pl_json_reader *json, unsigned depth)
{
    enum pl_json_kind kind = depth < 100 ? pl_json_peek(json) : PL_JSON_NOTHING;
    if (kind == PL_JSON_OBJECT) {
        for (pl_json_enter(json, '{'); pl_json_next_key(json);)
            read_value(json, depth + 1);
    } else if (kind == PL_JSON_ARRAY) {
        for (pl_json_enter(json, '['); pl_json_next_item(json);)
            read_value(json, depth + 1);
    } else if (kind == PL_JSON_STRING) {
        pl_json_read_string(json);
    } else if (kind == PL_JSON_NUMBER) {
        pl_json_read_number(json);
    } else {
        pl_json_skip(json);
    }
}

static void compare_with_skipping(struct pl_bytes text)
{
    PL_AUTO(pl_input) first = pl_input_from_memory("input", text);
    PL_AUTO(pl_input) second = pl_input_from_memory("input", text);
    PL_AUTO_JSON_READER reading = pl_json_reader_of(first);
    PL_AUTO_JSON_READER skipping = pl_json_reader_of(second);
    read_value(&reading, 0);
    pl_json_skip(&skipping);
    if (reading.stopped != skipping.stopped || !reading.error != !skipping.error || reading.line != skipping.line)
        abort();
}

static void write_away(const struct pl_profile *profile, const struct pl_format *format)
{
    PL_AUTO(pl_output) output = NULL;
    PL_AUTO(pl_error) err = pl_output_open("/dev/null", &output);
    if (!err)
        pl_error_free(format->write(&(struct pl_write){profile, profile->metrics.items, output}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    compare_with_skipping(pl_bytes_of(data, size));
    PL_AUTO(pl_input) input = pl_input_from_memory("input", pl_bytes_of(data, size));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_AUTO(pl_error) err = pl_profile_read(profile, input, NULL);
    if (!err && profile->metrics.count) {
        write_away(profile, &pl_format_speedscope);
        write_away(profile, &pl_format_firefox);
    }
    return 0;
}
