/* Finds V8's builtins in a process: in their file, or where an isolate has copied them, so that its code can reach them
 * with short calls. A copy is usually a second mapping of the file; where that failed, it is anonymous memory. */
#pragma once

#include "runtime/v8/body.h"

/* Zeroed, it knows no copies. */
struct pl_v8_builtins {
    PL_VEC(struct pl_v8_copy) copies;
};

void pl_v8_builtins_fini(struct pl_v8_builtins *builtins);

enum pl_v8_region {
    PL_V8_IN_OTHER_FILE_CODE,
    PL_V8_IN_BUILTINS,
    PL_V8_IN_NO_FILE,
};

/* For builtins, it sets `*frame` to the address in the file. */
enum pl_v8_region pl_v8_builtins_locate(struct pl_v8_builtins *builtins, struct pl_v8_reader *reader,
                                        const pl_code_map *code, uint64_t proc_addr, struct pl_unwound_frame *frame);

/* Whether the address turns out to be in a copy, which is known from then on. */
bool pl_v8_builtins_discover(struct pl_v8_builtins *builtins, struct pl_v8_reader *reader, uint64_t proc_addr);
