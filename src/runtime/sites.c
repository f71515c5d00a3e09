#include "runtime/sites.h"

void pl_runtime_sites_fini(struct pl_runtime_sites *sites)
{
    for (size_t i = 0; i < sites->sites.count; i++)
        free(sites->sites.items[i]);
    free(sites->sites.items);
    free(sites->index.slots);
    pl_strings_fini(&sites->strings);
}

void pl_runtime_sites_free(struct pl_runtime_sites *sites)
{
    if (sites)
        pl_runtime_sites_fini(sites);
    free(sites);
}

static const char *keep(struct pl_runtime_sites *sites, struct pl_bytes text)
{
    return pl_strings_text(&sites->strings, pl_strings_intern(&sites->strings, text));
}

static struct pl_runtime_site site_of(struct pl_runtime_sites *sites, uint32_t host,
                                      struct pl_site_description description)
{
    return (struct pl_runtime_site){
        .name = keep(sites, description.name),
        .file = keep(sites, description.file),
        .inlined_into = description.inlined_into ? sites->sites.items[description.inlined_into - 1] : NULL,
        .declared_line = description.declared_line,
        .line = description.line,
        .language = description.language,
        .host = host,
        .is_bare = description.is_bare,
    };
}

static uint32_t append(struct pl_runtime_sites *sites, struct pl_runtime_site site)
{
    struct pl_runtime_site *kept = PL_NEW(struct pl_runtime_site);
    *kept = site;
    return (uint32_t)PL_VEC_PUSH(&sites->sites, kept) + 1;
}

uint32_t pl_runtime_sites_add(struct pl_runtime_sites *sites, uint32_t host, struct pl_site_description description)
{
    struct pl_runtime_site site = site_of(sites, host, description);
    uint32_t hash = pl_hash_key(&site, sizeof(site)), probe = hash, id;
    while ((id = pl_index_next(&sites->index, hash, &probe)) != PL_NO_ID) {
        if (!memcmp(sites->sites.items[id], &site, sizeof(site)))
            return id + 1;
    }
    id = append(sites, site);
    pl_index_add(&sites->index, hash, id - 1);
    return id;
}

uint32_t pl_runtime_sites_add_provisional(struct pl_runtime_sites *sites, uint32_t host,
                                          struct pl_site_description description)
{
    return append(sites, site_of(sites, host, description));
}

void pl_runtime_sites_replace(struct pl_runtime_sites *sites, uint32_t provisional,
                              struct pl_site_description description)
{
    struct pl_runtime_site site = site_of(sites, sites->sites.items[provisional - 1]->host, description);
    site.replaces = provisional;
    append(sites, site);
}

uint32_t pl_runtime_sites_copy(struct pl_runtime_sites *to, const struct pl_runtime_sites *from, uint32_t id)
{
    PL_VEC(const struct pl_runtime_site *) chain = {0};
    for (const struct pl_runtime_site *site = from->sites.items[id - 1]; site; site = site->inlined_into)
        PL_VEC_PUSH(&chain, site);
    uint32_t copy = 0;
    while (chain.count) {
        const struct pl_runtime_site *site = chain.items[--chain.count];
        copy = pl_runtime_sites_add(to, site->host,
                                    (struct pl_site_description){site->language, pl_bytes_text(site->name),
                                                                 pl_bytes_text(site->file), site->declared_line,
                                                                 site->line, copy, site->is_bare});
    }
    free(chain.items);
    return copy;
}
