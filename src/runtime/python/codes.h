/* From a frame in the target to its site, by way of the code objects that were met before. */
#pragma once

#include "runtime/python/lines.h"
#include "runtime/python/objects.h"
#include "runtime/runtime.h"

/* The functions that mean something to us. */
enum pl_py_role {
    PL_PY_ORDINARY,
    PL_PY_SHIM,          /* The interpreter's own, which tracebacks leave out. */
    PL_PY_LOOP_TURN,     /* asyncio's BaseEventLoop._run_once, */
    PL_PY_LOOP_SELECT,   /* the selector that it waits in, */
    PL_PY_LOOP_CALLBACK, /* and Handle._run. */
    PL_PY_RELAY,         /* A callback of asyncio's that passes a result on to another future. */
};

struct pl_py_code {
    uint64_t proc_addr;
    uint64_t checked_in; /* A snapshot's serial number. */
    uint64_t table;
    uint32_t first_line;
    uint32_t version; /* The interpreter's count of code objects, or 0. */
    enum pl_py_role role;
    struct pl_buffer text; /* Its name, its file, and perhaps its table of lines. */
    size_t name_size, file_size;
    pl_py_lines lines;
};

/* Of one process. A zeroed one needs only `heap` and `host`. */
struct pl_py_codes {
    struct pl_py_heap *heap;
    const struct pl_runtime_host *host;
    PL_TABLE(struct pl_py_code) known;
    size_t spent; /* Bytes, since `known` was last emptied. */
    struct pl_buffer text;
};

void pl_py_codes_fini(struct pl_py_codes *codes);

enum pl_py_role pl_py_codes_role(struct pl_py_codes *codes, uint64_t function);

struct pl_py_position {
    uint32_t site; /* 0 if the frame makes no sense. */
    enum pl_py_role role;
};

struct pl_py_position pl_py_codes_locate(struct pl_py_codes *codes, uint64_t frame);
