#include "model/profile.h"

struct pl_profile *pl_profile_new(void)
{
    struct pl_profile *profile = PL_NEW(struct pl_profile);
    PL_VEC_RESIZE(&profile->modules, 1);
    PL_VEC_RESIZE(&profile->functions, 1);
    PL_VEC_RESIZE(&profile->sites, 1);
    PL_VEC_RESIZE(&profile->frames, 1);
    PL_VEC_RESIZE(&profile->stacks, 1);
    PL_VEC_RESIZE(&profile->threads, 1);
    PL_VEC_RESIZE(&profile->labels, 1);
    PL_VEC_RESIZE(&profile->sources, 1);
    return profile;
}

void pl_profile_free(struct pl_profile *profile)
{
    if (!profile)
        return;
    pl_strings_fini(&profile->strings);
    PL_TABLE_FINI(&profile->modules);
    PL_TABLE_FINI(&profile->functions);
    PL_TABLE_FINI(&profile->sites);
    PL_TABLE_FINI(&profile->frames);
    PL_TABLE_FINI(&profile->stacks);
    PL_TABLE_FINI(&profile->threads);
    PL_TABLE_FINI(&profile->labels);
    PL_TABLE_FINI(&profile->sources);
    for (size_t i = 0; i < profile->metrics.count; i++) {
        free(profile->metrics.items[i].values);
        free(profile->metrics.items[i].edge_values.items);
    }
    free(profile->metrics.items);
    free(profile->edges.items);
    free(profile->samples.time_ns);
    free(profile->samples.thread);
    free(profile->samples.stack);
    free(profile->samples.labels);
    free(profile->samples.end);
    free(profile);
}

const struct pl_metric *pl_profile_find_metric(const struct pl_profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (pl_bytes_equal(pl_profile_bytes(profile, profile->metrics.items[i].name), pl_bytes_text(name)))
            return &profile->metrics.items[i];
    }
    return NULL;
}

bool pl_profile_has_waits(const struct pl_profile *profile)
{
    return pl_profile_find_metric(profile, PL_METRIC_CPU) && pl_profile_find_metric(profile, PL_METRIC_WAIT) &&
           pl_profile_find_metric(profile, PL_METRIC_WALL);
}

uint32_t pl_profile_label(const struct pl_profile *profile, size_t sample, const char *key)
{
    const struct pl_label *labels = profile->labels.items;
    for (uint32_t label = profile->samples.labels[sample]; label; label = labels[label].rest) {
        if (!strcmp(pl_profile_text(profile, labels[label].key), key))
            return labels[label].value;
    }
    return 0;
}
