#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    STEP_LIMIT = 100000,
    MATCHES_BEFORE_JIT = 2000, /* By then, machine code has paid for its making. */
    HEAP_LIMIT_KIB = 16 << 10
};

struct pl_regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    bool gave_up;
    size_t matches;
};

static PCRE2_SPTR start_of(struct pl_bytes text)
{
    return text.size ? text.data : (PCRE2_SPTR) "";
}

static struct pl_error *compile(struct pl_bytes pattern, uint32_t flags, struct pl_regex **out)
{
    int failure = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile(start_of(pattern), pattern.size, flags, &failure, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(failure, message, sizeof(message));
        return pl_error_new(PL_ERR_CORRUPT, "%s, at character %zu", message, (size_t)offset);
    }
    *out = PL_NEW(struct pl_regex);
    **out = (struct pl_regex){code, pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL)};
    pcre2_set_match_limit((*out)->limits, STEP_LIMIT);
    pcre2_set_heap_limit((*out)->limits, HEAP_LIMIT_KIB);
    return NULL;
}

struct pl_error *pl_regex_compile(struct pl_bytes pattern, struct pl_regex **out)
{
    return compile(pattern, PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, out);
}

struct pl_error *pl_regex_compile_whole(struct pl_bytes pattern, struct pl_regex **out)
{
    return compile(pattern, PCRE2_ANCHORED | PCRE2_ENDANCHORED, out);
}

void pl_regex_free(struct pl_regex *regex)
{
    if (!regex)
        return;
    pcre2_code_free(regex->code);
    pcre2_match_data_free(regex->match);
    pcre2_match_context_free(regex->limits);
    free(regex);
}

bool pl_regex_matches(struct pl_regex *regex, struct pl_bytes text)
{
    if (++regex->matches == MATCHES_BEFORE_JIT)
        pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE); /* Where that is refused, the interpreter carries on. */
    int result = pcre2_match(regex->code, start_of(text), text.size, 0, 0, regex->match, regex->limits);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_match(regex->code, start_of(text), text.size, 0, PCRE2_NO_JIT, regex->match, regex->limits);
    regex->gave_up |= result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool pl_regex_gave_up(const struct pl_regex *regex)
{
    return regex->gave_up;
}
