#include "base/hash.h"

#include <xxhash.h>

uint64_t pl_hash_bytes(struct pl_bytes bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}
