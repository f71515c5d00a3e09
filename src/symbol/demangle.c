#include "symbol/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* The demanglers recurse and keep their tables on the stack, in proportion to a symbol's length. And a short
 * symbol that refers back to its own parts can stand for gigabytes. */
enum {
    SYMBOL_LIMIT = 8 << 10,
    NAME_LIMIT = 64 << 10
};

struct sink {
    struct pl_buffer *out;
    size_t start;
    jmp_buf too_long;
};

static void collect(const char *text, size_t size, void *self)
{
    struct sink *sink = self;
    if (sink->out->size - sink->start + size > NAME_LIMIT)
        longjmp(sink->too_long, 1);
    pl_buffer_add(sink->out, pl_bytes_of(text, size));
}

static bool try_demangler(struct pl_buffer *out, const char *symbol, int options,
                          int (*demangler)(const char *, int, demangle_callbackref, void *))
{
    struct sink sink = {.out = out, .start = out->size};
    if (!setjmp(sink.too_long) && demangler(symbol, options, collect, &sink))
        return true;
    out->size = sink.start;
    return false;
}

static size_t size_without_suffixes(const char *symbol)
{
    static const char *const suffixes[] = {".cold",      ".part.", ".isra.",   ".constprop.",
                                           ".lto_priv.", ".llvm.", ".__uniq.", ".localalias"};
    size_t size = strcspn(symbol, "@");
    for (const char *dot = symbol + 1; (dot = strchr(dot, '.')) && dot < symbol + size; dot++) {
        for (size_t i = 0; i < PL_COUNT(suffixes); i++) {
            if (!strncmp(dot, suffixes[i], strlen(suffixes[i])))
                return (size_t)(dot - symbol);
        }
    }
    return size;
}

void pl_demangle(struct pl_buffer *out, const char *symbol)
{
    if (!*symbol)
        return;
    PL_AUTO_FREE char *bare = pl_strndup(symbol, size_without_suffixes(symbol));
    /* Rust first: its older scheme is valid C++ mangling too. */
    bool done = bare[0] == '_' && (bare[1] == 'Z' || bare[1] == 'R') && strlen(bare) <= SYMBOL_LIMIT &&
                (try_demangler(out, bare, 0, rust_demangle_callback) ||
                 try_demangler(out, bare, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, cplus_demangle_v3_callback));
    if (!done)
        pl_buffer_add_text(out, bare);
}
