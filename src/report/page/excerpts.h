/* The source that goes into a page: the lines around the cost of hot functions.
 *
 * A page is sent to others, and a profile from anywhere can name any file. So a file is used only if the profile holds
 * the digest of its text, which takes having had that text; or if it lies inside a folder that the user named. */
#pragma once

#include "base/log.h"
#include "report/page/page.h"

struct pl_excerpts;

/* `folders` ends with NULL, and is searched as source/finder.h says. Borrows both. */
struct pl_excerpts *pl_excerpts_gather(const struct pl_profile *profile, const char *const *folders);
void pl_excerpts_free(struct pl_excerpts *excerpts); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_excerpts, pl_excerpts_free)

void pl_page_add_excerpts(struct pl_page *page, const struct pl_excerpts *excerpts);

/* Names every file that was used, and says why others that were found weren't. */
void pl_excerpts_report(const struct pl_excerpts *excerpts, const struct pl_log *log);
