/* When a recording without end forgets things. Ages are counted in flushes, so that a short run with frequent flushes
 * goes through all that a long one does. At 15 s these are a minute, four minutes and an hour. */
#pragma once

enum {
    PL_AGE_UNMAPPED_MODULE = 4,
    PL_AGE_IDLE_TABLE = 16, /* Debug information and the kernel's symbols, in which nothing has been looked up. */
    PL_AGE_OLD = 240,       /* Frames that no sample has had; tables that are in use; the runtimes' sites. */
};
