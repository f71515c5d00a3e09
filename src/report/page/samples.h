/* A profile's metrics, threads and samples, as the page has them. */
#pragma once

#include "report/page/calls.h"

void pl_page_add_samples(struct pl_page *page, const struct pl_profile *profile, const struct pl_page_calls *calls);
