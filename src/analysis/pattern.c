#include "analysis/pattern.h"

#include "base/buffer.h"
#include "base/regex.h"

enum {
    SUGGESTIONS = 3,
    SUGGESTION_PREFIX = 4,
};

enum subject {
    NAME,
    FILE_PATH,
    MODULE_PATH
};

struct pl_pattern {
    enum subject subject;
    char *text;
    struct pl_regex *regex; /* NULL if it is only a name. */
};

static bool is_a_name_in(const struct pl_profile *profile, const char *text)
{
    for (size_t i = 1; i < profile->functions.count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->functions.items[i].name), text))
            return true;
    }
    for (size_t i = 1; i < profile->threads.count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->threads.items[i].name), text))
            return true;
    }
    return false;
}

struct pl_error *pl_pattern_compile(const struct pl_profile *profile, const char *text, struct pl_pattern **out)
{
    PL_AUTO(pl_pattern) pattern = PL_NEW(struct pl_pattern);
    if (!strncmp(text, "file=", strlen("file=")) || !strncmp(text, "module=", strlen("module="))) {
        pattern->subject = *text == 'f' ? FILE_PATH : MODULE_PATH;
        text = strchr(text, '=') + 1;
    }
    pattern->text = pl_strdup(text);
    /* As an expression, "[unknown]" would match any name with one of those letters. */
    size_t size = strlen(text);
    bool is_stand_in = size > 4 && *text == '[' && text[size - 1] == ']' &&
                       strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_: ") == size - 2;
    PL_AUTO(pl_error) err = is_stand_in ? NULL : pl_regex_compile(pl_bytes_text(text), &pattern->regex);
    if (err && !is_a_name_in(profile, text))
        return pl_error_new(PL_ERR_USAGE, "\"%s\" is no regular expression: %s; put \\Q before plain text", text,
                            err->message);
    *out = PL_MOVE(pattern);
    return NULL;
}

void pl_pattern_free(struct pl_pattern *pattern)
{
    if (!pattern)
        return;
    pl_regex_free(pattern->regex);
    free(pattern->text);
    free(pattern);
}

bool pl_pattern_matches(struct pl_pattern *pattern, struct pl_bytes text)
{
    return pl_bytes_equal(text, pl_bytes_text(pattern->text)) ||
           (pattern->regex && pl_regex_matches(pattern->regex, text));
}

bool pl_pattern_matches_function(struct pl_pattern *pattern, const struct pl_profile *profile, uint32_t function)
{
    const struct pl_function *row = &profile->functions.items[function];
    const uint32_t strings[] = {
        [NAME] = row->name, [FILE_PATH] = row->file, [MODULE_PATH] = profile->modules.items[row->module].path};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a failed compilation for a success. */
    return pl_pattern_matches(pattern, pl_profile_bytes(profile, strings[pattern->subject]));
}

bool pl_pattern_matches_anything_of(struct pl_pattern *pattern, const struct pl_profile *profile, uint32_t function)
{
    const struct pl_function *row = &profile->functions.items[function];
    return pl_pattern_matches_function(pattern, profile, function) ||
           (pattern->subject == NAME &&
            (pl_pattern_matches(pattern, pl_profile_bytes(profile, row->file)) ||
             pl_pattern_matches(pattern, pl_profile_bytes(profile, profile->modules.items[row->module].path))));
}

static struct pl_error *suggest(const struct pl_profile *profile, const char *text)
{
    PL_AUTO_FREE char *start = pl_strndup(text, PL_MIN(strlen(text), (size_t)SUGGESTION_PREFIX));
    PL_AUTO_BUFFER names = {0};
    for (size_t i = 1, found = 0; i < profile->functions.count && found < SUGGESTIONS; i++) {
        const char *name = pl_profile_text(profile, profile->functions.items[i].name);
        if (strcasestr(name, start))
            pl_buffer_printf(&names, "%s%.80s", found++ ? ", " : "", name);
    }
    struct pl_error *err = pl_error_new(PL_ERR_UNSUPPORTED, "no function in the profile matches \"%s\"", text);
    return names.size ? pl_error_advise(err, "it has %s", pl_buffer_text(&names))
                      : pl_error_advise(err, "`plateau top -n 0` lists them");
}

struct pl_error *pl_pattern_find_functions(const struct pl_profile *profile, const char *text, pl_ids *out)
{
    size_t before = out->count;
    for (uint32_t i = 1; i < profile->functions.count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->functions.items[i].name), text))
            PL_VEC_PUSH(out, i);
    }
    if (out->count > before)
        return NULL;
    PL_AUTO(pl_pattern) pattern = NULL;
    PL_TRY(pl_pattern_compile(profile, text, &pattern));
    for (uint32_t i = 1; i < profile->functions.count; i++) {
        if (pl_pattern_matches_function(pattern, profile, i))
            PL_VEC_PUSH(out, i);
    }
    return out->count > before ? NULL : suggest(profile, text);
}
