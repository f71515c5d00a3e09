#include "format/callgrind/names.h"

#include "model/builder.h"

void pl_callgrind_names_fini(struct pl_callgrind_names *names)
{
    for (size_t i = 0; i < PL_CALLGRIND_SPACES; i++)
        PL_TABLE_FINI(&names->numbered[i]);
    PL_TABLE_FINI(&names->mentions);
}

struct pl_callgrind_name *pl_callgrind_names_read(struct pl_callgrind_names *names, enum pl_callgrind_space space,
                                                  uint32_t number, struct pl_bytes text)
{
    __typeof__(names->numbered[0]) *table = &names->numbered[space];
    struct pl_callgrind_name name = {.number = number}, *known = &names->plain;
    if (name.number && !text.size) {
        uint32_t id = PL_TABLE_FIND(table, &name.number, sizeof(name.number));
        return id == PL_NO_ID ? NULL : &table->items[id];
    }
    if (name.number) {
        uint32_t id = PL_TABLE_INTERN_KEY(table, name, sizeof(name.number));
        known = &table->items[id];
    }
    name.string = pl_bytes_equal(text, PL_LITERAL("???")) ? 0 : pl_profile_add_bytes(names->profile, text);
    *known = name;
    return known;
}

uint32_t pl_callgrind_names_mention(struct pl_callgrind_names *names, struct pl_callgrind_name name, uint32_t object,
                                    uint32_t file)
{
    struct pl_callgrind_mention mention = {name.string, object, name.number, name.number ? 0 : file, .file = file};
    return PL_TABLE_INTERN_KEY(&names->mentions, mention, offsetof(struct pl_callgrind_mention, file));
}

enum {
    ANY = UINT32_MAX
};

/* The heaviest described mention that fits a name, an object and a file. */
struct candidate {
    uint32_t name, object, file;
    uint32_t mention;
};
typedef PL_TABLE(struct candidate) candidate_table;

static void offer(candidate_table *candidates, const struct pl_callgrind_mention *mentions, struct candidate candidate)
{
    uint32_t id = PL_TABLE_INTERN_KEY(candidates, candidate, offsetof(struct candidate, mention));
    if (mentions[candidate.mention].weight > mentions[candidates->items[id].mention].weight)
        candidates->items[id] = candidate;
}

/* The mention that says most about the same function as mention `index`. */
static uint32_t best_mention(const candidate_table *candidates, const struct pl_callgrind_mention *mention,
                             uint32_t index, bool ignore_files)
{
    if (mention->described && !ignore_files)
        return index;
    struct candidate wishes[] = {
        {mention->name, mention->object, ignore_files ? ANY : mention->file},
        {mention->name, mention->object, ANY},
        {mention->name, mention->object_stated ? mention->object : ANY, ANY},
    };
    for (size_t i = 0; candidates->items && i < PL_COUNT(wishes); i++) {
        uint32_t id = PL_TABLE_FIND(candidates, &wishes[i], offsetof(struct candidate, mention));
        if (id != PL_NO_ID)
            return candidates->items[id].mention;
    }
    return index;
}

void pl_callgrind_names_resolve(struct pl_callgrind_names *names, bool ignore_files)
{
    struct pl_profile *profile = names->profile;
    struct pl_callgrind_mention *mentions = names->mentions.items;
    bool in_doubt = ignore_files;
    for (uint32_t i = 0; i < names->mentions.count; i++)
        in_doubt |= !mentions[i].described;

    candidate_table candidates = {0};
    for (uint32_t i = 0; in_doubt && i < names->mentions.count; i++) {
        if (!mentions[i].described)
            continue;
        offer(&candidates, mentions, (struct candidate){mentions[i].name, mentions[i].object, mentions[i].file, i});
        offer(&candidates, mentions, (struct candidate){mentions[i].name, mentions[i].object, ANY, i});
        offer(&candidates, mentions, (struct candidate){mentions[i].name, ANY, ANY, i});
    }
    for (uint32_t i = 0; i < names->mentions.count; i++) {
        const struct pl_callgrind_mention *best = &mentions[best_mention(&candidates, &mentions[i], i, ignore_files)];
        struct pl_function function = {
            .name = best->name ? best->name : pl_profile_add_text(profile, PL_NAME_UNKNOWN),
            .module = best->object ? pl_profile_add_module(profile, (struct pl_module){.path = best->object}) : 0,
            .file = best->file,
        };
        mentions[i].function = pl_profile_add_function(profile, function);
    }
    PL_TABLE_FINI(&candidates);
}
