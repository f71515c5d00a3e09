/* The code that one process has mapped. A zeroed space is empty. */
#pragma once

#include "record/modules.h"
#include "unwind/unwind.h"

struct pl_space_mark {
    struct pl_mapping_mark mapping;
    uint64_t confirmed_in; /* The last check that asked about it. */
};

struct pl_space {
    pl_code_map code;
    PL_VEC(struct pl_space_mark) marks; /* A range's tag, if not 0, is its index here plus one. */
    struct pl_maps_probe probe;
    uint64_t checks;
    uint64_t version; /* It grows with each change. */
};

void pl_space_clear(struct pl_space *space); /* Also releases all that it holds. */
void pl_space_copy(struct pl_space *space, const struct pl_space *from);

void pl_space_add(struct pl_space *space, struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping);
/* Replaces it with what the kernel lists now, if that can be read. */
void pl_space_reload(struct pl_space *space, struct pl_modules *modules, pid_t tid);

/* Whether the kernel still has every mapping that the last walk relied on, and no code where that went astray. */
bool pl_space_confirm(struct pl_space *space, pid_t tid, const struct pl_unwinder *walked);
