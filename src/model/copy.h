/* Copying rows from one profile to another, with all that they refer to and nothing else. */
#pragma once

#include "model/builder.h"

/* Each array gives the id in `to` for an id in `from`, or 0 until that row is copied. */
struct pl_copier {
    const struct pl_profile *from;
    struct pl_profile *to;
    uint32_t *strings, *sites, *frames, *stacks;
    pl_ids path;
};

/* `from` must not change until pl_copier_fini(). `to` has no metrics yet, and gets those of `from`, and its run. */
void pl_copier_init(struct pl_copier *copier, const struct pl_profile *from, struct pl_profile *to);
void pl_copier_fini(struct pl_copier *copier);
#define PL_AUTO_COPIER __attribute__((cleanup(pl_copier_fini))) struct pl_copier

/* Each takes an id in `from`, and returns the one in `to`. */
uint32_t pl_copy_string(struct pl_copier *copier, uint32_t string);
uint32_t pl_copy_module(struct pl_copier *copier, uint32_t module);
uint32_t pl_copy_site(struct pl_copier *copier, uint32_t site);
uint32_t pl_copy_stack(struct pl_copier *copier, uint32_t stack);
/* Leaves out those whose key is `unwanted`, unless that is NULL. */
uint32_t pl_copy_labels(struct pl_copier *copier, uint32_t labels, const char *unwanted);

/* Call it last: it takes the digests of the files whose names have been copied. */
void pl_copy_sources(struct pl_copier *copier);
