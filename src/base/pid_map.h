/* Process or thread ids to objects that come and go. A zeroed map is empty; it doesn't own the objects. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct pl_pid_entry {
    pid_t id;
    void *object;
};

/* Sorted by id: new ids are mostly the highest, so adding is cheap. To remove while iterating, go backwards. */
typedef PL_VEC(struct pl_pid_entry) pl_pid_map;

void *pl_pid_map_get(const pl_pid_map *map, pid_t id);        /* NULL if absent. */
void pl_pid_map_add(pl_pid_map *map, pid_t id, void *object); /* `id` must be absent. */
void *pl_pid_map_remove(pl_pid_map *map, pid_t id);           /* Returns the object, or NULL. */
