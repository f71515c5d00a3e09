/* Recognising a function in one run after another, though a new build has changed its path, its line and the name of
 * its program. Namesakes are told apart by module, file and order in the file, as far as those survive. */
#pragma once

#include "analysis/ranking.h"

struct pl_matcher;

/* With `names_only`, namesakes are one function, as they must be beside a profile that knows only names. */
struct pl_matcher *pl_matcher_new(bool names_only);
void pl_matcher_free(struct pl_matcher *matcher); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_matcher, pl_matcher_free)

/* Gives each row of a ranking by function an id: that of the same function in an earlier ranking, or else the next
 * unused one, from 0. The matcher borrows from the ranking's profile. */
void pl_matcher_add(struct pl_matcher *matcher, const struct pl_ranking *ranking, uint32_t *ids);
