/* All that surrounds a page: tabs, the profile's headline and caveats, the search, and hints. */
#pragma once

#include "tui/page.h"

/* Draws those that there is room for, and the page between them. `pages` ends with NULL. */
void pl_layout_draw(struct pl_viewer *viewer, const struct pl_viewer_page *const *pages);
