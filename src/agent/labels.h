/* The labels that an agent puts on every flush. A zeroed set is empty. */
#pragma once

#include <sys/types.h>

#include "store/store.h"

struct pl_labels {
    PL_VEC(struct pl_tag) tags; /* Sorted by key. */
    struct pl_strings texts;
};

void pl_labels_fini(struct pl_labels *labels);

/* A value takes the place of an earlier one, and an empty one removes it. */
void pl_labels_set(struct pl_labels *labels, struct pl_bytes key, struct pl_bytes value);
const char *pl_labels_get(const struct pl_labels *labels, const char *key); /* Empty if there is none. */

/* The host, and a service and a version from the first of the three that is given. */
void pl_labels_set_defaults(struct pl_labels *labels, const char *cgroup, pid_t pid, const char *command);
