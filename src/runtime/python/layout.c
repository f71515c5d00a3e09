#include "runtime/python/layout.h"

#include "base/alloc.h"

enum {
    FIRST_PUBLISHER = 13,
    FREE_THREADED_AT = 16,
    PUBLISHED = 1 << 30,
    OFFSET_LIMIT = 1 << 24,
};

#define AT(position) (PUBLISHED | (position))
#define NO PL_PY_ABSENT

static const struct {
    size_t member;
    uint32_t columns[PL_PY_NEWEST_MINOR - PL_PY_OLDEST_MINOR + 1 + PL_PY_NEWEST_MINOR - FIRST_PUBLISHER + 1];
} fields[] = {
#define FIELD(name, ...) {offsetof(struct pl_py_layout, name), {__VA_ARGS__}},
#include "runtime/python/layouts.def"
#undef FIELD
};

bool pl_py_layout_find(unsigned minor, struct pl_bytes runtime, struct pl_py_layout *out)
{
    if (minor < PL_PY_OLDEST_MINOR || minor > PL_PY_NEWEST_MINOR)
        return false;
    *out = (struct pl_py_layout){.minor = minor};
    size_t column = minor - PL_PY_OLDEST_MINOR;
    if (minor >= FIRST_PUBLISHER) {
        if (!pl_bytes_starts_with(runtime, PL_LITERAL("xdebugpy")))
            return false;
        out->is_free_threaded = pl_bytes_uint_at(runtime, FREE_THREADED_AT, 8);
        column += minor - FIRST_PUBLISHER + out->is_free_threaded;
    }
    for (size_t i = 0; i < PL_COUNT(fields); i++) {
        uint32_t offset = fields[i].columns[column];
        if (offset != NO && offset & PUBLISHED) {
            uint64_t published = pl_bytes_uint_at(runtime, offset - PUBLISHED, 8);
            if (published >= OFFSET_LIMIT)
                return false;
            offset = (uint32_t)published;
        }
        memcpy((char *)out + fields[i].member, &offset, sizeof(offset));
    }
    return true;
}
