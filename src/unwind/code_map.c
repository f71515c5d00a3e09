#include "unwind/code_map.h"

void pl_code_map_insert(pl_code_map *map, struct pl_code_range range)
{
    if (range.start >= range.end)
        return;
    /* Ranges `first` up to `last` overlap the new one. Only the outer two can stick out. */
    size_t first = PL_VEC_RANK(map, end, range.start), last = PL_VEC_RANK(map, start, range.end - 1);
    struct pl_code_range pieces[3];
    size_t count = 0;
    if (first < last && map->items[first].start < range.start) {
        pieces[count] = map->items[first];
        pieces[count++].end = range.start;
    }
    pieces[count++] = range;
    if (first < last && map->items[last - 1].end > range.end) {
        pieces[count] = map->items[last - 1];
        pieces[count++].start = range.end;
    }
    PL_VEC_RESERVE(map, map->count + count);
    memmove(map->items + first + count, map->items + last, (map->count - last) * sizeof(range));
    memcpy(map->items + first, pieces, count * sizeof(range));
    map->count += first + count - last;
}
