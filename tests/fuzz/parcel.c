/* A flush from the spool. The input is tried as it is, and as a head, a byte of 255 and a profile, with the right
 * checksum. What can be unpacked can be packed and unpacked again. */
#include "agent/parcel.h"
#include "fuzz.h"

static void try_bytes(struct pl_bytes bytes)
{
    PL_AUTO_PARCEL parcel = {0};
    PL_AUTO_PARCEL copy = {0};
    PL_AUTO_BUFFER packed = {0};
    PL_AUTO(pl_error) err = pl_parcel_unpack(bytes, &parcel);
    if (!err)
        err = pl_parcel_pack(&parcel.flush, &packed);
    if (err)
        return;
    err = pl_parcel_unpack(pl_buffer_bytes(&packed), &copy);
    if (err || copy.flush.id != parcel.flush.id || copy.tags.count != parcel.tags.count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pl_bytes input = pl_bytes_of(data, size);
    try_bytes(input);
    const uint8_t *end = size ? memchr(data, 255, size) : NULL;
    struct pl_bytes head = pl_bytes_take(input, end ? (size_t)(end - data) : size);
    PL_AUTO_BUFFER whole = {0};
    pl_buffer_add(&whole, PL_LITERAL(PL_PARCEL_MAGIC));
    pl_buffer_add_uint(&whole, pl_hash_bytes(head), 8);
    pl_buffer_add_uint(&whole, head.size, 4);
    pl_buffer_add(&whole, head);
    pl_buffer_add(&whole, pl_bytes_skip(input, head.size + 1));
    try_bytes(pl_buffer_bytes(&whole));
    return 0;
}
