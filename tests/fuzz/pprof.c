/* Whatever profile we can read, we can write as pprof and read again, with the same totals. */
#include "format/pprof/pprof.h"

#include "fuzz.h"

static struct pl_error *read_from(struct pl_bytes bytes, struct pl_profile *profile)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("input", bytes);
    return pl_profile_read(profile, input, NULL);
}

static int64_t total_of(const struct pl_profile *profile, const struct pl_metric *metric)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += metric->values[i];
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO(pl_profile) first = pl_profile_new();
    PL_AUTO(pl_error) refusal = read_from(pl_bytes_of(data, size), first);
    if (refusal || !first->metrics.count)
        return 0;
    PL_AUTO_BUFFER message = {0};
    pl_pprof_encode(first, &first->metrics.items[0], &message);

    PL_AUTO(pl_profile) second = pl_profile_new();
    PL_AUTO(pl_error) err = read_from(pl_buffer_bytes(&message), second);
    if (err && err->code != PL_ERR_UNSUPPORTED) /* Other formats have other limits. */
        abort();
    const struct pl_metric *before = pl_profile_find_metric(first, PL_METRIC_SAMPLES);
    const struct pl_metric *after = pl_profile_find_metric(second, PL_METRIC_SAMPLES);
    if (!err && before && !before->decimals && (!after || total_of(first, before) != total_of(second, after)))
        abort();
    return 0;
}
