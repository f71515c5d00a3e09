#include "cli/suggest.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    LENGTH_LIMIT = 40,
    LEAST_PREFIX = 3
};

static bool is_same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed, or swapped with a neighbour. */
static size_t count_slips(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t slips[LENGTH_LIMIT + 1][LENGTH_LIMIT + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                slips[i][j] = i + j;
                continue;
            }
            size_t changed = slips[i - 1][j - 1] + !is_same(a[i - 1], b[j - 1]);
            size_t shorter = PL_MIN(slips[i - 1][j], slips[i][j - 1]);
            slips[i][j] = PL_MIN(changed, shorter + 1);
            if (i > 1 && j > 1 && is_same(a[i - 1], b[j - 2]) && is_same(a[i - 2], b[j - 1]))
                slips[i][j] = PL_MIN(slips[i][j], slips[i - 2][j - 2] + 1);
        }
    }
    return slips[a_length][b_length];
}

void pl_suggestion_weigh(struct pl_suggestion *suggestion, const char *name)
{
    size_t typed_length = strlen(suggestion->typed), length = strlen(name), shared = PL_MIN(typed_length, length);
    if (typed_length > LENGTH_LIMIT || length > LENGTH_LIMIT)
        return;
    size_t distance = count_slips(suggestion->typed, typed_length, name, length);
    bool is_prefix = shared >= LEAST_PREFIX && !strncasecmp(suggestion->typed, name, shared);
    bool is_close = is_prefix || distance * 3 <= PL_MAX(typed_length, length);
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

struct pl_error *pl_suggestion_advise(const struct pl_suggestion *suggestion, const char *prefix, struct pl_error *err)
{
    return suggestion->best ? pl_error_advise(err, "perhaps you meant %s%s", prefix, suggestion->best) : err;
}
