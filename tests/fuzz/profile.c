/* Any file, through detection, decompression and each reader, and on to the reports.
 *
 * With FUZZ_READER set to a format's name, other files are passed over, so that all the effort goes to one reader. */
#include "import/import.h"
#include "reports.h"

static const struct pl_format *chosen_format(void)
{
    static const struct pl_format *const formats[] = {
        &pl_format_native,         &pl_format_folded,          &pl_format_jfr,         &pl_format_pprof,
        &pl_format_gperftools_cpu, &pl_format_gperftools_text, &pl_format_pstats,      &pl_format_speedscope,
        &pl_format_firefox,        &pl_format_cpuprofile,      &pl_format_heapprofile, &pl_format_callgrind,
        &pl_format_gprof,          &pl_format_perf_script,     &pl_format_perf_data,
    };
    const char *name = getenv("FUZZ_READER");
    if (!name)
        return NULL;
    for (size_t i = 0; i < PL_COUNT(formats); i++) {
        if (!strcmp(formats[i]->name, name))
            return formats[i];
    }
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct pl_format *format = chosen_format();
    if (format && !format->matches(pl_bytes_take(pl_bytes_of(data, size), PL_FORMAT_HEAD_SIZE)))
        return 0;
    PL_AUTO(pl_input) input = pl_input_from_memory("input", pl_bytes_of(data, size));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    struct pl_read_options options = pl_import_options(NULL, NULL, NULL);
    PL_AUTO(pl_error) err = pl_profile_read_with(profile, input, &options);
    if (!err)
        report_on(profile);
    return 0;
}
