#include "base/table.h"

static void place(struct pl_index *index, struct pl_index_slot slot)
{
    size_t mask = index->capacity - 1, at = slot.hash & mask;
    while (index->slots[at].id_plus_one)
        at = (at + 1) & mask;
    index->slots[at] = slot;
}

static bool has_room(const struct pl_index *index, size_t count)
{
    return count <= index->capacity / 8 * 5;
}

void pl_index_reserve(struct pl_index *index, size_t count)
{
    if (has_room(index, count))
        return;
    struct pl_index old = *index;
    while (!has_room(index, count))
        index->capacity = PL_MAX(index->capacity * 2, (size_t)16);
    /* A fresh page that is read before it is written takes two faults. */
    index->slots = pl_realloc(NULL, index->capacity, sizeof(*index->slots));
    memset(index->slots, 0, index->capacity * sizeof(*index->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].id_plus_one)
            place(index, old.slots[i]);
    }
    free(old.slots);
}

void pl_index_add(struct pl_index *index, uint32_t hash, uint32_t id)
{
    if (!has_room(index, index->count + 1))
        pl_index_reserve(index, index->count + 1);
    place(index, (struct pl_index_slot){hash, id + 1});
    index->count++;
}

void pl_index_clear(struct pl_index *index)
{
    if (index->count)
        memset(index->slots, 0, index->capacity * sizeof(*index->slots));
    index->count = 0;
}
