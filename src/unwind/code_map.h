/* The code in one address space. A zeroed map is empty. */
#pragma once

#include "base/vec.h"

struct pl_code_range {
    uint64_t start, end;
    uint64_t bias;          /* Subtract it from an address here to get the module's own. */
    struct pl_rules *rules; /* Borrowed. NULL where there is no file, as for a JIT's code. */
    uint32_t module, tag;   /* The owner's; the unwinder only passes them on. */
};

/* Sorted, and without overlaps. */
typedef PL_VEC(struct pl_code_range) pl_code_map;

/* Whatever was in that range before is gone. */
void pl_code_map_insert(pl_code_map *map, struct pl_code_range range);

static inline const struct pl_code_range *pl_code_map_find(const pl_code_map *map, uint64_t proc_addr)
{
    size_t rank = PL_VEC_RANK(map, start, proc_addr);
    return rank && proc_addr < map->items[rank - 1].end ? &map->items[rank - 1] : NULL;
}
