/* Whatever profile we can read, we can write as OTLP and read again, with the same totals. */
#include "format/otlp/otlp.h"
#include "analysis/metric.h"
#include "fuzz.h"

static struct pl_error *load(const void *data, size_t size, struct pl_profile *profile)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("input", pl_bytes_of(data, size));
    return pl_profile_read(profile, input, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO(pl_profile) original = pl_profile_new();
    PL_AUTO(pl_profile) copy = pl_profile_new();
    PL_AUTO(pl_error) err = load(data, size, original);
    if (err || !original->metrics.count)
        return 0;
    const struct pl_metric *counts = pl_profile_find_metric(original, PL_METRIC_SAMPLES);
    PL_AUTO(pl_groups) groups = pl_groups_of(original);
    PL_AUTO_BUFFER message = {0};
    pl_otlp_encode(&(struct pl_otlp_export){pl_groups_all(groups), .shown = counts ? counts : original->metrics.items},
                   &message);

    err = load(message.data, message.size, copy);
    if (err && !strstr(err->message, "the limit") && !strstr(err->message, "can't be added"))
        abort(); /* Other formats have other limits, and two names may be one as UTF-8. */
    const struct pl_metric *copied = pl_profile_find_metric(copy, PL_METRIC_SAMPLES);
    if (!err && counts && !counts->decimals && pl_metric_total(original, counts) != pl_metric_total(copy, copied))
        abort();
    return 0;
}
