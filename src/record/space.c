#include "record/space.h"

void pl_space_clear(struct pl_space *space)
{
    free(space->code.items);
    free(space->marks.items);
    pl_maps_probe_reset(&space->probe);
    *space = (struct pl_space){.version = space->version + 1};
}

void pl_space_copy(struct pl_space *space, const struct pl_space *from)
{
    pl_space_clear(space);
    for (size_t i = 0; i < from->code.count; i++)
        PL_VEC_PUSH(&space->code, from->code.items[i]);
    for (size_t i = 0; i < from->marks.count; i++)
        PL_VEC_PUSH(&space->marks, (struct pl_space_mark){.mapping = from->marks.items[i].mapping});
}

void pl_space_add(struct pl_space *space, struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    pl_code_map_insert(&space->code, pl_modules_resolve(modules, tid, mapping));
    space->version++;
}

struct reload {
    struct pl_space fresh;
    struct pl_modules *modules;
    pid_t tid;
};

static void add_listed(void *self, const struct pl_mapping *mapping)
{
    struct reload *reload = self;
    struct pl_code_range range = pl_modules_resolve(reload->modules, reload->tid, mapping);
    range.tag =
        (uint32_t)PL_VEC_PUSH(&reload->fresh.marks, (struct pl_space_mark){.mapping = pl_mapping_mark_of(mapping)}) + 1;
    pl_code_map_insert(&reload->fresh.code, range);
}

void pl_space_reload(struct pl_space *space, struct pl_modules *modules, pid_t tid)
{
    struct reload reload = {.modules = modules, .tid = tid};
    if (!pl_maps_read(tid, add_listed, &reload))
        return;
    pl_space_clear(space);
    reload.fresh.version = space->version;
    *space = reload.fresh;
}

bool pl_space_confirm(struct pl_space *space, pid_t tid, const struct pl_unwinder *walked)
{
    space->checks++;
    for (size_t i = 0; i < walked->frames.count; i++) {
        uint32_t tag = walked->frames.items[i].tag;
        struct pl_space_mark *mark = tag ? &space->marks.items[tag - 1] : NULL;
        if (!mark || mark->confirmed_in == space->checks)
            continue;
        if (!pl_maps_probe_confirms(&space->probe, tid, mark->mapping.start, &mark->mapping))
            return false;
        mark->confirmed_in = space->checks;
    }
    return !walked->stray_addr || pl_maps_probe_confirms(&space->probe, tid, walked->stray_addr, NULL);
}
