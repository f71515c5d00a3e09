#include "source/jvm_sources.h"

#include <ctype.h>

#include "base/text.h"

bool pl_jvm_source_is_by_package(const char *path)
{
    static const char *const endings[] = {".java", ".kt", ".scala", ".groovy"};
    for (size_t i = 0; *path != '/' && i < PL_COUNT(endings); i++) {
        if (pl_bytes_ends_with(pl_bytes_text(path), pl_bytes_text(endings[i])))
            return true;
    }
    return false;
}

/* What the lines that start with `package` declare, as a folder with a slash at its end. Scala may have several. */
static void add_declared(struct pl_bytes text, struct pl_buffer *folder)
{
    for (size_t at = 0; at < text.size; at++) {
        if ((at && text.data[at - 1] != '\n') || !pl_bytes_starts_with(pl_bytes_skip(text, at), PL_LITERAL("package ")))
            continue;
        for (at += strlen("package "); at < text.size && !strchr(";/{\r\n", text.data[at]); at++) {
            if (!isspace(text.data[at]) && text.data[at] != '`')
                pl_buffer_add_byte(folder, text.data[at] == '.' ? '/' : text.data[at]);
        }
        pl_buffer_add_byte(folder, '/');
    }
}

bool pl_jvm_source_fits(const char *path, struct pl_bytes text)
{
    PL_AUTO_BUFFER declared = {0};
    add_declared(text, &declared);
    struct pl_bytes wanted = pl_bytes_text(path);
    wanted.size -= pl_text_basename(wanted).size;
    /* Other tools record whole relative paths. And a declaration in an odd place is no evidence against a file. */
    return pl_bytes_ends_with(wanted, pl_buffer_bytes(&declared)) &&
           (declared.size || !wanted.size || (text.size && memmem(text.data, text.size, "package", strlen("package"))));
}

void pl_jvm_source_roots_add(const char *folder, glob_t *roots)
{
    PL_AUTO_BUFFER pattern = {0};
    for (; *folder; folder++)
        pl_buffer_printf(&pattern, strchr("\\*?[]{},", *folder) ? "\\%c" : "%c", *folder);
    /* Plain; Maven's and Gradle's, with up to two levels of modules; the JDK's src.zip, and its repository. */
    pl_buffer_add_text(&pattern, "/{src,{,*/,*/*/}src/*/{java,kotlin,scala,groovy},{java,jdk}.*,src/*/share/classes}");
    glob(pl_buffer_text(&pattern), GLOB_BRACE | (roots->gl_pathv ? GLOB_APPEND : 0), NULL, roots);
}
