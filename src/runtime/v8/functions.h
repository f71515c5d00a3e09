/* The names, files and lines of JavaScript functions. */
#pragma once

#include "base/string_pool.h"
#include "runtime/runtime.h"
#include "runtime/v8/heap.h"

/* The way from a function to its script's number, which no later script of that isolate has. */
struct pl_v8_seal {
    uint64_t shared, script_field, script, id;
};

/* It holds all that is needed, so it stays good when the target's objects move or die. */
struct pl_v8_function {
    uint32_t name, script; /* In the catalogue. */
    uint32_t line;
};

/* A zeroed catalogue is empty. */
struct pl_v8_functions {
    struct pl_strings strings;
    PL_TABLE(struct pl_v8_script) scripts;
    size_t size; /* Roughly, in bytes. */
    pid_t tid;   /* For the caller to set: the thread whose functions are being read. */
};

void pl_v8_functions_fini(struct pl_v8_functions *functions); /* It is then empty. */

/* `shared` is a SharedFunctionInfo that has been compiled. `seal` may be NULL. If the process ended meanwhile, some
 * fields were read as 0: check the seal afterwards. */
bool pl_v8_functions_read(struct pl_v8_functions *functions, struct pl_v8_heap *heap, uint64_t shared,
                          struct pl_v8_function *out, struct pl_v8_seal *seal);
bool pl_v8_seal_holds(struct pl_v8_heap *heap, struct pl_v8_seal seal);

/* `position` counts code units from the script's start. If it is negative, the line is the function's first. */
uint32_t pl_v8_functions_site(const struct pl_v8_functions *functions, const struct pl_runtime_host *host,
                              struct pl_v8_function function, int64_t position, uint32_t inlined_into);
