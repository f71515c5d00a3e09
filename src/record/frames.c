#include "record/frames.h"

#include "model/copy.h"
#include "record/ages.h"

#define KEY_SIZE offsetof(struct pl_frame, site)
enum {
    LEAST_GROWTH_TO_REBUILD = 4096 /* In rows. */
};

void pl_frames_fini(struct pl_frames *frames)
{
    free(frames->modules.items);
    free(frames->sites.items);
    free(frames->index.slots);
    pl_ids_fini(&frames->used_in);
}

static void name_site(struct pl_frames *frames, const struct pl_known_site *known)
{
    const struct pl_loaded_module *host = frames->modules.items[known->site->host].loaded;
    /* A host gives only a root folder. If it has been retired, ours must do. */
    pl_namer_queue(frames->namer, known->frame, host ? host : frames->modules.items[PL_KERNEL_MODULE_ID].loaded,
                   known->site);
}

static void add_site(struct pl_frames *frames, const struct pl_runtime_site *site)
{
    PL_VEC_PUSH(&frames->sites, (struct pl_known_site){.site = site});
    if (!site->replaces)
        return;
    struct pl_known_site *provisional = &frames->sites.items[site->replaces - 1];
    provisional->site = site;
    frames->has_renamed |= provisional->frame;
    if (provisional->frame)
        name_site(frames, provisional);
}

void pl_frames_begin_batch(struct pl_frames *frames, const struct pl_batch *batch)
{
    for (size_t i = 0; i < batch->modules.count; i++) {
        const struct pl_loaded_module *module = batch->modules.items[i];
        PL_VEC_RESIZE(&frames->modules, PL_MAX(frames->modules.count, (size_t)module->id + 1));
        frames->modules.items[module->id].loaded = module;
    }
    for (size_t i = 0; i < batch->sites.count; i++)
        add_site(frames, batch->sites.items[i]);
}

static uint32_t frame_for_site(struct pl_frames *frames, struct pl_known_site *known)
{
    static const char *const paths[PL_LANGUAGES] = {[PL_LANGUAGE_PYTHON] = PL_MODULE_PYTHON,
                                                    [PL_LANGUAGE_JAVA] = PL_MODULE_JAVA,
                                                    [PL_LANGUAGE_JAVASCRIPT] = PL_MODULE_JAVASCRIPT,
                                                    [PL_LANGUAGE_JIT] = PL_MODULE_JIT};
    struct pl_profile *profile = frames->profile;
    if (!known->frame) {
        struct pl_module module = {pl_profile_add_text(profile, paths[known->site->language])};
        known->frame = pl_profile_add_unnamed_frame(profile, pl_profile_add_module(profile, module), 0);
        name_site(frames, known);
    }
    return known->frame;
}

/* A row of its own: two builds may have the same path, and no build id. */
static uint32_t add_module(struct pl_profile *profile, const struct pl_loaded_module *loaded)
{
    struct pl_module row = {pl_profile_add_text(profile, loaded->path), pl_profile_add_text(profile, loaded->build_id),
                            loaded->id == PL_KERNEL_MODULE_ID ? PL_MODULE_KERNEL : PL_MODULE_USER};
    return (uint32_t)PL_VEC_PUSH(&profile->modules, row);
}

static uint32_t frame_for_address(struct pl_frames *frames, struct pl_known_module *module, uint64_t elf_addr)
{
    struct pl_profile *profile = frames->profile;
    if (!module->module)
        module->module = add_module(profile, module->loaded);
    struct pl_frame key = {elf_addr, module->module};
    uint32_t frame = pl_index_find(&frames->index, profile->frames.items, sizeof(key), &key, KEY_SIZE);
    if (frame == PL_NO_ID) {
        frame = pl_profile_add_unnamed_frame(profile, key.module, key.elf_addr);
        pl_index_add(&frames->index, pl_hash_key(&key, KEY_SIZE), frame);
        pl_namer_queue(frames->namer, frame, module->loaded, NULL);
    }
    return frame;
}

uint32_t pl_frames_find(struct pl_frames *frames, const struct pl_batch_node *node)
{
    return node->module == PL_SITE_MODULE_ID
               ? frame_for_site(frames, &frames->sites.items[node->elf_addr - 1])
               : frame_for_address(frames, &frames->modules.items[node->module], node->elf_addr);
}

void pl_frames_end_batch(struct pl_frames *frames, struct pl_batch *batch)
{
    while (batch->retired_modules.count) {
        struct pl_loaded_module *module = batch->retired_modules.items[--batch->retired_modules.count];
        frames->modules.items[module->id] = (struct pl_known_module){0};
        pl_namer_forget_module(frames->namer, module);
    }
    if (batch->retired_sites) {
        frames->sites.count = 0;
        pl_namer_forget_sites(frames->namer, PL_MOVE(batch->retired_sites));
    }
}

void pl_frames_note_use(struct pl_frames *frames)
{
    const struct pl_profile *profile = frames->profile;
    frames->flushes++;
    PL_VEC_RESIZE(&frames->used_in, profile->frames.count);
    for (size_t i = 1; i < profile->stacks.count; i++)
        frames->used_in.items[profile->stacks.items[i].frame] = frames->flushes;
}

struct rebuild {
    const struct pl_frames *frames;
    struct pl_copier copier;
    pl_ids used_in;
};

/* Returns its new id, or 0 if it is too old to keep. Equal frames stay apart, since a site may yet be replaced. */
static uint32_t carry_frame(struct rebuild *rebuild, uint32_t frame, uint32_t new_module)
{
    uint32_t used_in = rebuild->frames->used_in.items[frame];
    if (rebuild->frames->flushes - used_in >= PL_AGE_OLD)
        return 0;
    struct pl_frame row = rebuild->copier.from->frames.items[frame];
    row.module = new_module;
    row.site = pl_copy_site(&rebuild->copier, row.site);
    PL_VEC_PUSH(&rebuild->used_in, used_in);
    return (uint32_t)PL_VEC_PUSH(&rebuild->copier.to->frames, row);
}

static void carry_addresses(struct rebuild *rebuild, struct pl_frames *frames)
{
    const struct pl_profile *old = rebuild->copier.from;
    struct pl_profile *fresh = rebuild->copier.to;
    PL_AUTO_FREE uint32_t *new_modules = pl_alloc(old->modules.count, sizeof(*new_modules));
    for (size_t i = 0; i < frames->modules.count; i++) {
        struct pl_known_module *known = &frames->modules.items[i];
        if (known->module) {
            new_modules[known->module] = add_module(fresh, known->loaded);
            known->module = new_modules[known->module];
        }
    }
    free(frames->index.slots);
    frames->index = (struct pl_index){0};
    for (uint32_t i = 1; i < old->frames.count; i++) {
        uint32_t module = new_modules[old->frames.items[i].module],
                 frame = module ? carry_frame(rebuild, i, module) : 0;
        if (frame)
            pl_index_add(&frames->index, pl_hash_key(&fresh->frames.items[frame], KEY_SIZE), frame);
    }
}

static void rebuild_profile(struct pl_frames *frames)
{
    PL_AUTO(pl_profile) other = pl_profile_new();
    struct rebuild rebuild = {frames};
    pl_copier_init(&rebuild.copier, frames->profile, other);
    PL_VEC_RESIZE(&rebuild.used_in, 1);
    carry_addresses(&rebuild, frames);
    for (size_t i = 0; i < frames->sites.count; i++) {
        uint32_t *frame = &frames->sites.items[i].frame;
        if (*frame)
            *frame = carry_frame(&rebuild, *frame,
                                 pl_copy_module(&rebuild.copier, frames->profile->frames.items[*frame].module));
    }
    pl_copy_sources(&rebuild.copier);
    pl_copier_fini(&rebuild.copier);
    pl_ids_fini(&frames->used_in);
    frames->used_in = rebuild.used_in;

    struct pl_profile old = *frames->profile;
    *frames->profile = *other;
    *other = old;
    pl_namer_forget_sources(frames->namer);
}

static size_t count_rows(const struct pl_profile *profile)
{
    return profile->frames.count + profile->threads.count + profile->labels.count + profile->modules.count;
}

void pl_frames_age(struct pl_frames *frames)
{
    if (pl_namer_is_idle(frames->namer) && !frames->profile->samples.count &&
        count_rows(frames->profile) >= 2 * frames->rows_kept + LEAST_GROWTH_TO_REBUILD) {
        rebuild_profile(frames);
        frames->rows_kept = count_rows(frames->profile);
    }
    pl_namer_age(frames->namer);
}
