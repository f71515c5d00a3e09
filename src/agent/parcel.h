/* A flush as a run of bytes, in which it waits for delivery, in memory or in the spool.
 *
 * It is a magic number, a checksum of the head, the head's size, the head (the id and the tags), and a native profile.
 */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

#define PL_PARCEL_MAGIC "\211FLUSH1\n"

PL_MUST_USE struct pl_error *pl_parcel_pack(const struct pl_flush *flush, struct pl_buffer *out);

struct pl_parcel {
    struct pl_flush flush;
    PL_VEC(struct pl_tag) tags;
    struct pl_profile *profile;
};

/* Borrows `bytes`. `out` starts zeroed; call pl_parcel_fini() also after a failure. */
PL_MUST_USE struct pl_error *pl_parcel_unpack(struct pl_bytes bytes, struct pl_parcel *out);
void pl_parcel_fini(struct pl_parcel *parcel);
#define PL_AUTO_PARCEL __attribute__((cleanup(pl_parcel_fini))) struct pl_parcel
