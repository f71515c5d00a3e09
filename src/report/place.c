#include "report/place.h"

#include "base/text.h"
#include "report/short_name.h"

enum {
    NAME_WIDTH = 60
};

/* Some sources know only where a function is declared. */
static struct pl_site located(const struct pl_profile *profile, uint32_t site_id)
{
    struct pl_site site = profile->sites.items[site_id];
    const struct pl_function *function = &profile->functions.items[site.function];
    if (!site.line && function->file) {
        site.file = function->file;
        site.line = function->line;
    }
    return site;
}

void pl_place_add_site(struct pl_buffer *out, const struct pl_profile *profile, uint32_t site_id)
{
    struct pl_site site = located(profile, site_id);
    pl_short_name_add(out, pl_profile_bytes(profile, profile->functions.items[site.function].name), NAME_WIDTH);
    if (!site.line)
        return;
    pl_buffer_add_text(out, " (");
    pl_text_add_printable(out, pl_text_basename(pl_profile_bytes(profile, site.file)));
    pl_buffer_printf(out, "%s%u)", site.file ? ":" : "line ", site.line);
}

void pl_place_json_fields(struct pl_json *json, const struct pl_profile *profile, uint32_t site_id)
{
    struct pl_site site = located(profile, site_id);
    pl_json_string(json, "name", pl_profile_bytes(profile, profile->functions.items[site.function].name));
    pl_json_string(json, "file", pl_profile_bytes(profile, site.file));
    pl_json_int(json, "line", site.line);
}

void pl_place_json_site(struct pl_json *json, const char *key, const struct pl_profile *profile, uint32_t site)
{
    if (!site) {
        pl_json_null(json, key);
        return;
    }
    pl_json_open(json, key, '{');
    pl_place_json_fields(json, profile, site);
    pl_json_close(json, '}');
}
