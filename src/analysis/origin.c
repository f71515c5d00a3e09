#include "analysis/origin.h"

#include "analysis/pattern.h"

enum subject {
    MODULE,
    FILE_PATH,
    NAME,
    NATIVE_NAME,      /* Not one from a module such as [java], whose packages may be called `net` too. */
    NAME_WITHOUT_FILE /* Names that a user might choose too. */
};

/* The first that matches decides. What none matches is the user's. */
static const struct rule {
    enum pl_origin origin;
    enum subject subject;
    const char *pattern;
} rules[] = {
    {PL_ORIGIN_NONE, NAME, "^$|^\\[[^]]*\\]$|^\\((root|idle)\\)$"},

    /* C and C++ */
    {PL_ORIGIN_RUNTIME, MODULE,
     "^\\[vdso|(^|/)(ld-|lib(c|m|dl|rt|pthread|stdc\\+\\+|c\\+\\+(abi)?|gcc_s|plateau-preload)[-.])[^/]*so"},
    {PL_ORIGIN_RUNTIME, FILE_PATH, "/include/c\\+\\+/|/lib/(gcc|clang|llvm)[^/]*/|/libstdc\\+\\+-v3/|(^|/)sysdeps/"},
    {PL_ORIGIN_RUNTIME, NAME, "^(std|__gnu_cxx|__cxxabiv1)::|^operator (new|delete)|@plt$|^_start$"},
    {PL_ORIGIN_LIBRARY, NAME, "^(boost|absl|folly|fmt|Eigen|tbb|nlohmann|google::protobuf)::"},
    {PL_ORIGIN_RUNTIME, NAME_WITHOUT_FILE,
     "^_|^(start_thread|clone3?|[cm]alloc|realloc|c?free|tcache_\\w+|malloc_consolidate|sysmalloc|unlink_chunk|"
     "mem(cpy|move|set|cmp|chr)|str(n?len|n?cmp|n?cpy|n?cat|r?chr|str|n?dup|to[dl]|casecmp)|v?[sf]?n?printf|qsort(_r)?|"
     "msort_with_tmp|reg(comp|exec|free)|pthread_\\w+|sem_\\w+|(clock_nano|nano|u)sleep|epoll_p?wait|syscall)$"},

    /* Rust */
    {PL_ORIGIN_RUNTIME, FILE_PATH, "^/rustc/|^/rust/deps/|/rustlib/|/src/rustc-|^library/(core|alloc|std)/"},
    {PL_ORIGIN_LIBRARY, FILE_PATH, "/\\.?cargo/(registry|git)/"},
    {PL_ORIGIN_RUNTIME, NAME_WITHOUT_FILE, "^<?&?(mut )?(std|core|alloc|hashbrown)::|^<[^:]* as (std|core|alloc)::"},
    {PL_ORIGIN_LIBRARY, NAME_WITHOUT_FILE, "^<?(tokio|serde|rayon|regex|hyper|futures|crossbeam)(_\\w+)?::"},

    /* Go */
    {PL_ORIGIN_LIBRARY, FILE_PATH, "/pkg/mod/(?!golang\\.org/toolchain)|@v\\d+\\.\\d+\\.\\d+(?!-go)[^/]*/"},
    {PL_ORIGIN_RUNTIME, FILE_PATH,
     "/go(-[\\d.]+|root)?/src/(runtime|internal|vendor)/|^(runtime|internal/bytealg)/\\w+\\.(go|s)$"},
    {PL_ORIGIN_RUNTIME, NATIVE_NAME,
     "^(runtime|internal|syscall|sync|reflect|strconv|strings|bytes|bufio|sort|slices|maps|regexp|fmt|io|os|net|math|"
     "time|"
     "unicode|encoding|crypto|compress|container|context|errors|hash|html|log|mime|path|testing|text|database|iter|cmp)"
     "(/[\\w/]+)?\\.(?=[\\w(])"},
    {PL_ORIGIN_LIBRARY, NAME_WITHOUT_FILE, "^(golang\\.org|google\\.golang\\.org|go\\.uber\\.org|gopkg\\.in)/"},

    /* Python */
    {PL_ORIGIN_LIBRARY, FILE_PATH, "(site|dist)-packages/"},
    {PL_ORIGIN_RUNTIME, FILE_PATH, "/lib(64)?/python\\d|^<frozen |^~$"},
    {PL_ORIGIN_RUNTIME, MODULE, "(^|/)(lib)?python[\\d.]*t?(\\.so[\\d.]*)?$|/lib-dynload/"},
    {PL_ORIGIN_LIBRARY, NAME_WITHOUT_FILE, "(site|dist)-packages/"},
    {PL_ORIGIN_RUNTIME, NAME_WITHOUT_FILE, "^Py[A-Z_]|^<(built-in|method) |\\(<frozen |/lib/python\\d"},

    /* Node */
    {PL_ORIGIN_LIBRARY, FILE_PATH, "node_modules/"},
    {PL_ORIGIN_RUNTIME, FILE_PATH, "^node:|^internal/.*\\.js$"},
    {PL_ORIGIN_RUNTIME, MODULE, "(^|/)(lib)?node(js)?(\\.so[\\d.]*)?$"},
    {PL_ORIGIN_LIBRARY, MODULE, "(^|/)lib(uv|icu(uc|i18n)|absl_\\w+|nghttp2|cares|brotli\\w+|ssl|crypto|z|zstd)\\.so"},
    {PL_ORIGIN_LIBRARY, NAME_WITHOUT_FILE, "node_modules/"},
    {PL_ORIGIN_RUNTIME, NAME_WITHOUT_FILE,
     "^(v8|node)::|^Builtins?[_:]|^uv_|^\\((program|garbage collector)\\)$|^RegExp: | node:"},

    /* Java */
    {PL_ORIGIN_RUNTIME, MODULE, "(^|/)(javac?|lib(jvm|java|jli|nio|jimage|jsvml|simdsort)\\.so)$"},
    {PL_ORIGIN_RUNTIME, NAME_WITHOUT_FILE,
     "^(up)?call[_ ](stub|adapter)|_arraycopy$| stub$|^C[12] Runtime "
     "|^(Deoptimization|Exception|Safepoint|UncommonTrap)Blob$|"
     "^StubRoutines |\\$\\$Lambda\\."},
    {PL_ORIGIN_RUNTIME, NAME, "^(javax?|jdk|sun|com[./]sun|kotlinx?|scala|clojure|groovy)[./]"},
    {PL_ORIGIN_LIBRARY, NAME,
     "^(org[./](apache|springframework|hibernate|eclipse|junit|slf4j|openjdk)|com[./](google|fasterxml)|io[./"
     "](netty|grpc)|"
     "jakarta|ch[./]qos)[./]"},

    /* Any language */
    {PL_ORIGIN_LIBRARY, FILE_PATH,
     "^/usr/(local/)?include/|/(vendor|third[-_]?party|_deps|vcpkg_installed|\\.conan2?)/"},
    {PL_ORIGIN_LIBRARY, MODULE,
     "^(/usr(/local)?)?/lib(32|64)?/.*\\.so|(site|dist)-packages/|node_modules/|(^/nix/store/|conda[^/]*/|mamba/"
     ").*\\.so"},
};

static const char *subject_of(const struct pl_profile *profile, const struct pl_function *function,
                              enum subject subject)
{
    if (subject == NAME_WITHOUT_FILE && function->file)
        return NULL;
    if (subject == NATIVE_NAME && *pl_profile_text(profile, profile->modules.items[function->module].path) == '[')
        return NULL;
    uint32_t string = subject == MODULE      ? profile->modules.items[function->module].path
                      : subject == FILE_PATH ? function->file
                                             : function->name;
    return string || subject == NAME ? pl_profile_text(profile, string) : NULL;
}

static struct pl_error *apply_rule(const struct pl_profile *profile, const struct rule *rule, uint8_t *origins)
{
    PL_AUTO(pl_pattern) pattern = NULL;
    PL_TRY(pl_pattern_compile(profile, rule->pattern, &pattern));
    const char *last = NULL; /* Neighbours mostly share their file and module. */
    bool matches = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const char *text =
            origins[i] == PL_ORIGIN_OWN ? subject_of(profile, &profile->functions.items[i], rule->subject) : NULL;
        if (text && text != last)
            matches = pl_pattern_matches(pattern, pl_bytes_text(last = text));
        if (text && matches)
            origins[i] = rule->origin;
    }
    return NULL;
}

/* Where the user's functions have source files, those that have none came from a static library. */
static void find_static_libraries(const struct pl_profile *profile, uint8_t *origins)
{
    PL_AUTO_FREE bool *has_files = pl_alloc(profile->modules.count, sizeof(bool));
    const struct pl_function *functions = profile->functions.items;
    for (size_t i = 0; i < profile->functions.count; i++)
        has_files[functions[i].module] |= origins[i] == PL_ORIGIN_OWN && functions[i].file;
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (origins[i] == PL_ORIGIN_OWN && functions[i].module && has_files[functions[i].module] && !functions[i].file)
            origins[i] = PL_ORIGIN_LIBRARY;
    }
}

/* An environment such as conda's can be anywhere. Its libraries are those in the `lib` that holds Python's own. */
static void find_environments(const struct pl_profile *profile, uint8_t *origins)
{
    PL_AUTO_FREE bool *is_inside = pl_alloc(profile->modules.count, sizeof(bool));
    for (size_t i = 1; i < profile->modules.count; i++) {
        const char *path = pl_profile_text(profile, profile->modules.items[i].path);
        const char *end = strstr(path, "/lib-dynload/") ? strstr(path, "/lib/python3") : NULL;
        for (size_t j = 1; end && j < profile->modules.count; j++)
            is_inside[j] |= !strncmp(pl_profile_text(profile, profile->modules.items[j].path), path,
                                     (size_t)(end - path) + strlen("/lib/"));
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (origins[i] == PL_ORIGIN_OWN && is_inside[profile->functions.items[i].module])
            origins[i] = PL_ORIGIN_LIBRARY;
    }
}

static struct pl_error *take_as_own(const struct pl_profile *profile, const char *own, uint8_t *origins)
{
    PL_AUTO(pl_pattern) pattern = NULL;
    PL_TRY(pl_pattern_compile(profile, own, &pattern));
    bool any = false;
    for (uint32_t i = 1; i < profile->functions.count; i++) {
        bool matches = pl_pattern_matches_anything_of(pattern, profile, i);
        origins[i] = matches ? PL_ORIGIN_OWN : origins[i] == PL_ORIGIN_OWN ? PL_ORIGIN_LIBRARY : origins[i];
        any |= matches;
    }
    return any ? NULL
               : pl_error_new(
                     PL_ERR_UNSUPPORTED,
                     "--own \"%s\" matches no function, file or module; `plateau top --by file` lists the files", own);
}

struct pl_error *pl_origins_find(const struct pl_profile *profile, const char *own, struct pl_origins **out)
{
    PL_AUTO(pl_origins) origins = PL_NEW(struct pl_origins);
    origins->of_function = pl_alloc(profile->functions.count, 1);
    for (uint32_t i = 1; i < profile->functions.count; i++)
        origins->of_function[i] = pl_profile_is_kernel(profile, i) ? PL_ORIGIN_KERNEL : PL_ORIGIN_OWN;
    for (size_t i = 0; i < PL_COUNT(rules); i++)
        PL_TRY(apply_rule(profile, &rules[i], origins->of_function));
    find_environments(profile, origins->of_function);
    find_static_libraries(profile, origins->of_function);
    if (own)
        PL_TRY(take_as_own(profile, own, origins->of_function));
    *out = PL_MOVE(origins);
    return NULL;
}

void pl_origins_free(struct pl_origins *origins)
{
    if (origins)
        free(origins->of_function);
    free(origins);
}

struct pl_own_call pl_origins_own_call(const struct pl_origins *origins, const struct pl_profile *profile,
                                       uint32_t stack)
{
    uint32_t innermost = 0, callee = 0;
    for (struct pl_calls calls = pl_calls_of(profile, stack); calls.site; pl_calls_next(profile, &calls)) {
        uint32_t function = profile->sites.items[calls.site].function;
        if (origins->of_function[function] == PL_ORIGIN_OWN)
            return (struct pl_own_call){calls.site, callee};
        innermost = innermost ? innermost : function;
        callee = function;
    }
    return (struct pl_own_call){.callee = innermost};
}
