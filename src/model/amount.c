#include "model/amount.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void pl_amount_add_exact(struct pl_buffer *out, const struct pl_metric *metric, int64_t value)
{
    uint64_t scale = 1, size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (uint32_t i = 0; i < metric->decimals; i++)
        scale *= 10;
    pl_buffer_printf(out, "%s%" PRIu64, value < 0 ? "-" : "", size / scale);
    if (size % scale) {
        pl_buffer_printf(out, ".%0*" PRIu64, (int)metric->decimals, size % scale);
        while (out->data[out->size - 1] == '0')
            out->size--;
    }
}

struct unit {
    double size;
    const char *name;
};

/* To three figures, in the first of three units that it reaches. */
static void add_in_units(struct pl_buffer *out, int64_t value, const struct unit units[3], const char *least)
{
    for (size_t i = 0; i < 3; i++) {
        double amount = (double)value / units[i].size, size = fabs(amount);
        if (size >= 0.9995) {
            pl_buffer_printf(out, "%.*f %s", size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2, amount, units[i].name);
            return;
        }
    }
    pl_buffer_printf(out, "%" PRId64 "%s", value, value ? least : "");
}

void pl_amount_add_duration(struct pl_buffer *out, int64_t ns)
{
    add_in_units(out, ns, (const struct unit[]){{1e9, "s"}, {1e6, "ms"}, {1e3, "us"}}, " ns");
}

void pl_amount_add_bytes(struct pl_buffer *out, int64_t bytes)
{
    add_in_units(out, bytes, (const struct unit[]){{1 << 30, "GiB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}}, " B");
}

void pl_amount_add_count(struct pl_buffer *out, int64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof(digits), "%" PRId64, count);
    for (int i = 0; i < size; i++) {
        if (i && digits[i - 1] != '-' && (size - i) % 3 == 0)
            pl_buffer_add_byte(out, ',');
        pl_buffer_add_byte(out, (uint8_t)digits[i]);
    }
}

void pl_amount_add_readable(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric,
                            int64_t value)
{
    if (metric->decimals)
        pl_amount_add_exact(out, metric, value);
    else if (!strcmp(pl_profile_text(profile, metric->unit), PL_UNIT_NANOSECONDS))
        pl_amount_add_duration(out, value);
    else if (!strcmp(pl_profile_text(profile, metric->unit), PL_UNIT_BYTES))
        pl_amount_add_bytes(out, value);
    else
        pl_amount_add_count(out, value);
}
