#include "format/strangers.h"

#define UNPACK "unpack it, and name the profile inside"
#define RECORD "to make a profile, use `plateau record -- COMMAND`"

static const struct stranger {
    size_t offset;
    const char *signature, *what, *remedy;
} strangers[] = {
    {0, "\177ELF", "a program", "to profile it, use `plateau record -- COMMAND`"},
    {0, "#!", "a script", "to profile it, use `plateau record -- COMMAND`"},
    {0, "PK\3\4", "a zip archive", UNPACK},
    {257, "ustar", "a tar archive", UNPACK},
    {0, "BZh", "compressed with bzip2", "pipe it through `bzcat`, and name the file -"},
    {0, "\x04\x22\x4d\x18", "compressed with lz4", "pipe it through `lz4cat`, and name the file -"},
    {0, "\x89PNG", "a picture", "name the file that it was drawn from"},
    {0, "%PDF", "a PDF document", "name the file that it was drawn from"},
    {0, "<", "HTML, SVG or XML, perhaps a flame graph", "name the file that it was drawn from"},
    {0, "digraph", "a Graphviz drawing", "name the file that it was drawn from"},
    {0, "JAVA PROFILE", "a Java heap dump", "record with -XX:StartFlightRecording for allocations"},
    {0, "SQLite format 3", "an SQLite database", RECORD},
    {0, "go 1.", "a Go execution trace", "convert it with `go tool trace -pprof`"},
    {0, "v8-version,", "a V8 log", "record with `node --cpu-prof`"},
    {0, "version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"},
    {0, "{", "JSON of another kind", "plateau reads V8, speedscope and Firefox profiles"},
    {0, "[", "JSON of another kind, perhaps a trace", "plateau reads V8, speedscope and Firefox profiles"},
};

struct pl_error *pl_stranger_explain(struct pl_bytes head)
{
    if (!head.size)
        return pl_error_new(PL_ERR_CORRUPT, "it is empty; make a profile with `plateau record -- COMMAND`");
    for (size_t i = 0; i < PL_COUNT(strangers); i++) {
        const struct stranger *stranger = &strangers[i];
        if (pl_bytes_starts_with(pl_bytes_skip(head, stranger->offset), pl_bytes_text(stranger->signature)))
            return pl_error_new(PL_ERR_UNSUPPORTED, "this is %s, not a profile; %s", stranger->what, stranger->remedy);
    }
    return pl_error_new(
        PL_ERR_UNSUPPORTED,
        "not a profile, or damaged at its start: it is %s of no known format; plateau reads its own files, "
        "folded stacks such as \"main;work 12\", pprof, OTLP, perf, JFR, V8, Firefox, speedscope, callgrind, gprof and "
        "pstats",
        memchr(head.data, 0, head.size) ? "binary data" : "text");
}
