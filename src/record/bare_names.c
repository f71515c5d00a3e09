#include "record/bare_names.h"

#include "source/text.h"

void pl_bare_names_fini(struct pl_bare_names *names)
{
    for (size_t i = 0; i < names->files.count; i++)
        pl_py_scopes_fini(&names->files.items[i].scopes);
    PL_TABLE_FINI(&names->files);
    pl_buffer_fini(&names->name);
}

const char *pl_bare_names_qualify(struct pl_bare_names *names, const struct pl_remote_view *view,
                                  const struct pl_runtime_site *site)
{
    size_t known = names->files.count;
    struct pl_outlined_file key = {site->file, site->host};
    uint32_t id = PL_TABLE_INTERN_KEY(&names->files, key, offsetof(struct pl_outlined_file, scopes));
    struct pl_py_scopes *scopes = &names->files.items[id].scopes;
    PL_AUTO_BUFFER source = {0};
    uint64_t written_unix_ns;
    if (id == known && pl_source_read(view, site->file, &source, &written_unix_ns))
        pl_py_scopes_parse(scopes, pl_buffer_bytes(&source));
    names->name.size = 0;
    pl_buffer_printf(&names->name, "%s%s", pl_py_scopes_prefix(scopes, site->name, site->declared_line), site->name);
    return pl_buffer_text(&names->name);
}
