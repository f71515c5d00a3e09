#include "capture/perf/countable.h"

#include <linux/perf_event.h>
#include <string.h>

const struct pl_countable pl_countables[PL_COUNTABLE_COUNT] = {
    {"cycles", "cpu-cycles", PERF_COUNT_HW_CPU_CYCLES, .is_hardware = true},
    {"instructions", NULL, PERF_COUNT_HW_INSTRUCTIONS, .is_hardware = true},
    {"cache-misses", NULL, PERF_COUNT_HW_CACHE_MISSES, .is_hardware = true},
    {"branch-misses", NULL, PERF_COUNT_HW_BRANCH_MISSES, .is_hardware = true},
    {"page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES, .is_kernels_own = true},
};

const struct pl_countable *pl_countable_find(const char *name)
{
    for (const struct pl_countable *row = pl_countables; row < pl_countables + PL_COUNTABLE_COUNT; row++) {
        if (!strcmp(row->name, name) || (row->alias && !strcmp(row->alias, name)))
            return row;
    }
    return NULL;
}
