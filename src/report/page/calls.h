/* A profile's functions, lines and paths of calls, as the page has them. Only what some sample holds is written, so
 * nothing that a filter took out goes to the page's readers. */
#pragma once

#include "report/page/page.h"

struct pl_page_calls {
    PL_TABLE(uint32_t) functions; /* The profile's, or stand-ins. The page numbers them from 1. */
    uint32_t *step_of_sample;
};

/* Adds the columns "functions", "lines" and "steps". */
struct pl_page_calls *pl_page_calls_add(struct pl_page *page, const struct pl_profile *profile,
                                        const struct pl_origins *origins);
void pl_page_calls_free(struct pl_page_calls *calls); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_page_calls, pl_page_calls_free)

/* The page's number for a function of the profile; 0 if it has none. */
uint32_t pl_page_calls_find(const struct pl_page_calls *calls, uint32_t function);
