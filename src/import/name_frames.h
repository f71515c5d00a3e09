/* Names for the frames that a reader left as "module+0xADDRESS", from the files on this machine. */
#pragma once

#include "format/format.h"

/* Looks at the frames from `first_frame` on, which must come from a source whose addresses are offsets in their
 * modules' files, as in gperftools' profiles. Those that it names get the address that the file gives them. One
 * warning, which starts with `source`, lists the files that weren't found. */
PL_MUST_USE struct pl_error *pl_name_frames(struct pl_profile *profile, size_t first_frame, const char *source,
                                            const struct pl_read_options *options);
