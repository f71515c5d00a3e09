/* Has the JIT note where every instruction comes from.
 *
 * By default it does so only at safepoints, and the inlined code between them can't be told apart by anyone. The
 * DebugNonSafepoints flag changes that and nothing else: each compilation reads it once, and yields the same code.
 * Its one byte is all that plateau ever writes to a JVM. */
#pragma once

#include "runtime/hotspot/vm.h"

struct pl_jvm_flag {
    uint64_t entry_addr, value_addr;
};

/* Returns what pl_jvm_positions_withdraw() needs; zeros if it changed nothing, as when the user has set the flag. */
struct pl_jvm_flag pl_jvm_positions_request(const struct pl_jvm *vm);
void pl_jvm_positions_withdraw(const struct pl_jvm *vm, struct pl_jvm_flag flag);
