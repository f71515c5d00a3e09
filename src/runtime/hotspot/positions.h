/* Has the JIT note where every instruction comes from.
 *
 * By default it does so only at safepoints, and the inlined code between them can't be told apart by anyone. The
 * DebugNonSafepoints flag changes that and nothing else: each compilation reads it once, and yields the same code.
 * Its one byte is all that plateau ever writes to a JVM. */
#pragma once

#include "runtime/hotspot/vm.h"

/* Returns what pl_jvm_positions_withdraw() needs; 0 if it changed nothing, as when the user has set the flag. */
uint64_t pl_jvm_positions_request(const struct pl_jvm *vm);
void pl_jvm_positions_withdraw(const struct pl_jvm *vm, uint64_t flag);
