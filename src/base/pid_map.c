#include "base/pid_map.h"

void *pl_pid_map_get(const pl_pid_map *map, pid_t id)
{
    size_t rank = PL_VEC_RANK(map, id, id);
    return rank && map->items[rank - 1].id == id ? map->items[rank - 1].object : NULL;
}

void pl_pid_map_add(pl_pid_map *map, pid_t id, void *object)
{
    size_t rank = PL_VEC_RANK(map, id, id);
    PL_VEC_RESERVE(map, map->count + 1);
    memmove(map->items + rank + 1, map->items + rank, (map->count++ - rank) * sizeof(*map->items));
    map->items[rank] = (struct pl_pid_entry){id, object};
}

void *pl_pid_map_remove(pl_pid_map *map, pid_t id)
{
    size_t rank = PL_VEC_RANK(map, id, id);
    if (!rank || map->items[rank - 1].id != id)
        return NULL;
    void *object = map->items[rank - 1].object;
    memmove(map->items + rank - 1, map->items + rank, (map->count-- - rank) * sizeof(*map->items));
    return object;
}
